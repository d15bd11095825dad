//! The tools, as a client on standard input and output gets them.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use serde_json::{Value, json};

use super::Running;
use crate::support::{Sandbox, numbered, strings};

struct Client {
    server: Running,
    replies: BufReader<ChildStdout>,
}

impl Client {
    fn start(sandbox: &Sandbox, flags: &str) -> Self {
        let mut server = Running(
            sandbox
                .backtrail(&format!("mcp {flags}"))
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let mut client = Self { replies: BufReader::new(server.0.stdout.take().unwrap()), server };
        let greeting = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
        assert_eq!(client.ask("initialize", greeting)["result"]["serverInfo"]["name"], "backtrail");
        client.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn send(&mut self, message: &Value) {
        writeln!(self.server.0.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        serde_json::from_str(&(&mut self.replies).lines().next().unwrap().unwrap()).unwrap()
    }

    fn call(&mut self, name: &str, arguments: Value) -> Result<String, String> {
        let reply = self.ask("tools/call", json!({ "name": name, "arguments": arguments }));
        let text =
            reply["result"]["content"][0]["text"].as_str().ok_or_else(|| reply.to_string())?.to_owned();
        assert!(text.len() <= 24_000, "{} bytes", text.len());
        if reply["result"]["isError"] == true { Err(text) } else { Ok(text) }
    }

    fn plan(&mut self, arguments: Value) -> String {
        self.call("preview", arguments).unwrap().split_once("plan: ").unwrap().1[..64].into()
    }
}

#[test]
fn by_default_an_agent_can_look_and_record_but_not_restore() {
    let sandbox = Sandbox::with(&[("f", "old\n"), (".env", "KEY=old-secret\n")]);
    let mut client = Client::start(&sandbox, "");
    assert!(client.call("timeline", json!({})).unwrap_err().contains("backtrail init"));
    assert!(!sandbox.outside("store").exists(), "an agent's start in any folder protects nothing");
    let listed = client.ask("tools/list", json!({}));
    assert_eq!(
        strings(&listed["result"]["tools"], "name"),
        [
            "timeline",
            "diff",
            "read_file",
            "capture",
            "preview",
            "drafts",
            "create_draft",
            "handoff_read",
            "handoff_write"
        ]
    );
    sandbox.sh("backtrail init --no-hooks; backtrail protect .env");
    sandbox.session("claude", "one").turn("change it", &["echo new > f; perl -pi -e s/old/new/ .env"]);
    assert!(
        client
            .call("timeline", json!({ "search": "change" }))
            .unwrap()
            .starts_with("Turn t1 by claude: change it\n  s1 ")
    );
    let diff = client.call("diff", json!({ "of": "t1" })).unwrap();
    assert!(diff.contains("-old\n+new\n") && diff.contains(".env") && !diff.contains("-secret"), "{diff}");
    assert_eq!(
        client.call("read_file", json!({ "checkpoint": "before:s1", "path": sandbox.path("f") })).unwrap(),
        "old\n"
    );
    assert!(
        client
            .call("read_file", json!({ "checkpoint": "s1", "path": ".env" }))
            .unwrap_err()
            .starts_with("POLICY_DENIED")
    );
    assert!(
        client
            .call("read_file", json!({ "checkpoint": "s1", "path": "../home/.gitconfig" }))
            .unwrap_err()
            .contains("outside")
    );
    assert!(client.call("diff", json!({ "since": "s1" })).unwrap_err().contains("unknown field `since`"));
    assert!(client.call("capture", json!({ "title": "safe" })).unwrap().starts_with("Made checkpoint"));
    assert!(client.call("preview", json!({ "action": "undo" })).unwrap().contains("modify f"));
    assert!(client.call("undo", json!({})).unwrap_err().contains("--enable-permission-control"));
    assert_eq!(sandbox.read("f"), "new\n");

    let rule = json!({ "kind": "directive", "summary": "A rule.", "quote": "keep the zebra" });
    assert!(
        client
            .call("handoff_write", json!({ "work_id": "w", "next": 1 }))
            .unwrap_err()
            .contains("invalid-intent")
    );
    client.call("handoff_write", json!({ "work_id": "w", "orientation": "Go.", "working_context": [], "next": "continue", "entries": [rule] })).unwrap();
    let read = client.call("handoff_read", json!({ "work_id": "w" })).unwrap();
    assert!(read.contains("authoritative") && read.contains("keep the zebra"), "{read}");
    drop(client.server.0.stdin.take());
    assert!(client.server.0.wait().unwrap().success());
}

#[test]
fn with_permission_control_exactly_what_was_previewed_is_done() {
    let sandbox = Sandbox::with(&[("f", "1\n")]);
    sandbox.step("echo 2 > f");
    let mut client = Client::start(&sandbox, "--enable-permission-control");
    let stale = client.plan(json!({ "action": "rewind", "target": "before:s1" }));
    sandbox.write("mine", "");
    assert!(
        client
            .call("rewind", json!({ "target": "before:s1", "plan": stale }))
            .unwrap_err()
            .starts_with("CONFLICT")
    );
    sandbox.sh("backtrail protect .env; echo 1 > .env; backtrail capture -t secret; echo 2 > .env");
    let stale = client.plan(json!({ "action": "rewind", "target": "secret" }));
    sandbox.write(".env", "3");
    assert!(
        client
            .call("rewind", json!({ "target": "secret", "plan": stale }))
            .unwrap_err()
            .starts_with("CONFLICT")
    );
    let plan = client.plan(json!({ "action": "undo" }));
    client.call("undo", json!({ "plan": plan })).unwrap();
    assert!(sandbox.read("f") == "1\n" && sandbox.exists("mine"));

    let made = client.call("create_draft", json!({ "label": "try" })).unwrap();
    sandbox.at(made.split_once(" at ").unwrap().1.trim()).write("f", "3\n");
    assert!(client.call("drafts", json!({ "draft": "try" })).unwrap().contains("modify f"));
    let plan = client.plan(json!({ "action": "apply_draft", "target": "try" }));
    client.call("apply_draft", json!({ "target": "try", "plan": plan })).unwrap();
    assert_eq!(sandbox.read("f"), "3\n");
}

#[test]
fn long_replies_are_bounded_and_can_be_continued() {
    let sandbox = Sandbox::new();
    sandbox.step("for name in $(seq 100 199); do seq 100 > $name; done; seq 20000 > long");
    let mut client = Client::start(&sandbox, "");
    let (mut files, mut skip) = (0, Some(0));
    while let Some(skipped) = skip {
        let reply = client.call("diff", json!({ "of": "s1", "skip": skipped })).unwrap();
        files += reply.matches("diff --git").count();
        skip = reply.split_once("skip=").map(|(_, rest)| rest.trim_end_matches(".]").parse().unwrap());
    }
    assert_eq!(files, 101);
    let mut text = String::new();
    while text.len() < numbered(20_000).len() {
        let reply = client
            .call("read_file", json!({ "checkpoint": "s1", "path": "long", "offset": text.len() }))
            .unwrap();
        text += reply.split("\n[").next().unwrap();
    }
    assert_eq!(text, numbered(20_000));
}
