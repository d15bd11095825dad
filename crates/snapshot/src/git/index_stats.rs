//! Gives a copy's index true stat data, so that its first `git status` need not read every file.

use std::path::{Path, PathBuf};

use gix_index::entry::stat::Time;
use gix_index::entry::{Stage, Stat as GitStat};
use rustc_hash::FxHashMap;

use super::{HashKind, Index, IndexFiles, Layout, Repository};
use crate::error::IoContext;
use crate::os::{SECOND, Stat};
use crate::{Result, printable_path};

/// A repository's index as it was at one moment, which vouches for the files that have not changed since.
pub struct Vouched {
    index: Index,
    modified: i64,
}

impl Vouched {
    /// Reads the index of the repository at `top`.
    pub fn read(top: &Path, hash: HashKind) -> Option<Self> {
        let (files, index) = IndexFiles::read(&Layout::of(top)?.git_dir, hash).ok()??;
        Some(Self { index: index?, modified: files.modified })
    }

    /// An index without entries.
    pub fn empty(hash: HashKind) -> Self {
        Self { index: Index::empty(hash), modified: 0 }
    }

    /// The index.
    pub fn index(&self) -> &Index {
        &self.index
    }

    /// Whether it has the entries that `state` recorded.
    pub fn has_entries_of(&self, state: &Repository) -> bool {
        self.index.entries_digest() == state.staged()
    }

    /// The index for a copy: an entry that vouched for a copied file gets the copy's stat data, and any other none.
    fn restate(mut self, copies: &Copies<'_>) -> Index {
        for entry in self.index.0.entries_mut() {
            entry.stat = copies.stat(&entry.stat, self.modified).unwrap_or_default();
        }
        self.index
    }

    /// Makes the entries those of `wanted`. Such as are the same in both keep their stat data.
    pub fn with_entries_of(self, mut wanted: Index) -> Self {
        for (entry, path) in wanted.0.entries_mut_with_paths() {
            let known = self.index.0.entry_by_path_and_stage(path, Stage::Unconflicted);
            let same = known.filter(|known| (known.id, known.mode) == (entry.id, entry.mode));
            entry.stat = same.map(|known| known.stat).unwrap_or_default();
        }
        Self { index: wanted, ..self }
    }

    /// Writes this as the index of the new repository at `copy`, whose files were copied as `stamps` tell.
    pub fn write_for_copy(self, copy: &Path, stamps: &[[Stat; 2]]) -> Result<()> {
        let git_dir = Layout::of(copy).map_or_else(|| copy.join(".git"), |layout| layout.git_dir);
        self.restate(&Copies::new(stamps)).write_in(&git_dir)
    }
}

/// The stat of each file that was copied, with that of its copy, by the inode that Git would record.
struct Copies<'a>(FxHashMap<u32, &'a [Stat; 2]>);

impl<'a> Copies<'a> {
    fn new(stamps: &'a [[Stat; 2]]) -> Self {
        Self(stamps.iter().map(|pair| (pair[0].inode as u32, pair)).collect())
    }

    /// The copy's stat data, if the file that was copied is the one that an index knew. Git reads the others itself.
    fn stat(&self, known: &GitStat, index_modified: i64) -> Option<GitStat> {
        let [source, copy] = self.0.get(&known.ino)?;
        (is_settled(known, index_modified) && is_same_file(known, &git_stat(source))).then(|| git_stat(copy))
    }
}

impl Index {
    /// Restates the stat data in the copied indexes of the repositories at `tops` by the copy's `stamps`.
    pub fn restamp(tops: impl Iterator<Item = (PathBuf, HashKind)>, stamps: &[[Stat; 2]]) -> Result<()> {
        let copies = Copies::new(stamps);
        let mut found = tops.filter_map(|(top, hash)| Layout::of(&top).zip(Vouched::read(&top, hash)));
        found.try_for_each(|(layout, vouched)| vouched.restate(&copies).write_in(&layout.git_dir))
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
