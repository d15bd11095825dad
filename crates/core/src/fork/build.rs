//! Writes a fork, proves that it is the checkpoint, and only then records it.

use backtrail_snapshot::diff::changes;
use backtrail_snapshot::git::{DOT_GIT, Vouched};
use backtrail_snapshot::os::{Dir, Stat};
use backtrail_snapshot::scan::{Scan, Scanned, Scope, Seed};
use backtrail_snapshot::tree::{Entry, Node, edit};
use backtrail_snapshot::write::{Donor, Filled, NewFolder};
use backtrail_snapshot::{PathSet, RelPath, parallel, printable_path};
use backtrail_store::{Commit, FolderCache, Staging};

use super::{Fork, ForkJournal, Plan};
use crate::error::IoContext;
use crate::ledger::Unfinished;
use crate::ledger::{Role, Step};
use crate::provenance::Provenance;
use crate::text::checked_title;
use crate::{
    Checkpoint, Code, Error, Permission, Phase, Result, Run, RunPolicy, RunState, Status, StepId,
    Transaction, Trigger, Workspace,
};

impl Workspace {
    /// Makes the empty folder, and notes which it is, so that no other is ever cleared away in its place.
    pub(super) fn make_folder(&self, step: StepId, journal: &mut ForkJournal) -> Result<()> {
        let root = journal.destination();
        self.create_folder_as_private(&root)?;
        journal.made = Some(Stat::of_path(&root).doing("read", &root)?.identity());
        self.note_fork(step, journal)
    }

    pub(super) fn note_fork(&self, step: StepId, journal: &ForkJournal) -> Result<()> {
        self.project.write_unsynced(|ledger| {
            ledger.put_journal(step, self.id(), &Unfinished::Fork(Box::new(journal.clone())))
        })
    }

    pub(super) fn build_fork(
        &self,
        objects: &Staging<'_>,
        request: &Fork,
        plan: &mut Plan,
        mut step: Step,
    ) -> Result<Transaction> {
        let Plan { target, journal, index, .. } = plan;
        let scanned = self.write_fork(objects, journal, index.take())?;
        prove(objects, journal, &scanned)?;

        let (ledger, root) = (self.ledger(), journal.destination());
        let name = request
            .name
            .clone()
            .unwrap_or_else(|| root.file_name().unwrap_or_default().to_string_lossy().into_owned());
        let goal = request.goal.as_deref().map(checked_title).transpose()?;
        objects.commit(Commit::durable(self.project.settings().quotas()), || {
            let record = ledger.add_workspace(&name, &root, Role::Ordinary)?;
            let run = match self.run().policy {
                Some(RunPolicy { mode, .. }) => {
                    let policy =
                        Some(RunPolicy { state: RunState::Created, mode, permission: Permission::ReadOnly });
                    ledger.add_run(Run { goal, policy, ..Run::new(record.id, &self.run().name) })?.id
                }
                None => ledger
                    .update_run(&Run { goal, ..ledger.run(record.own_run)? })
                    .map(|()| record.own_run)?,
            };
            let provenance = Provenance {
                origin: request.authority.origin(),
                ..Provenance::new(run, Trigger::Fork, Phase::After)
            };
            let checkpoint = Checkpoint {
                parent_checkpoint_id: Some(target.id),
                ..provenance.describe(objects, record.id, &root, scanned.tree, None)?
            };
            ledger.add_checkpoint(&checkpoint)?;
            ledger.set_head(record.id, checkpoint.id)?;
            ledger.move_cursor(run, record.id, None, checkpoint.id)?;
            FolderCache::new(self.project.store(), record.id.0).edit(&scanned.cache_edits)?;
            step.close(Status::Completed, Some(checkpoint.id));
            ledger.update_step(&step)
        })?;
        Ok(step.transaction)
    }

    fn write_fork(
        &self,
        objects: &Staging<'_>,
        journal: &ForkJournal,
        index: Option<Vouched>,
    ) -> Result<Scanned> {
        let root = journal.destination();
        journal.worktree(self, &root).iter().try_for_each(|worktree| worktree.add())?;
        let rows = self.cache().load()?;
        let donor = Donor { root: Dir::open(self.root()).doing("open", self.root())?, rows: &rows };
        let Filled { modified: stamped_by, stamps } =
            NewFolder { root: &root, objects, tree: journal.tree }.fill(donor, self.home().progress())?;
        let write_index = || index.map_or(Ok(()), |index| index.write_for_copy(&root, &stamps));
        let (written, seed) = parallel::both(true, write_index, || Seed::new(&rows, &stamps));
        written?;
        // The index that is stored already serves for the new one, which differs only in its stat data.
        let repository = journal.git.as_ref().map(|(_, state)| Entry::Repository(Box::new(state.clone())));
        let previous = edit(objects, journal.tree, &[(RelPath::root().join(DOT_GIT), repository)])?;
        let policy = self.policy();
        let scan = Scan {
            root: &root,
            previous: Some(previous.id),
            scope: Scope::Copied { stamped_by, seed: &seed },
            ..self.plain_scan(objects, &policy)
        };
        Ok(scan.run()?)
    }
}

/// Each file was checked against its digest, or copied from one that had it; this checks all else. A copy counts as it
/// was when finished: an edit after that is the fork's first change, and the next scan finds it.
fn prove(objects: &Staging<'_>, journal: &ForkJournal, scanned: &Scanned) -> Result<()> {
    let mut stray = changes(objects, journal.tree, scanned.tree.id, PathSet::everything())?;
    // Today's settings may leave out what the checkpoint holds.
    stray.retain(|change| change.recoverable || change.old.is_none());
    let top = Node::load(objects, scanned.tree.id)?;
    let found = top
        .get(DOT_GIT)
        .and_then(Entry::as_repository)
        .map(|state| (state.head.branch(), &state.head.commit, state.staged()));
    let wanted = journal
        .git
        .as_ref()
        .map(|(branch, state)| (Some(branch.clone()), &state.head.commit, state.staged()));
    let what = match stray.first() {
        Some(change) => change.path.to_string(),
        None if found != wanted => "its branch, commit or index".into(),
        None => return Ok(()),
    };
    let message = format!(
        "the fork at {} is not the checkpoint: {what} differs",
        printable_path(&journal.destination())
    );
    Err(Error::new(Code::Conflict, message, "leave the folder alone until the fork is made, then try again"))
}
