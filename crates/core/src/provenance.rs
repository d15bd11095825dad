//! Who makes a checkpoint and why, and the record that follows from that and a tree.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use backtrail_snapshot::git::DOT_GIT;
use backtrail_snapshot::os::Stat;
use backtrail_snapshot::printable_path;
use backtrail_snapshot::tree::{Entry, Node, Tree, TreeId};
use backtrail_store::{ObjectId, Staging};

use crate::grade::Grade;
use crate::ledger::{CHECKPOINT_PROTOCOL, Step};
use crate::{
    Checkpoint, CheckpointId, Code, Error, Origin, Phase, Result, RunId, Timestamp, Trigger, WorkspaceId,
};

#[derive(Clone)]
pub struct Provenance {
    pub run: RunId,
    pub trigger: Trigger,
    pub phase: Phase,
    pub title: Option<String>,
    pub origin: Origin,
    /// In a draft, a new base. Otherwise a checkpoint has its parent's.
    pub draft_base: Option<TreeId>,
}

impl Provenance {
    pub fn new(run: RunId, trigger: Trigger, phase: Phase) -> Self {
        Self { run, trigger, phase, title: None, origin: Origin::default(), draft_base: None }
    }

    /// For the checkpoint that ends `step`.
    pub fn after(step: &Step) -> Self {
        Self {
            origin: step.origin.clone(),
            draft_base: step.draft_base,
            ..Self::new(step.transaction.run_id, step.transaction.kind.triggers()[1], Phase::After)
        }
    }

    /// Whether an earlier checkpoint of the same tree says all that a new one would.
    pub fn is_served_by(&self, earlier: &Checkpoint) -> bool {
        self.title.is_none()
            && self.draft_base.is_none_or(|base| Some(base) == earlier.draft_base)
            && (self.phase != Phase::Standalone || self.origin.is_empty() || self.origin == earlier.origin)
    }

    /// A new checkpoint of `tree`, which follows `parent` in the workspace at `root`.
    pub fn describe(
        self,
        objects: &Staging<'_>,
        workspace: WorkspaceId,
        root: &Path,
        tree: Tree,
        parent: Option<&Checkpoint>,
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
            run_id: self.run,
            workspace_id: workspace,
            origin: self.origin,
            trigger: self.trigger,
            phase: self.phase,
            title: self.title,
            parent_checkpoint_id: parent.map(|parent| parent.id),
            root_fingerprint: root_fingerprint(root)?,
            root_path_digest: ObjectId::of(root.as_os_str().as_bytes()),
            base_commit: commit.to_owned(),
            branch: repository.and_then(|repository| repository.head.branch()).unwrap_or_default(),
            index_digest: index.map(|index| index.entries),
            index_blob_digest: index.map(|index| index.raw),
            tree: tree.id,
            draft_base: self.draft_base.or_else(|| parent?.draft_base),
            recovery_level: grade.level,
            incomplete_reasons: grade.reasons,
            entry_count: tree.totals.files,
            stored_bytes: tree.totals.bytes,
            created_at: Timestamp::now(),
        })
    }
}

pub fn root_fingerprint(root: &Path) -> Result<String> {
    Stat::of_path(root).map(|stat| stat.identity().to_string()).map_err(|error| {
        let message = format!("cannot find the workspace {}: {error}", printable_path(root));
        Error::new(Code::Conflict, message, "make the folder again, then rewind in it with `--files-only`")
    })
}
