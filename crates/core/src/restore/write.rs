//! Carries out a plan: journal, write, record, sweep. Any failure before the record rolls back.

use backtrail_snapshot::plan::Conflict;
use backtrail_snapshot::write::Writer;
use backtrail_store::{Commit, Quotas, Staging};

use super::planning::Planned;
use super::{Preview, Restored};
use crate::ledger::{Credit, Step, Unfinished};
use crate::locked::Sight;
use crate::operation::Operation;
use crate::provenance::Provenance;
use crate::{API_PROTOCOL, Checkpoint, Error, LeftAlone, RelPath, Result, Status, TransactionKind};

const MOST_RECORDED_PATHS: usize = 100;

/// Writes a workspace and its extra roots, whose plans follow its own, together or not at all.
pub(super) fn carry_out(
    objects: &Staging<'_>,
    plans: &[Planned<'_>],
    preview: Preview,
    operation: Option<Operation>,
) -> Result<Restored> {
    let own = &plans[0];
    let before = own.present.checkpoint.clone();
    let result = |transaction, after| Restored {
        protocol_version: API_PROTOCOL,
        preview,
        transaction,
        before: before.clone(),
        after: Some(after),
        draft: None,
        confirmed: true,
        replayed: false,
    };
    let takes_back = matches!(own.intent.kind, TransactionKind::Undo | TransactionKind::Redo);
    if !plans.iter().any(Planned::changes_anything) && !takes_back && operation.is_none() {
        own.locked.commit(objects, &own.present, Quotas::WAIVED)?;
        return Ok(result(None, before.clone()));
    }
    let others =
        plans[1..].iter().filter(|planned| planned.changes_anything() || !planned.intent.resumes.is_empty());
    // The workspace's own step is opened and swept last, so that its journal leads to all the others.
    let mut parts: Vec<_> = others.chain([own]).map(|planned| (planned, step_for(planned))).collect();
    parts.iter().try_for_each(|(planned, _)| planned.writer.ensure_indexes_unlocked())?;
    own.writer.get_ready();
    open_journals(objects, &mut parts, operation)?;
    match write(objects, &parts) {
        Ok((step, after)) => {
            for (Planned { locked, writer, journal, .. }, step) in &parts {
                locked.retire_journal(step.id(), locked.sweep(writer, objects, *journal));
            }
            Ok(result(Some(step.transaction), after))
        }
        Err(error) => Err(roll_back(parts, error)),
    }
}

/// One root's plan, and the step that records it.
type Part<'a> = (&'a Planned<'a>, Step);

fn step_for(planned: &Planned<'_>) -> Step {
    let Planned { locked, intent, present, journal, .. } = planned;
    let begun = Step::begin(
        locked.run().id,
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
        draft_base: planned.draft_base,
        automatic: intent.automatic,
        ..begun
    };
    step.transaction.expected_current_checkpoint_id = planned.reviewed;
    step.transaction.target_checkpoint_id = Some(intent.target.id);
    step.transaction.draft_id = intent.draft;
    step.transaction.reverses.clone_from(&intent.reverses);
    step.transaction.conflicts = recordable(&planned.plan.conflicts);
    step
}

/// Makes the present, and the intention to change it, durable.
fn open_journals(objects: &Staging<'_>, parts: &mut [Part<'_>], operation: Option<Operation>) -> Result<()> {
    let (mut siblings, last) = (Vec::new(), parts.len() - 1);
    objects.commit(Commit::durable(Quotas::WAIVED), || {
        for (position, (Planned { locked, present, journal, .. }, step)) in parts.iter_mut().enumerate() {
            let (ledger, operation) = (locked.ledger(), operation.filter(|_| position == last));
            locked.record(present)?;
            // A step that was given up for dead may yet end, and must not then be credited with this write.
            for mut open in ledger.open_steps(locked.id())? {
                open.credit.uncertain = true;
                ledger.update_step(&open)?;
            }
            if position == last {
                step.siblings.clone_from(&siblings);
            }
            operation.inspect(|operation| operation.mark(step));
            ledger.add_step(step)?;
            siblings.push(step.id());
            ledger.put_journal(step.id(), locked.id(), &Unfinished::Write(*journal))?;
            operation.map_or(Ok(()), |operation| operation.record(ledger, None, Some(step.id())))?;
        }
        Ok(())
    })
}

/// Returns the last part's step and checkpoint.
fn write(objects: &Staging<'_>, parts: &[Part<'_>]) -> Result<(Step, Checkpoint)> {
    let mut written = Vec::new();
    for (Planned { locked, writer, .. }, step) in parts {
        let touched = writer.touched();
        let look = || locked.observe(objects, Sight::Written(&touched, step.after), Provenance::after(step));
        let after = writer.apply(look)??;
        let mut step = step.clone();
        step.close(Status::Completed, Some(after.checkpoint.id));
        written.push((locked, step, after));
    }
    objects.commit(Commit::durable(Quotas::WAIVED), || {
        written.iter().try_for_each(|(locked, step, after)| {
            locked.record(after).and_then(|()| locked.ledger().update_step(step))
        })
    })?;
    let (_, step, after) = written.pop().expect("the workspace itself is always a part");
    Ok((step, after.checkpoint))
}

/// Puts every root back after `error`, and returns what the caller should be told.
fn roll_back(mut parts: Vec<Part<'_>>, mut error: Error) -> Error {
    let (own, id) = parts
        .last()
        .map(|(planned, step)| (*planned, step.id()))
        .expect("the workspace itself is always a part");
    let outcomes: Vec<_> = parts.iter().map(|(planned, _)| planned.writer.roll_back()).collect();
    if let Some(second) = outcomes.into_iter().find_map(|outcome| outcome.err()) {
        error.message = format!("{error}; putting things back failed too: {second}");
        error.hint = format!(
            "nothing is lost: mend the cause, then `backtrail undo {id}` takes back what was written"
        );
        return error;
    }
    // The first staging area may have been abandoned along with the commit that failed.
    let objects = Staging::new(own.locked.project.store(), Quotas::WAIVED);
    for (Planned { locked, journal, .. }, step) in &mut parts {
        step.close(Status::Failed, None);
        step.transaction.error_code = Some(error.code);
        step.transaction.conflicts = recordable(&error.conflicts);
        let writer = Writer::new(locked.root(), &objects, *journal, locked.home().progress());
        let swept = writer.map_err(Error::from).and_then(|writer| locked.sweep(&writer, &objects, *journal));
        let closed = locked.project.write(|ledger| ledger.update_step(step));
        locked.retire_journal(step.id(), swept.and(closed));
    }
    if error.conflicts.is_empty() {
        error.message.push_str("; nothing was changed");
    }
    if own.intent.kind == TransactionKind::Rewind && own.present.is_new {
        error.hint = format!(
            "{} (the present is now `@`, so name the target as {})",
            error.hint,
            own.intent.target.id.short()
        );
    }
    error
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
