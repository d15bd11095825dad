//! Carries out a plan: journal, write, record, sweep. Any failure before the record rolls back.

use backtrail_snapshot::plan::Conflict;
use backtrail_snapshot::write::Writer;
use backtrail_store::{Commit, Quotas, Staging};

use super::planning::Planned;
use super::{Preview, Restored};
use crate::ledger::{Credit, Step, Unfinished};
use crate::locked::{Locked, Sight};
use crate::operation::Operation;
use crate::provenance::Provenance;
use crate::{API_PROTOCOL, Checkpoint, Error, LeftAlone, RelPath, Result, Status, TransactionKind};

const MOST_RECORDED_PATHS: usize = 100;

impl Locked<'_> {
    pub(super) fn carry_out(
        &self,
        objects: &Staging<'_>,
        planned: Planned<'_>,
        preview: Preview,
        operation: Option<Operation>,
    ) -> Result<Restored> {
        let before = planned.present.checkpoint.clone();
        let result = |transaction, after| Restored {
            protocol_version: API_PROTOCOL,
            preview,
            transaction,
            before: before.clone(),
            after: Some(after),
            confirmed: true,
            replayed: false,
        };
        if planned.journal.live == planned.journal.target
            && planned.intent.kind == TransactionKind::Rewind
            && operation.is_none()
        {
            self.commit(objects, &planned.present, Quotas::WAIVED)?;
            return Ok(result(None, before.clone()));
        }

        planned.writer.ensure_indexes_unlocked()?;
        let step = self.open_journal(objects, &planned, operation)?;
        match self.write(objects, &planned.writer, step.clone()) {
            Ok((step, after)) => {
                self.retire_journal(step.id(), self.sweep(&planned.writer, objects, planned.journal));
                Ok(result(Some(step.transaction), after))
            }
            Err(error) => Err(self.roll_back(&planned, step, error)),
        }
    }

    /// Makes the present, and the intention to change it, durable.
    fn open_journal(
        &self,
        objects: &Staging<'_>,
        planned: &Planned<'_>,
        operation: Option<Operation>,
    ) -> Result<Step> {
        let Planned { intent, present, journal, .. } = planned;
        let begun = Step::begin(
            self.run().id,
            intent.kind,
            intent.title.clone(),
            Status::Applying,
            &present.checkpoint,
            Credit::planned(),
        );
        let mut step = Step {
            after: journal.target,
            narrowed_to: planned.narrowed_to.clone(),
            spared: spared(&planned.plan.left_alone),
            resumes: intent.resumes.clone(),
            origin: planned.origin.clone(),
            ..begun
        };
        step.transaction.expected_current_checkpoint_id = planned.reviewed;
        step.transaction.target_checkpoint_id = Some(intent.target.id);
        step.transaction.reverses.clone_from(&intent.reverses);
        step.transaction.conflicts = recordable(&planned.plan.conflicts);
        operation.inspect(|operation| operation.mark(&mut step));

        let ledger = self.ledger();
        objects.commit(Commit::durable(Quotas::WAIVED), || {
            self.record(present)?;
            // A step that was given up for dead may yet end, and must not then be credited with this write.
            for mut open in ledger.open_steps(self.id())? {
                open.credit.uncertain = true;
                ledger.update_step(&open)?;
            }
            ledger.add_step(&mut step)?;
            ledger.put_journal(step.id(), self.id(), &Unfinished::Write(*journal))?;
            operation.map_or(Ok(()), |operation| operation.record(ledger, None, Some(step.id())))
        })?;
        Ok(step)
    }

    fn write(
        &self,
        objects: &Staging<'_>,
        writer: &Writer<'_>,
        mut step: Step,
    ) -> Result<(Step, Checkpoint)> {
        writer.apply()?;
        let after =
            self.observe(objects, Sight::Written(&writer.touched(), step.after), Provenance::after(&step))?;
        step.close(Status::Completed, Some(after.checkpoint.id));
        objects.commit(Commit::durable(Quotas::WAIVED), || {
            self.record(&after)?;
            self.ledger().update_step(&step)
        })?;
        Ok((step, after.checkpoint))
    }

    /// Puts the workspace back after `error`, and returns what the caller should be told.
    fn roll_back(&self, planned: &Planned<'_>, mut step: Step, mut error: Error) -> Error {
        if let Err(second) = planned.writer.roll_back() {
            error.message = format!("{error}; putting things back failed too: {second}");
            error.hint = format!(
                "nothing is lost: mend the cause, then `backtrail undo {}` takes back what was written",
                step.id()
            );
            return error;
        }
        step.close(Status::Failed, None);
        step.transaction.error_code = Some(error.code);
        step.transaction.conflicts = recordable(&error.conflicts);

        // The first staging area may have been abandoned along with the commit that failed.
        let objects = Staging::new(self.project.store(), Quotas::WAIVED);
        let swept = Writer::new(self.root(), &objects, planned.journal, self.home().progress())
            .map_err(Error::from)
            .and_then(|writer| self.sweep(&writer, &objects, planned.journal));
        let closed = self.project.write(|ledger| ledger.update_step(&step));
        self.retire_journal(step.id(), swept.and(closed));
        if error.conflicts.is_empty() {
            error.message.push_str("; nothing was changed");
        }
        if step.transaction.kind == TransactionKind::Rewind && planned.present.is_new {
            error.hint = format!(
                "{} (the present is now `@`, so name the target as {})",
                error.hint,
                planned.intent.target.id.short()
            );
        }
        error
    }
}

fn recordable(conflicts: &[Conflict]) -> Vec<Conflict> {
    conflicts
        .iter()
        .take(MOST_RECORDED_PATHS)
        .map(|conflict| Conflict { clashes: Vec::new(), ..conflict.clone() })
        .collect()
}

fn spared(left_alone: &[LeftAlone]) -> Vec<RelPath> {
    let paths: Vec<_> =
        left_alone.iter().filter(|left| left.kind.yields_to_all()).map(|left| left.path.clone()).collect();
    if paths.len() > MOST_RECORDED_PATHS { vec![RelPath::root()] } else { paths }
}
