//! Our entries in each agent's file of hooks.

use std::path::{Path, PathBuf};

use jsonc_parser::cst::{CstArray, CstObject};
use serde_json::json;

use crate::json_file::is_blank;
use crate::{Agent, json_file};

/// A hook gives up after two seconds, so this only guards against a machine that has stalled.
const TIMEOUT_SECONDS: u32 = 3;
const PLUGIN: &str = include_str!("opencode.js");

impl Agent {
    pub(crate) fn hooks_file(self, folder: &Path) -> PathBuf {
        folder.join(match self {
            Self::Claude | Self::Gemini => "settings.json",
            Self::Codex | Self::Cursor => "hooks.json",
            Self::OpenCode => "plugins/backtrail.js",
        })
    }

    pub(crate) fn events(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &[
                "SessionStart",
                "UserPromptSubmit",
                "PreToolUse",
                "PostToolUse",
                "PostToolUseFailure",
                "PostToolBatch",
                "Stop",
                "Interrupt",
                "SessionEnd",
            ],
            Self::Codex => &[
                "SessionStart",
                "UserPromptSubmit",
                "PreToolUse",
                "PostToolUse",
                "Stop",
                "Interrupt",
                "SessionEnd",
            ],
            Self::Gemini => {
                &["SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "SessionEnd"]
            }
            Self::OpenCode => &["prompts", "tool calls", "the ends of turns"],
            // Its hook before a tool must answer "allow", which may skip the user's own approval.
            Self::Cursor => &[
                "sessionStart",
                "beforeSubmitPrompt",
                "postToolUse",
                "postToolUseFailure",
                "preCompact",
                "stop",
                "sessionEnd",
            ],
        }
    }

    /// How each of our command lines ends. It keeps a missing program from blocking the agent.
    pub(crate) fn command_ending(self) -> String {
        format!(" hook {self} 2>/dev/null || true")
    }

    /// The text of the file of hooks with `command` in it, or without any of ours.
    pub(crate) fn with_hooks(
        self,
        text: Option<&str>,
        command: Option<&str>,
    ) -> Result<Option<String>, String> {
        if self == Self::OpenCode {
            if text.is_some_and(|text| !text.contains(&self.command_ending())) {
                return command
                    .map_or(Ok(text.map(str::to_owned)), |_| Err("Backtrail did not write it".into()));
            }
            return Ok(command.map(|command| PLUGIN.replace("\"__COMMAND__\"", &json!(command).to_string())));
        }
        json_file::edit(text, |settings| match command {
            Some(command) => self.add_hooks(settings, command),
            None => {
                self.remove_hooks(settings);
                Ok(())
            }
        })
    }

    fn add_hooks(self, settings: &CstObject, command: &str) -> Result<(), String> {
        if self == Self::Cursor && settings.get("version").is_none() {
            settings.append("version", json_file::input(json!(1)));
        }
        let hooks = settings.object_value_or_create("hooks").ok_or("its \"hooks\" is not an object")?;
        for event in self.events() {
            let list =
                hooks.array_value_or_create(event).ok_or_else(|| format!("its \"{event}\" is not a list"))?;
            // Codex ties the user's approval to an entry's place, so one that is there stays there.
            match self.our_handlers(&list).first().and_then(|handler| handler.get("command")) {
                Some(line) => line.set_value(command.into()),
                None => drop(list.append(json_file::input(match self {
                    Self::Cursor => json!({ "command": command, "timeout": TIMEOUT_SECONDS }),
                    Self::Gemini => json!({ "hooks": [{ "type": "command", "name": "backtrail", "command": command, "timeout": 1000 * TIMEOUT_SECONDS }] }),
                    _ => json!({ "hooks": [{ "type": "command", "command": command, "timeout": TIMEOUT_SECONDS }] }),
                }))),
            }
        }
        Ok(())
    }

    /// Removes our handlers, and each list or group that holds nothing else.
    fn remove_hooks(self, settings: &CstObject) {
        let Some(hooks) = settings.object_value("hooks") else { return };
        let mut removed = false;
        for event in hooks.properties() {
            let Some(list) = event.array_value().filter(|list| !self.our_handlers(list).is_empty()) else {
                continue;
            };
            for entry in objects(&list) {
                let inner = entry.array_value("hooks");
                let ours = inner.as_ref().map(|inner| self.our_handlers(inner)).unwrap_or_default();
                if self.is_ours(&entry)
                    || inner.is_some_and(|inner| !ours.is_empty() && inner.elements().len() == ours.len())
                {
                    entry.remove();
                } else {
                    ours.into_iter().for_each(CstObject::remove);
                }
            }
            if is_blank(&list) {
                event.remove();
            }
            removed = true;
        }
        settings
            .get("hooks")
            .filter(|_| removed && is_blank(&hooks))
            .into_iter()
            .for_each(|hooks| hooks.remove());
    }

    fn our_handlers(self, list: &CstArray) -> Vec<CstObject> {
        let handlers = objects(list).flat_map(|entry| {
            entry.array_value("hooks").map_or_else(|| vec![entry.clone()], |inner| objects(&inner).collect())
        });
        handlers.filter(|handler| self.is_ours(handler)).collect()
    }

    fn is_ours(self, handler: &CstObject) -> bool {
        let command = handler.get("command").and_then(|command| command.to_serde_value());
        command.is_some_and(|command| {
            command.as_str().is_some_and(|line| {
                line.starts_with("BACKTRAIL_HOME=") && line.ends_with(&self.command_ending())
            })
        })
    }
}

fn objects(list: &CstArray) -> impl Iterator<Item = CstObject> + use<> {
    list.elements().into_iter().filter_map(|element| element.as_object())
}
