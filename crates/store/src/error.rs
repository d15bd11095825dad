use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

use crate::{FORMAT_VERSION, ObjectId, Quota};

/// The result of a store operation.
pub type Result<T> = std::result::Result<T, Error>;

/// Why the store could not serve.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each variant's message describes it")]
pub enum Error {
    #[error("cannot use {path}: {source}")]
    Io { path: PathBuf, source: io::Error },
    #[error("the disk that holds {path} is full")]
    DiskFull { path: PathBuf },
    #[error("the database {path} is damaged: {detail}")]
    Damaged { path: PathBuf, detail: String },
    #[error("{path} has store format {found}, and this version reads up to format {FORMAT_VERSION}")]
    NewerFormat { path: PathBuf, found: u32 },
    #[error("another process is still using {path}")]
    Busy { path: PathBuf },
    #[error("the project has reached its quota of {0}")]
    Quota(Quota),
    #[error("object {0:.12} is missing from the store")]
    ObjectMissing(ObjectId),
    #[error("object {0:.12} is damaged in the store")]
    ObjectDamaged(ObjectId),
    #[error("an earlier write to the store failed")]
    Abandoned,
    #[error("cannot use the database {path}: {source}")]
    Database { path: PathBuf, source: rusqlite::Error },
}

impl Error {
    /// Whether one object is lost while the rest of the store may be sound.
    pub fn is_lost_object(&self) -> bool {
        matches!(self, Self::ObjectMissing(_) | Self::ObjectDamaged(_))
    }

    pub(crate) fn from_io(path: &Path, source: io::Error) -> Self {
        let path = path.to_owned();
        match source.kind() {
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Self::DiskFull { path },
            _ => Self::Io { path, source },
        }
    }

    pub(crate) fn from_sqlite(path: &Path, source: rusqlite::Error) -> Self {
        let path = path.to_owned();
        let rusqlite::Error::SqliteFailure(failure, message) = &source else {
            return Self::Database { path, source };
        };
        if let Some(quota) = message.as_deref().and_then(Quota::from_trigger_message) {
            return Self::Quota(quota);
        }
        match failure.code {
            ErrorCode::DiskFull => Self::DiskFull { path },
            // Growing the shared-memory index is a write that SQLite does not report as "full".
            _ if failure.extended_code.get() == rusqlite::ffi::SQLITE_IOERR_SHMSIZE => {
                Self::DiskFull { path }
            }
            ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase => {
                Self::Damaged { path, detail: source.to_string() }
            }
            ErrorCode::OutOfMemory => Self::Io { path, source: io::ErrorKind::OutOfMemory.into() },
            ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked => Self::Busy { path },
            _ => Self::Database { path, source },
        }
    }
}
