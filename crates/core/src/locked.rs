//! A workspace whose lock is held, and the one way in which its present state is recorded.

use std::ops::Deref;
use std::os::unix::ffi::OsStrExt;

use backtrail_snapshot::git::DOT_GIT;
use backtrail_snapshot::os::Stat;
use backtrail_snapshot::printable_path;
use backtrail_snapshot::scan::{Scan, Scanned, Scope};
use backtrail_snapshot::tree::{Entry, Node, Tree, TreeId};
use backtrail_store::{CacheEdit, Commit, FileLock, FolderCache, LockMode, ObjectId, Quotas, Staging};

use crate::grade::Grade;
use crate::ledger::CHECKPOINT_PROTOCOL;
use crate::{Checkpoint, CheckpointId, Code, Error, Phase, Result, RunId, Timestamp, Trigger, Workspace};

/// Proof that no other Backtrail process is scanning or writing the workspace, or collecting objects.
pub(crate) struct Locked<'a> {
    workspace: &'a Workspace,
    _locks: [FileLock; 2],
}

/// Who makes a checkpoint, and why.
#[derive(Clone)]
pub(crate) struct Provenance {
    pub run: RunId,
    pub trigger: Trigger,
    pub phase: Phase,
    pub title: Option<String>,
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

impl Provenance {
    pub fn new(run: RunId, trigger: Trigger, phase: Phase) -> Self {
        Self { run, trigger, phase, title: None }
    }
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
        let root_fingerprint = self.root_fingerprint()?;
        let head = self.ledger().head(self.id())?;
        let same_root = head.as_ref().is_none_or(|head| head.root_fingerprint == root_fingerprint);
        let scope = if same_root { scope } else { Scope::Everything };
        let Scanned { tree, cache_edits } = self.scan(objects, scope, head.as_ref().map(|head| head.tree))?;

        let run = provenance.run;
        let cursor = self.ledger().cursor(run, self.id())?;
        let (checkpoint, is_new) = match head {
            Some(head) if head.tree == tree.id && same_root && provenance.title.is_none() => (head, false),
            head => (self.describe(objects, tree, head.as_ref(), provenance)?, true),
        };
        Ok(Present { checkpoint, is_new, run, cursor, cache_edits })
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

    pub fn root_fingerprint(&self) -> Result<String> {
        Stat::of_path(self.root()).map(|stat| stat.identity().to_string()).map_err(|error| {
            let message = format!("cannot find the workspace {}: {error}", printable_path(self.root()));
            Error::new(
                Code::Conflict,
                message,
                "make the folder again, then rewind in it with `--files-only`",
            )
        })
    }

    /// A new checkpoint of `tree`, which follows `parent`.
    pub fn describe(
        &self,
        objects: &Staging<'_>,
        tree: Tree,
        parent: Option<&Checkpoint>,
        provenance: Provenance,
    ) -> Result<Checkpoint> {
        let top = Node::load(objects, tree.id)?;
        let repository = top.get(DOT_GIT).and_then(Entry::as_repository);
        let commit =
            repository.map_or("non-git", |repository| repository.head.commit.as_deref().unwrap_or("unborn"));
        let index = repository.and_then(|repository| repository.index.as_ref());
        let grade = Grade::of_checkpoint(objects, parent.map(|parent| parent.tree), tree.id)?;
        Ok(Checkpoint {
            id: CheckpointId::random(),
            protocol_version: CHECKPOINT_PROTOCOL.into(),
            run_id: provenance.run,
            workspace_id: self.id(),
            attempt_id: None,
            capability_generation: None,
            trigger: provenance.trigger,
            phase: provenance.phase,
            trigger_receipt_id: None,
            requested_by: None,
            title: provenance.title,
            parent_checkpoint_id: parent.map(|parent| parent.id),
            root_fingerprint: self.root_fingerprint()?,
            root_path_digest: ObjectId::of(self.root().as_os_str().as_bytes()),
            base_commit: commit.to_owned(),
            branch: repository.and_then(|repository| repository.head.branch()).unwrap_or_default(),
            index_digest: index.map(|index| index.entries),
            index_blob_digest: index.map(|index| index.raw),
            tree: tree.id,
            recovery_level: grade.level,
            incomplete_reasons: grade.reasons,
            entry_count: tree.totals.files,
            stored_bytes: tree.totals.bytes,
            created_at: Timestamp::now(),
        })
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
