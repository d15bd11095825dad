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
    /// Gathers the stat of each file that was given, with that of its copy.
    pub stamps: &'a Mutex<Vec<[Stat; 2]>>,
}

impl<'a> DonorFolder<'a> {
    pub fn top(donor: Donor<'a>, objects: &Staging<'_>, stamps: &'a Mutex<Vec<[Stat; 2]>>) -> Self {
        let known = known(donor.rows, objects, &RelPath::root());
        Self { rows: donor.rows, dir: donor.root, known, stamps }
    }

    /// The folder `name` in this one, which is at `path` in the workspace.
    pub fn inner(&self, objects: &Staging<'_>, name: &[u8], path: &RelPath) -> Option<Self> {
        Some(Self { dir: self.dir.folder(name).ok()?, known: known(self.rows, objects, path), ..*self })
    }

    /// Copies `name` into `file`, and returns the original's stat if it provably holds what is `wanted`.
    pub fn give(&self, name: &[u8], wanted: &File, file: &fs::File) -> Option<Stat> {
        let (row, node) = self.known.as_ref()?;
        let cached = row.seen(name)?.fingerprint;
        if cached == 0 || node.get(name)?.as_file()?.content != wanted.content {
            return None;
        }
        let original = self.dir.open_to_copy(name).ok()?;
        os::copy_contents(&original, file, wanted.size).ok()?;
        Stat::of_file(&original).ok().filter(|stat| stat.fingerprint() == cached)
    }
}

fn known<'a>(rows: &'a CacheRows, objects: &Staging<'_>, path: &RelPath) -> Option<(Row<'a>, Node)> {
    let row = Row::decode(rows.get(path.as_bytes())?)?;
    Node::load(objects, row.tree.id).ok().map(|node| (row, node))
}
