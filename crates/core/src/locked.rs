//! A workspace whose lock is held, and the one way in which its present state is recorded.

use std::ops::Deref;

use backtrail_snapshot::scan::{Scan, Scanned, Scope};
use backtrail_snapshot::tree::TreeId;
use backtrail_store::{CacheEdit, Commit, FileLock, FolderCache, LockMode, Quotas, Staging};

use crate::provenance::{Provenance, root_fingerprint};
use crate::{Checkpoint, CheckpointId, Phase, Result, RunId, Trigger, Workspace};

/// Proof that no other Backtrail process is scanning or writing the workspace, or collecting objects.
pub(crate) struct Locked<'a> {
    workspace: &'a Workspace,
    _locks: [FileLock; 2],
}

/// The workspace as it was just seen, not yet recorded.
pub(crate) struct Present {
    /// The newest checkpoint if nothing has changed, else a new one.
    pub checkpoint: Checkpoint,
    pub is_new: bool,
    run: RunId,
    cursor: Option<CheckpointId>,
    cache_edits: Vec<CacheEdit>,
}

impl Workspace {
    /// Takes the workspace's lock, and clears up after any process that died holding it.
    pub(crate) fn lock(&self) -> Result<Locked<'_>> {
        let objects = self.project.hold_objects(None)?;
        let own = self.project.lock(&self.id().to_string(), LockMode::Exclusive, None)?;
        let locked = Locked { workspace: self, _locks: [own, objects] };
        locked.recover()?;
        Ok(locked)
    }

    /// Like [`Workspace::lock`], unless that would mean waiting.
    pub(crate) fn try_lock(&self) -> Result<Option<Locked<'_>>> {
        let take = |name: &str, mode| FileLock::try_acquire(&self.project.lock_path(name), mode);
        let locks =
            take("objects", LockMode::Shared)?.zip(take(&self.id().to_string(), LockMode::Exclusive)?);
        let locked = locks.map(|(objects, own)| Locked { workspace: self, _locks: [own, objects] });
        locked.iter().try_for_each(Locked::recover)?;
        Ok(locked)
    }

    pub(crate) fn cache(&self) -> FolderCache<'_> {
        FolderCache::new(self.project.store(), self.id().0)
    }
}

impl Deref for Locked<'_> {
    type Target = Workspace;

    fn deref(&self) -> &Workspace {
        self.workspace
    }
}

impl Locked<'_> {
    /// Scans the workspace, and describes it as a checkpoint.
    pub fn observe(
        &self,
        objects: &Staging<'_>,
        scope: Scope<'_>,
        provenance: Provenance,
    ) -> Result<Present> {
        let root_fingerprint = root_fingerprint(self.root())?;
        let head = self.ledger().head(self.id())?;
        let same_root = head.as_ref().is_none_or(|head| head.root_fingerprint == root_fingerprint);
        let scope = if same_root { scope } else { Scope::Everything };
        let Scanned { tree, cache_edits } = self.scan(objects, scope, head.as_ref().map(|head| head.tree))?;

        let run = provenance.run;
        let cursor = self.ledger().cursor(run, self.id())?;
        let unchanged = head.clone().filter(|head| head.tree == tree.id && same_root);
        // A host's Run can name only its own checkpoints.
        let unchanged = match unchanged {
            Some(head) if head.run_id != run && self.is_hosts(run)? => cursor
                .map(|id| self.ledger().checkpoint(id))
                .transpose()?
                .filter(|own| own.tree == tree.id && own.root_fingerprint == head.root_fingerprint),
            unchanged => unchanged,
        };
        let (checkpoint, is_new) = match unchanged.filter(|earlier| provenance.is_served_by(earlier)) {
            Some(earlier) => (earlier, false),
            None => (provenance.describe(objects, self.id(), self.root(), tree, head.as_ref())?, true),
        };
        Ok(Present { checkpoint, is_new, run, cursor, cache_edits })
    }

    /// The workspace as it is now, as a checkpoint that is not recorded.
    pub fn look(&self, objects: &Staging<'_>) -> Result<Checkpoint> {
        Ok(self
            .observe(
                objects,
                Scope::Everything,
                Provenance::new(self.run().id, Trigger::Manual, Phase::Standalone),
            )?
            .checkpoint)
    }

    fn is_hosts(&self, run: RunId) -> Result<bool> {
        let other = (run != self.run().id).then(|| self.ledger().find_run(run)).transpose()?;
        Ok(other.as_ref().map_or(Some(self.run()), Option::as_ref).is_some_and(|run| run.policy.is_some()))
    }

    fn scan(&self, objects: &Staging<'_>, scope: Scope<'_>, previous: Option<TreeId>) -> Result<Scanned> {
        let scan = Scan {
            root: self.root(),
            objects,
            cache: Some(self.cache()),
            previous,
            policy: &self.policy(),
            scope,
            environment: self.home().environment(),
            progress: self.home().progress(),
        };
        match scan.run() {
            // Damage to the past must not stop the present from being saved.
            Err(error) if error.is_lost_object() => {
                self.home().notify(format!("{error}; run `backtrail verify`"));
                objects.distrust_store();
                Ok(Scan { previous: None, scope: Scope::Everything, ..scan }.run()?)
            }
            scanned => Ok(scanned?),
        }
    }

    /// Records `present` within the open transaction: the checkpoint, the cursors and the stat cache together.
    pub fn record(&self, present: &Present) -> Result<()> {
        let (ledger, checkpoint) = (self.ledger(), &present.checkpoint);
        if present.is_new {
            if ledger
                .head(self.id())?
                .is_some_and(|head| head.root_fingerprint != checkpoint.root_fingerprint)
            {
                self.project.register(&self.record)?;
            }
            ledger.add_checkpoint(checkpoint)?;
            ledger.set_head(self.id(), checkpoint.id)?;
        }
        if present.cursor != Some(checkpoint.id) {
            ledger.move_cursor(present.run, self.id(), present.cursor, checkpoint.id)?;
        }
        Ok(self.cache().edit(&present.cache_edits)?)
    }

    /// Records `present` on its own, writing nothing if nothing has changed.
    pub fn commit(&self, objects: &Staging<'_>, present: &Present, quotas: Quotas) -> Result<()> {
        if present.is_new || present.cursor != Some(present.checkpoint.id) || !present.cache_edits.is_empty()
        {
            objects.commit(present.commit(quotas), || self.record(present))?;
        }
        Ok(())
    }
}

impl Present {
    /// Only a new checkpoint is worth waiting for the disk.
    pub fn commit(&self, quotas: Quotas) -> Commit {
        if self.is_new { Commit::durable(quotas) } else { Commit::unsynced(quotas) }
    }
}
