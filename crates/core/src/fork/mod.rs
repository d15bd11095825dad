//! Forks: a new workspace, and a new Run, made from a checkpoint. The source's cursor does not move.

mod build;
mod cleanup;
mod validate;

use std::path::{Path, PathBuf};

use backtrail_snapshot::git::{Repository, Vouched, Worktree};
use backtrail_snapshot::os::Identity;
use backtrail_snapshot::plan::LeftAlone;
use backtrail_snapshot::tree::TreeId;
use backtrail_snapshot::{PathSet, RelPath};
use backtrail_store::{Commit, Staging};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::export::left_out_of;
use crate::ledger::{Credit, Step, Unfinished};
use crate::operation::Operation;
use crate::text::title_from;
use crate::{
    API_PROTOCOL, Authority, Checkpoint, Result, Run, RunId, Status, Transaction, TransactionKind, Workspace,
    WorkspaceId,
};

const NOT_INHERITED: [&str; 4] = ["permission", "lease", "approvals", "capability_generation"];

/// A request for a fork.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Fork {
    /// The checkpoint to start from.
    pub checkpoint: String,
    /// The new folder, which must not exist while its parent does. Without one, it is a sibling of the source
    /// that is named after the operation key.
    #[serde(serialize_with = "path_bytes")]
    pub root: Option<PathBuf>,
    /// The workspace's name; by default its folder's.
    pub name: Option<String>,
    /// The new branch. A plain folder takes none.
    pub branch: Option<String>,
    /// What the new Run is for.
    pub goal: Option<String>,
    /// The cursor at the time of the review.
    pub expected_current: Option<String>,
    /// Makes a retry replay the first result, or try again if that was interrupted.
    #[serde(skip)]
    pub operation_key: Option<String>,
    /// What this process may do, should the Run be a host's.
    #[serde(skip)]
    pub authority: Authority,
}

fn path_bytes<S: serde::Serializer>(
    path: &Option<PathBuf>,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.as_os_str()).serialize(serializer)
}

/// A fork that has been made and verified.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Forked {
    /// Always `workspace-checkpoint-api.v1`.
    pub protocol_version: &'static str,
    /// The Run that asked for it.
    pub source_run_id: RunId,
    /// The checkpoint that it was made from.
    pub target: Checkpoint,
    /// The new workspace.
    pub workspace: ForkedWorkspace,
    /// The new Run.
    pub run: Run,
    /// The new workspace's first checkpoint.
    pub checkpoint: Checkpoint,
    /// The step in the source's history.
    pub transaction: Transaction,
    /// The authority that the new Run does not get from the old.
    pub not_inherited: [&'static str; 4],
    /// What the checkpoint names but does not hold.
    pub left_out: Vec<LeftAlone>,
    /// Whether this is the result of an earlier request with the same key.
    pub replayed: bool,
}

/// The workspace of a fork.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ForkedWorkspace {
    /// Its id.
    pub id: WorkspaceId,
    /// Its name.
    pub name: String,
    /// Its folder, which no JSON of the library's holds.
    #[serde(skip)]
    pub root: PathBuf,
}

/// A fork that has passed every check.
struct Plan {
    current: Checkpoint,
    target: Checkpoint,
    journal: ForkJournal,
    /// The index to start with, with the stat data of the source's.
    index: Option<Vouched>,
}

/// What has to be remembered of a fork to clear up after it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ForkJournal {
    destination: RelPath,
    /// The branch, and the commit and index that it starts with.
    git: Option<(String, Repository)>,
    /// The files.
    pub tree: TreeId,
    nonce: u64,
    /// The folder, once this fork has made it.
    made: Option<Identity>,
    /// The path whose edit last stopped the clean-up.
    edited: Option<RelPath>,
}

impl ForkJournal {
    fn destination(&self) -> PathBuf {
        self.destination.under(Path::new("/"))
    }

    fn presence(&self) -> String {
        format!("fork-{:016x}", self.nonce)
    }

    fn worktree<'a>(&'a self, source: &'a Workspace, destination: &'a Path) -> Option<Worktree<'a>> {
        let (branch, state) = self.git.as_ref()?;
        Some(Worktree {
            environment: source.home().environment(),
            source: source.root(),
            destination,
            branch,
            state,
            nonce: self.nonce,
        })
    }
}

impl Workspace {
    /// Makes a new workspace from a checkpoint: for a repository, a linked worktree on a new branch.
    pub fn fork(&self, request: &Fork) -> Result<Forked> {
        let _objects_stay = self.project.hold_objects()?;
        let (ledger, quotas) = (self.ledger(), self.project.settings().quotas());
        let objects = Staging::new(self.project.store(), quotas);
        let operation = Operation::new(self, request.operation_key.as_deref(), &("fork", request))?;

        let locked = self.lock()?;
        let earlier = locked.earlier_attempt(operation)?;
        if let Some(done) = earlier.as_ref().filter(|step| step.transaction.status == Status::Completed) {
            return self.forked(&objects, &done.transaction, true);
        }
        locked.authorise(&request.authority, false)?;
        let mut plan = locked.plan_fork(&objects, request, operation, earlier.as_ref())?;
        let Plan { current, target, journal, .. } = &plan;
        let presence = self.project.announce(journal.presence())?;
        let title = title_from(&format!(
            "fork {} {}",
            target.id.short(),
            request.branch.as_deref().unwrap_or_default()
        ));
        let mut step = Step::begin(
            self.run().id,
            TransactionKind::Fork,
            title,
            Status::Prepared,
            current,
            Credit::default(),
        );
        step.transaction.target_checkpoint_id = Some(target.id);
        step.transaction.expected_current_checkpoint_id =
            request.expected_current.as_ref().map(|_| current.id);
        operation.inspect(|operation| operation.mark(&mut step));
        objects.commit(Commit::durable(quotas), || {
            ledger.add_step(&mut step)?;
            ledger.put_journal(step.id(), self.id(), &Unfinished::Fork(Box::new(journal.clone())))?;
            operation.map_or(Ok(()), |operation| operation.record(ledger, None, Some(step.id())))
        })?;
        // Writing the files takes seconds, during which the source's agents must not wait.
        drop(locked);

        let built = self
            .make_folder(step.id(), &mut plan.journal)
            .and_then(|()| self.build_fork(&objects, request, &mut plan, step.clone()));
        self.settle_fork(step.id(), plan.journal, built.as_ref().err().map(|error| error.code));
        drop(presence);
        self.forked(&objects, &built?, false)
    }

    fn forked(&self, objects: &Staging<'_>, transaction: &Transaction, replayed: bool) -> Result<Forked> {
        let ledger = self.ledger();
        let checkpoint =
            ledger.checkpoint(transaction.after_checkpoint_id.unwrap_or(transaction.before_checkpoint_id))?;
        let target =
            transaction.target_checkpoint_id.map(|id| ledger.find_checkpoint(id)).transpose()?.flatten();
        let (target, record) =
            (target.unwrap_or_else(|| checkpoint.clone()), ledger.workspace(checkpoint.workspace_id)?);
        Ok(Forked {
            protocol_version: API_PROTOCOL,
            source_run_id: transaction.run_id,
            left_out: left_out_of(objects, target.tree, PathSet::everything())?,
            target,
            workspace: ForkedWorkspace { id: record.id, root: record.root(), name: record.name },
            run: ledger.run(checkpoint.run_id)?,
            checkpoint,
            transaction: transaction.clone(),
            not_inherited: NOT_INHERITED,
            replayed,
        })
    }
}
