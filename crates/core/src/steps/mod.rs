//! Steps that somebody else carries out: a checkpoint before, a boundary while they work, a checkpoint after.

mod command;
mod host;

use std::time::Duration;

use backtrail_snapshot::diff::leaf_differences;
use backtrail_snapshot::printable;
use backtrail_snapshot::tree::{Cause, Entry};
use backtrail_store::{Commit, Quota, Quotas, Staging};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::command::CommandStep;
pub use self::host::NewStep;
use crate::grade::Grade;
use crate::ledger::{Call, Credit, Hold, Step};
use crate::locked::{Locked, Sight};
use crate::provenance::Provenance;
use crate::text::title_from;
use crate::{
    Code, Error, Origin, Phase, Result, Status, StepId, Summary, Transaction, TransactionKind, TurnId,
    Workspace,
};

/// How long a call counts as being at work without a sign of life.
pub(crate) const LEASE: Duration = Duration::from_secs(30);
/// How long after its lease a hook's call is taken never to end.
const LONGEST_CALL: Duration = Duration::from_secs(60 * 60);
/// How far back a repeated late end looks for the step that the first one made.
const RECENT_STEPS: usize = 64;

/// How a step ended.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct StepOutcome {
    /// The step; `None` if it changed nothing, and so left no record.
    pub transaction: Option<Transaction>,
    /// What it changed.
    pub summary: Summary,
}

/// A call that is about to change the workspace.
pub(crate) struct Opening {
    pub kind: TransactionKind,
    pub title: String,
    pub turn: Option<TurnId>,
    pub credit: Credit,
    pub origin: Origin,
    pub call: Call,
}

impl Step {
    /// Takes in a call that overlaps the step's others, unless it has been told of that call already.
    pub(crate) fn join(&mut self, opening: Opening) {
        if self.calls.iter().any(|call| call.id == opening.call.id) {
            return;
        }
        self.transaction.title = title_from(&format!("{} & {}", self.transaction.title, opening.title));
        if opening.kind != self.transaction.kind {
            self.transaction.kind = TransactionKind::CommandBatch;
        }
        self.credit.named.extend(opening.credit.named);
        self.credit.anything |= opening.credit.anything;
        self.calls.push(opening.call);
    }

    /// Takes over edits that were still open when their own step closed.
    fn carry(&mut self, edits: Vec<Call>) {
        self.credit.named.extend(edits.iter().flat_map(|edit| edit.named.clone()));
        self.calls.extend(edits);
    }
}

impl Workspace {
    /// Whether anybody may still be changing files within the open `step`.
    pub(crate) fn is_at_work(&self, step: &Step) -> bool {
        let call_lives = |call: &Call| {
            !call.expires_at.has_passed() && (call.hold != Hold::Process || self.project.is_present(&call.id))
        };
        // If the ledger cannot say, closing a live writer's step would be the worse mistake.
        let is_leased = || {
            self.ledger()
                .find_run(step.transaction.run_id)
                .map_or(true, |run| run.is_some_and(|run| run.live_lease().is_some()))
        };
        step.calls.iter().any(call_lives) || is_leased()
    }

    /// Whether nobody is going to end the open `step`.
    pub(crate) fn is_abandoned(&self, step: &Step) -> bool {
        let may_yet_end = |call: &Call| call.hold == Hold::Hook && call.expires_at.age() < LONGEST_CALL;
        !step.calls.iter().any(may_yet_end) && !self.is_at_work(step)
    }

    fn outcome(&self, step: Option<Step>) -> Result<StepOutcome> {
        let objects = Staging::scratch(self.project.store());
        let summary = step
            .as_ref()
            .map(|step| Summary::between(&objects, step.before, step.after, &step.credit.paths()));
        // The step is recorded by now, and a count that cannot be had must not make it look as if it were not.
        Ok(StepOutcome {
            summary: summary.and_then(Result::ok).unwrap_or_default(),
            transaction: step.map(|step| step.transaction),
        })
    }
}

impl Locked<'_> {
    /// The step that this Run has open.
    pub fn own_open_step(&self) -> Result<Option<Step>> {
        Ok(self
            .ledger()
            .open_steps(self.id())?
            .into_iter()
            .find(|step| step.transaction.run_id == self.run().id))
    }

    /// A checkpoint must not move a Run's cursor from under its own open step.
    pub fn refuse_inside_own_step(&self) -> Result<()> {
        self.own_open_step()?.map_or(Ok(()), |Step { transaction: open, .. }| {
            let message = format!("step {} ({}) is still open in this Run", open.id, printable(&open.title));
            Err(Error::new(Code::Conflict, message, "wait for it to end; it takes a checkpoint then"))
        })
    }

    /// Opens a step, or joins the one that the Run has open. A host's Run has one call at a time.
    pub fn open_step(&self, opening: Opening) -> Result<Step> {
        if self.run().policy.is_some() {
            self.refuse_inside_own_step()?;
        }
        let mut carried = Vec::new();
        match self.own_open_step()? {
            // The end of an edit may never come, and a command must not be credited with all since it began.
            Some(edits) if opening.credit.anything && !edits.credit.anything => {
                carried.clone_from(&edits.calls);
                self.close_step(edits, Status::Completed)?;
            }
            Some(mut step) => {
                step.join(opening);
                return self.project.write_unsynced(|ledger| ledger.update_step(&step)).map(|()| step);
            }
            None => {}
        }
        let Opening { kind, title, turn, credit, origin, call } = opening;
        let (run, quotas) = (self.run().id, self.project.settings().quotas());
        let objects = Staging::new(self.project.store(), quotas);
        let provenance =
            Provenance { origin: origin.clone(), ..Provenance::new(run, kind.triggers()[0], Phase::Before) };
        let present = self.observe(&objects, Sight::Watched, provenance)?;
        let mut step = Step::begin(run, kind, title, Status::Prepared, &present.checkpoint, credit);
        (step.transaction.turn_id, step.transaction.trigger_receipt_id) =
            (turn, origin.trigger_receipt_id.clone());
        (step.calls, step.origin, step.watched_in) = (vec![call], origin, present.watched_in);
        step.carry(carried);
        objects.commit(present.commit(quotas), || {
            self.record(&present)?;
            self.add_beside_others(&mut step)
        })?;
        Ok(step)
    }

    /// Records a step whose before checkpoint is already there.
    pub fn add_late_step(&self, step: &mut Step) -> Result<()> {
        self.project
            .store()
            .write(Commit::unsynced(self.project.settings().quotas()), || self.add_beside_others(step))
    }

    /// Records an open step, and that it and the other open ones can no longer be sure what is whose.
    fn add_beside_others(&self, step: &mut Step) -> Result<()> {
        let (ledger, quotas) = (self.ledger(), self.project.settings().quotas());
        let others = ledger.open_steps(self.id())?;
        // The after checkpoint cannot be refused, so there must be room for it now.
        if self.project.store().usage()?.checkpoint_count + others.len() as u64 >= quotas.checkpoints {
            return Err(backtrail_store::Error::Quota(Quota::Checkpoints).into());
        }
        for mut other in others {
            if self.is_at_work(&other) {
                step.credit.uncertain = true
            } else {
                step.credit.lapsed_beside.push(other.id())
            }
            other.credit.uncertain = true;
            ledger.update_step(&other)?;
        }
        ledger.add_step(step)
    }

    /// Ends one call of the step `id`, or all of them, however late.
    fn end_call(&self, id: StepId, call: Option<&str>) -> Result<Option<Step>> {
        let step = match self.ledger().find_step(id)? {
            Some(step) if step.transaction.status.is_open() => step,
            Some(step) if step.transaction.status == Status::Interrupted => {
                let recent = self.ledger().steps(self.whole_span(), None, RECENT_STEPS)?;
                if let Some(sequel) = recent.iter().find(|later| later.resumes.contains(&id)) {
                    return Ok(Some(sequel.clone()));
                }
                self.reopen(&step, recent.first().is_some_and(|newest| newest.id() != id))?
            }
            closed => return Ok(closed),
        };
        self.end_calls(step, |open| call.is_none_or(|ended| open.id == ended))
    }

    /// Ends calls, and with the last one their step. Returns the step if it is closed and changed something.
    pub fn end_calls(&self, mut step: Step, has_ended: impl Fn(&Call) -> bool) -> Result<Option<Step>> {
        step.calls.retain(|call| !has_ended(call));
        if step.credit.anything
            && !step.calls.is_empty()
            && step.calls.iter().all(|call| !call.named.is_empty())
        {
            return self.close_before_edits(step);
        }
        if !step.calls.is_empty() && !self.is_abandoned(&step) {
            return self.project.write_unsynced(|ledger| ledger.update_step(&step)).map(|()| None);
        }
        self.close_step(step, Status::Completed)
    }

    /// Closes a step whose commands have ended, and leaves its edits to a step that is credited with less.
    fn close_before_edits(&self, step: Step) -> Result<Option<Step>> {
        let (edits, turn) = (step.calls.clone(), step.transaction.turn_id);
        let closed = self.close_step(step, Status::Completed)?;
        if let Some(head) = self.ledger().head(self.id())? {
            let title = format!("edit {}", edits[0].named[0]);
            let mut rest = Step::begin(
                self.run().id,
                TransactionKind::FileTool,
                title,
                Status::Prepared,
                &head,
                Credit::default(),
            );
            rest.transaction.turn_id = turn;
            rest.carry(edits);
            self.add_late_step(&mut rest)?;
        }
        Ok(closed)
    }

    /// Opens a step for what a call went on to do after it had been given up for dead.
    fn reopen(&self, closed: &Step, overtaken: bool) -> Result<Step> {
        let Transaction { run_id, kind, ref title, before_checkpoint_id, after_checkpoint_id, .. } =
            closed.transaction;
        let since = self.ledger().checkpoint(after_checkpoint_id.unwrap_or(before_checkpoint_id))?;
        let credit = Credit { uncertain: closed.credit.uncertain || overtaken, ..closed.credit.clone() };
        let begun = Step::begin(run_id, kind, title.clone(), Status::Prepared, &since, credit);
        let mut step = Step { resumes: vec![closed.id()], origin: closed.origin.clone(), ..begun };
        self.project.write_unsynced(|ledger| ledger.add_step(&mut step))?;
        Ok(step)
    }

    /// Takes the after checkpoint. A completed step that changed nothing is removed, and `None` is returned.
    pub fn close_step(&self, mut step: Step, status: Status) -> Result<Option<Step>> {
        // Without its after checkpoint the step could not be undone, and undoing must work at a quota.
        let objects = Staging::new(self.project.store(), Quotas::WAIVED);
        let present = self.observe(&objects, Sight::Watched, Provenance::after(&step))?;
        step.after = present.checkpoint.tree;
        step.calls
            .iter()
            .filter(|call| call.hold == Hold::Process)
            .for_each(|call| self.project.forget_presence(&call.id));
        step.close(status, Some(present.checkpoint.id));

        let kept = (status == Status::Interrupted && step.transaction.turn_id.is_none())
            || changed_something(&objects, &step)?;
        if kept {
            let mut grade = Grade::of_step(&objects, step.before, step.after, &step.credit.paths())?;
            if status == Status::Interrupted {
                grade.doubt("its end was never seen, so it may hold later changes too");
            }
            if step.credit.anything && step.credit.uncertain {
                grade.doubt("somebody else may have been at work at the same time");
            } else if step.credit.anything
                && (step.watched_in.is_none() || step.watched_in != present.watched_in)
            {
                grade.doubt("no watcher saw all of the command run");
            }
            (step.transaction.recovery_level, step.transaction.incomplete_reasons) =
                (grade.level, grade.reasons);
        }
        let commit = if kept { Commit::durable(Quotas::WAIVED) } else { present.commit(Quotas::WAIVED) };
        objects.commit(commit, || {
            self.record(&present)?;
            if kept { self.ledger().update_step(&step) } else { self.ledger().remove_step(step.id()) }
        })?;
        Ok(kept.then_some(step))
    }
}

/// Whether anything of the step's own changed, other than new build output.
fn changed_something(objects: &Staging<'_>, step: &Step) -> Result<bool> {
    let is_output =
        |entry: &Entry| entry.as_excluded().is_some_and(|excluded| excluded.cause == Cause::Generated);
    match leaf_differences(objects, step.before, step.after, &step.credit.paths()) {
        Err(error) if error.is_lost_object() => Ok(true),
        found => Ok(found?
            .iter()
            .any(|difference| difference.old.is_some() || !difference.new.iter().all(is_output))),
    }
}
