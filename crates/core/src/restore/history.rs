//! Which steps `undo` and `redo` take back, found by walking history from the newest step.

use std::collections::{BTreeMap, BTreeSet};

use backtrail_snapshot::diff::{changed_paths, differences};
use backtrail_snapshot::tree::TreeId;
use backtrail_snapshot::{PathSet, RelPath};
use backtrail_store::Staging;

use crate::ledger::Step;
use crate::{Restore, Result, Status, StepId, Target, TransactionKind, Workspace};

/// A walk over the steps that have ended, newest first, which knows which of them still stand.
pub struct History<'a> {
    workspace: &'a Workspace,
    objects: &'a Staging<'a>,
    steps: Box<dyn Iterator<Item = Result<Step>> + 'a>,
    request: &'a Restore,
    paths: &'a PathSet,
    /// Whether no step has been met yet.
    at_newest: bool,
    /// The workspace as it is taken to be now.
    live: TreeId,
    /// Steps that a later, standing step has taken back or finished.
    superseded: BTreeSet<StepId>,
    /// Steps of which an undo left something that the request asks for.
    unfinished: BTreeSet<StepId>,
    /// For each step, the trees before and after every standing step that took back any of it.
    reversals: BTreeMap<StepId, Vec<[TreeId; 2]>>,
}

impl<'a> History<'a> {
    /// For a `request` that is narrowed to `paths`.
    pub fn new(
        workspace: &'a Workspace,
        objects: &'a Staging<'a>,
        request: &'a Restore,
        paths: &'a PathSet,
        live: TreeId,
    ) -> Self {
        // Another Run may have taken back this Run's steps, so all are walked.
        let steps = Box::new(workspace.ledger().history(workspace.whole_span()));
        Self {
            workspace,
            objects,
            steps,
            request,
            paths,
            at_newest: true,
            live,
            superseded: BTreeSet::new(),
            unfinished: BTreeSet::new(),
            reversals: BTreeMap::new(),
        }
    }

    /// The step with all that is known of it by now; `None` if there is nothing in it to take back.
    pub fn as_it_stands(&self, mut step: Step) -> Result<Option<Step>> {
        match step.transaction.status {
            _ if step.transaction.kind == TransactionKind::Fork
                || step.transaction.workspace_id != self.workspace.id() =>
            {
                return Ok(None);
            }
            Status::Failed | Status::Applying => return Ok(None),
            // No end has come, so all that has changed since may be its own, or anybody's.
            Status::Prepared => (step.after, step.credit.uncertain) = (self.live, true),
            Status::Completed | Status::Interrupted => {}
        }
        for &other in &step.credit.lapsed_beside {
            step.credit.uncertain |= self
                .workspace
                .ledger()
                .find_step(other)?
                .is_some_and(|other| other.transaction.status == Status::Completed);
        }
        Ok(Some(step))
    }

    /// Those of `steps` that there is something to take back in, once all that could have done so has been seen.
    pub fn takeable(&mut self, steps: Vec<Step>) -> Result<Vec<Step>> {
        let oldest = steps.iter().map(Step::id).min();
        while self.older()?.is_some_and(|(step, _)| oldest.is_some_and(|oldest| step.id() > oldest)) {}
        steps.into_iter().filter_map(|step| self.as_it_stands(step).transpose()).collect()
    }

    /// The next older step that ended without failing, and whether it still stands.
    fn older(&mut self) -> Result<Option<(Step, bool)>> {
        while let Some(step) = self.steps.next().transpose()? {
            let Some(step) = self.as_it_stands(step)? else { continue };
            let stands = !self.superseded.contains(&step.id());
            if stands {
                self.superseded.extend(&step.resumes);
            }
            if stands && step.transaction.status == Status::Completed {
                if self.asks_for_the_rest_of(&step) {
                    self.unfinished.extend(&step.transaction.reverses);
                }
                // Somebody who undoes a crash that recovery has already undone must not get the step before it.
                let whole = step.takes_back(self.paths) && !step.automatic && !self.missed(&step)?;
                for &reversed in &step.transaction.reverses {
                    self.reversals.entry(reversed).or_default().push([step.before, step.after]);
                    self.superseded
                        .extend((whole && !self.unfinished.contains(&reversed)).then_some(reversed));
                }
            }
            self.at_newest = false;
            return Ok(Some((step, stands)));
        }
        Ok(None)
    }

    /// Whether `undo` found its steps' changes gone, as after a `git stash`, and some have come back since.
    fn missed(&self, undo: &Step) -> Result<bool> {
        if undo.transaction.kind != TransactionKind::Undo || undo.before != undo.after {
            return Ok(false);
        }
        let changed = |old, new| changed_paths(self.objects, old, new);
        let since = changed(undo.after, self.live)?;
        for &id in &undo.transaction.reverses {
            let Some(step) = self.workspace.ledger().find_step(id)? else { continue };
            let (own, unlike) = (changed(step.before, step.after)?, changed(step.after, self.live)?);
            if own.intersection(&since).paths().iter().any(|path| !unlike.covers(path.as_bytes())) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the request names what `undo` left, or repeats it with the option that it lacked.
    fn asks_for_the_rest_of(&self, undo: &Step) -> bool {
        let skipped = undo.transaction.conflicts.iter().map(|conflict| &conflict.path);
        let (skipped, spared): (PathSet, PathSet) = (skipped.collect(), undo.spared.iter().collect());
        let insists = |left: &PathSet, option: bool| {
            (!self.paths.is_everything() || (option && self.at_newest))
                && !left.intersection(self.paths).is_empty()
        };
        undo.transaction.kind == TransactionKind::Undo
            && matches!(self.request.target, Target::Undo(_))
            && (insists(&skipped, self.request.force) || insists(&spared, self.request.all))
    }

    /// The next older step of the Runs in view that stands and that changed something within the paths.
    fn older_standing(&mut self) -> Result<Option<Step>> {
        while let Some((step, stands)) = self.older()? {
            if stands && self.is_in_view(&step) && self.matters(&step)? {
                return Ok(Some(step));
            }
        }
        Ok(None)
    }

    fn is_in_view(&self, step: &Step) -> bool {
        self.workspace.span().run.is_none_or(|run| run == step.transaction.run_id)
    }

    fn matters(&self, step: &Step) -> Result<bool> {
        if self.paths.is_everything() && step.transaction.status != Status::Prepared {
            return Ok(step.before != step.after
                || !step.transaction.reverses.is_empty()
                || !step.resumes.is_empty()
                || !step.siblings.is_empty());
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
        let mut latest = loop {
            match self.older_standing()? {
                Some(step) if is_bookkeeping(&step) => {}
                Some(step) => break step,
                None => return Ok(Vec::new()),
            }
        };
        // Another Run's step may have begun earlier and ended later.
        for _ in 0..Step::MOST_OVERLAPPING {
            let ended_later = |step: &Step| {
                !is_bookkeeping(step)
                    && step.transaction.updated_at > latest.transaction.updated_at
                    && step.transaction.status == Status::Completed
                    && !latest.is_own_write()
            };
            match self.older()? {
                Some((step, true))
                    if ended_later(&step) && self.is_in_view(&step) && self.matters(&step)? =>
                {
                    latest = step
                }
                _ => {}
            }
        }
        let Some(turn) = latest.transaction.turn_id else { return self.with_resumed(latest) };
        let mut steps = self.takeable(self.workspace.ledger().steps_of_turn(self.workspace.id(), turn)?)?;
        steps.retain(|step| !self.superseded.contains(&step.id()));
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

    /// The paths of `step` that have been taken back already, and have not been put forward again.
    pub fn taken_back(&self, step: StepId) -> Result<PathSet> {
        let changed = |old, new| changed_paths(self.objects, old, new);
        let mut paths: Vec<RelPath> = Vec::new();
        for &[before, after] in self.reversals.get(&step).into_iter().flatten() {
            paths.extend(changed(before, after)?.intersection(&changed(before, self.live)?).paths());
        }
        Ok(paths.iter().collect())
    }
}
