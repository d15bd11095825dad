//! Makes new files and folders from stored entries.

use std::fs;
use std::io::{self, Seek, Write};
use std::time::SystemTime;

use backtrail_store::Staging;

use super::donor::DonorFolder;
use super::inspect::name_taken;
use crate::error::IoContext;
use crate::os::{self, Dir, Stat, SyncBatch};
use crate::tree::{Entry, File, Folder, Node};
use crate::{Error, Progress, RelPath, Result, parallel};

/// The modes that a file and a folder have until all of them is written.
pub const UNFINISHED_MODE: u16 = 0o600;
pub const UNFINISHED_FOLDER_MODE: u16 = 0o700;

/// Nothing that it makes is ever more open to others than its final mode.
#[derive(Clone, Copy)]
pub struct Builder<'a> {
    pub objects: &'a Staging<'a>,
    pub progress: &'a Progress,
    /// Gathers what is made, if it is to be synced.
    pub unsynced: Option<&'a SyncBatch>,
    /// Who should own it, if the superuser is at work.
    pub owner: (u32, u32),
    /// The modification time for files, if not the present.
    pub stamp: Option<SystemTime>,
    /// The same folder in a workspace that may hold the same files.
    pub donor: Option<&'a DonorFolder<'a>>,
}

impl Builder<'_> {
    /// Makes `entry` as `name` in `dir`. Errors call it `path`.
    pub fn build(self, dir: &Dir, name: &[u8], path: &RelPath, entry: &Entry) -> Result<()> {
        self.build_as(dir, name, path, entry, false)
    }

    /// A file that is made `in_turn` is the last in its folder until it is whole, so it needs no mode to show that.
    fn build_as(self, dir: &Dir, name: &[u8], path: &RelPath, entry: &Entry, in_turn: bool) -> Result<()> {
        let made = match entry {
            Entry::File(stored) => self.file(dir, name, path, stored, in_turn)?,
            Entry::Folder(folder) => self.folder(dir, name, path, folder)?,
            Entry::Link(link) => {
                creating(dir.create_link(name, &link.target), path)?;
                dir.hand_over(name, self.owner);
                return Ok(());
            }
            Entry::Excluded(_) | Entry::Repository(_) => unreachable!("a plan creates only what is stored"),
        };
        self.unsynced.map_or(Ok(()), |batch| batch.add(made)).doing("sync", path)
    }

    fn file(self, dir: &Dir, name: &[u8], path: &RelPath, stored: &File, in_turn: bool) -> Result<fs::File> {
        let first_mode = if in_turn { stored.mode } else { UNFINISHED_MODE };
        let mut file = creating(dir.create_file(name, first_mode), path)?;
        let original = self.write(name, path, stored, &mut file).map_err(|error| {
            // Bytes from a damaged object must not later pass for somebody's work.
            dir.remove_file(name).ok();
            error.at(path)
        })?;
        self.stamp.map_or(Ok(()), |stamp| file.set_modified(stamp)).doing("write", path)?;
        self.progress.advance(stored.size);
        dir.hand_over(name, self.owner);
        let copy = os::give_mode(&file, stored.mode).doing("set the mode of", path)?;
        if let Some((donor, original)) = self.donor.zip(original)
            && (copy.size, copy.mode) == (stored.size, stored.mode)
        {
            donor.stamps.lock().push([original, copy]);
        }
        Ok(file)
    }

    fn folder(self, dir: &Dir, name: &[u8], path: &RelPath, folder: &Folder) -> Result<fs::File> {
        let inner = creating(dir.create_folder(name), path)?;
        let node = Node::load(self.objects, folder.tree.id).map_err(|error| error.at(path))?;
        let donor = self.donor.and_then(|donor| donor.inner(self.objects, name, path));
        let builder = Builder { donor: donor.as_ref(), ..self };
        // Files that are only copied would wait for each other at the kernel's lock on their folder.
        let (copied, rest): (Vec<_>, Vec<_>) =
            node.iter().partition(|(_, entry)| donor.is_some() && entry.as_file().is_some());
        for (name, entry) in copied {
            builder.build_as(&inner, name, &path.join(name), entry, true)?;
        }
        parallel::map(folder.tree.totals.files > 32, &rest, |&(name, entry)| {
            builder.build(&inner, name, &path.join(name), entry)
        })?;
        dir.hand_over(name, self.owner);
        let made = inner.as_file().doing("open", path)?;
        os::give_mode(&made, folder.mode).doing("set the mode of", path).map(|_| made)
    }

    /// Returns the stat of the donor's file, if that was used.
    fn write(self, name: &[u8], path: &RelPath, stored: &File, file: &mut fs::File) -> Result<Option<Stat>> {
        if let Some(donor) = self.donor {
            if let Some(original) = donor.give(name, stored, file) {
                return Ok(Some(original));
            }
            file.set_len(0).and_then(|()| file.rewind()).doing("write", path)?;
        }
        self.objects
            .stream(stored.content, |piece| file.write_all(&piece).doing("write", path))
            .map(|()| None)
    }
}

/// A name that is taken is a conflict, and never a reason to overwrite.
pub fn creating<T>(outcome: io::Result<T>, path: &RelPath) -> Result<T> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            Err(Error::Raced(vec![name_taken(path)]))
        }
        outcome => outcome.doing("create", path),
    }
}
