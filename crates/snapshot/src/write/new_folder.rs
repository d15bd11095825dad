//! Fills a folder that nothing else uses yet, and takes a half-filled one away again.

use std::path::Path;
use std::time::{Duration, SystemTime};

use backtrail_store::{ObjectId, Staging};
use parking_lot::Mutex;

use super::build::Builder;
use super::donor::{Donor, DonorFolder};
use super::sweep::{is_half_written, open_up};
use crate::error::IoContext;
use crate::git::DOT_GIT;
use crate::os::{self, Dir, Kind, Stat};
use crate::tree::{Entry, Node, TreeId};
use crate::{Activity, Progress, RelPath, Result, parallel, printable_path};

/// Git rereads files that are not a whole second older than their index.
const BACKDATING: Duration = Duration::from_secs(2);

/// A file has this mode until all of it is written.
const UNFINISHED_MODE: u16 = 0o600;

/// A new folder that is to hold `tree`, which has only stored entries. A `.git` in it is left alone.
pub struct NewFolder<'a> {
    /// The folder, which exists.
    pub root: &'a Path,
    /// Holds the tree.
    pub objects: &'a Staging<'a>,
    /// What it is to hold.
    pub tree: TreeId,
}

/// The files of a [`NewFolder`], as they were written.
pub struct Filled {
    /// The modification time that all were given.
    pub modified: i64,
    /// The stat of each file that the donor gave, with that of its copy, which had the right size and mode.
    pub stamps: Vec<[Stat; 2]>,
}

impl NewFolder<'_> {
    /// Writes the files, without waiting for the disk, and says how they were stamped.
    pub fn fill(&self, donor: Donor<'_>, progress: &Progress) -> Result<Filled> {
        let _writing = progress.begin(Activity::Writing);
        let (dir, node) = self.open()?;
        let stamp = os::now() - BACKDATING.as_nanos() as i64;
        let stamps = Mutex::default();
        let donor = DonorFolder::top(donor, self.objects, &stamps);
        let builder = Builder {
            objects: self.objects,
            progress,
            unsynced: None,
            donor: Some(&donor),
            owner: dir.own_stat().doing("read", printable_path(self.root))?.owner,
            stamp: Some(SystemTime::UNIX_EPOCH + Duration::from_nanos(stamp as u64)),
        };
        let entries: Vec<_> = node.iter().collect();
        parallel::map(node.totals().files > 32, &entries, |&(name, entry)| {
            builder.build(&dir, name, &RelPath::root().join(name), entry)
        })?;
        drop(donor);
        Ok(Filled { modified: stamp, stamps: stamps.into_inner() })
    }

    /// The first path that holds anything but the tree's content or its beginning. `suspect` is tried first.
    pub fn first_stranger(&self, suspect: Option<&RelPath>) -> Result<Option<RelPath>> {
        let (dir, node) = self.open()?;
        self.visit(&dir, &RelPath::root(), &node, Pass::Look(suspect))
    }

    /// Removes what [`NewFolder::fill`] made, stopping at the first path that holds anything else.
    pub fn empty(&self) -> Result<Option<RelPath>> {
        let (dir, node) = self.open()?;
        self.visit(&dir, &RelPath::root(), &node, Pass::Remove)
    }

    fn open(&self) -> Result<(Dir, Node)> {
        Ok((
            Dir::open(self.root).doing("open", printable_path(self.root))?,
            Node::load(self.objects, self.tree)?,
        ))
    }

    fn visit(&self, dir: &Dir, folder: &RelPath, node: &Node, pass: Pass<'_>) -> Result<Option<RelPath>> {
        let mut names = dir.sorted_names().doing("list", folder)?;
        names.retain(|name| !folder.is_root() || name != DOT_GIT);
        if let Pass::Look(Some(suspect)) = pass {
            names.sort_by_cached_key(|name| suspect.below(&folder.join(name)).is_none());
        }
        for name in &names {
            let (path, planned) = (folder.join(name), node.get(name));
            let Some(stat) = dir.stat(name).doing("read", &path)? else { continue };
            let is_ours = match (stat.kind, planned) {
                (Kind::Folder, Some(Entry::Folder(_))) => {
                    let inner = dir.folder(name).doing("open", &path)?;
                    matches!(pass, Pass::Remove)
                        .then(|| open_up(&inner))
                        .transpose()
                        .doing("write in", &path)?;
                    match self.visit(&inner, &path, &Node::inside(self.objects, planned)?, pass)? {
                        None => true,
                        stranger => return Ok(stranger),
                    }
                }
                (Kind::Link, Some(Entry::Link(link))) => {
                    dir.read_link(name).doing("read", &path)? == link.target
                }
                (Kind::File, Some(Entry::File(file)))
                    if stat.size <= file.size && [file.mode, UNFINISHED_MODE].contains(&stat.mode) =>
                {
                    let bytes = dir.read_file(name, &stat).doing("read", &path)?;
                    bytes.is_some_and(|bytes| {
                        ObjectId::of(&bytes) == file.content
                            || (stat.mode == UNFINISHED_MODE
                                && is_half_written(self.objects, &bytes, planned))
                    })
                }
                _ => false,
            };
            if !is_ours {
                return Ok(Some(path));
            }
            if matches!(pass, Pass::Remove) {
                if stat.kind == Kind::Folder { dir.remove_folder(name) } else { dir.remove_file(name) }
                    .doing("remove", &path)?;
            }
        }
        Ok(None)
    }
}

#[derive(Clone, Copy)]
enum Pass<'a> {
    Look(Option<&'a RelPath>),
    Remove,
}
