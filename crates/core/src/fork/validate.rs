//! Everything that can be refused before a fork touches the disk.

use std::path::{Path, PathBuf};

use backtrail_snapshot::git::{DOT_GIT, Git, Index, Layout, Vouched};
use backtrail_snapshot::tree::{Entry, Node};
use backtrail_snapshot::{PathSet, RelPath, printable, printable_path};
use backtrail_store::Staging;

use super::{Fork, ForkJournal, Plan};
use crate::ledger::Step;
use crate::locked::Locked;
use crate::operation::Operation;
use crate::text::{check_label, checked_title};
use crate::{Checkpoint, Code, Error, RecoveryLevel, Result, ids};

impl Locked<'_> {
    pub(super) fn plan_fork(
        &self,
        objects: &Staging<'_>,
        request: &Fork,
        operation: Option<Operation>,
        earlier: Option<&Step>,
    ) -> Result<Plan> {
        request.name.iter().try_for_each(|name| check_label("a workspace's name", name))?;
        request.goal.iter().try_for_each(|goal| checked_title(goal).map(drop))?;
        if let Some(open) = earlier.filter(|step| step.transaction.status.is_open()) {
            let message = format!(
                "the first attempt at this fork ({}) is still running, or its folder has been edited since",
                open.id()
            );
            return Err(Error::new(
                Code::Conflict,
                message,
                "wait for it, or move your edits out of its folder, then try again",
            ));
        }
        let target = match earlier.and_then(|step| step.transaction.target_checkpoint_id) {
            Some(id) => self.ledger().checkpoint(id)?,
            None => self.fork_target(&request.checkpoint)?,
        };
        let current = match request.expected_current.as_deref().filter(|_| earlier.is_none()) {
            Some(expected) => self.reviewed(expected)?,
            None => self.current()?.unwrap_or_else(|| target.clone()),
        };

        let destination = match (&request.root, operation) {
            (Some(root), _) => self.fork_destination(root)?,
            (None, Some(operation)) => self.fork_destination(
                &self.root().with_file_name(format!("backtrail-fork-{:.12}", operation.digest())),
            )?,
            (None, None) => {
                return Err(invalid(
                    "a fork needs a folder or an operation key",
                    "name the folder with --workspace-root",
                ));
            }
        };
        let git = match (
            Node::load(objects, target.tree)?.get(DOT_GIT).and_then(Entry::as_repository),
            &request.branch,
        ) {
            (Some(state), Some(branch)) => Some((branch.clone(), state.clone())),
            (None, None) => None,
            (Some(_), None) => {
                return Err(invalid("a fork of a repository needs a new branch", "name one with --branch"));
            }
            (None, Some(_)) => {
                return Err(invalid(
                    "the checkpoint is of a plain folder, so its fork has no branch",
                    "leave out --branch",
                ));
            }
        };
        let tree = self.stored_part(objects, target.tree, PathSet::everything().clone())?;
        let journal = ForkJournal {
            destination: RelPath::from_top(&destination),
            git,
            tree,
            nonce: ids::random(),
            made: None,
            edited: None,
        };
        let index = self.check_git(objects, &journal)?;
        Ok(Plan { current, target, journal, index })
    }

    fn fork_target(&self, name: &str) -> Result<Checkpoint> {
        let target = self.checkpoint(name).map_err(|error| match self.resolve_in_project(name) {
            Ok(_) if error.code == Code::NotFound => Error { code: Code::FailedPrecondition, ..error },
            _ => error,
        })?;
        if target.recovery_level == RecoveryLevel::Unavailable {
            let message = format!(
                "checkpoint {} cannot be made whole: {}",
                target.id.short(),
                target.incomplete_reasons.join("; ")
            );
            return Err(Error::new(Code::FailedPrecondition, message, "`backtrail export` writes its files"));
        }
        Ok(target)
    }

    fn fork_destination(&self, root: &Path) -> Result<PathBuf> {
        let shown = printable_path(root);
        let absolute = std::path::absolute(root).map_err(|error| Error::io("find", root, &error))?;
        let real_parent =
            absolute.parent().filter(|parent| parent.symlink_metadata().is_ok_and(|found| found.is_dir()));
        let Some((parent, name)) =
            real_parent.and_then(|parent| parent.canonicalize().ok()).zip(absolute.file_name())
        else {
            return Err(invalid(
                format!("the parent of {shown} is missing, or is a link"),
                "name a new folder inside a real one",
            ));
        };
        let destination = parent.join(name);
        if destination.symlink_metadata().is_ok() {
            return Err(Error::new(
                Code::Conflict,
                format!("{shown} exists"),
                "name a folder that does not; a fork never overwrites",
            ));
        }
        if destination.starts_with(self.root()) || destination.starts_with(self.home().folder()) {
            return Err(invalid(
                format!("{shown} lies inside the workspace or the store"),
                "name a folder beside the workspace",
            ));
        }
        Ok(destination)
    }

    /// Returns the index that the fork starts with.
    fn check_git(&self, objects: &Staging<'_>, journal: &ForkJournal) -> Result<Option<Vouched>> {
        let destination = journal.destination();
        let Some(worktree) = journal.worktree(self, &destination) else { return Ok(None) };
        let cannot = |why: &str| {
            Error::new(
                Code::FailedPrecondition,
                why,
                "`backtrail export` writes the checkpoint's files without Git",
            )
        };
        Layout::of(self.root()).ok_or_else(|| cannot("the workspace's repository is gone"))?;
        let branch = printable(worktree.branch);
        if !worktree.has_valid_branch()? {
            return Err(invalid(
                format!("\"{branch}\" is not a valid name for a branch"),
                "choose one such as try/parser",
            ));
        }
        if worktree.branch_commit().is_some() {
            return Err(Error::new(
                Code::Conflict,
                format!("the branch {branch} exists"),
                "choose a new name; a fork never moves a branch",
            ));
        }
        let mut needed = Vec::from_iter(worktree.state.head.commit.clone());
        let hash = worktree.state.hash;
        let mut index = Vouched::read(self.root(), hash).unwrap_or_else(|| Vouched::empty(hash));
        if !index.has_entries_of(worktree.state) {
            let wanted = Index::load(objects, worktree.state)?
                .ok_or_else(|| cannot("the checkpoint's index is damaged"))?;
            needed.extend(wanted.objects_beyond(index.index()));
            index = index.with_entries_of(wanted);
        }
        match Git::new(self.home().environment(), self.root()).missing_objects(&needed)?[..] {
            [] => Ok(Some(index)),
            _ => Err(cannot("Git no longer has the checkpoint's commit, or all that was staged in it")),
        }
    }
}

fn invalid(message: impl std::fmt::Display, hint: &str) -> Error {
    Error::new(Code::InvalidArgument, message, hint)
}
