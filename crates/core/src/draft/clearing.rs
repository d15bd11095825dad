//! Removes the folders of drafts that are finished, or were never finished being made.

use std::fs;
use std::path::{Path, PathBuf};

use backtrail_snapshot::copy::{has_changed_since, remove_all};
use backtrail_snapshot::os::Dir;
use backtrail_snapshot::policy::may_hold_source;
use backtrail_snapshot::scan::is_small_enough;
use backtrail_snapshot::tree::{Cause, Excluded};
use backtrail_snapshot::{RelPath, printable_path};
use backtrail_store::{FileLock, FolderCache, LockMode, Staging};

use super::copying::Landmarks;
use super::{DraftState, lock_name};
use crate::error::IoContext;
use crate::ledger::{DraftRecord, DraftRoot, Folders};
use crate::{Code, Error, Project, Result, Timestamp, Workspace, WorkspaceId};

impl DraftRoot {
    fn aside(&self) -> PathBuf {
        let mut path = self.copy().into_os_string();
        path.push(".finished");
        path.into()
    }

    /// Where the folder that was made is now, if anywhere.
    fn whereabouts(&self) -> Option<PathBuf> {
        if self.exists() { Some(self.copy()) } else { Some(self.aside()).filter(|aside| aside.is_dir()) }
    }
}

impl Folders {
    pub(super) fn are_going(self) -> bool {
        matches!(self, Self::Doomed | Self::DoomedByForce | Self::Deleting)
    }
}

impl Workspace {
    /// Whether [`Workspace::clear_finished_drafts`] has anything to do.
    pub fn has_drafts_to_clear(&self) -> Result<bool> {
        Ok(self.ledger().drafts()?.iter().any(|record| record.folders.are_going()))
    }

    /// Removes the folders that finishing drafts has set aside. This can take seconds, so call it where nobody waits.
    pub fn clear_finished_drafts(&self) -> Result<()> {
        let clear = |listed: &DraftRecord| {
            let own = self.project.lock(&lock_name(listed.id), LockMode::Exclusive)?;
            let record = self.ledger().find_draft(listed.id)?.filter(|record| record.folders.are_going());
            record.map_or(Ok(()), |mut record| self.clear(&mut record, &own))
        };
        // One that is stuck must not hold up the others.
        self.ledger()
            .drafts()?
            .iter()
            .filter(|record| record.folders.are_going())
            .map(clear)
            .fold(Ok(()), Result::and)
    }

    pub(super) fn clear(&self, record: &mut DraftRecord, _own: &FileLock) -> Result<()> {
        if record.folders != Folders::Deleting {
            self.set_aside(record)?;
            if self.has_new_work(record)? {
                return self.bring_back(record);
            }
            record.folders = Folders::Deleting;
            self.project.write(|ledger| ledger.put_draft(record))?;
        }
        record
            .roots
            .iter()
            .try_for_each(|root| root.whereabouts().map_or(Ok(()), |folder| self.discard(root, &folder)))?;
        record.folders = Folders::Gone;
        self.project.write(|ledger| {
            record.copies().try_for_each(|copy| FolderCache::new(ledger.0, copy.0).clear())?;
            ledger.put_draft(record)
        })
    }

    /// A last look, since a program may have gone on writing. An applied draft with new changes opens again.
    fn has_new_work(&self, record: &mut DraftRecord) -> Result<bool> {
        let (id, objects) = (record.id, Staging::scratch(self.project.store()));
        let (mut changed, mut unsaved) = (false, false);
        for root in record.roots.iter_mut().filter(|root| root.workspaces.is_some()) {
            let (Some(folder), [trunk, copy]) = (root.whereabouts(), self.workspaces_of(root)?) else {
                continue;
            };
            let copy = copy.moved_to(&folder);
            let last = copy.record_everything()?;
            changed |= root
                .finished_as
                .is_some_and(|then| trunk.has_landable_changes(&objects, then, last.tree).unwrap_or(true));
            unsaved |= !self.keep_work(&objects, id, root, &folder, &last)?.is_empty();
            // People also put scripts of their own into an ignored `build` or `bin`.
            let is_worth_storing = |(path, excluded): &&(RelPath, Excluded)| {
                let (name, place) = (path.names().last().unwrap_or_default(), path.under(&folder));
                let is_small = || Dir::open(&place).is_ok_and(|dir| is_small_enough(&dir, name, 0));
                excluded.cause == Cause::Generated
                    && may_hold_source(name)
                    && is_small()
                    && has_changed_since(&place, root.made_at)
            };
            let patterns: Vec<_> = Landmarks::of(&objects, last.tree)?
                .exclusions
                .iter()
                .filter(is_worth_storing)
                .map(|found| found.0.to_pattern())
                .collect();
            (!patterns.is_empty()).then(|| copy.protecting(&patterns).record_everything()).transpose()?;
        }
        let reopens = changed && record.state == DraftState::Applied;
        if reopens {
            self.make_active(record)?;
        }
        Ok(reopens || (unsaved && record.folders == Folders::Doomed))
    }

    pub(super) fn set_aside(&self, record: &DraftRecord) -> Result<()> {
        self.unregister_draft(record)?;
        let movable = |root: &&DraftRoot| {
            root.exists() && self.backend_of(root).is_ok_and(|backend| backend.can_be_set_aside())
        };
        record
            .roots
            .iter()
            .filter(movable)
            .try_for_each(|root| fs::rename(root.copy(), root.aside()).doing("move", &root.copy()))
    }

    /// Reverses [`Workspace::set_aside`].
    pub(super) fn bring_back(&self, record: &mut DraftRecord) -> Result<()> {
        for root in record.roots.iter().filter(|root| !root.exists() && root.aside().is_dir()) {
            fs::rename(root.aside(), root.copy()).doing("move", &root.aside())?;
        }
        self.register_draft(record)?;
        record.folders = Folders::Present;
        self.project.write(|ledger| ledger.put_draft(record))
    }

    pub(super) fn discard(&self, root: &DraftRoot, folder: &Path) -> Result<()> {
        match folder.symlink_metadata() {
            Ok(_) => self.backend_of(root)?.discard(folder),
            Err(_) => Ok(()),
        }
    }

    pub(super) fn register_draft(&self, record: &DraftRecord) -> Result<()> {
        let mut copies = record.roots.iter().filter(|root| root.exists()).filter_map(|root| root.workspaces);
        copies.try_for_each(|workspaces| self.sibling(workspaces.copy)?.register())
    }

    pub(super) fn register(&self) -> Result<()> {
        let _registering = self.home().lock_registry()?;
        self.project.register(&self.record)
    }

    pub(super) fn unregister(&self, root: &DraftRoot) -> Result<()> {
        let (_registering, registry) = (self.home().lock_registry()?, self.home().registry());
        root.workspaces.map_or(Ok(()), |own| registry.remove(self.project.name(), own.copy, &root.copy()))
    }

    fn unregister_draft(&self, record: &DraftRecord) -> Result<()> {
        record.roots.iter().try_for_each(|root| self.unregister(root))
    }

    /// Clears away what dead processes left of drafts that they were making.
    pub(crate) fn clear_half_made_drafts(&self) -> Result<()> {
        for name in self.clear_half_made_drafts_quietly()? {
            self.home().notify(format!(
                "making the draft {name} was interrupted, and what there was of it is cleared away"
            ));
        }
        Ok(())
    }

    /// Returns their names.
    pub(super) fn clear_half_made_drafts_quietly(&self) -> Result<Vec<String>> {
        let mut cleared = Vec::new();
        for listed in self.ledger().half_made_drafts()? {
            let own =
                FileLock::try_acquire(&self.project.lock_path(&lock_name(listed.id)), LockMode::Exclusive)?;
            let Some(record) = self
                .ledger()
                .find_draft(listed.id)?
                .filter(|record| own.is_some() && record.folders == Folders::Making)
            else {
                continue;
            };
            // The folders go first, to make room for the commit. One that was there before is not ours.
            for root in record.roots.iter().filter(|root| !root.exists()) {
                self.backend_of(root)
                    .map_or_else(|_| Ok(remove_all(&root.copy())?), |_| self.discard(root, &root.copy()))?;
            }
            if record.was_made() {
                self.project.write(|ledger| {
                    ledger.put_draft(&DraftRecord { folders: Folders::Present, ..record.clone() })
                })?;
            } else {
                self.unregister_draft(&record)?;
                self.project.write(|ledger| ledger.remove_draft(&record))?;
            }
            cleared.push(record.name());
        }
        Ok(cleared)
    }
}

impl Project {
    /// Without their store, the folders of the drafts of `trunk`, or of all, could never be applied or cleared away.
    pub(crate) fn refuse_while_drafts_exist(&self, trunk: Option<WorkspaceId>) -> Result<()> {
        let drafts = self.ledger().drafts().unwrap_or_default();
        let has_folder = |draft: &&DraftRecord| draft.roots.iter().any(|root| draft.has(root));
        drafts.iter().filter(|draft| trunk.is_none_or(|trunk| trunk == draft.trunk)).find(has_folder).map_or(
            Ok(()),
            |draft| {
                let folder = printable_path(&draft.roots[0].copy()).to_string();
                let hint = format!("apply it, or run `backtrail draft abandon --force` in {folder}");
                Err(Error::new(
                    Code::FailedPrecondition,
                    format!("the draft {} still has its folder", draft.name()),
                    hint,
                ))
            },
        )
    }

    /// The drafts that finished before `moment`, and whose folders are gone.
    pub(crate) fn drafts_gone_before(&self, moment: Timestamp) -> Result<Vec<DraftRecord>> {
        let mut drafts = self.ledger().drafts()?;
        drafts.retain(|draft| {
            draft.folders == Folders::Gone && draft.finished_at.is_some_and(|at| at < moment)
        });
        Ok(drafts)
    }
}
