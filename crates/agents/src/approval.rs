//! Whether an agent will run the hooks that are installed, as far as its own files tell.

use std::path::Path;
use std::time::SystemTime;

use backtrail_core::{Environment, Timestamp};
use heck::ToSnakeCase;
use serde_json::Value;

use crate::{Agent, file_edit, json_file};

impl Agent {
    /// What the user has yet to do before the hooks run in `workspace`. `folder` holds the agent's settings.
    pub(crate) fn missing_approval(
        self,
        environment: &Environment,
        folder: &Path,
        workspace: &Path,
        last_heard: Option<Timestamp>,
    ) -> Option<&'static str> {
        let settings = json(&self.hooks_file(folder));
        match self {
            Self::Claude if settings["disableAllHooks"] == true => {
                Some("remove \"disableAllHooks\" from its settings")
            }
            // It asks for no trust when it runs without a terminal.
            Self::Claude if last_heard.is_some() => None,
            Self::Claude => {
                let place = if environment.get("CLAUDE_CONFIG_DIR").is_some() {
                    folder
                } else {
                    environment.home()?
                };
                let state = json(&place.join(".claude.json"));
                let trusts = |folder: &Path| {
                    state["projects"][&*folder.to_string_lossy()]["hasTrustDialogAccepted"] == true
                };
                (!workspace.ancestors().any(trusts))
                    .then_some("start `claude` in this folder, and trust it when asked")
            }
            Self::Codex => (!self.is_trusted_by_codex(folder, &settings, last_heard)).then_some(
                "start `codex`, type /hooks, and approve Backtrail's; until then it skips them silently",
            ),
            Self::Gemini => {
                let disabled = settings["hooksConfig"]["disabled"]
                    .as_array()
                    .is_some_and(|names| names.contains(&"backtrail".into()));
                (disabled || settings["hooksConfig"]["enabled"] == false)
                    .then_some("start `gemini`, and type /hooks enable-all")
            }
            Self::OpenCode | Self::Cursor => None,
        }
    }

    /// Codex records each approval under the hook's file, event and place, and it lapses when the hook changes.
    fn is_trusted_by_codex(self, folder: &Path, settings: &Value, last_heard: Option<Timestamp>) -> bool {
        let config: Value = toml_edit::de::from_str(&text(&folder.join("config.toml"))).unwrap_or_default();
        let [hooks_changed, config_changed] = [self.hooks_file(folder), folder.join("config.toml")]
            .map(|file| file.metadata().and_then(|found| found.modified()).ok());
        let is_current = config_changed > hooks_changed || last_heard.map(SystemTime::from) > hooks_changed;
        is_current
            && self.events().iter().all(|event| {
                let key = event.to_snake_case();
                let is_ours = |group: &Value| {
                    group["hooks"][0]["command"]
                        .as_str()
                        .is_some_and(|line| line.ends_with(&self.command_ending()))
                };
                settings["hooks"][event]
                    .as_array()
                    .and_then(|groups| groups.iter().position(is_ours))
                    .is_some_and(|place| {
                        let state = &config["hooks"]["state"]
                            [format!("{}:{key}:{place}:0", self.hooks_file(folder).display())];
                        state["trusted_hash"].is_string() && state["enabled"] != false
                    })
            })
    }
}

fn text(path: &Path) -> String {
    file_edit::read(path).ok().flatten().unwrap_or_default()
}

fn json(path: &Path) -> Value {
    json_file::value(&text(path))
}
