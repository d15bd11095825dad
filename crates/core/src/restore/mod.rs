//! Rewind, undo, redo, apply and sync: what is asked, what it would do, and the doing of it.

mod history;
mod intent;
mod planning;
mod preview;
mod roots;
mod write;

use backtrail_snapshot::plan::{Conflict, ConflictKind};
use backtrail_snapshot::{RelPath, printable};
use backtrail_store::{Quotas, Staging};
use serde::Serialize;

pub(crate) use self::intent::{Intent, named_although_ignored};
pub use self::preview::{Preview, Restored, Reviewed, RootChanges};
use crate::draft::{Crossing, Side, Transfer};
use crate::ledger::Step;
use crate::locked::Locked;
use crate::operation::Operation;
use crate::{Authority, Checkpoint, Code, Error, Patch, Result, Status, Workspace};

/// The state to bring about.
#[derive(Clone, Debug, Serialize)]
pub enum Target {
    /// The checkpoint with this name.
    Rewind(String),
    /// The state without this step or turn; without the latest one if none is named.
    Undo(Option<String>),
    /// The state without the latest undo.
    Redo,
    /// Trunk, with a draft's changes. Unless only some land, that finishes the draft.
    Apply {
        /// Its label or id.
        draft: String,
        /// Removes its folder even if that holds work which could not be stored.
        discard_unsaved: bool,
    },
    /// A draft, with trunk's changes since its base.
    Sync {
        /// Its label or id.
        draft: String,
        /// Settles the conflicts that markers cannot show.
        settle: Option<Side>,
    },
}

/// A request to change the workspace back.
#[derive(Clone, Debug, Serialize)]
pub struct Restore {
    /// The state to bring about.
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
    pub(crate) fn narrowed_to(&self) -> &[RelPath] {
        if self.paths.iter().any(RelPath::is_root) { &[] } else { &self.paths }
    }
}

/// How far to go with a request.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Plan,
    Preview,
    Write,
}

impl Workspace {
    /// What `request` would do. Nothing is written or recorded.
    pub fn plan(&self, request: &Restore) -> Result<Restored> {
        self.take_up(request, Stage::Plan)
    }

    /// Like [`Workspace::plan`], with the lines that the first `most` changes would write. Files over `largest` bytes
    /// are not compared.
    pub fn plan_with_patches(
        &self,
        request: &Restore,
        most: usize,
        largest: u64,
    ) -> Result<(Restored, Vec<Patch>)> {
        let _objects_stay = self.project.hold_objects()?;
        self.take_up_then(request, Stage::Plan, |objects, planned| {
            let patches = planned
                .preview
                .changes
                .iter()
                .take(most)
                .map_while(|change| Patch::of(objects, change.clone(), largest).ok())
                .collect();
            (planned, patches)
        })
    }

    /// Like [`Workspace::plan`], but first records the present, unless the request expects a cursor. The
    /// preview's `expected_current_checkpoint_id` then confirms exactly this plan.
    pub fn preview(&self, request: &Restore) -> Result<Restored> {
        self.take_up(request, Stage::Preview)
    }

    /// Fails as [`Workspace::restore`] would if somebody is at work or authority is lacking. Ask this before a person.
    pub fn ensure_may_restore(&self, request: &Restore) -> Result<()> {
        let destination = Transfer::begin(self, request)?.map(|transfer| transfer.destination);
        destination.as_ref().unwrap_or(self).lock()?.authorise(&request.authority, true)
    }

    /// Records the present, then changes the workspace as planned, or not at all.
    pub fn restore(&self, request: &Restore) -> Result<Restored> {
        let mut restored = self.take_up(request, Stage::Write)?;
        if let Some(undo) =
            restored.transaction.as_ref().filter(|step| !restored.replayed && !step.reverses.is_empty())
        {
            restored.draft = self.reopen_drafts_after(undo, request.narrowed_to().is_empty());
        }
        Ok(restored)
    }

    fn take_up(&self, request: &Restore, stage: Stage) -> Result<Restored> {
        self.take_up_then(request, stage, |_, restored| restored)
    }

    /// `finish` can still read the merged files of a plan, which are stored nowhere.
    fn take_up_then<T>(
        &self,
        request: &Restore,
        stage: Stage,
        finish: impl FnOnce(&Staging<'_>, Restored) -> T,
    ) -> Result<T> {
        let (store, quotas) = (self.project.store(), self.project.settings().quotas());
        let transfer = Transfer::begin(self, request)?;
        let objects = match stage {
            Stage::Write => Staging::new(store, Quotas::WAIVED),
            Stage::Preview
                if request.expected_current.is_none()
                    && transfer.is_none()
                    && self.lock()?.refuse_inside_own_step().is_ok() =>
            {
                Staging::new(store, quotas)
            }
            Stage::Plan | Stage::Preview => Staging::scratch(store),
        };
        let Some(mut transfer) = transfer else {
            return Ok(finish(&objects, self.lock()?.take_up(&objects, request, stage, &[])?));
        };
        let _objects_stay = self.project.hold_objects()?;
        let is_retry = transfer.destination.has_attempted(request)?;
        let crossings =
            if is_retry { Vec::new() } else { transfer.crossings(&objects, stage == Stage::Write)? };
        let restored = transfer.destination.lock()?.take_up(&objects, request, stage, &crossings)?;
        Ok(finish(&objects, transfer.conclude(&objects, &crossings, restored)?))
    }

    fn operation(&self, request: &Restore) -> Result<Option<Operation>> {
        Operation::new(self, request.operation_key.as_deref(), request)
    }

    fn has_attempted(&self, request: &Restore) -> Result<bool> {
        Ok(self.earlier_attempt(self.operation(request)?)?.is_some())
    }

    /// The step that the same request made before.
    pub(crate) fn earlier_attempt(&self, operation: Option<Operation>) -> Result<Option<Step>> {
        let earlier = operation.map(|operation| operation.earlier(self.ledger())).transpose()?.flatten();
        earlier.and_then(|earlier| earlier.step).map(|id| self.ledger().step(id)).transpose()
    }
}

impl Locked<'_> {
    fn take_up(
        &self,
        objects: &Staging<'_>,
        request: &Restore,
        stage: Stage,
        crossings: &[Crossing],
    ) -> Result<Restored> {
        let operation = self.operation(request)?.filter(|_| stage != Stage::Preview);
        let earlier = self.earlier_attempt(operation)?;
        if let Some(done) = earlier.as_ref().filter(|step| step.transaction.status == Status::Completed) {
            return Restored::replay(self, objects, done);
        }
        if stage == Stage::Write {
            self.authorise(&request.authority, true)?;
        }
        self.with_plans(objects, request, earlier, crossings, |plans| {
            if stage != Stage::Write {
                let result = Restored::unconfirmed(objects, plans, objects.can_commit())?;
                if objects.can_commit() {
                    self.commit(objects, &plans[0].present, self.project.settings().quotas())?;
                }
                return Ok(result);
            }
            let preview = Preview::of(objects, plans, true)?;
            if request.reviewed.is_some_and(|reviewed| reviewed != preview.reviewed()) {
                let message = "the workspace changed while the plan was shown; nothing was changed";
                return Err(Error::new(Code::Conflict, message, "run the command again to see the new plan"));
            }
            preview.refusal(request).map_or_else(|| write::carry_out(objects, plans, preview, operation), Err)
        })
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
