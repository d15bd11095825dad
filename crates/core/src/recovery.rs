//! Clears up after a process that died in the middle of a write or of a step.

use backtrail_snapshot::diff::changed_paths;
use backtrail_snapshot::tree::{Entry, edit, graft};
use backtrail_snapshot::write::{Journal, Writer};
use backtrail_snapshot::{PathSet, RelPath, printable};
use backtrail_store::{Commit, Quotas, Staging};

use crate::ledger::{Hold, Ledger, Step, Unfinished};
use crate::locked::{Locked, Sight};
use crate::provenance::Provenance;
use crate::{Phase, RecoveryLevel, Result, Status, StepId, TransactionKind, Trigger, Workspace};

const RESCUE_TITLE: &str = "written by another program during a restore";

impl Workspace {
    /// Clears up if there is anything to clear up and nobody is at work. For operations that only read.
    pub(crate) fn tidy(&self) -> Result<()> {
        self.clear_half_made_drafts()?;
        let ledger = self.ledger();
        if !ledger.journals(Some(self.id()))?.is_empty()
            || ledger.open_steps(self.id())?.iter().any(|step| self.is_abandoned(step))
        {
            self.try_lock()?;
        }
        Ok(())
    }
}

impl Locked<'_> {
    /// Holding the lock proves that whoever left a journal is dead.
    pub(crate) fn recover(&self) -> Result<()> {
        let ledger = self.ledger();
        for (id, unfinished) in ledger.journals(Some(self.id()))? {
            match unfinished {
                Unfinished::Write(journal) => self.recover_write(id, journal)?,
                Unfinished::Fork(journal) => self.recover_fork(id, *journal),
            }
        }
        for mut step in ledger.open_steps(self.id())?.into_iter().filter(|step| self.is_abandoned(step)) {
            step.credit.uncertain |= step.calls.iter().any(|call| call.hold == Hold::Hook);
            if let Some(Step { transaction, .. }) = self.close_step(step, Status::Interrupted)? {
                let (id, title) = (transaction.id, printable(&transaction.title));
                self.home().notify(format!(
                    "step {id} ({title}) never ended and is now closed; `backtrail undo {id}` takes it back"
                ));
            }
        }
        Ok(())
    }

    fn recover_write(&self, id: StepId, journal: Journal) -> Result<()> {
        let objects = Staging::new(self.project.store(), Quotas::WAIVED);
        let writer = match Writer::new(self.root(), &objects, journal, self.home().progress()) {
            // Damage to one write's plan must not keep the present from being saved.
            Err(error) if error.is_lost_object() => {
                self.home().notify(format!(
                    "temporary files of step {id} cannot be cleared away: {error}; run `backtrail verify`"
                ));
                return Ok(());
            }
            writer => writer?,
        };
        let siblings = self.ledger().find_step(id)?.map(|step| step.siblings).unwrap_or_default();
        // Taking an extra root's lock clears up there, which nothing else would.
        let clear_root =
            |id| self.sibling(self.ledger().step(id)?.transaction.workspace_id)?.lock().map(drop);
        let swept = self.sweep(&writer, &objects, journal).and(siblings.into_iter().try_for_each(clear_root));
        let open = self.ledger().find_step(id)?.filter(|step| step.transaction.status.is_open());
        open.iter().try_for_each(|step| self.close_interrupted_write(&writer, &objects, step.clone()))?;
        self.retire_journal(id, swept);
        let Some(Step { transaction: step, .. }) = open else { return Ok(()) };
        // Half a draft is of use to nobody, and the whole one is still there.
        let way_on = if step.kind == TransactionKind::Apply && self.take_back(id).is_ok() {
            "what it had written is taken back, and the draft is still open".into()
        } else {
            let finish = if step.operation_key_digest.is_some() {
                "the same operation key finishes it, or "
            } else {
                ""
            };
            format!("{finish}`backtrail undo {id}` takes it back")
        };
        self.home().notify(format!(
            "step {id} ({}) was interrupted, and nothing was lost; {way_on}",
            printable(&step.title)
        ));
        Ok(())
    }

    fn close_interrupted_write(
        &self,
        writer: &Writer<'_>,
        objects: &Staging<'_>,
        mut step: Step,
    ) -> Result<()> {
        let (touched, mut provenance) = (writer.touched(), Provenance::after(&step));
        let sight = Sight::Written(&touched, step.after);
        if let Some(planned) = step.draft_base {
            // A draft's base moves only where the files did.
            let reached = self.observe(objects, sight, provenance.clone())?.checkpoint.tree;
            let old = self
                .ledger()
                .checkpoint(step.transaction.before_checkpoint_id)?
                .draft_base
                .unwrap_or(planned);
            provenance.draft_base = Some(graft(
                objects,
                old,
                planned,
                PathSet::everything(),
                &changed_paths(objects, step.after, reached)?,
            )?);
        }
        let present = self.observe(objects, sight, provenance)?;
        step.close(Status::Interrupted, Some(present.checkpoint.id));
        step.transaction.recovery_level = RecoveryLevel::Partial;
        step.transaction
            .incomplete_reasons
            .push("it was interrupted, so only some of its files may have been written".into());
        objects.commit(Commit::durable(Quotas::WAIVED), || {
            self.record(&present)?;
            self.ledger().update_step(&step)
        })
    }

    /// Removes a write's temporary files, saving whatever another program wrote into them.
    pub(crate) fn sweep(&self, writer: &Writer<'_>, objects: &Staging<'_>, journal: Journal) -> Result<()> {
        let swept = writer.sweep(|rescued| self.save_rescued(objects, journal, rescued))?;
        for path in swept.kept {
            self.home()
                .notify(format!("what another program was writing during the restore is kept as {path}"));
        }
        Ok(())
    }

    /// Forgets a journal once it is swept. Otherwise the next operation tries again, so this is no failure.
    pub(crate) fn retire_journal(&self, id: StepId, swept: Result<()>) {
        let forget = |ledger: Ledger<'_>| {
            // It also leads to those of the extra roots, so it stays for as long as they do.
            let siblings = ledger.find_step(id)?.map(|step| step.siblings).unwrap_or_default();
            let leads_on = !siblings.is_empty()
                && ledger.journals(None)?.iter().any(|(step, _)| siblings.contains(step));
            if leads_on { Ok(()) } else { ledger.remove_journal(id) }
        };
        if let Err(error) = swept.and_then(|()| self.project.write_unsynced(forget)) {
            self.home()
                .notify(format!("temporary files of step {id} may be left until the next command: {error}"));
        }
    }

    fn save_rescued(
        &self,
        objects: &Staging<'_>,
        journal: Journal,
        rescued: &[(RelPath, Option<Entry>)],
    ) -> Result<()> {
        let provenance = Provenance {
            title: Some(RESCUE_TITLE.into()),
            ..Provenance::new(self.run().id, Trigger::Rescue, Phase::Standalone)
        };
        let head = self.ledger().head(self.id())?;
        let mut waiting = rescued.to_vec();
        while !waiting.is_empty() {
            // A tree holds one version of a path, and both of its temporary siblings may have had one.
            let mut seen = std::collections::BTreeSet::new();
            let batch: Vec<_> = waiting.extract_if(.., |(path, _)| seen.insert(path.clone())).collect();
            let checkpoint = provenance.clone().describe(
                objects,
                self.id(),
                self.root(),
                edit(objects, journal.live, &batch)?,
                head.as_ref(),
            )?;
            objects.commit(Commit::durable(Quotas::WAIVED), || self.ledger().add_checkpoint(&checkpoint))?;
            let (id, path) = (checkpoint.id.short(), &batch[0].0);
            self.home().notify(format!(
                "another program wrote to {path} during the restore; checkpoint {id} holds what it wrote"
            ));
        }
        Ok(())
    }
}
