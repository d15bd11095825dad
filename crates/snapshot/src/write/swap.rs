//! Puts the new content in place, and takes it out again.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use super::build::{Builder, creating};
use super::inspect::changed;
use super::{ModeChange, Names, Swap, Writer};
use crate::error::IoContext;
use crate::os::{self, Dir, SyncBatch};
use crate::{Activity, Error, Result, parallel};

impl Names {
    /// Makes the temporary and the lasting name trade places. Each may or may not exist.
    pub(super) fn trade(&self, dir: &Dir, temporary_exists: bool, lasting_exists: bool) -> io::Result<()> {
        match (temporary_exists, lasting_exists) {
            (true, true) => dir.exchange(&self.temporary, &self.lasting, &self.spare),
            (true, false) => dir.rename_new(&self.temporary, &self.lasting),
            (false, true) => dir.rename_new(&self.lasting, &self.temporary),
            (false, false) => Ok(()),
        }?;
        self.swapped.fetch_not(Relaxed);
        Ok(())
    }

    pub(super) fn is_swapped(&self) -> bool {
        self.swapped.load(Relaxed)
    }
}

impl ModeChange {
    /// The mode during the write: as open to the owner as either, and as closed to others as both.
    fn interim(&self) -> u16 {
        (self.old & self.new) | ((self.old | self.new) & 0o700)
    }
}

impl Writer<'_> {
    /// Makes the folder hold the target, durably, and runs `meanwhile` during the last wait for the disk.
    /// If this fails, call [`Writer::roll_back`].
    pub fn apply<T: Send>(&self, meanwhile: impl FnOnce() -> T + Send) -> Result<T> {
        let writing = self.progress.begin(Activity::Writing);
        self.set_modes(ModeChange::interim)?;
        self.prepare()?;
        self.indexes.iter().try_for_each(|index| index.prepare(self.objects))?;
        // Deletions go first, so that a name that differs only in letter case is free.
        self.each_swap(|swap| swap.new.is_none(), |dir, swap| self.swap_in(dir, swap))?;
        self.each_swap(|swap| swap.new.is_some(), |dir, swap| self.swap_in(dir, swap))?;
        self.indexes.iter().try_for_each(|index| index.swap_in())?;
        self.set_modes(|change| change.new)?;
        drop(writing);
        let (outcome, synced) = parallel::both(self.is_large(), meanwhile, || self.sync_folders());
        synced.map(|()| outcome)
    }

    /// Takes back whatever part of [`Writer::apply`] was done.
    pub fn roll_back(&self) -> Result<()> {
        let swap_out = |dir: &Dir, swap: &Swap| {
            // What somebody has deleted meanwhile cannot be swapped out, but the old content still goes back.
            let present = dir.stat(&swap.names.lasting).doing("read", &swap.path)?.is_some();
            swap.names.trade(dir, swap.old.is_some(), present).doing("put back", &swap.path)
        };
        // Each is tried whatever became of the others.
        let outcomes = [
            self.set_modes(ModeChange::interim),
            self.indexes.iter().try_for_each(|index| index.swap_out()),
            self.each_swap(|swap| swap.names.is_swapped() && swap.new.is_some(), swap_out).map(drop),
            self.each_swap(|swap| swap.names.is_swapped() && swap.new.is_none(), swap_out).map(drop),
            self.set_modes(|change| change.old),
            self.sync_folders(),
        ];
        outcomes.into_iter().collect()
    }

    fn prepare(&self) -> Result<()> {
        let unsynced = SyncBatch::default();
        self.each_swap(|swap| swap.new.is_some(), |dir, swap| self.build(dir, swap, &unsynced))?;
        unsynced.finish().doing("sync", "the restored files")
    }

    fn build(&self, dir: &Dir, swap: &Swap, unsynced: &SyncBatch) -> Result<()> {
        let displaced = swap.old.as_ref().and_then(|_| dir.stat(&swap.names.lasting).ok()?);
        let owner = displaced.map_or_else(|| dir.own_stat(), Ok).doing("read", &swap.path)?.owner;
        let builder = Builder {
            objects: self.objects,
            progress: self.progress,
            unsynced: Some(unsynced),
            owner,
            stamp: None,
            donor: None,
        };
        swap.new.iter().try_for_each(|new| builder.build(dir, &swap.names.temporary, &swap.path, new))
    }

    fn swap_in(&self, dir: &Dir, swap: &Swap) -> Result<()> {
        let traded = swap.names.trade(dir, swap.new.is_some(), swap.old.is_some());
        let Some(old) = &swap.old else { return creating(traded, &swap.path) };
        let conflicts = match traded {
            Ok(()) => self.inspector.compare(dir, &swap.names.temporary, &swap.path, old, false)?,
            Err(error) if os::is_gone(&error) => vec![changed(&swap.path)],
            Err(error) => return Err(error).doing("replace", &swap.path),
        };
        if conflicts.is_empty() { Ok(()) } else { Err(Error::Raced(conflicts)) }
    }

    fn set_modes(&self, mode: impl Fn(&ModeChange) -> u16) -> Result<()> {
        self.modes.iter().try_for_each(|change| {
            self.root
                .descend(&change.path)
                .and_then(|dir| dir.set_mode(mode(change)))
                .doing("set the mode of", &change.path)
        })
    }

    fn sync_folders(&self) -> Result<()> {
        let unsynced = SyncBatch::default();
        for folder in
            self.groups.iter().map(|group| &group.folder).chain(self.modes.iter().map(|change| &change.path))
        {
            self.root.descend(folder).and_then(|dir| unsynced.add(dir.as_file()?)).doing("sync", folder)?;
        }
        unsynced.finish().doing("sync", "the restored folders")
    }
}
