use std::path::PathBuf;

use backtrail_core::Environment;
use serde::Serialize;

/// The agents that Backtrail has hooks for.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[expect(missing_docs, reason = "named after the agents")]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    OpenCode,
    Cursor,
}

impl Agent {
    /// Every one.
    pub const ALL: [Self; 5] = [Self::Claude, Self::Codex, Self::Gemini, Self::OpenCode, Self::Cursor];

    /// Its name as its makers write it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Claude => "Claude Code",
            Self::Codex => "Codex",
            Self::Gemini => "Gemini CLI",
            Self::OpenCode => "OpenCode",
            Self::Cursor => "Cursor",
        }
    }

    /// The folder of the user's own settings for it.
    pub fn folder(self, environment: &Environment) -> Option<PathBuf> {
        let chosen = |variable| environment.get(variable).map(PathBuf::from);
        let at_home = |name| Some(environment.home()?.join(name));
        match self {
            Self::Claude => chosen("CLAUDE_CONFIG_DIR").or_else(|| at_home(".claude")),
            Self::Codex => chosen("CODEX_HOME").or_else(|| at_home(".codex")),
            Self::Gemini => {
                chosen("GEMINI_CLI_HOME").map(|home| home.join(".gemini")).or_else(|| at_home(".gemini"))
            }
            Self::OpenCode => Some(environment.base_folder("XDG_CONFIG_HOME", ".config")?.join("opencode")),
            Self::Cursor => at_home(".cursor"),
        }
    }

    /// Whether this user has it: its settings folder exists, or its program is on the path.
    pub fn is_installed(self, environment: &Environment) -> bool {
        let program = if self == Self::Cursor { "cursor-agent".into() } else { self.to_string() };
        self.folder(environment).is_some_and(|folder| folder.is_dir())
            || environment.programs(&program).next().is_some()
    }
}
