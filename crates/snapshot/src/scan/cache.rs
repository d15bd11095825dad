//! The stat cache's row for one folder.

use bstr::BStr;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::zone::Zone;
use crate::RelPath;
use crate::git::{DOT_GIT, Repository};
use crate::tree::Tree;

/// A row in which more names have changed than this, or whose amendments have grown longer, is written whole again.
const MOST_AMENDED_NAMES: usize = 16;
const MOST_AMENDED_BYTES: usize = 1024;
const FEW_FILES: u64 = 400;
const FEW_BYTES: u64 = 16 << 20;

/// What the last scan saw in one folder. A fingerprint of zero never matches.
///
/// It is stored whole, and may be followed by amendments. Each is a row with only the names that differ from the
/// whole one, and the last counts.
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
    /// The whole row that was stored, without its amendments. Empty if it is not to be amended.
    #[serde(skip)]
    pub whole: &'a [u8],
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
        let (mut row, checksum, mut rest) = Self::unseal(bytes, 0)?;
        row.whole = &bytes[..bytes.len() - rest.len()];
        let mut last = None;
        while !rest.is_empty() {
            let (amendment, _, after) = Self::unseal(rest, checksum)?;
            (last, rest) = (Some(amendment), after);
        }
        if bytes.len() > row.whole.len() + MOST_AMENDED_BYTES {
            row.whole = &[];
        }
        let Some(amendment) = last else { return Some(row) };
        for seen in &amendment.names {
            let position = row.position(seen.name)?;
            row.names[position] = *seen;
        }
        Some(Self { names: row.names, whole: row.whole, ..amendment })
    }

    pub fn encode(&self) -> Vec<u8> {
        self.seal(0)
    }

    /// What makes this row of the stored one, if they have the same names and few of those differ.
    pub fn amendment(&self) -> Option<Vec<u8>> {
        let (stored, checksum, _) = Self::unseal(self.whole, 0)?;
        let mut names = Vec::new();
        for (now, before) in self.names.iter().zip(&stored.names).filter(|(now, before)| now != before) {
            (now.name == before.name && names.len() < MOST_AMENDED_NAMES).then(|| names.push(*now))?;
        }
        (self.names.len() == stored.names.len())
            .then(|| Self { names, repository: self.repository.clone(), ..*self }.seal(checksum))
    }

    /// The database has no checksums, and a flipped bit here could hide a file. The `seed` ties an amendment to its row.
    fn seal(&self, seed: u64) -> Vec<u8> {
        let mut bytes = postcard::to_vec(self).expect("every part of a row has a known length");
        bytes.extend(xxh3_64_with_seed(&bytes, seed).to_le_bytes());
        bytes
    }

    /// The row that `bytes` begin with, its checksum, and what follows.
    fn unseal(bytes: &'a [u8], seed: u64) -> Option<(Self, u64, &'a [u8])> {
        let (row, rest) = postcard::take_from_bytes(bytes).ok()?;
        let checksum = xxh3_64_with_seed(&bytes[..bytes.len() - rest.len()], seed);
        Some((row, checksum, rest.strip_prefix(&checksum.to_le_bytes())?))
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
        self.position(name).map(|position| &self.names[position])
    }

    fn position(&self, name: &[u8]) -> Option<usize> {
        self.names.binary_search_by(|seen| (**seen.name).cmp(name)).ok()
    }
}
