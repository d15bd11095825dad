use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{Result, Store};

/// One of the four bounds on a project.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Quota {
    /// Bytes of objects, as stored.
    Bytes,
    /// Checkpoints.
    Checkpoints,
    /// Entries of tree nodes; a shared node counts once.
    Entries,
    /// Transactions.
    Transactions,
}

impl Quota {
    /// Every quota.
    pub const ALL: [Self; 4] = [Self::Bytes, Self::Checkpoints, Self::Entries, Self::Transactions];

    /// The name that settings and the schema's triggers use.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bytes => "bytes",
            Self::Checkpoints => "checkpoints",
            Self::Entries => "entries",
            Self::Transactions => "transactions",
        }
    }

    pub(crate) fn from_trigger_message(message: &str) -> Option<Self> {
        let name = message.strip_prefix("quota:")?;
        Self::ALL.into_iter().find(|quota| quota.name() == name)
    }
}

impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The most that a project may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "one field for each `Quota`")]
pub struct Quotas {
    pub bytes: u64,
    pub checkpoints: u64,
    pub entries: u64,
    pub transactions: u64,
}

impl Quotas {
    /// For writes that must work in a full store: taking work back, and making room.
    pub const WAIVED: Self = {
        let most = i64::MAX as u64;
        Self { bytes: most, checkpoints: most, entries: most, transactions: most }
    };

    /// The bound set for `quota`.
    pub fn of(&self, quota: Quota) -> u64 {
        match quota {
            Quota::Bytes => self.bytes,
            Quota::Checkpoints => self.checkpoints,
            Quota::Entries => self.entries,
            Quota::Transactions => self.transactions,
        }
    }
}

/// What a project holds now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, serde::Deserialize, JsonSchema)]
pub struct Usage {
    /// Objects: file contents, chunks and tree nodes.
    pub blob_count: u64,
    /// Their size after compression.
    pub blob_bytes: u64,
    /// Checkpoints.
    pub checkpoint_count: u64,
    /// Entries of tree nodes.
    pub entry_count: u64,
    /// Transactions.
    pub transaction_count: u64,
}

impl Usage {
    /// How much of `quota` is used.
    pub fn of(&self, quota: Quota) -> u64 {
        match quota {
            Quota::Bytes => self.blob_bytes,
            Quota::Checkpoints => self.checkpoint_count,
            Quota::Entries => self.entry_count,
            Quota::Transactions => self.transaction_count,
        }
    }
}

impl Store {
    /// Reads the counters that the triggers keep.
    pub fn usage(&self) -> Result<Usage> {
        self.one("SELECT objects, bytes, checkpoints, entries, transactions FROM usage", (), |row| {
            Ok(Usage {
                blob_count: row.get(0)?,
                blob_bytes: row.get(1)?,
                checkpoint_count: row.get(2)?,
                entry_count: row.get(3)?,
                transaction_count: row.get(4)?,
            })
        })
    }

    /// Hands the triggers the bounds for the open transaction.
    pub(crate) fn enforce(&self, quotas: Quotas) -> Result<()> {
        self.execute(
            "UPDATE usage SET max_bytes = ?1, max_checkpoints = ?2, max_entries = ?3, max_transactions = ?4
             WHERE (max_bytes, max_checkpoints, max_entries, max_transactions) != (?1, ?2, ?3, ?4)",
            (quotas.bytes, quotas.checkpoints, quotas.entries, quotas.transactions),
        )
        .map(drop)
    }
}
