use backtrail_store::Usage;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Json, Ledger};
use crate::{Result, Timestamp};

const MOST_KEPT: i64 = 1000;
/// The row that remembers the retention rule's last run, whether or not it removed anything.
const LAST_RUN: i64 = 0;

/// One removal of history.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pruning {
    /// When.
    pub at: Timestamp,
    /// Whether the retention rule did it unasked.
    pub automatic: bool,
    /// The checkpoints that went.
    pub checkpoints: u64,
    /// The steps that went.
    pub steps: u64,
    /// The stored bytes that nothing needed any more.
    pub bytes: u64,
}

impl Ledger<'_> {
    pub fn add_pruning(self, pruning: &Pruning) -> Result<()> {
        let id = self.0.insert("INSERT INTO prunings VALUES (NULL, ?)", [Json(pruning)])?;
        self.change("DELETE FROM prunings WHERE id > ? AND id <= ?", (LAST_RUN, id - MOST_KEPT))
    }

    /// Up to `most` with their row numbers, newest first, that are older than the row `newer`.
    pub fn prunings(self, newer: Option<i64>, most: usize) -> Result<Vec<(i64, Pruning)>> {
        self.numbered_records("SELECT id, record FROM prunings WHERE id > ? AND id < coalesce(?, 1 << 62) ORDER BY id DESC LIMIT ?", (LAST_RUN, newer, most))
    }

    /// When the retention rule last ran, and what the project held afterwards.
    pub fn last_retention_run(self) -> Result<Option<(Timestamp, Usage)>> {
        self.record("SELECT record FROM prunings WHERE id = ?", [LAST_RUN])
    }

    pub fn note_retention_run(self) -> Result<()> {
        self.change(
            "INSERT OR REPLACE INTO prunings VALUES (?, ?)",
            (LAST_RUN, Json((Timestamp::now(), self.0.usage()?))),
        )
    }
}
