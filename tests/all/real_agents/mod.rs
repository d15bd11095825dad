//! The agents themselves, against a scripted model.

mod client;
mod model;

use backtrail_agents::Agent;

use self::client::Client;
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
