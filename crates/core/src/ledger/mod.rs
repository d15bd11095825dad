//! The ledger: what is recorded of checkpoints, steps and Runs, and the SQL that reads and writes it.
//!
//! A row keeps its record as JSON, beside the few columns that it is looked up by.

mod checkpoints;
mod drafts;
mod journal;
mod prunings;
mod runs;
mod sessions;
mod step_rows;
mod transactions;
mod workspaces;

use backtrail_store::Store;
use backtrail_store::rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use backtrail_store::rusqlite::{self, Params};
pub(crate) use checkpoints::CHECKPOINT_PROTOCOL;
pub use checkpoints::{Checkpoint, Origin, Phase, RecoveryLevel, Trigger};
pub(crate) use drafts::{DraftRecord, DraftRoot, Folders, ForkPoint, Landing, RootWorkspaces};
pub(crate) use journal::Unfinished;
pub use prunings::Pruning;
pub use runs::{Cursor, Run, Turn};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub(crate) use sessions::{Session, TurnRecord};
pub(crate) use transactions::{Call, Credit, Hold, Step};
pub use transactions::{Status, Transaction, TransactionKind};
pub(crate) use workspaces::{Role, WorkspaceRecord};

use crate::{Result, RunId, WorkspaceId};

/// Typed access to one project's ledger. Writes belong inside a transaction of the store.
#[derive(Clone, Copy)]
pub(crate) struct Ledger<'a>(pub &'a Store);

/// The part of history that a command looks at: one workspace, and perhaps only one Run in it.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub workspace: WorkspaceId,
    pub run: Option<RunId>,
}

/// A value that is a column of JSON text.
struct Json<T>(T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, assign: Assign<'_>) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?;
        assign.assign_transient_text(text)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_slice(value.as_bytes()?).map(Self).map_err(FromSqlError::other)
    }
}

impl Ledger<'_> {
    fn record<T: DeserializeOwned>(self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.0.first(sql, params, |row| Ok(row.get::<_, Json<T>>(0)?.0))?)
    }

    fn records<T: DeserializeOwned>(self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        Ok(self.0.all(sql, params, |row| Ok(row.get::<_, Json<T>>(0)?.0))?)
    }

    fn numbered_records<T: DeserializeOwned>(self, sql: &str, params: impl Params) -> Result<Vec<(i64, T)>> {
        Ok(self.0.all(sql, params, |row| Ok((row.get(0)?, row.get::<_, Json<T>>(1)?.0)))?)
    }

    fn change(self, sql: &str, params: impl Params) -> Result<()> {
        Ok(self.0.execute(sql, params).map(drop)?)
    }

    /// The number that the next row of `table` gets, so that its record can name it.
    fn next_number(self, table: &str) -> Result<i64> {
        let last = self
            .0
            .first("SELECT seq FROM sqlite_sequence WHERE name = ?", [table], |row| row.get::<_, i64>(0))?;
        Ok(last.unwrap_or(0) + 1)
    }
}
