//! Steps that somebody else carries out: a checkpoint before, a boundary while they work, a checkpoint after.

use std::ffi::OsString;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use backtrail_snapshot::diff::leaf_differences;
use backtrail_snapshot::scan::Scope;
use backtrail_snapshot::tree::{Cause, Entry};
use backtrail_store::{Commit, FileLock, LockMode, Quota, Quotas, Staging};
use schemars::JsonSchema;
use serde::Serialize;

use crate::capture::title_from;
use crate::grade::Grade;
use crate::ledger::{Call, Credit, Hold, Step};
use crate::locked::{Locked, Provenance};
use crate::{
    Code, Error, Phase, Result, Status, StepId, Summary, Timestamp, Transaction, TransactionKind, Workspace,
    ids,
};

/// How long a call counts as being at work without a sign of life.
const LEASE: Duration = Duration::from_secs(30);

/// A step around a command that is running. If it is dropped unfinished, the next operation closes it.
pub struct CommandStep<'a> {
    workspace: &'a Workspace,
    step: StepId,
    call: String,
    presence: FileLock,
}

/// How a step ended.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct StepOutcome {
    /// The step; `None` if it changed nothing, and so left no record.
    pub transaction: Option<Transaction>,
    /// What it changed.
    pub summary: Summary,
}

impl Workspace {
    /// Takes the before checkpoint for the command `words`, and opens its step.
    pub fn begin_command(&self, words: &[OsString]) -> Result<CommandStep<'_>> {
        let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
        let quoted = words.iter().map(|word| shlex::try_quote(word).unwrap_or_else(|_| word.clone()));
        let title = title_from(&quoted.collect::<Vec<_>>().join(" "));
        let locked = self.lock()?;
        let call = Call {
            id: format!("{:016x}", ids::random()),
            hold: Hold::Process,
            expires_at: Timestamp::now() + LEASE,
        };
        let presence = self.project.lock(&presence_name(&call.id), LockMode::Exclusive, None)?;
        let credit = Credit { anything: true, ..Credit::default() };
        let opened = locked.open_step(TransactionKind::CommandBatch, title, credit, call.clone());
        let step = opened.inspect_err(|_| self.forget_presence(&call.id))?;
        Ok(CommandStep { workspace: self, step, call: call.id, presence })
    }

    /// Whether the call may still be changing files.
    pub(crate) fn is_at_work(&self, call: &Call) -> bool {
        let is_present = || {
            let lock =
                FileLock::try_acquire(&self.project.lock_path(&presence_name(&call.id)), LockMode::Shared);
            !matches!(lock, Ok(Some(_)))
        };
        !call.expires_at.has_passed() && (call.hold != Hold::Process || is_present())
    }

    pub(crate) fn forget_presence(&self, call: &str) {
        // An empty file that stays behind does no harm.
        std::fs::remove_file(self.project.lock_path(&presence_name(call))).ok();
    }
}

fn presence_name(call: &str) -> String {
    format!("call-{call}")
}

impl CommandStep<'_> {
    /// How often [`CommandStep::renew`] must be called.
    pub const RENEWAL: Duration = Duration::from_secs(10);

    /// Shows that the command is still at work.
    pub fn renew(&self) -> Result<()> {
        self.workspace.project.write_unsynced(|ledger| {
            let Some(mut step) =
                ledger.find_step(self.step)?.filter(|step| step.transaction.status.is_open())
            else {
                return Ok(());
            };
            step.calls
                .iter_mut()
                .filter(|call| call.id == self.call)
                .for_each(|call| call.expires_at = Timestamp::now() + LEASE);
            ledger.update_step(&step)
        })
    }

    /// Takes the after checkpoint and closes the step, unless another command has joined it and is still running.
    pub fn finish(self) -> Result<StepOutcome> {
        self.renew()?;
        let locked = self.workspace.lock()?;
        let step = locked.end_call(self.step, &self.call);
        self.workspace.forget_presence(&self.call);
        self.workspace.outcome(step?)
    }
}

/// A lock that shows the command to be alive for as long as any process holds it.
impl AsFd for CommandStep<'_> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.presence.as_fd()
    }
}

impl Workspace {
    fn outcome(&self, step: Option<Step>) -> Result<StepOutcome> {
        let objects = Staging::scratch(self.project.store());
        let summary = step
            .as_ref()
            .map(|step| Summary::between(&objects, step.before, step.after, &step.credit.paths()));
        Ok(StepOutcome {
            summary: summary.transpose()?.unwrap_or_default(),
            transaction: step.map(|step| step.transaction),
        })
    }
}

impl Locked<'_> {
    /// Opens a step for `call`, or lets it join the one that its Run has open.
    fn open_step(&self, kind: TransactionKind, title: String, credit: Credit, call: Call) -> Result<StepId> {
        let (run, ledger) = (self.run().id, self.ledger());
        let (mut own, mut others): (Vec<_>, _) =
            ledger.open_steps(self.id())?.into_iter().partition(|step| step.transaction.run_id == run);
        if let Some(mut step) = own.pop() {
            step.transaction.title = title_from(&format!("{} & {title}", step.transaction.title));
            step.credit.named.extend(credit.named);
            step.credit.anything |= credit.anything;
            step.calls.push(call);
            self.project.write_unsynced(|ledger| ledger.update_step(&step))?;
            return Ok(step.id());
        }

        let quotas = self.project.settings().quotas();
        let objects = Staging::new(self.project.store(), quotas);
        let present = self.observe(
            &objects,
            Scope::Everything,
            Provenance::new(run, kind.triggers()[0], Phase::Before),
        )?;
        let credit = Credit { uncertain: !others.is_empty(), ..credit };
        let mut step = Step {
            calls: vec![call],
            ..Step::begin(run, kind, title, Status::Prepared, &present.checkpoint, credit)
        };
        objects.commit(present.commit(quotas), || {
            self.record(&present)?;
            // The after checkpoint cannot be refused, so there must be room for it now.
            if self.project.store().usage()?.checkpoint_count + others.len() as u64 >= quotas.checkpoints {
                return Err(backtrail_store::Error::Quota(Quota::Checkpoints).into());
            }
            for other in &mut others {
                other.credit.uncertain = true;
                ledger.update_step(other)?;
            }
            ledger.add_step(&mut step)
        })?;
        Ok(step.id())
    }

    /// Ends one call, and with the last one its step. Returns the step if it is closed and changed something.
    fn end_call(&self, id: StepId, call: &str) -> Result<Option<Step>> {
        let ledger = self.ledger();
        let Some(mut step) = ledger.find_step(id)? else { return Ok(None) };
        if !step.transaction.status.is_open() {
            step = self.reopen(&step)?;
        }
        step.calls.retain(|open| open.id != call);
        if step.calls.iter().any(|open| self.is_at_work(open)) {
            return self.project.write_unsynced(|ledger| ledger.update_step(&step)).map(|()| None);
        }
        self.close_step(step, Status::Completed)
    }

    /// Opens a step for what a call went on to do after it had been given up for dead.
    fn reopen(&self, closed: &Step) -> Result<Step> {
        let Transaction { run_id, kind, ref title, before_checkpoint_id, after_checkpoint_id, .. } =
            closed.transaction;
        let since = self.ledger().checkpoint(after_checkpoint_id.unwrap_or(before_checkpoint_id))?;
        let overtaken =
            self.ledger().steps(self.whole_span(), None, 1)?.iter().any(|newest| newest.id() != closed.id());
        let credit = Credit { uncertain: closed.credit.uncertain || overtaken, ..closed.credit.clone() };
        let mut step = Step::begin(run_id, kind, title.clone(), Status::Prepared, &since, credit);
        self.project.write_unsynced(|ledger| ledger.add_step(&mut step))?;
        Ok(step)
    }

    /// Takes the after checkpoint. A step that changed nothing is removed, and `None` is returned.
    pub fn close_step(&self, mut step: Step, status: Status) -> Result<Option<Step>> {
        // Without its after checkpoint the step could not be undone, and undoing must work at a quota.
        let objects = Staging::new(self.project.store(), Quotas::WAIVED);
        let Transaction { run_id, kind, .. } = step.transaction;
        let present = self.observe(
            &objects,
            Scope::Everything,
            Provenance::new(run_id, kind.triggers()[1], Phase::After),
        )?;
        step.after = present.checkpoint.tree;
        step.calls.iter().for_each(|call| self.forget_presence(&call.id));
        step.close(status, Some(present.checkpoint.id));

        let changed = changed_something(&objects, &step)?;
        if changed {
            let mut grade = Grade::of_step(&objects, step.before, step.after, &step.credit.paths())?;
            if status == Status::Interrupted {
                grade.doubt("its end was never seen, so it may hold later changes too");
            }
            if step.credit.anything {
                grade.doubt(if step.credit.uncertain {
                    "another Run was at work at the same time"
                } else {
                    "no watcher saw the command run"
                });
            }
            (step.transaction.recovery_level, step.transaction.incomplete_reasons) =
                (grade.level, grade.reasons);
        }
        let commit = if changed { Commit::durable(Quotas::WAIVED) } else { present.commit(Quotas::WAIVED) };
        objects.commit(commit, || {
            self.record(&present)?;
            if changed { self.ledger().update_step(&step) } else { self.ledger().remove_step(step.id()) }
        })?;
        Ok(changed.then_some(step))
    }

    /// A checkpoint must not move a Run's cursor from under its own open step.
    pub fn refuse_inside_own_step(&self) -> Result<()> {
        match self
            .ledger()
            .open_steps(self.id())?
            .into_iter()
            .find(|step| step.transaction.run_id == self.run().id)
        {
            None => Ok(()),
            Some(Step { transaction: open, .. }) => Err(Error::new(
                Code::Conflict,
                format!(
                    "step {} ({}) is still open in this Run",
                    open.id,
                    backtrail_snapshot::printable(&open.title)
                ),
                "wait for it to end; it takes a checkpoint then",
            )),
        }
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
