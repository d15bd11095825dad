//! Which workspace a Run is pinned to. A draft has one Run at a time.

use std::path::Path;

use super::Draft;
use crate::ledger::{DraftRecord, Role};
use crate::{Code, Error, Place, Result, Run, RunId, Timestamp, Workspace, WorkspaceId};

impl Workspace {
    /// Parks a draft: its Run goes back to trunk, and its folder stays as it is.
    pub fn stash_draft(&self, name: &str) -> Result<Draft> {
        let (mut record, _own) = self.lock_draft(name)?;
        record.ensure_active()?;
        record.holder.iter().try_for_each(|&run| self.ensure_run_can_move(run))?;
        self.project.write(|_| self.release_holder(&mut record))?;
        self.describe_draft(&record)
    }

    /// Pins the named Run, or else the draft's own, to a parked draft. A folder that is gone is made again from
    /// the draft's last checkpoint. A finished draft is refused unless it is to be `reopened`.
    pub fn resume_draft(&self, name: &str, reopened: bool) -> Result<Draft> {
        self.home().refuse_inside_draft("resume a draft")?;
        let (mut record, own) = self.lock_draft(name)?;
        if !reopened {
            record.ensure_active()?;
        }
        let run = self.run_to_pin(Some(record.id))?;
        if let Some(holder) = record.holder.filter(|&holder| run.is_some_and(|run| run != holder)) {
            let message = format!("the draft {} is in use by Run {holder}", record.name());
            return Err(Error::new(
                Code::Conflict,
                message,
                format!("`backtrail draft stash {}` releases it", record.word()),
            ));
        }
        if reopened && record.is_active() {
            self.adopt(&mut record)?;
        }
        self.reopen(&mut record, &own)?;
        record.holder = run.or(record.holder).or(Some(self.ledger().workspace(record.id)?.own_run));
        record.focused_at = Timestamp::now();
        self.project.write(|_| self.pin_holder(&record))?;
        self.describe_draft(&record)
    }

    /// Pins this Run to another workspace of the project: a trunk, a fork or a linked worktree.
    pub fn change_root(&self, root: &Path) -> Result<Self> {
        let run = self
            .run_to_pin(None)?
            .ok_or_else(|| Error::new(Code::InvalidArgument, "no Run is named", "name one with --run"))?;
        let target = self.home().find(&Place::Root(root.to_owned()))?;
        let target = target
            .filter(|found| {
                found.project.name() == self.project.name() && found.record.role == Role::Ordinary
            })
            .ok_or_else(|| {
                Error::new(
                    Code::InvalidArgument,
                    "that folder is not a trunk, fork or worktree of this project",
                    "enter a draft with `backtrail draft resume`; in another project, create a Run there",
                )
            })?;
        self.project.write(|_| self.move_run(run, target.id()))?;
        target.as_run(run)
    }

    /// The Run that the caller has named, provided that it may move, and is in no draft but `within`.
    pub(super) fn run_to_pin(&self, within: Option<WorkspaceId>) -> Result<Option<RunId>> {
        let Some(run) = self.span().run else { return Ok(None) };
        if let Some(draft) = self.ledger().find_draft(self.id())?.filter(|draft| Some(draft.id) != within) {
            let message = format!("Run {run} is in the draft {}", draft.name());
            return Err(Error::new(
                Code::FailedPrecondition,
                message,
                "apply, abandon or stash that draft first",
            ));
        }
        if self.record.own_run == run {
            let message = format!("Run {run} is its workspace's own, and cannot leave it");
            return Err(Error::new(
                Code::FailedPrecondition,
                message,
                "leave out --run, or name a Run from `backtrail run create`",
            ));
        }
        self.ensure_run_can_move(run).map(|()| Some(run))
    }

    fn ensure_run_can_move(&self, run: RunId) -> Result<()> {
        let Some(run) = self.ledger().find_run(run)? else { return Ok(()) };
        let open = self.ledger().open_steps(run.workspace_id)?;
        open.iter().find(|step| step.transaction.run_id == run.id && self.is_at_work(step)).map_or(
            Ok(()),
            |step| {
                Err(Error::new(
                    Code::FailedPrecondition,
                    format!("Run {} is in the middle of step {}", run.id, step.id()),
                    "wait for it to end",
                ))
            },
        )
    }

    /// Records the draft with its holder, who thereby leaves any other. Within a transaction.
    pub(super) fn pin_holder(&self, record: &DraftRecord) -> Result<()> {
        let ledger = self.ledger();
        for mut other in ledger
            .drafts()?
            .into_iter()
            .filter(|other| other.holder.is_some() && other.holder == record.holder)
        {
            other.holder = None;
            ledger.put_draft(&other)?;
        }
        record.holder.map_or(Ok(()), |run| self.move_run(run, record.id))?;
        ledger.put_draft(record)
    }

    /// Records the draft without a holder. Within a transaction.
    pub(super) fn release_holder(&self, record: &mut DraftRecord) -> Result<()> {
        let own = self.ledger().workspace(record.id)?.own_run;
        record
            .holder
            .take()
            .filter(|&run| run != own)
            .map_or(Ok(()), |run| self.move_run(run, record.trunk))?;
        self.ledger().put_draft(record)
    }

    pub(super) fn move_run(&self, run: RunId, workspace_id: WorkspaceId) -> Result<()> {
        self.ledger()
            .find_run(run)?
            .map_or(Ok(()), |run| self.ledger().update_run(&Run { workspace_id, ..run }))
    }
}
