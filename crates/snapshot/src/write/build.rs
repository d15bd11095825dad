//! Makes new files and folders from stored entries.

use std::fs::{self, Permissions};
use std::io::{self, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::time::SystemTime;

use backtrail_store::Staging;

use super::donor::DonorFolder;
use super::inspect::name_taken;
use crate::error::IoContext;
use crate::os::{Dir, Stat, SyncBatch};
use crate::tree::{Entry, File, Node};
use crate::{Error, Progress, RelPath, Result, parallel};

/// Nothing that it makes can be read by others before it has its final mode.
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
        let (made, mode, original) = match entry {
            Entry::File(stored) => {
                let mut file = creating(dir.create_file(name), path)?;
                let original = self.write(name, path, stored, &mut file).map_err(|error| {
                    // Bytes from a damaged object must not later pass for somebody's work.
                    dir.remove_file(name).ok();
                    error.at(path)
                })?;
                self.stamp.map_or(Ok(()), |stamp| file.set_modified(stamp)).doing("write", path)?;
                self.progress.advance(stored.size);
                (file, stored.mode, original)
            }
            Entry::Folder(folder) => {
                let inner = creating(dir.create_folder(name), path)?;
                let node = Node::load(self.objects, folder.tree.id).map_err(|error| error.at(path))?;
                let entries: Vec<_> = node.iter().collect();
                let donor = self.donor.and_then(|donor| donor.inner(self.objects, name, path));
                let donor = donor.as_ref();
                let build = |&(name, entry): &(&[u8], &Entry)| {
                    Builder { donor, ..self }.build(&inner, name, &path.join(name), entry)
                };
                // Files that are only copied would wait for each other at the kernel's lock on their folder.
                let (copied, rest): (Vec<_>, Vec<_>) =
                    entries.into_iter().partition(|(_, entry)| donor.is_some() && entry.as_file().is_some());
                copied.iter().try_for_each(build)?;
                parallel::map(folder.tree.totals.files > 32, &rest, build)?;
                (inner.as_file().doing("open", path)?, folder.mode, None)
            }
            Entry::Link(link) => {
                creating(dir.create_link(name, &link.target), path)?;
                dir.hand_over(name, self.owner);
                return Ok(());
            }
            Entry::Excluded(_) | Entry::Repository(_) => unreachable!("a plan creates only what is stored"),
        };
        dir.hand_over(name, self.owner);
        made.set_permissions(Permissions::from_mode(mode.into())).doing("set the mode of", path)?;
        if let Some((donor, original)) = self.donor.zip(original) {
            let copy = Stat::of_file(&made).doing("read", path)?;
            if (copy.size, copy.mode) == (entry.totals().bytes, mode) {
                donor.stamps.lock().push([original, copy]);
            }
        }
        self.unsynced.map_or(Ok(()), |batch| batch.add(made)).doing("sync", path)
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
