//! Finishes a fork that was recorded, and takes away one that was not, unless somebody has worked in it.

use std::fs;
use std::io;

use backtrail_snapshot::os::Stat;
use backtrail_snapshot::printable_path;
use backtrail_snapshot::write::NewFolder;
use backtrail_store::Staging;

use super::ForkJournal;
use crate::error::IoContext;
use crate::ledger::Step;
use crate::locked::Locked;
use crate::{Code, RecoveryLevel, Result, Status, StepId, Workspace};

impl Locked<'_> {
    pub fn recover_fork(&self, id: StepId, journal: ForkJournal) {
        if !self.project.is_present(&journal.presence()) {
            self.project.forget_presence(&journal.presence());
            self.settle_fork(id, journal, None);
        }
    }
}

impl Workspace {
    /// Whatever cannot be settled now is tried again by the next operation, so this never fails.
    pub(super) fn settle_fork(&self, id: StepId, mut journal: ForkJournal, failure: Option<Code>) {
        let place = printable_path(&journal.destination()).to_string();
        let mut settle = || match self.ledger().step(id)? {
            step if step.transaction.status.is_open() => self.take_fork_away(step, &mut journal, failure),
            step => self.finish_fork(&step, &journal).map(|()| None),
        };
        match settle() {
            Ok(None) => {}
            Ok(Some(drift)) => self.home().notify(format!(
                "the half-made fork at {place} is kept, because {drift}; once you have moved your work out of it, it is cleared away"
            )),
            Err(error) => self.home().notify(format!("the fork at {place} is left until the next command: {error}")),
        }
    }

    fn finish_fork(&self, step: &Step, journal: &ForkJournal) -> Result<()> {
        let root = journal.destination();
        if let Some(first) = step.transaction.after_checkpoint_id.filter(|_| root.is_dir()) {
            let _registering = self.home().lock_registry()?;
            self.project
                .register(&self.ledger().workspace(self.ledger().checkpoint(first)?.workspace_id)?)?;
        }
        journal.worktree(self, &root).map_or(Ok(()), |worktree| worktree.finish())?;
        self.project.write_unsynced(|ledger| ledger.remove_journal(step.id()))
    }

    /// Removes the folder and the branch, and closes the step; or says what drift keeps them.
    fn take_fork_away(
        &self,
        mut step: Step,
        journal: &mut ForkJournal,
        failure: Option<Code>,
    ) -> Result<Option<String>> {
        let (root, objects) = (journal.destination(), Staging::scratch(self.project.store()));
        let worktree = journal.worktree(self, &root);
        let is_ours = match Stat::of_path(&root) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => false,
            found => Some(found.doing("read", &root)?.identity()) == journal.made,
        };
        if journal.made.is_none() && failure.is_none() {
            // The crash may have come just after it was made. This removes only an empty folder.
            fs::remove_dir(&root).ok();
        }
        let folder = is_ours.then_some(NewFolder { root: &root, objects: &objects, tree: journal.tree });
        if !is_ours && root.symlink_metadata().is_ok() {
            return self.close_fork(&mut step, failure).map(|()| None);
        }
        let has_repository = || root.join(".git").exists().then_some("it has become a repository");
        if let Some(drift) = worktree.as_ref().map_or_else(has_repository, |worktree| worktree.drift()) {
            // With the folder gone, a branch that has moved is simply the user's.
            return if folder.is_some() {
                Ok(Some(drift.into()))
            } else {
                self.close_fork(&mut step, failure).map(|()| None)
            };
        }
        if let Some(folder) = &folder {
            let stranger = folder.first_stranger(journal.edited.as_ref())?;
            if let Some(path) = stranger.map_or_else(|| folder.empty(), |path| Ok(Some(path)))? {
                let drift = format!("{path} has been added or changed");
                if journal.edited.replace(path.clone()) != Some(path) {
                    self.note_fork(step.id(), journal)?;
                }
                return Ok(Some(drift));
            }
        }
        worktree.map_or(Ok(()), |worktree| worktree.remove())?;
        folder.map_or(Ok(()), |_| fs::remove_dir(&root)).doing("remove", &root)?;
        self.close_fork(&mut step, failure).map(|()| None)
    }

    fn close_fork(&self, step: &mut Step, failure: Option<Code>) -> Result<()> {
        step.close(if failure.is_some() { Status::Failed } else { Status::Interrupted }, None);
        (step.transaction.error_code, step.transaction.recovery_level) = (failure, RecoveryLevel::Partial);
        self.project
            .write(|ledger| ledger.update_step(step).and_then(|()| ledger.remove_journal(step.id())))?;
        if failure.is_none() {
            self.home()
                .notify(format!("fork {} was interrupted, and what it had made is cleared away", step.id()));
        }
        Ok(())
    }
}
