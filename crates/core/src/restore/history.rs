//! Which steps `undo` and `redo` take back, found by walking history from the newest step.

use std::collections::{BTreeMap, BTreeSet};

use backtrail_snapshot::diff::{changed_paths, differences};
use backtrail_snapshot::tree::TreeId;
use backtrail_snapshot::{PathSet, RelPath};
use backtrail_store::Staging;

use crate::ledger::Step;
use crate::{Result, Status, StepId, TransactionKind, Workspace};

/// A walk over the steps that have ended, newest first, which knows which of them still stand.
pub struct History<'a> {
    workspace: &'a Workspace,
    objects: &'a Staging<'a>,
    steps: Box<dyn Iterator<Item = Result<Step>> + 'a>,
    paths: &'a PathSet,
    /// Steps that a later, standing step has taken back or finished.
    superseded: BTreeSet<StepId>,
    /// For each step, the trees before and after every standing step that took back any of it.
    reversals: BTreeMap<StepId, Vec<[TreeId; 2]>>,
}

impl<'a> History<'a> {
    /// For a request that is narrowed to `paths`.
    pub fn new(workspace: &'a Workspace, objects: &'a Staging<'a>, paths: &'a PathSet) -> Self {
        // Another Run may have taken back this Run's steps, so all are walked.
        let steps = Box::new(workspace.ledger().history(workspace.whole_span()));
        Self { workspace, objects, steps, paths, superseded: BTreeSet::new(), reversals: BTreeMap::new() }
    }

    /// The next older step that ended without failing, and whether it still stands.
    pub fn older(&mut self) -> Result<Option<(Step, bool)>> {
        while let Some(step) = self.steps.next().transpose()? {
            if !matches!(step.transaction.status, Status::Completed | Status::Interrupted) {
                continue;
            }
            let stands = !self.superseded.contains(&step.id());
            if stands {
                self.superseded.extend(&step.resumes);
            }
            if stands && step.transaction.status == Status::Completed {
                let whole = step.takes_back(self.paths);
                for &reversed in &step.transaction.reverses {
                    self.reversals.entry(reversed).or_default().push([step.before, step.after]);
                    self.superseded.extend(whole.then_some(reversed));
                }
            }
            return Ok(Some((step, stands)));
        }
        Ok(None)
    }

    /// The next older step of the Runs in view that stands and that changed something within the paths.
    fn older_standing(&mut self) -> Result<Option<Step>> {
        while let Some((step, stands)) = self.older()? {
            let in_view = self.workspace.span().run.is_none_or(|run| run == step.transaction.run_id);
            if stands && in_view && step.transaction.kind != TransactionKind::Fork && self.matters(&step)? {
                return Ok(Some(step));
            }
        }
        Ok(None)
    }

    fn matters(&self, step: &Step) -> Result<bool> {
        if self.paths.is_everything() {
            return Ok(step.before != step.after
                || !step.transaction.reverses.is_empty()
                || !step.resumes.is_empty());
        }
        Ok(!differences(
            self.objects,
            step.before,
            step.after,
            &step.credit.paths().intersection(self.paths),
        )?
        .is_empty())
    }

    /// What a plain `undo` takes back, newest first: the latest turn, or the latest step outside any turn.
    pub fn next_to_undo(&mut self) -> Result<Vec<Step>> {
        let is_bookkeeping = |step: &Step| {
            step.transaction.status == Status::Completed
                && matches!(step.transaction.kind, TransactionKind::Undo | TransactionKind::Redo)
        };
        let latest = loop {
            match self.older_standing()? {
                Some(step) if is_bookkeeping(&step) => {}
                Some(step) => break step,
                None => return Ok(Vec::new()),
            }
        };
        let Some(turn) = latest.transaction.turn_id else { return self.with_resumed(latest) };
        let mut steps = self.workspace.ledger().steps_of_turn(self.workspace.id(), turn)?;
        self.pass(&steps)?;
        steps.retain(|step| !step.transaction.status.is_open() && !self.superseded.contains(&step.id()));
        Ok(steps)
    }

    /// What `redo` takes back: the latest undo, unless a new step has been made since.
    pub fn next_to_redo(&mut self) -> Result<Vec<Step>> {
        while let Some(step) = self.older_standing()? {
            match (step.transaction.kind, step.transaction.status) {
                (TransactionKind::Redo, Status::Completed) => {}
                (TransactionKind::Undo, Status::Completed) => return self.with_resumed(step),
                _ => break,
            }
        }
        Ok(Vec::new())
    }

    /// `step`, followed by the interrupted attempts that it finished.
    pub fn with_resumed(&self, step: Step) -> Result<Vec<Step>> {
        let resumed: Result<Vec<_>> =
            step.resumes.iter().map(|&id| self.workspace.ledger().find_step(id)).collect();
        Ok([step].into_iter().chain(resumed?.into_iter().flatten()).collect())
    }

    /// Walks on until everything that could have taken back one of `steps` has been seen.
    pub fn pass(&mut self, steps: &[Step]) -> Result<()> {
        let oldest = steps.iter().map(Step::id).min();
        while self.older()?.is_some_and(|(step, _)| oldest.is_some_and(|oldest| step.id() > oldest)) {}
        Ok(())
    }

    /// The paths of `step` that have been taken back already, and that `live` has not put forward again.
    pub fn taken_back(&self, step: StepId, live: TreeId) -> Result<PathSet> {
        let changed = |old, new| changed_paths(self.objects, old, new);
        let mut paths: Vec<RelPath> = Vec::new();
        for &[before, after] in self.reversals.get(&step).into_iter().flatten() {
            paths.extend(changed(before, after)?.intersection(&changed(before, live)?).paths());
        }
        Ok(paths.iter().collect())
    }
}
