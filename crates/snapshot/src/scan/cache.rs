//! The stat cache's row for one folder.

use std::borrow::Cow;
use std::sync::OnceLock;

use backtrail_store::{CacheRows, FolderCache, Staging};
use bstr::BStr;
use serde::{Deserialize, Serialize};

use super::Seed;
use super::frame::Focus;
use super::zone::Zone;
use crate::git::{DOT_GIT, Repository};
use crate::tree::Tree;
use crate::{RelPath, Result};

const FEW_FILES: u64 = 400;
const FEW_BYTES: u64 = 16 << 20;

/// What the last scan saw in one folder. A fingerprint of zero never matches.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Row<'a> {
    /// The node that the folder became.
    pub tree: Tree,
    /// The folder's own fingerprint; while it holds, so do the names.
    pub listing: u64,
    pub rules: Rules,
    /// The fingerprint of the index of the repository that starts here.
    pub index: u64,
    /// That repository as the node has it, which spares reading the node.
    pub repository: Option<Box<Repository>>,
    #[serde(borrow)]
    pub names: Vec<Seen<'a>>,
}

/// The rules under which a folder's names were classified.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    /// A digest of the rules that reached the folder from above, from which `zone` follows.
    pub inherited: u64,
    pub zone: Zone,
    /// The fingerprint of the folder's `.gitignore`, and a digest of its bytes.
    pub ignore_file: (u64, u64),
    /// A digest of all the rules that hold inside the folder.
    pub inside: u64,
}

/// What the last scan saw of one name.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Seen<'a> {
    #[serde(borrow)]
    pub name: &'a BStr,
    /// Of the stat; for a walked folder, of its entry.
    #[serde(with = "postcard::fixint::le")]
    pub fingerprint: u64,
    pub marks: Marks,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    /// A folder with a row of its own.
    pub walked: bool,
    /// The verdict on it, or on something under it, depends on what Git tracks.
    pub uses_index: bool,
    /// It, or something under it, can change without a watcher seeing: a repository, a hard link, or a folder
    /// that is not walked.
    pub unwatchable: bool,
}

impl<'a> Row<'a> {
    pub fn decode(bytes: &'a [u8]) -> Option<Self> {
        // The database has no checksums, and a flipped bit here could hide a file.
        let (body, checksum) = bytes.split_last_chunk()?;
        (xxhash_rust::xxh3::xxh3_64(body).to_le_bytes() == *checksum)
            .then(|| postcard::from_bytes(body).ok())?
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = postcard::to_vec(self).expect("every part of a row has a known length");
        bytes.extend(xxhash_rust::xxh3::xxh3_64(&bytes).to_le_bytes());
        bytes
    }

    /// Whether the folder is looked through before threads would have started.
    pub fn is_small(&self) -> bool {
        !self.has_many_files() && self.tree.totals.bytes < FEW_BYTES
    }

    /// Whether it holds so many files that their stats alone are worth threads.
    pub fn has_many_files(&self) -> bool {
        self.tree.totals.files.max(self.names.len() as u64) >= FEW_FILES
    }

    /// The marks that the folder has in its parent's row.
    pub fn marks(&self) -> Marks {
        self.names.iter().fold(Marks { walked: true, ..Marks::default() }, |all, seen| Marks {
            uses_index: all.uses_index | seen.marks.uses_index,
            unwatchable: all.unwatchable | seen.marks.unwatchable,
            walked: true,
        })
    }

    /// What this row of `folder` does not vouch for, as it had changed too recently or could not be read.
    pub fn unsettled(&self, folder: &RelPath) -> impl Iterator<Item = RelPath> {
        let names = self.names.iter().filter(|seen| seen.fingerprint == 0 && seen.name != DOT_GIT);
        names.map(|seen| folder.join(seen.name)).chain((self.listing == 0).then(|| folder.clone()))
    }

    pub fn seen(&self, name: &[u8]) -> Option<&Seen<'a>> {
        self.names.binary_search_by(|seen| (**seen.name).cmp(name)).ok().map(|position| &self.names[position])
    }
}

/// The rows of one workspace.
pub enum Rows<'a> {
    None,
    Cached(Cached<'a>),
    /// The root of a copy has another `.git`, so it has no row.
    Seeded(&'a Seed),
}

/// A stat cache, of which one thread reads all that a scan is sure to need. Taking turns at it would be no faster.
pub struct Cached<'a> {
    pub cache: FolderCache<'a>,
    pub objects: &'a Staging<'a>,
    pub focus: Focus<'a>,
    pub root: Option<&'a [u8]>,
    /// `None` after a failure, which reading a single row then reports.
    pub loaded: OnceLock<Option<CacheRows>>,
}

impl Rows<'_> {
    /// Reads them ahead of need.
    pub fn load(&self) {
        if let Self::Cached(cached) = self {
            cached.loaded();
        }
    }

    pub fn get(&self, folder: &RelPath) -> Result<Option<Cow<'_, [u8]>>> {
        Ok(match self {
            Self::None => None,
            Self::Cached(cached) if folder.is_root() => cached.root.map(Cow::from),
            Self::Cached(cached) => match cached.loaded().map(|rows| rows.get(folder.as_bytes())) {
                Some(row) if row.is_some() || cached.focus.all => row.map(Cow::from),
                _ => cached.cache.get(folder.as_bytes())?.map(Cow::from),
            },
            Self::Seeded(seed) => seed.row(folder).filter(|_| !folder.is_root()).map(Cow::from),
        })
    }
}

impl Cached<'_> {
    fn loaded(&self) -> Option<&CacheRows> {
        let folders = || self.focus.paths.folders().iter().map(|folder| folder.as_bytes().to_vec()).collect();
        let load =
            || if self.focus.all { self.cache.load() } else { self.cache.load_some(folders(), self.objects) };
        self.loaded.get_or_init(|| load().ok()).as_ref()
    }
}
