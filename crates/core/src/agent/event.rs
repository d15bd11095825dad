//! An agent's event, in words that are the same for every agent.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Programs that only pass on or cut down what they are given.
const FILTERS: [&str; 6] = ["cat", "grep", "head", "jq", "tail", "wc"];

/// Something that happened in an agent's session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AgentEvent {
    /// The agent's name, as the timeline shows it.
    pub agent: String,
    /// The agent's id for the session. A subagent's events carry its parent's.
    pub session: String,
    /// The agent's working folder, followed by any others that it has open.
    pub folders: Vec<PathBuf>,
    /// The agent's id for the turn. A prompt typed during a turn repeats it.
    pub turn: Option<String>,
    /// What happened.
    pub moment: Moment,
    /// What has become of the agent's context.
    pub memory: Memory,
    /// Whether the reply to this event can add to that context.
    pub takes_context: bool,
}

/// What an event says of an agent's context.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Memory {
    /// Nothing.
    Kept,
    /// It has just been compacted, or the session has been resumed.
    Lost,
    /// Its last compaction, which may be old news, has this mark.
    CompactedAt(String),
}

/// The moments that matter.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Moment {
    /// The session starts or resumes, or something happens that changes no file.
    Start,
    /// The user has said this.
    Prompt(String),
    /// A tool that may change files is about to run.
    CallBegins(ToolCall),
    /// It has run, or failed.
    CallEnds {
        /// The call.
        call: ToolCall,
        /// False for an agent that never says when a call begins.
        announced: bool,
    },
    /// The calls with these ids are over, whether or not they ever ran.
    CallsOver(Vec<String>),
    /// The turn has ended or was interrupted.
    TurnEnds,
    /// The session has ended, perhaps long after its last turn.
    SessionEnds,
}

/// One use of a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    /// The same at its beginning and its end.
    pub id: String,
    /// What it does.
    pub action: Action,
}

/// What a tool does.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// It writes these files, and no others.
    Edit(Vec<PathBuf>),
    /// It runs this line in a shell.
    Command(String),
    /// It has this name, and may do anything.
    Other(String),
}

impl ToolCall {
    pub(super) fn files(&self) -> &[PathBuf] {
        if let Action::Edit(files) = &self.action { files } else { &[] }
    }
}

impl AgentEvent {
    pub(super) fn folder(&self) -> &Path {
        self.folders.first().map_or(Path::new("/"), PathBuf::as_path)
    }

    pub(super) fn session_key(&self) -> String {
        format!("{}:{}", self.agent, self.session)
    }

    /// Whether this is a call to Backtrail and nothing else. A step around it would block the undo that it asks for.
    pub(super) fn is_own_call(&self) -> bool {
        match &self.moment {
            Moment::CallBegins(call) | Moment::CallEnds { call, .. } => match &call.action {
                Action::Command(line) => runs_only_backtrail(line),
                Action::Other(tool) => ["mcp__backtrail__", "mcp_backtrail_", "backtrail_"]
                    .iter()
                    .any(|server| tool.starts_with(server)),
                Action::Edit(_) => false,
            },
            _ => false,
        }
    }
}

/// Errs towards no: any redirection, substitution or other program means that files may change.
fn runs_only_backtrail(line: &str) -> bool {
    if !line.contains("backtrail") {
        return false;
    }
    let line = line.replace("2>&1", "").replace("2>/dev/null", "");
    let programs = line.split(['&', '|', ';', '\n']).filter(|part| !part.trim().is_empty()).map(|part| {
        let first = shlex::split(part)?.into_iter().next()?;
        Some(Path::new(&first).file_name()?.to_str()?.to_owned())
    });
    let is_harmless = |program: &String| {
        matches!(program.as_str(), "backtrail" | "cd") || FILTERS.contains(&program.as_str())
    };
    !line.contains(['>', '`', '('])
        && programs.collect::<Option<Vec<_>>>().is_some_and(|programs| programs.iter().all(is_harmless))
}
