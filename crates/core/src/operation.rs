//! Operation keys, which make a retry replay instead of repeating.

use backtrail_store::ObjectId;
use serde::Serialize;

use crate::ledger::{Ledger, Step};
use crate::text::check_label;
use crate::{CheckpointId, Code, Error, Result, StepId, Workspace};

/// A caller's key, bound to one Run and to the request that it came with.
#[derive(Clone, Copy)]
pub(crate) struct Operation {
    key: ObjectId,
    request: ObjectId,
}

/// What an earlier request with the same key made.
pub(crate) struct Earlier {
    pub checkpoint: Option<CheckpointId>,
    pub step: Option<StepId>,
    /// The number of a Run or a draft.
    pub made: Option<i64>,
}

impl Operation {
    /// Binds `key` to the request as it was given, before any name in it is resolved.
    pub fn new(workspace: &Workspace, key: Option<&str>, request: &impl Serialize) -> Result<Option<Self>> {
        let Some(key) = key else { return Ok(None) };
        check_label("an operation key", key)?;
        Ok(Some(Self { key: digest(&(workspace.run().id, key)), request: digest(request) }))
    }

    /// What became of this key before. The same key with another request is a conflict.
    pub fn earlier(self, ledger: Ledger<'_>) -> Result<Option<Earlier>> {
        let found = ledger.0.first(
            "SELECT request, checkpoint, step, made FROM operations WHERE key = ?",
            [self.key],
            |row| {
                Ok((
                    row.get::<_, ObjectId>(0)?,
                    Earlier { checkpoint: row.get(1)?, step: row.get(2)?, made: row.get(3)? },
                ))
            },
        )?;
        match found {
            Some((request, _)) if request != self.request => Err(Error::new(
                Code::Conflict,
                "this operation key was already used with other arguments",
                "repeat the first request exactly, or choose a new key",
            )),
            found => Ok(found.map(|(_, earlier)| earlier)),
        }
    }

    pub fn record(
        self,
        ledger: Ledger<'_>,
        checkpoint: Option<CheckpointId>,
        step: Option<StepId>,
    ) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO operations VALUES (?, ?, ?, ?, NULL)";
        Ok(ledger.0.execute(sql, (self.key, self.request, checkpoint, step)).map(drop)?)
    }

    pub fn record_made(self, ledger: Ledger<'_>, checkpoint: Option<CheckpointId>, made: i64) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO operations VALUES (?, ?, ?, NULL, ?)";
        Ok(ledger.0.execute(sql, (self.key, self.request, checkpoint, made)).map(drop)?)
    }

    /// Stands for the key and the request together.
    pub fn digest(self) -> ObjectId {
        digest(&(self.key, self.request))
    }

    pub fn mark(self, step: &mut Step) {
        step.transaction.operation_key_digest = Some(self.key);
        step.transaction.request_fingerprint = Some(self.request);
    }
}

pub(crate) fn digest(value: &impl Serialize) -> ObjectId {
    ObjectId::of(&serde_json::to_vec(value).expect("requests are plain data"))
}
