//! Gives a copy's index true stat data, so that its first `git status` need not read every file.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_index::entry::stat::Time;
use gix_index::entry::{Stage, Stat as GitStat};
use rustc_hash::FxHashMap;

use super::{HashKind, Index, IndexFiles, Layout};
use crate::error::IoContext;
use crate::os::SECOND;
use crate::os::{Dir, Stat};
use crate::{PathSet, RelPath, Result, parallel, printable_path};

/// A repository's index as it was at one moment, which vouches for the files that have not changed since.
pub struct Vouched {
    index: Index,
    modified: i64,
}

impl Vouched {
    /// Reads the index of the repository at `top`. Do this before looking at its files.
    pub fn read(top: &Path, hash: HashKind) -> Option<Self> {
        let (files, index) = IndexFiles::read(&Layout::of(top)?.git_dir, hash).ok()??;
        Some(Self { index: index?, modified: files.modified })
    }

    /// The index.
    pub fn index(&self) -> &Index {
        &self.index
    }
}

impl Index {
    /// Writes this as the index of the new repository at `copy`, whose files outside `differing` have the bytes
    /// that those at `source` had after `vouched` was read. An entry gets stat data only if Git knew the source
    /// file to match it; Git reads the others itself.
    pub fn write_for_copy(
        mut self,
        copy: &Path,
        source: &Path,
        vouched: Option<&Vouched>,
        differing: &PathSet,
    ) -> Result<()> {
        let [from, to] = [source, copy].map(|top| Dir::open(top).doing("open", printable_path(top)));
        let (from, to) = (from?, to?);
        let folder_of = |entry: &gix_index::Entry| {
            entry.path(&self.0).rsplit_once_str("/").map_or(&b""[..], |split| split.0)
        };
        let runs: Vec<_> = self.0.entries().chunk_by(|a, b| folder_of(a) == folder_of(b)).collect();
        let stats = parallel::map(self.0.entries().len() > 256, &runs, |run| {
            let folder = RelPath::parse(OsStr::from_bytes(folder_of(&run[0])));
            let folders = folder.and_then(|folder| from.descend(&folder).ok().zip(to.descend(&folder).ok()));
            let fresh = |entry: &gix_index::Entry| {
                let (path, (from, to), vouched) = (entry.path(&self.0), folders.as_ref()?, vouched?);
                let name = path.rsplit_str("/").next()?;
                let known = vouched.index.0.entry_by_path_and_stage(path, Stage::Unconflicted)?;
                let settled = is_settled(&known.stat, vouched.modified);
                let same =
                    settled && (known.id, known.mode) == (entry.id, entry.mode) && !differing.covers(path);
                (same && is_same_file(&known.stat, &git_stat(&from.stat(name).ok()??)))
                    .then(|| to.stat(name).ok()?)?
            };
            Ok::<Vec<_>, crate::Error>(
                run.iter().map(|entry| fresh(entry).as_ref().map(git_stat).unwrap_or_default()).collect(),
            )
        })?;
        self.0
            .entries_mut()
            .iter_mut()
            .zip(stats.into_iter().flatten())
            .for_each(|(entry, stat)| entry.stat = stat);

        self.write_in(&Layout::of(copy).map_or_else(|| copy.join(".git"), |layout| layout.git_dir))
    }

    /// Restates the stat data in the copied indexes of the repositories at `tops` by the copy's `stamps`.
    pub fn restamp(tops: impl Iterator<Item = (PathBuf, HashKind)>, stamps: &[[Stat; 2]]) -> Result<()> {
        let by_inode: FxHashMap<_, _> = stamps.iter().map(|pair| (pair[0].inode as u32, pair)).collect();
        for (layout, Vouched { mut index, modified }) in
            tops.filter_map(|(top, hash)| Layout::of(&top).zip(Vouched::read(&top, hash)))
        {
            for entry in index.0.entries_mut() {
                let vouched = |[source, _]: &&&[Stat; 2]| {
                    is_settled(&entry.stat, modified) && is_same_file(&entry.stat, &git_stat(source))
                };
                entry.stat = by_inode
                    .get(&entry.stat.ino)
                    .filter(vouched)
                    .map(|[_, copy]| git_stat(copy))
                    .unwrap_or_default();
            }
            index.write_in(&layout.git_dir)?;
        }
        Ok(())
    }

    fn write_in(self, git_dir: &Path) -> Result<()> {
        let (path, temporary) = (git_dir.join("index"), git_dir.join("index.new"));
        std::fs::write(&temporary, self.with_bytes(true).1)
            .and_then(|()| std::fs::rename(&temporary, &path))
            .doing("write", printable_path(&path))
    }

    /// The objects, in hexadecimal, that this index names and `other` does not.
    pub fn objects_beyond(&self, other: &Self) -> Vec<String> {
        super::merge_entries([other, self, other], |_| true, true).objects()
    }
}

/// Git trusts stat data only if it is a whole second older than the index.
fn is_settled(known: &GitStat, index_modified: i64) -> bool {
    i64::from(known.mtime.secs) < index_modified / SECOND
}

fn is_same_file(known: &GitStat, now: &GitStat) -> bool {
    (known.mtime, known.ctime, known.ino, known.size) == (now.mtime, now.ctime, now.ino, now.size)
}

/// Git keeps the low 32 bits of each field.
fn git_stat(stat: &Stat) -> GitStat {
    let time =
        |stamp: i64| Time { secs: stamp.div_euclid(SECOND) as u32, nsecs: stamp.rem_euclid(SECOND) as u32 };
    GitStat {
        mtime: time(stat.modified),
        ctime: time(stat.changed),
        dev: stat.device as u32,
        ino: stat.inode as u32,
        uid: stat.owner.0,
        gid: stat.owner.1,
        size: stat.size as u32,
    }
}
