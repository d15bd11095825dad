//! The writes whose temporary files may still be on disk.

use backtrail_snapshot::tree::TreeId;
use backtrail_snapshot::write::Journal;

use super::Ledger;
use crate::{Result, StepId, WorkspaceId};

impl Ledger<'_> {
    pub fn add_journal(self, step: StepId, workspace: WorkspaceId, journal: Journal) -> Result<()> {
        let Journal { live, target, nonce } = journal;
        self.change(
            "INSERT INTO journal VALUES (?, ?, ?, ?, ?)",
            (step, workspace, live.0, target.0, nonce.cast_signed()),
        )
    }

    pub fn journals(self, workspace: WorkspaceId) -> Result<Vec<(StepId, Journal)>> {
        Ok(self.0.all(
            "SELECT step, live, target, nonce FROM journal WHERE workspace = ?",
            [workspace],
            |row| {
                let nonce = row.get::<_, i64>(3)?.cast_unsigned();
                Ok((row.get(0)?, Journal { live: TreeId(row.get(1)?), target: TreeId(row.get(2)?), nonce }))
            },
        )?)
    }

    pub fn remove_journal(self, step: StepId) -> Result<()> {
        self.change("DELETE FROM journal WHERE step = ?", [step])
    }
}
