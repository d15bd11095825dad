//! A freshly installed agent with an empty home, which can reach nothing but the scripted model.

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use backtrail_agents::Agent;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use serde_json::json;

use super::model::{Model, Move};
use crate::support::{Ran, Sandbox, eventually};

pub struct Client {
    pub agent: Agent,
    pub sandbox: Sandbox,
    pub model: Model,
    has_session: bool,
}

/// Moves this thread, and all that it starts, to a network that has only loopback.
fn leave_the_network() {
    let mut holder = Command::new("unshare").args(["--net", "cat"]).stdin(Stdio::piped()).spawn().unwrap();
    let link = format!("/proc/{}/ns/net", holder.id());
    eventually("the namespace exists", || {
        fs::read_link(&link).ok() != fs::read_link("/proc/thread-self/ns/net").ok()
    });
    move_into_link_name_space(File::open(link).unwrap().as_fd(), Some(LinkNameSpaceType::Network)).unwrap();
    holder.wait().unwrap();
    Ran::of(Command::new("ip").args(["link", "set", "lo", "up"])).ok();
}

impl Client {
    pub fn new(agent: Agent, sandbox: &Sandbox) -> Self {
        leave_the_network();
        let client = Self { agent, sandbox: sandbox.clone(), model: Model::start(), has_session: false };
        client.configure();
        client
    }

    fn configure(&self) {
        let (url, home) = (self.model.url(), self.sandbox.at("home"));
        match self.agent {
            Agent::Codex => home.write(
                ".codex/config.toml",
                format!(
                    "model = \"gpt-5.5\"\nmodel_provider = \"scripted\"\ncheck_for_update_on_startup = false\nsandbox_mode = \"danger-full-access\"\n\
                     [analytics]\nenabled = false\n[features]\nplugins = false\napps = false\n\
                     [model_providers.scripted]\nname = \"scripted\"\nbase_url = \"{url}/v1\"\nenv_key = \"SCRIPTED_KEY\"\nwire_api = \"responses\"\n"
                ),
            ),
            Agent::Gemini => {
                let settings = json!({
                    "security": { "auth": { "selectedType": "gemini-api-key" } },
                    "privacy": { "usageStatisticsEnabled": false },
                    "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
                });
                home.write(".gemini/settings.json", settings.to_string());
            }
            Agent::OpenCode => {
                let model = json!({ "limit": { "context": 100_000, "output": 1000 } });
                let provider = json!({ "npm": "@ai-sdk/openai-compatible", "options": { "baseURL": format!("{url}/v1"), "apiKey": "none" }, "models": { "model": model } });
                home.write(".config/opencode/opencode.json", json!({ "model": "scripted/model", "provider": { "scripted": provider } }).to_string());
                // Without a network, it would otherwise go on trying to install its plugin types.
                home.write(".npmrc", "fetch-retries=0\n");
            }
            Agent::Claude | Agent::Cursor => {}
        }
    }

    pub fn shell(&self, line: &str) -> Move {
        match self.agent {
            Agent::Claude | Agent::Cursor => Move::Call("Bash", json!({ "command": line })),
            Agent::Codex => Move::Call("exec_command", json!({ "cmd": line })),
            Agent::Gemini => Move::Call("run_shell_command", json!({ "command": line })),
            Agent::OpenCode => Move::Call("bash", json!({ "command": line, "description": "a step" })),
        }
    }

    pub fn write(&self, name: &str, line: &str) -> Move {
        let (path, content) = (self.sandbox.path(name), format!("{line}\n"));
        match self.agent {
            Agent::Claude | Agent::Cursor => {
                Move::Call("Write", json!({ "file_path": path, "content": content }))
            }
            Agent::Codex => Move::Call(
                "apply_patch",
                json!(format!("*** Begin Patch\n*** Add File: {name}\n+{line}\n*** End Patch\n")),
            ),
            Agent::Gemini => Move::Call("write_file", json!({ "file_path": name, "content": content })),
            Agent::OpenCode => Move::Call("write", json!({ "filePath": path, "content": content })),
        }
    }

    /// A call of one of Backtrail's MCP tools.
    pub fn tool(&self, name: &str, arguments: serde_json::Value) -> Move {
        let server = match self.agent {
            Agent::Claude | Agent::Cursor | Agent::Codex => "mcp__backtrail__",
            Agent::Gemini => "mcp_backtrail_",
            Agent::OpenCode => "backtrail_",
        };
        Move::Call(format!("{server}{name}").leak(), arguments)
    }

    /// Sends a prompt, in the same session as the last, and returns what the agent then asked of the model.
    #[track_caller]
    pub fn prompt(&mut self, prompt: &str, script: impl IntoIterator<Item = Move>) -> Vec<String> {
        self.model.follow(script);
        let ran = Ran::of(self.command().arg(prompt)).ok();
        self.has_session = true;
        let requests = self.model.requests();
        assert!(!requests.is_empty(), "{ran:?}");
        requests
    }

    fn command(&self) -> Command {
        let installed = PathBuf::from(
            std::env::var_os("BACKTRAIL_TEST_AGENTS").expect("`source .ci/install` installs the agents"),
        );
        let url = self.model.url();
        let (program, [first, resume, last], variables): (_, _, &[(&str, &str)]) = match self.agent {
            Agent::Claude | Agent::Cursor => (
                "@anthropic-ai/claude-agent-sdk-linux-x64/claude",
                ["--allowedTools Bash,Write,mcp__backtrail", "--continue", "-p"],
                &[
                    ("ANTHROPIC_BASE_URL", &url),
                    ("ANTHROPIC_API_KEY", "none"),
                    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                ],
            ),
            Agent::Codex => (
                "@openai/codex/vendor/x86_64-unknown-linux-musl/bin/codex",
                ["exec --dangerously-bypass-hook-trust", "resume --last", ""],
                &[("SCRIPTED_KEY", "none")],
            ),
            Agent::Gemini => (
                ".bin/gemini",
                ["-m gemini-2.5-flash --yolo", "--resume latest", "-p"],
                &[
                    ("GOOGLE_GEMINI_BASE_URL", &url),
                    ("GEMINI_API_KEY", "none"),
                    ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
                ],
            ),
            Agent::OpenCode => (
                "opencode-linux-x64/bin/opencode",
                ["run", "--continue", ""],
                &[
                    ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
                    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
                    ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
                ],
            ),
        };
        let mut command = self.sandbox.command("timeout");
        let words = [first, if self.has_session { resume } else { "" }, last];
        command
            .arg("120")
            .arg(installed.join("node_modules").join(program))
            .args(words.iter().flat_map(|words| words.split_whitespace()));
        command
            .env_remove("BACKTRAIL_HOME")
            .env("TMPDIR", self.sandbox.at("tmp").root)
            .env("PWD", &self.sandbox.root)
            .envs(variables.iter().copied());
        command
    }
}
