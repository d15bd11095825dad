//! The agents themselves, against a scripted model.

mod client;
mod model;

use backtrail_agents::Agent;

use self::client::Client;
use self::model::Move;
use crate::support::{Sandbox, strings};

fn undo_takes_back_exactly_the_last_turn(agent: Agent) {
    let sandbox = Sandbox::repository(&[("kept", "0\n"), ("doomed", "0\n")]);
    let mut client = Client::new(agent, &sandbox);
    sandbox.ok(&format!("init --agent {agent} --confirm"));

    client.prompt("first", [client.write("by-tool-1", "one"), client.shell("echo 1 >> kept; git add kept")]);
    let after_first = (sandbox.picture(), sandbox.git_state());
    client.prompt(
        "second",
        [client.write("by-tool-2", "two"), client.shell("echo 2 >> kept; git rm -q doomed; false")],
    );
    assert_eq!(
        [sandbox.read("by-tool-1"), sandbox.read("by-tool-2"), sandbox.read("kept")],
        ["one\n", "two\n", "0\n1\n2\n"]
    );

    let timeline = sandbox.json("timeline");
    assert_eq!(strings(&timeline["turns"], "title"), ["second", "first"]);
    assert_eq!(
        strings(&timeline["transactions"], "kind"),
        ["command_batch", "file_tool", "command_batch", "file_tool"]
    );
    assert_eq!(timeline["turns"][0]["run_id"], timeline["turns"][1]["run_id"]);
    sandbox.undo();
    assert_eq!((sandbox.picture(), sandbox.git_state()), after_first);

    let requests = client.prompt("third", []);
    assert!(
        requests[0].contains("out of date: by-tool-2, doomed, kept"),
        "the agent is told what changed under it"
    );
    let doctor = sandbox.json("doctor");
    let diagnosis = doctor["agents"]
        .as_array()
        .unwrap()
        .iter()
        .find(|found| found["agent"] == agent.to_string())
        .unwrap();
    assert_eq!((&diagnosis["installed"], &diagnosis["firing"]), (&true.into(), &true.into()));
    assert_eq!(doctor["gaps"], serde_json::json!([]));
}

macro_rules! for_each_agent {
    ($check:ident: $($name:ident = $agent:ident),+) => {
        mod $check {
            $(
                #[test]
                #[ignore = "needs root and the real agents"]
                fn $name() {
                    super::$check(super::Agent::$agent);
                }
            )+
        }
    };
}

for_each_agent!(undo_takes_back_exactly_the_last_turn: claude = Claude, codex = Codex, gemini = Gemini, opencode = OpenCode);

fn a_directive_survives_compaction(agent: Agent) {
    let sandbox = Sandbox::repository(&[("f", "0\n")]);
    let mut client = Client::new(agent, &sandbox);
    sandbox.ok(&format!("init --agent {agent} --confirm"));
    // The intent is in a file, so that the directive's words reach the model only through the brief.
    let entry =
        serde_json::json!({ "kind": "directive", "summary": "A rule.", "quote": "never touch the zebra" });
    let intent = serde_json::json!({ "work_id": "w", "orientation": "Go.", "working_context": [], "next": "continue", "entries": [entry] });
    sandbox.at("").write("intent.json", intent.to_string());
    let save = format!(
        "BACKTRAIL_HOME={:?} {:?} handoff checkpoint < ../intent.json > /dev/null",
        sandbox.outside("store"),
        env!("CARGO_BIN_EXE_backtrail")
    );
    let mut script = vec![client.shell(&save), client.shell("echo 1 > after-the-note"), Move::Overflow];
    script.extend([client.shell("echo 2 >> f"), client.shell("echo 3 >> f"), client.shell("echo 4 >> f")]);
    // Gemini compacts only whole turns.
    client.prompt("first prompt", []);
    let requests = client.prompt("second prompt", script);

    let has_brief = |request: &String| {
        request.contains("never touch the zebra") && request.contains("after-the-note (create)")
    };
    // Gemini tells of no compaction, so there the brief comes with the result of the next tool.
    let first_after = if agent == Agent::Gemini { 4 } else { 3 };
    assert_eq!(
        requests.iter().position(has_brief),
        Some(first_after),
        "{:?}",
        requests.iter().map(String::len).collect::<Vec<_>>()
    );

    assert!(has_brief(&client.prompt("third prompt", [])[0]));
    let session = sandbox.json("handoff show --work-id w")["record"]["session_ids"][0].take();
    assert_eq!(
        strings(&sandbox.json(&format!("handoff turns --session {session}"))["turns"], "text")
            .join("|")
            .replace('"', ""),
        "first prompt|second prompt|third prompt"
    );
}

for_each_agent!(a_directive_survives_compaction: claude = Claude, codex = Codex, gemini = Gemini, opencode = OpenCode);

fn an_agent_calls_the_mcp_tools(agent: Agent) {
    let sandbox = Sandbox::repository(&[("f", "the old zebra\n")]);
    let mut client = Client::new(agent, &sandbox);
    sandbox.ok(&format!("init --agent {agent} --confirm"));
    let intent = serde_json::json!({ "work_id": "w", "orientation": "Go.", "notes": "So.", "working_context": [], "next": "continue" });
    let old = serde_json::json!({ "checkpoint": "before:s1", "path": "f" });
    let requests = client.prompt(
        "go",
        [client.shell("rm f"), client.tool("read_file", old), client.tool("handoff_write", intent)],
    );
    let tail = |request: &String| {
        request[request.floor_char_boundary(request.find("before:s1").unwrap_or(0))..]
            .chars()
            .take(1500)
            .collect::<String>()
    };
    assert_eq!(
        requests.iter().position(|request| request.contains("the old zebra")),
        Some(2),
        "{:?}",
        requests.last().map(tail)
    );
    assert_eq!(
        sandbox.json("handoff show --work-id w")["record"]["session_ids"].as_array().map(Vec::len),
        Some(1)
    );
    assert_eq!(strings(&sandbox.json("timeline")["transactions"], "title"), ["rm f"]);
}

for_each_agent!(an_agent_calls_the_mcp_tools: claude = Claude, codex = Codex, gemini = Gemini, opencode = OpenCode);
