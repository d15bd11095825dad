//! Rewind, undo and redo: what is asked, what it would do, and the doing of it.

mod history;
mod intent;
mod planning;
mod preview;
mod write;

use backtrail_snapshot::plan::{Conflict, ConflictKind};
use backtrail_snapshot::{RelPath, printable};
use backtrail_store::{CacheEdit, Quotas, Staging};
use serde::Serialize;

use self::intent::Intent;
use self::planning::Planned;
pub use self::preview::{Preview, Restored, Reviewed};
use crate::ledger::Step;
use crate::locked::{Locked, Sight};
use crate::operation::Operation;
use crate::provenance::Provenance;
use crate::{Authority, Checkpoint, Code, Error, Phase, Result, Status, Trigger, Workspace};

/// What to go back to.
#[derive(Clone, Debug, Serialize)]
pub enum Target {
    /// The checkpoint with this name.
    Rewind(String),
    /// The state without this step or turn; without the latest one if none is named.
    Undo(Option<String>),
    /// The state without the latest undo.
    Redo,
}

/// A request to change the workspace back.
#[derive(Clone, Debug, Serialize)]
pub struct Restore {
    /// What to go back to.
    pub target: Target,
    /// The cursor at the time of the review. The plan is then the one that was reviewed, or a conflict.
    pub expected_current: Option<String>,
    /// Makes a retry replay the first result, or finish it if it was interrupted.
    #[serde(skip)]
    pub operation_key: Option<String>,
    /// Changes only these paths, even if Git ignores them.
    pub paths: Vec<RelPath>,
    /// Leaves conflicted paths as they are, and does the rest.
    pub skip_conflicts: bool,
    /// Overwrites conflicting changes, as far as they are stored.
    pub force: bool,
    /// Leaves Git's index alone, whatever has become of the repository.
    pub files_only: bool,
    /// Also changes ignored files, and takes back changes that may be somebody else's.
    pub all: bool,
    /// What this process may do, should the Run be a host's.
    #[serde(skip)]
    pub authority: Authority,
    /// Refuses unless the plan is still this one.
    #[serde(skip)]
    pub reviewed: Option<Reviewed>,
}

impl Restore {
    /// A request with every option off.
    pub fn new(target: Target) -> Self {
        Self {
            target,
            expected_current: None,
            operation_key: None,
            paths: Vec::new(),
            skip_conflicts: false,
            force: false,
            files_only: false,
            all: false,
            authority: Authority::default(),
            reviewed: None,
        }
    }

    /// The paths that narrow the request; none if they cover everything.
    fn narrowed_to(&self) -> &[RelPath] {
        if self.paths.iter().any(RelPath::is_root) { &[] } else { &self.paths }
    }
}

impl Workspace {
    /// What `request` would do. Nothing is written or recorded.
    pub fn plan(&self, request: &Restore) -> Result<Restored> {
        let locked = self.lock()?;
        let objects = Staging::scratch(self.project.store());
        let earlier = locked.earlier_attempt(locked.operation(request)?)?;
        if let Some(done) = earlier.as_ref().filter(|step| step.transaction.status == Status::Completed) {
            return Restored::replay(&locked, &objects, done);
        }
        let planned = locked.plan_restore(&objects, request, earlier.as_ref())?;
        Restored::unconfirmed(&locked, &objects, &planned, false)
    }

    /// Like [`Workspace::plan`], but first records the present, unless the request expects a cursor. The
    /// preview's `expected_current_checkpoint_id` then confirms exactly this plan.
    pub fn preview(&self, request: &Restore) -> Result<Restored> {
        let locked = self.lock()?;
        let records = request.expected_current.is_none() && locked.refuse_inside_own_step().is_ok();
        let (store, quotas) = (self.project.store(), self.project.settings().quotas());
        let objects = if records { Staging::new(store, quotas) } else { Staging::scratch(store) };
        let planned = locked.plan_restore(&objects, request, None)?;
        let result = Restored::unconfirmed(&locked, &objects, &planned, records)?;
        if records {
            locked.commit(&objects, &planned.present, quotas)?;
        }
        Ok(result)
    }

    /// Fails as [`Workspace::restore`] would if somebody is at work or authority is lacking. Ask this before a person.
    pub fn ensure_may_restore(&self, authority: &Authority) -> Result<()> {
        self.lock()?.authorise(authority, true)
    }

    /// Records the present, then changes the workspace as planned, or not at all.
    pub fn restore(&self, request: &Restore) -> Result<Restored> {
        let locked = self.lock()?;
        let objects = Staging::new(self.project.store(), Quotas::WAIVED);
        let operation = locked.operation(request)?;
        let earlier = locked.earlier_attempt(operation)?;
        if let Some(done) = earlier.as_ref().filter(|step| step.transaction.status == Status::Completed) {
            return Restored::replay(&locked, &objects, done);
        }
        locked.authorise(&request.authority, true)?;
        let planned = locked.plan_restore(&objects, request, earlier.as_ref())?;
        let preview = Preview::of(&locked, &objects, &planned, true)?;
        if request.reviewed.is_some_and(|reviewed| reviewed != preview.reviewed()) {
            let message = "the workspace changed while the plan was shown; nothing was changed";
            return Err(Error::new(Code::Conflict, message, "run the command again to see the new plan"));
        }
        if let Some(refusal) = preview.refusal(request) {
            return Err(refusal);
        }
        locked.carry_out(&objects, planned, preview, operation)
    }
}

impl Locked<'_> {
    fn operation(&self, request: &Restore) -> Result<Option<Operation>> {
        Operation::new(self, request.operation_key.as_deref(), request)
    }

    /// The step that the same request made before.
    pub(crate) fn earlier_attempt(&self, operation: Option<Operation>) -> Result<Option<Step>> {
        let earlier = operation.map(|operation| operation.earlier(self.ledger())).transpose()?.flatten();
        earlier.and_then(|earlier| earlier.step).map(|id| self.ledger().step(id)).transpose()
    }

    /// Scans, plans and checks the plan against the disk.
    fn plan_restore<'a>(
        &'a self,
        objects: &'a Staging<'a>,
        request: &Restore,
        earlier: Option<&Step>,
    ) -> Result<Planned<'a>> {
        // A retry goes on from what its first attempt saw, wherever that attempt left the cursor.
        let reviewed = request
            .expected_current
            .as_deref()
            .filter(|_| earlier.is_none())
            .map(|name| self.reviewed(name))
            .transpose()?;
        let attempt = |sight| {
            let present = self.observe(
                objects,
                sight,
                Provenance {
                    origin: request.authority.origin(),
                    ..Provenance::new(self.run().id, Trigger::RewindPreflight, Phase::Preflight)
                },
            )?;
            let start = reviewed.as_ref().unwrap_or(&present.checkpoint).tree;
            let intent = match earlier {
                Some(step) => Intent::resuming(self, step)?,
                None => Intent::of(self, objects, request, start)?,
            };
            Planned::new(self, objects, request, intent, present, reviewed.as_ref())
        };
        let planned = attempt(Sight::Watched)?;
        if planned.obstacles.is_empty() {
            return Ok(planned);
        }
        // The disk is not what the scan said: a writer is racing us, or changed a file without changing its stat.
        let folders = planned.obstacles.iter().filter_map(|path| path.split());
        let distrusted: Vec<_> =
            folders.map(|(folder, _)| CacheEdit::Distrust(folder.as_bytes().to_vec())).collect();
        self.project.write_unsynced(|_| Ok(self.cache().edit(&distrusted)?))?;
        attempt(Sight::Everything)
    }

    /// The checkpoint that was reviewed, provided that the cursor is still there.
    pub(crate) fn reviewed(&self, expected: &str) -> Result<Checkpoint> {
        let named = match self.checkpoint(expected) {
            Err(error) if error.code == Code::NotFound => None,
            found => Some(found?),
        };
        match self.current()? {
            Some(current) if named.is_some_and(|named| named.id == current.id) => Ok(current),
            current => {
                let now = current.map_or("nowhere yet".into(), |current| format!("at {}", current.id));
                let reason = format!("the cursor is {now}, not at {}", printable(expected));
                let conflict = Conflict::new(ConflictKind::CheckpointBinding, RelPath::root(), reason);
                Err(Error::conflicts(
                    vec![conflict],
                    "preview again, and expect the checkpoint that the preview names",
                ))
            }
        }
    }
}
