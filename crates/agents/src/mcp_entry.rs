//! Our entry in each agent's list of MCP servers.

use std::path::{Path, PathBuf};

use backtrail_core::Environment;
use serde_json::{Value, json};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, value};

use crate::{Agent, json_file};

const NAME: &str = "backtrail";
const HOME_VARIABLE: &str = "BACKTRAIL_HOME";

/// How an agent is to start the server.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub program: &'a str,
    pub home: &'a str,
}

impl Agent {
    pub(crate) fn servers_file(self, folder: &Path, environment: &Environment) -> PathBuf {
        match self {
            Self::Claude if environment.get("CLAUDE_CONFIG_DIR").is_some() => folder.join(".claude.json"),
            Self::Claude => folder.with_file_name(".claude.json"),
            Self::Codex => folder.join("config.toml"),
            Self::Gemini => folder.join("settings.json"),
            Self::OpenCode => Some(folder.join("opencode.jsonc"))
                .filter(|file| file.exists())
                .unwrap_or_else(|| folder.join("opencode.json")),
            Self::Cursor => folder.join("mcp.json"),
        }
    }

    /// The text of that file with our entry, or without it. In an entry that is there, the user's arguments stay.
    pub(crate) fn with_server(
        self,
        text: Option<&str>,
        launch: Option<Launch<'_>>,
    ) -> Result<Option<String>, String> {
        if self == Self::Codex {
            return in_toml(text, launch);
        }
        let (list, variables) =
            if self == Self::OpenCode { ("mcp", "environment") } else { ("mcpServers", "env") };
        json_file::edit(text, |settings| {
            let entry = settings.object_value(list).and_then(|servers| servers.get(NAME));
            let is_ours = |entry: Value| entry[variables][HOME_VARIABLE].is_string();
            match (launch, entry) {
                (_, Some(entry)) if !entry.to_serde_value().is_some_and(is_ours) => {}
                (None, None) => {}
                (None, Some(entry)) => {
                    entry.remove();
                    settings
                        .get(list)
                        .filter(|servers| {
                            servers.object_value().is_some_and(|servers| json_file::is_blank(&servers))
                        })
                        .into_iter()
                        .for_each(|servers| servers.remove());
                }
                (Some(launch), None) => {
                    let servers = settings
                        .object_value_or_create(list)
                        .ok_or_else(|| format!("its \"{list}\" is not an object"))?;
                    servers.append(NAME, json_file::input(self.entry(launch)));
                }
                (Some(launch), Some(entry)) => {
                    let old = entry.to_serde_value().unwrap_or_default();
                    let mut new = old.clone();
                    new[variables][HOME_VARIABLE] = launch.home.into();
                    new.pointer_mut(if self == Self::OpenCode { "/command/0" } else { "/command" })
                        .into_iter()
                        .for_each(|program| *program = launch.program.into());
                    if new != old {
                        entry.set_value(json_file::input(new));
                    }
                }
            }
            Ok(())
        })
    }

    fn entry(self, Launch { program, home }: Launch<'_>) -> Value {
        let variables = json!({ HOME_VARIABLE: home });
        match self {
            Self::OpenCode => {
                json!({ "type": "local", "command": [program, "mcp"], "environment": variables })
            }
            // It starts the user's servers outside any project.
            Self::Cursor => {
                json!({ "command": program, "args": ["mcp", "-C", "${workspaceFolder}"], "env": variables })
            }
            _ => json!({ "command": program, "args": ["mcp"], "env": variables }),
        }
    }
}

fn in_toml(text: Option<&str>, launch: Option<Launch<'_>>) -> Result<Option<String>, String> {
    let (mark, body) = json_file::split_mark(text.unwrap_or_default());
    let mut settings: DocumentMut =
        body.parse().map_err(|error: toml_edit::TomlError| error.message().to_owned())?;
    let before = settings.to_string();
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let servers = settings
        .entry("mcp_servers")
        .or_insert(implicit.into())
        .as_table_like_mut()
        .ok_or("its mcp_servers is not a table")?;
    let is_ours = servers
        .get(NAME)
        .map(|entry| entry.get("env").is_some_and(|variables| variables.get(HOME_VARIABLE).is_some()));
    match (launch, is_ours) {
        (_, Some(false)) | (None, None) => {}
        (None, Some(true)) => drop(servers.remove(NAME)),
        (Some(Launch { program, home }), _) => {
            let fresh = Table::from_iter([
                ("command", value(program)),
                ("args", value(Array::from_iter(["mcp"]))),
                ("env", value(InlineTable::new())),
            ]);
            if is_ours.is_none() {
                servers.insert(NAME, fresh.into());
            }
            let set = |item: &mut Item, text: &str| {
                if item.as_str() != Some(text) {
                    *item = value(text);
                }
            };
            set(&mut settings["mcp_servers"][NAME]["command"], program);
            set(&mut settings["mcp_servers"][NAME]["env"][HOME_VARIABLE], home);
        }
    }
    let edited = settings.to_string();
    if edited == before {
        return Ok(text.map(Into::into));
    }
    let edited =
        if body.contains("\r\n") { edited.replace("\r\n", "\n").replace('\n', "\r\n") } else { edited };
    Ok((!edited.is_empty()).then(|| format!("{mark}{edited}")))
}
