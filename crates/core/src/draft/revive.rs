//! Opens a draft again, making its folders anew if they are gone.

use std::fs;

use backtrail_snapshot::git::Offshoot;
use backtrail_snapshot::os::Stat;
use backtrail_snapshot::plan::{Move, Planner, Style};
use backtrail_snapshot::scan::{Scan, Scope};
use backtrail_snapshot::write::{Journal, Writer};
use backtrail_snapshot::{PathSet, printable_path};
use backtrail_store::{FileLock, Staging};

use super::copying::{Copying, Landmarks, copy_plainly};
use super::create::Ready;
use super::{Draft, DraftSeed, DraftState};
use crate::ledger::{DraftRecord, DraftRoot, Folders, RootWorkspaces};
use crate::provenance::Provenance;
use crate::{Code, Error, Phase, Result, Transaction, TransactionKind, Trigger, Workspace, ids};

impl Workspace {
    /// After `undo`, opens again the drafts whose apply it has taken back. The undo stands whatever happens here.
    pub(crate) fn reopen_drafts_after(&self, undo: &Transaction, is_whole: bool) -> Option<Draft> {
        let reversed = undo.reverses.iter().filter_map(|&id| self.ledger().find_step(id).ok()?);
        let apply = reversed.map(|step| step.transaction).find(|step| step.kind == TransactionKind::Apply)?;
        let id = apply.draft_id?;
        let reopen = || {
            let (mut record, own) = self.lock_draft(&id.to_string())?;
            is_whole.then(|| self.project.write(|ledger| ledger.undo_landings(apply.id))).transpose()?;
            if record.state == DraftState::Applied {
                record.holder = Some(self.ledger().workspace(id)?.own_run);
                self.reopen(&mut record, &own)?;
            }
            self.describe_draft(&record)
        };
        let complain = |error: &Error| {
            self.home().notify(format!(
                "the draft could not be opened again: {error}; try `backtrail draft resume {id} --reopen`"
            ))
        };
        reopen().inspect_err(complain).ok()
    }

    /// In memory. A label or a port that another draft has taken meanwhile is replaced.
    pub(super) fn make_active(&self, record: &mut DraftRecord) -> Result<()> {
        if self.check_label(record.label.as_deref(), Some(record.id)).is_err() {
            record.label = record.label.as_ref().map(|label| format!("{label}-{}", record.id));
        }
        if self
            .ledger()
            .drafts()?
            .iter()
            .any(|other| other.is_active() && other.id != record.id && other.port == record.port)
        {
            record.port = self.free_port(record.id)?;
        }
        (record.state, record.finished_at, record.reason) = (DraftState::Active, None, None);
        Ok(())
    }

    /// Takes a folder that stands at an open draft's path for the draft's own, as after a restore from a backup.
    pub(super) fn adopt(&self, record: &mut DraftRecord) -> Result<()> {
        let is_replaced = |root: &&mut DraftRoot| {
            !root.exists() && fs::read_dir(root.copy()).is_ok_and(|mut entries| entries.next().is_some())
        };
        for root in record.roots.iter_mut().filter(is_replaced) {
            root.identity = Stat::of_path(&root.copy()).ok().map(|stat| stat.identity());
            if let Some(RootWorkspaces { copy, .. }) = root.workspaces {
                self.project.move_workspace(copy, &root.copy(), true)?;
                self.sibling(copy)?.record_everything()?;
            }
        }
        Ok(())
    }

    /// Makes the draft open, with all its folders there.
    pub(super) fn reopen(&self, record: &mut DraftRecord, own: &FileLock) -> Result<()> {
        match record.folders {
            Folders::Doomed | Folders::DoomedByForce => self.bring_back(record)?,
            Folders::Deleting => self.clear(record, own)?,
            Folders::Making | Folders::Present | Folders::Gone => {}
        }
        self.make_active(record)?;
        if record.roots.iter().all(DraftRoot::exists) {
            return self.project.write(|ledger| ledger.put_draft(record));
        }
        for folder in record.roots.iter().filter(|root| !root.exists()).map(DraftRoot::copy) {
            if fs::remove_dir(&folder).is_err() && folder.symlink_metadata().is_ok() {
                let message =
                    format!("something else stands where the draft was, at {}", printable_path(&folder));
                return Err(Error::new(
                    Code::Conflict,
                    message,
                    format!(
                        "move it away; or if it is the draft, `backtrail draft resume {} --reopen` takes it as it is",
                        record.word()
                    ),
                ));
            }
        }
        let _objects_stay = self.project.hold_objects()?;
        record.folders = Folders::Making;
        self.project.write(|ledger| ledger.put_draft(record))?;
        let objects = Staging::new(self.project.store(), self.project.settings().quotas());
        let mut ready = Vec::new();
        for position in 0..record.roots.len() {
            if !record.roots[position].exists() {
                let made = self.revive(&objects, record, &record.roots[position])?;
                record.roots[position].note_made(made.as_ref())?;
                ready.extend(made);
            }
        }
        self.record_draft(&objects, record, &ready)
    }

    /// Copies the original again, for its Git and its ignored files, and makes that the root's last checkpoint.
    fn revive(&self, objects: &Staging<'_>, record: &DraftRecord, root: &DraftRoot) -> Result<Option<Ready>> {
        let (backend, folder) = (self.backend_of(root)?, root.copy());
        folder.parent().map_or(Ok(()), crate::home::create_private_folder)?;
        if root.workspaces.is_none() {
            return copy_plainly(self.home(), &*backend, &root.original(), &folder).map(|()| None);
        }
        let ([source, copy], last) = (self.workspaces_of(root)?, self.last_checkpoint(root)?);
        let seed = if record.seed == DraftSeed::Fresh && root.name.is_empty() {
            DraftSeed::Fresh
        } else {
            DraftSeed::Copy
        };
        let copying = Copying {
            source: &source,
            copy: &copy,
            objects,
            backend: &*backend,
            seed,
            with_generated: record.with_generated,
        };
        let mut copied = copying.run()?;
        let landmarks = Landmarks::of(objects, last.tree)?;
        for (top, state) in
            landmarks.repositories.iter().filter(|(top, _)| top.under(&folder).join(".git").exists())
        {
            let bundle = root
                .bundles
                .iter()
                .rfind(|bundle| bundle.0 == *top)
                .map(|bundle| self.draft_keepsakes(record.id).join(&bundle.1));
            let offshoot = Offshoot {
                environment: self.home().environment(),
                top: &top.under(&folder),
                origin: &top.under(source.root()),
            };
            if let Err(error) = offshoot.unbundle(bundle.as_deref(), &state.head) {
                self.home().notify(format!("the draft's files are back, but its commits are not: {error}"));
            }
        }
        let policy = copy.policy();
        let live =
            copying.scan((seed == DraftSeed::Copy).then_some(copied.origin.tree), Scope::Everything)?.tree.id;
        let planner = Planner { force: true, compare_identity: false, ..copy.planner(objects) };
        let target =
            planner.plan(live, &[Move::whole(live, last.tree, Style::Exact)], PathSet::nothing())?.target;
        let writer = Writer::new(
            &folder,
            objects,
            Journal { live, target, nonce: ids::random() },
            self.home().progress(),
        )?;
        writer.apply(|| ())?;
        writer.sweep(|_| Ok::<_, Error>(()))?;
        copied.scanned = Scan { previous: Some(target), ..copy.plain_scan(objects, &policy) }.run()?;
        let checkpoint = Provenance::new(copy.run().id, Trigger::RewindResult, Phase::Standalone).describe(
            objects,
            copy.id(),
            &folder,
            copied.scanned.tree,
            Some(&last),
        )?;
        // Its older checkpoints know the folder and its repositories by other inodes.
        self.project.move_workspace(copy.id(), &folder, true)?;
        Ok(Some(Ready { checkpoint, copied }))
    }
}
