//! A workspace whose lock is held, and the one way in which its present state is recorded.

use std::ops::Deref;

use backtrail_snapshot::scan::{Scan, Scanned, Scope};
use backtrail_snapshot::tree::TreeId;
use backtrail_snapshot::{PathSet, RelPath, os};
use backtrail_store::{CacheEdit, Commit, FileLock, FolderCache, LockMode, Quotas, Staging};

use crate::provenance::{Provenance, root_fingerprint};
use crate::watch::WatchState;
use crate::{Checkpoint, CheckpointId, Phase, Result, RunId, Trigger, Workspace};

/// Proof that no other Backtrail process is scanning or writing the workspace, or collecting objects.
pub(crate) struct Locked<'a> {
    workspace: &'a Workspace,
    _locks: [FileLock; 2],
}

/// How much of the workspace a scan looks at.
#[derive(Clone, Copy)]
pub(crate) enum Sight<'a> {
    /// What the watcher says has changed, or everything if it cannot say.
    Watched,
    Everything,
    /// What a restore has just written, on its way to this tree.
    Written(&'a PathSet, TreeId),
}

/// The workspace as it was just seen, not yet recorded.
pub(crate) struct Present {
    /// The newest checkpoint if nothing has changed, else a new one.
    pub checkpoint: Checkpoint,
    pub is_new: bool,
    run: RunId,
    cursor: Option<CheckpointId>,
    cache_edits: Vec<CacheEdit>,
    /// What had changed too recently for the stat cache to vouch for it.
    pub unsettled: Vec<RelPath>,
    /// The watcher's epoch, if one answered.
    pub watched_in: Option<i64>,
    /// If it differs from the recorded one.
    watch: Option<WatchState>,
}

impl Workspace {
    /// Takes the workspace's lock, and clears up after any process that died holding it.
    pub(crate) fn lock(&self) -> Result<Locked<'_>> {
        self.home().refuse_if_covered(&self.record.root())?;
        let objects = self.project.hold_objects()?;
        let own = self.project.lock(&self.id().to_string(), LockMode::Exclusive)?;
        let locked = Locked { workspace: self, _locks: [own, objects] };
        locked.recover()?;
        Ok(locked)
    }

    /// Like [`Workspace::lock`], unless that would mean waiting.
    pub(crate) fn try_lock(&self) -> Result<Option<Locked<'_>>> {
        if self.home().refuse_if_covered(&self.record.root()).is_err() {
            return Ok(None);
        }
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
        sight: Sight<'_>,
        provenance: Provenance,
    ) -> Result<Present> {
        self.observe_as_of(objects, sight, provenance, os::now())
    }

    /// The same, but the stat cache comes to vouch only for what has held still since `settled_by`.
    pub fn observe_as_of(
        &self,
        objects: &Staging<'_>,
        sight: Sight<'_>,
        provenance: Provenance,
        settled_by: i64,
    ) -> Result<Present> {
        let root_fingerprint = root_fingerprint(self.root())?;
        let head = self.ledger().head(self.id())?;
        let same_root = head.as_ref().is_none_or(|head| head.root_fingerprint == root_fingerprint);
        let recorded = self.ledger().watch_state(self.id())?;
        // Even a full scan asks first, so that the next one can be narrowed to what changes from now on.
        let watched = if matches!(sight, Sight::Written(..)) { None } else { self.watched_changes(recorded) };
        let scope = match (sight, &watched) {
            (Sight::Written(paths, tree), _) if same_root => Scope::Written(paths, tree),
            (Sight::Watched, Some((_, Some(paths)))) if same_root => Scope::Changed(paths),
            _ => Scope::Everything,
        };
        let Scanned { tree, cache_edits, unsettled, entered_unwatched } = self.scan(Scan {
            cache: Some(self.cache()),
            previous: head.as_ref().map(|head| head.tree),
            scope,
            settled_by,
            ..self.plain_scan(objects, &self.policy())
        })?;
        let token = watched.map(|(token, _)| token);
        let watch = WatchState {
            token: token.or(recorded.token),
            widened_at: if entered_unwatched { os::now() } else { recorded.widened_at },
        };

        let run = provenance.run;
        let cursor = self.ledger().cursor(run, self.id())?;
        let unchanged = head.clone().filter(|head| head.tree == tree.id && same_root);
        // A host's Run can name only its own checkpoints.
        let unchanged = match unchanged {
            Some(head) if head.run_id != run && self.is_hosts(run)? => {
                cursor.map(|id| self.ledger().checkpoint(id)).transpose()?.filter(|own| {
                    (own.tree, &own.root_fingerprint, own.draft_base)
                        == (tree.id, &head.root_fingerprint, head.draft_base)
                })
            }
            unchanged => unchanged,
        };
        let (checkpoint, is_new) = match unchanged.filter(|earlier| provenance.is_served_by(earlier)) {
            Some(earlier) => (earlier, false),
            None => (provenance.describe(objects, self.id(), self.root(), tree, head.as_ref())?, true),
        };
        Ok(Present {
            checkpoint,
            is_new,
            run,
            cursor,
            cache_edits,
            unsettled,
            watched_in: token.map(|token| token.epoch),
            watch: (watch != recorded).then_some(watch),
        })
    }

    /// The workspace as it is now, as a checkpoint that is not recorded.
    pub fn look(&self, objects: &Staging<'_>) -> Result<Checkpoint> {
        Ok(self
            .observe(
                objects,
                Sight::Watched,
                Provenance::new(self.run().id, Trigger::Manual, Phase::Standalone),
            )?
            .checkpoint)
    }

    fn is_hosts(&self, run: RunId) -> Result<bool> {
        let other = (run != self.run().id).then(|| self.ledger().find_run(run)).transpose()?;
        Ok(other.as_ref().map_or(Some(self.run()), Option::as_ref).is_some_and(|run| run.policy.is_some()))
    }

    fn scan(&self, scan: Scan<'_>) -> Result<Scanned> {
        match scan.run() {
            // Damage to the past must not stop the present from being saved.
            Err(error) if error.is_lost_object() => {
                self.home().notify(format!("{error}; run `backtrail verify`"));
                scan.objects.distrust_store();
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
        present.watch.map_or(Ok(()), |watch| ledger.set_watch_state(self.id(), watch))?;
        Ok(self.cache().edit(&present.cache_edits)?)
    }

    /// Records whatever has changed outside any step. With `everything`, the watcher is not relied on.
    pub fn record_present(&self, everything: bool) -> Result<()> {
        let quotas = self.project.settings().quotas();
        let (objects, sight) = (
            Staging::new(self.project.store(), quotas),
            if everything { Sight::Everything } else { Sight::Watched },
        );
        let present = self.observe(
            &objects,
            sight,
            Provenance::new(self.run().id, Trigger::CommandBatch, Phase::Before),
        )?;
        if !present.is_new && everything {
            self.close_gaps_since(present.checkpoint.created_at);
        }
        self.commit(&objects, &present, quotas)
    }

    /// Records `present` on its own, writing nothing if nothing has changed.
    pub fn commit(&self, objects: &Staging<'_>, present: &Present, quotas: Quotas) -> Result<()> {
        let is_known = !present.is_new && present.cursor == Some(present.checkpoint.id);
        if !is_known || !present.cache_edits.is_empty() || present.watch.is_some() {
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
