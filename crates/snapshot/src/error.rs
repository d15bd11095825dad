use std::fmt::Display;
use std::io;

use crate::RelPath;
use crate::plan::Conflict;
use crate::scan::Excess;

/// The result of an engine operation.
pub type Result<T> = std::result::Result<T, Error>;

/// Why the engine could not serve.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message describes it")]
pub enum Error {
    #[error(transparent)]
    Store(#[from] backtrail_store::Error),
    #[error("cannot {action} {place}: {source}")]
    Io { action: &'static str, place: String, source: io::Error },
    #[error("cannot read the stored copy of {path}: {source}")]
    LostContent { path: RelPath, source: backtrail_store::Error },
    #[error("Git's index is locked by {lock}")]
    IndexLocked { lock: String },
    #[error("`git {command}` failed: {message}")]
    Git { command: String, message: String },
    #[error(transparent)]
    Excess(#[from] Excess),
    #[error("files changed while they were being restored")]
    Raced(Vec<Conflict>),
}

impl Error {
    /// Whether an object is missing from the store, or damaged in it.
    pub fn is_lost_object(&self) -> bool {
        match self {
            Self::Store(source) => source.is_lost_object(),
            other => matches!(other, Self::LostContent { .. }),
        }
    }

    /// Says which path a lost object belongs to.
    pub fn at(self, path: &RelPath) -> Self {
        match self {
            Self::Store(source) if source.is_lost_object() => {
                Self::LostContent { path: path.clone(), source }
            }
            other => other,
        }
    }
}

/// Adds what was being done, and where, to a system error.
pub(crate) trait IoContext<T> {
    fn doing(self, action: &'static str, place: impl Display) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, action: &'static str, place: impl Display) -> Result<T> {
        self.map_err(|source| Error::Io { action, place: place.to_string(), source })
    }
}
