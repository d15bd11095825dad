//! The writes whose leftovers may still be on disk. Nothing here is ever shown: it holds host paths.

use backtrail_snapshot::tree::TreeId;
use backtrail_snapshot::write::Journal;
use serde::{Deserialize, Serialize};

use super::{Json, Ledger};
use crate::fork::ForkJournal;
use crate::{Result, StepId, WorkspaceId};

/// What has to be remembered of a step to clear up after it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unfinished {
    Write(Journal),
    Fork(Box<ForkJournal>),
}

impl Unfinished {
    /// The trees that clearing up needs.
    pub fn trees(&self) -> Vec<TreeId> {
        match self {
            Self::Write(journal) => vec![journal.live, journal.target],
            Self::Fork(journal) => vec![journal.tree],
        }
    }
}

impl Ledger<'_> {
    pub fn put_journal(self, step: StepId, workspace: WorkspaceId, unfinished: &Unfinished) -> Result<()> {
        self.change("INSERT OR REPLACE INTO journal VALUES (?, ?, ?)", (step, workspace, Json(unfinished)))
    }

    /// Of one workspace, or of all.
    pub fn journals(self, workspace: Option<WorkspaceId>) -> Result<Vec<(StepId, Unfinished)>> {
        let sql = "SELECT step, record FROM journal WHERE workspace = coalesce(?, workspace)";
        Ok(self.0.all(sql, [workspace], |row| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0)))?)
    }

    pub fn remove_journal(self, step: StepId) -> Result<()> {
        self.change("DELETE FROM journal WHERE step = ?", [step])
    }
}
