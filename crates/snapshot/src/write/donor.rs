//! Takes files from a workspace that holds them, which is much faster than unpacking them.

use std::fs;

use backtrail_store::{CacheRows, Staging};
use parking_lot::Mutex;

use crate::RelPath;
use crate::os::{self, Dir, Stat};
use crate::scan::Row;
use crate::tree::{File, Node};

/// A workspace whose stat cache tells which of its files are still those that were stored.
pub struct Donor<'a> {
    /// Its folder.
    pub root: Dir,
    /// Its stat cache.
    pub rows: &'a CacheRows,
}

/// One folder of a [`Donor`].
pub struct DonorFolder<'a> {
    rows: &'a CacheRows,
    dir: Dir,
    /// What the cache knows of it, with the node that this describes.
    known: Option<(Row<'a>, Node)>,
    /// Whether each name still stands for what it did.
    has_same_names: bool,
    /// Gathers the stat of each file that was given, with that of its copy.
    pub stamps: &'a Mutex<Vec<[Stat; 2]>>,
}

impl<'a> DonorFolder<'a> {
    pub fn top(donor: Donor<'a>, objects: &Staging<'_>, stamps: &'a Mutex<Vec<[Stat; 2]>>) -> Self {
        Self::new(donor, objects, &RelPath::root(), stamps)
    }

    /// The folder `name` in this one, which is at `path` in the workspace.
    pub fn inner(&self, objects: &Staging<'_>, name: &[u8], path: &RelPath) -> Option<Self> {
        Some(Self::new(
            Donor { root: self.dir.folder(name).ok()?, rows: self.rows },
            objects,
            path,
            self.stamps,
        ))
    }

    fn new(
        Donor { root: dir, rows }: Donor<'a>,
        objects: &Staging<'_>,
        path: &RelPath,
        stamps: &'a Mutex<Vec<[Stat; 2]>>,
    ) -> Self {
        let row = rows.get(path.as_bytes()).and_then(|bytes| Row::decode(bytes));
        let has_same_names = row.as_ref().is_some_and(|row| dir.has_fingerprint(b".", row.listing));
        let known = row.and_then(|row| Node::load(objects, row.tree.id).ok().map(|node| (row, node)));
        Self { rows, dir, known, has_same_names, stamps }
    }

    /// Copies `name` into `file`, and returns the original's stat if it provably holds what is `wanted`.
    pub fn give(&self, name: &[u8], wanted: &File, file: &fs::File) -> Option<Stat> {
        let (row, node) = self.known.as_ref()?;
        let cached = row.seen(name)?.fingerprint;
        if cached == 0 || node.get(name)?.as_file()?.content != wanted.content {
            return None;
        }
        // A pipe that has taken the name must not even be opened.
        if !self.has_same_names && !self.dir.has_fingerprint(name, cached) {
            return None;
        }
        let original = self.dir.open_to_copy(name).ok()?;
        os::copy_contents(&original, file, wanted.size).ok()?;
        Stat::of_file(&original).ok().filter(|stat| stat.fingerprint() == cached)
    }
}
