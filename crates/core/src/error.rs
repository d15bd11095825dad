use std::fmt::Display;
use std::io;
use std::path::Path;

use backtrail_snapshot::plan::Conflict;
use backtrail_snapshot::{os, printable_path};
use backtrail_store::Quota;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The result of a Backtrail operation.
pub type Result<T> = std::result::Result<T, Error>;

/// What sort of failure this is, and so what a program should do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    /// A fault in Backtrail or in the system under it.
    Internal,
    /// The request is malformed.
    InvalidArgument,
    /// What it names does not exist.
    NotFound,
    /// Something has changed since it was reviewed. Look again before retrying.
    Conflict,
    /// Things are not in a state that allows it.
    FailedPrecondition,
    /// The Run or the process lacks the authority.
    PolicyDenied,
    /// Something that it needs cannot be had just now.
    Unavailable,
    /// A quota, a limit or the disk is used up.
    ResourceExhausted,
}

/// A failure, with its cause and the way on.
#[derive(Clone, Debug, thiserror::Error, Serialize, JsonSchema)]
#[error("{message}")]
pub struct Error {
    /// What sort of failure.
    pub code: Code,
    /// What failed, where, and why.
    pub message: String,
    /// What to do next.
    pub hint: String,
    /// What stood in the way of a write.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<Conflict>,
    /// The quota that was reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<Quota>,
}

impl Error {
    /// A failure without further details.
    pub fn new(code: Code, message: impl Display, hint: impl Display) -> Self {
        Self {
            code,
            message: message.to_string(),
            hint: hint.to_string(),
            conflicts: Vec::new(),
            quota: None,
        }
    }

    /// A failure to `action` something at `path`.
    pub fn io(action: &str, path: &Path, source: &io::Error) -> Self {
        Self::of_system(format!("cannot {action} {}: {source}", printable_path(path)), source)
    }

    fn of_system(message: String, source: &io::Error) -> Self {
        use io::ErrorKind::*;
        let (code, hint) = match source.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => (Code::ResourceExhausted, FREE_SPACE),
            OutOfMemory => (Code::ResourceExhausted, "allow it more memory, then run the command again"),
            _ if os::is_exhaustion(source) => (
                Code::ResourceExhausted,
                "allow it more open files (`ulimit -n`), then run the command again",
            ),
            PermissionDenied | ReadOnlyFilesystem => (
                Code::FailedPrecondition,
                "give yourself access to it (`chmod u+rwX`), then run the command again",
            ),
            NotFound | NotADirectory => (Code::NotFound, "check the path, then run the command again"),
            _ => (Code::Internal, "check the disk, then run the command again"),
        };
        Self::new(code, message, hint)
    }

    /// A write that was refused, or rolled back, for these reasons.
    pub(crate) fn conflicts(conflicts: Vec<Conflict>, hint: impl Display) -> Self {
        let message = match &conflicts[..] {
            [only] if only.path.is_root() => format!("conflict: {}; nothing was changed", only.reason),
            [only] => format!("conflict at {}: {}; nothing was changed", only.path, only.reason),
            several => format!("{} conflicts; nothing was changed", several.len()),
        };
        Self { conflicts, ..Self::new(Code::Conflict, message, hint) }
    }
}

const FREE_SPACE: &str = "free some space, then run the command again; nothing was lost";
const VERIFY: &str = "run `backtrail verify` to see what is affected and to mend what can be mended";

/// Adds what was being done, and where, to a system error.
pub(crate) trait IoContext<T> {
    fn doing(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::io(action, path, &source))
    }
}

impl From<backtrail_store::Error> for Error {
    fn from(error: backtrail_store::Error) -> Self {
        use backtrail_store::Error::*;
        let (code, hint) = match &error {
            Io { source, .. } => return Self::of_system(error.to_string(), source),
            Quota(quota) => {
                let hint = format!(
                    "run `backtrail prune`, or raise the quota with `backtrail config set quota.{quota} VALUE`"
                );
                return Self { quota: Some(*quota), ..Self::new(Code::ResourceExhausted, &error, hint) };
            }
            DiskFull { .. } => (Code::ResourceExhausted, FREE_SPACE),
            Damaged { .. } => (
                Code::FailedPrecondition,
                "put back a copy of that file, or move the store's folder (the one that holds it) away and run `backtrail init` to start a new history",
            ),
            NewerFormat { .. } => (Code::FailedPrecondition, "upgrade Backtrail; the store was not touched"),
            Busy { .. } => {
                (Code::Unavailable, "wait for the other Backtrail command, then run this one again")
            }
            ObjectMissing(_) | ObjectDamaged(_) => (Code::FailedPrecondition, VERIFY),
            Abandoned | Database { .. } => (
                Code::Unavailable,
                "check that the store's disk has room and can be written, then run the command again",
            ),
        };
        Self::new(code, error, hint)
    }
}

impl From<backtrail_snapshot::Error> for Error {
    fn from(error: backtrail_snapshot::Error) -> Self {
        use backtrail_snapshot::Error::*;
        let (code, hint) = match error {
            Store(error) => return error.into(),
            Io { ref source, .. } => return Self::of_system(error.to_string(), source),
            Raced(conflicts) => {
                return Self::conflicts(
                    conflicts,
                    "stop the program that is writing there, then run the command again",
                );
            }
            LostContent { .. } => (
                Code::FailedPrecondition,
                "`backtrail verify` mends what can be mended, and a restore with `--skip-conflicts` does the rest",
            ),
            IndexLocked { .. } => (
                Code::FailedPrecondition,
                "wait for Git to finish, or delete that file if no Git is running; `--files-only` leaves the index alone",
            ),
            Git { .. } => {
                (Code::FailedPrecondition, "mend what Git complains of, then run the command again")
            }
            Excess(_) => (
                Code::ResourceExhausted,
                "name a smaller folder with `--root`, or let Git ignore the large ones",
            ),
        };
        Self::new(code, error, hint)
    }
}

impl From<backtrail_handoff::Refusal> for Error {
    fn from(refusal: backtrail_handoff::Refusal) -> Self {
        use backtrail_handoff::RefusalCode::*;
        let (code, hint) = match refusal.code {
            Usage
            | InvalidJson
            | CommitOnlyField
            | InvalidIntent
            | SecretPattern
            | CompactionProofUnreadable
            | InvalidCompactionProof
            | CommitRefused
            | SessionRequired
            | InvalidSession
            | InvalidReference => {
                (Code::InvalidArgument, "mend each problem, then send it again; nothing was written")
            }
            RecordMissing | TranscriptMissing | UnknownContract => (Code::NotFound, "check the name"),
            GenesisConflict | StaleParent => {
                (Code::Conflict, "read the record again, then send what is still new")
            }
            RecordUnreadable | NoteUnwritable | PendingCorrupt | StoreInconsistent => {
                (Code::FailedPrecondition, "`backtrail handoff resolve` shows what is wrong")
            }
            StorageError => (Code::Unavailable, "check that the store can be written, then try again"),
            InternalError => (Code::Internal, "try again"),
        };
        Self::new(code, format!("{}: {refusal}", refusal.code), hint)
    }
}
