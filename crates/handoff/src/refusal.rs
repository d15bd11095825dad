use std::fmt::Display;
use std::io;
use std::path::Path;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::credentials;
use crate::schema::MOST_PROBLEMS;

/// The result of a handoff command.
pub type Result<T> = std::result::Result<T, Refusal>;

/// Why a request was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[expect(missing_docs, reason = "docs/handoffs.md describes each")]
pub enum RefusalCode {
    Usage,
    InvalidJson,
    StorageError,
    CommitOnlyField,
    InvalidIntent,
    SecretPattern,
    RecordUnreadable,
    CompactionProofUnreadable,
    InvalidCompactionProof,
    GenesisConflict,
    StaleParent,
    CommitRefused,
    NoteUnwritable,
    PendingCorrupt,
    UnknownContract,
    RecordMissing,
    StoreInconsistent,
    SessionRequired,
    InvalidSession,
    TranscriptMissing,
    InvalidReference,
    InternalError,
}

/// A refusal. Nothing has been committed.
#[derive(Clone, Debug, thiserror::Error, Serialize)]
#[error("{message}")]
pub struct Refusal {
    /// What sort.
    pub code: RefusalCode,
    /// The cause, and the way on.
    pub message: String,
    /// Details that depend on the code.
    #[serde(flatten)]
    pub extra: Box<Map<String, Value>>,
}

impl Refusal {
    /// A refusal without details.
    pub fn new(code: RefusalCode, message: impl Display) -> Self {
        Self { code, message: message.to_string(), extra: Box::default() }
    }

    /// Adds one detail.
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.extra.insert(key.into(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    /// The store could not be used, for this `cause`.
    pub fn storage(cause: impl Display) -> Self {
        let way_on =
            "if a sandbox keeps this command from the store, use the handoff tools of Backtrail's MCP server";
        Self::new(RefusalCode::StorageError, format!("{cause}; {way_on}"))
    }

    /// This one's code, with the problems of both.
    pub(crate) fn joined(&self, other: &Self) -> Self {
        let problems = [self, other]
            .into_iter()
            .filter_map(|refusal| refusal.extra.get("problems")?.as_array())
            .flatten();
        Self::of_problems(
            self.code,
            problems.filter_map(Value::as_str).take(MOST_PROBLEMS).map(credentials::mask).collect(),
        )
    }

    pub(crate) fn of_problems(code: RefusalCode, problems: Vec<String>) -> Self {
        Self::new(code, problems.join("; ")).with("problems", problems)
    }
}

pub(crate) trait Storage<T> {
    fn storing(self, path: &Path) -> Result<T>;
}

impl<T> Storage<T> for io::Result<T> {
    fn storing(self, path: &Path) -> Result<T> {
        self.map_err(|error| Refusal::storage(format_args!("cannot use {}: {error}", path.display())))
    }
}
