use backtrail_store::{Commit, Staging};
use schemars::JsonSchema;
use serde::Serialize;

use crate::locked::Sight;
use crate::operation::Operation;
use crate::provenance::Provenance;
use crate::text::checked_title;
use crate::{Checkpoint, Origin, Phase, Result, Trigger, Workspace};

/// A request for a checkpoint.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Capture {
    /// A name to find it by. A titled checkpoint is made even if nothing has changed, and never expires.
    pub title: Option<String>,
    /// A host's account of it.
    pub origin: Origin,
    /// Makes a retry return the first result.
    #[serde(skip)]
    pub operation_key: Option<String>,
}

/// The result of a capture.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Captured {
    /// The workspace as it is.
    pub checkpoint: Checkpoint,
    /// False if nothing had changed, so that an earlier checkpoint serves.
    pub created: bool,
    /// Whether this is the result of an earlier request with the same key.
    pub replayed: bool,
}

impl Workspace {
    /// Records the workspace as it is, durably. Nothing is written in it or in `.git`.
    pub fn capture(&self, request: &Capture) -> Result<Captured> {
        let title = request.title.as_deref().map(checked_title).transpose()?;
        request.origin.check()?;
        let operation = Operation::new(self, request.operation_key.as_deref(), &("capture", request))?;
        let locked = self.lock()?;
        let ledger = self.ledger();
        if let Some(id) = operation
            .map(|operation| operation.earlier(ledger))
            .transpose()?
            .flatten()
            .and_then(|earlier| earlier.checkpoint)
        {
            return Ok(Captured { checkpoint: ledger.checkpoint(id)?, created: false, replayed: true });
        }
        locked.refuse_inside_own_step()?;

        let quotas = self.project.settings().quotas();
        let objects = Staging::new(self.project.store(), quotas);
        let provenance = Provenance {
            title,
            origin: request.origin.clone(),
            ..Provenance::new(self.run().id, Trigger::Manual, Phase::Standalone)
        };
        // Somebody who names a checkpoint relies on it, and a watcher cannot see every kind of write.
        let sight = if request.title.is_some() { Sight::Everything } else { Sight::Watched };
        let present = locked.observe(&objects, sight, provenance)?;
        match operation {
            None => locked.commit(&objects, &present, quotas)?,
            Some(operation) => objects.commit(Commit::durable(quotas), || {
                locked.record(&present)?;
                operation.record(ledger, Some(present.checkpoint.id), None)
            })?,
        }
        drop(locked);
        if present.is_new {
            self.project.look_after_quotas();
        }
        Ok(Captured { created: present.is_new, checkpoint: present.checkpoint, replayed: false })
    }
}
