//! An agent's session, played by sending its hook the payloads that the agent would.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value, json};

use super::{Ran, Sandbox};

pub struct Session<'a> {
    sandbox: &'a Sandbox,
    agent: &'static str,
    id: &'static str,
}

impl Sandbox {
    pub fn session(&self, agent: &'static str, id: &'static str) -> Session<'_> {
        Session { sandbox: self, agent, id }
    }

    /// Runs a command with `input` on its standard input.
    pub fn feed(&self, line: &str, input: impl AsRef<[u8]>) -> Ran {
        let mut child = self
            .backtrail(line)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input.as_ref()).ok();
        child.wait_with_output().unwrap().into()
    }
}

impl Session<'_> {
    /// Returns the hook's reply, or null.
    #[track_caller]
    pub fn send(&self, event: &str, mut fields: Value) -> Value {
        for (key, value) in [
            ("hook_event_name", json!(event)),
            ("session_id", json!(self.id)),
            ("cwd", json!(self.sandbox.root)),
        ] {
            fields.as_object_mut().unwrap().entry(key).or_insert(value);
        }
        let ran = self.sandbox.feed(&format!("hook {}", self.agent), fields.to_string()).ok();
        assert_eq!(ran.stderr, "");
        if ran.stdout.is_empty() { Value::Null } else { ran.json() }
    }

    #[track_caller]
    pub fn prompt(&self, text: &str) -> Value {
        self.send("UserPromptSubmit", json!({ "prompt": text, "prompt_id": text }))
    }

    #[track_caller]
    pub fn before(&self, script: &str) -> Value {
        self.send("PreToolUse", shell_call(script))
    }

    #[track_caller]
    pub fn after(&self, script: &str) -> Value {
        self.send("PostToolUse", shell_call(script))
    }

    #[track_caller]
    pub fn shell(&self, script: &str) {
        self.before(script);
        self.sandbox.sh(script);
        self.after(script);
    }

    /// A file tool that names `path`, while `script` runs.
    #[track_caller]
    pub fn edit(&self, path: &str, script: &str) {
        let call = json!({ "tool_name": "Edit", "tool_use_id": script, "tool_input": { "file_path": self.sandbox.path(path) } });
        self.send("PreToolUse", call.clone());
        self.sandbox.sh(script);
        self.send("PostToolUse", call);
    }

    #[track_caller]
    pub fn stop(&self) {
        self.send("Stop", json!({}));
    }

    /// A whole turn of shell commands.
    #[track_caller]
    pub fn turn(&self, prompt: &str, scripts: &[&str]) {
        self.prompt(prompt);
        scripts.iter().for_each(|script| self.shell(script));
        self.stop();
    }
}

fn shell_call(script: &str) -> Value {
    json!({ "tool_name": "Bash", "tool_use_id": script, "tool_input": { "command": script } })
}
