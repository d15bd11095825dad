use backtrail_store::ObjectId;
use serde::{Deserialize, Serialize};

use super::{Head, Operation};
use crate::os::Identity;

/// What a tree records of one repository.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    /// Tells this repository from one that later takes its place.
    pub identity: Identity,
    /// How it names its objects.
    pub hash: HashKind,
    /// Its commit and branch.
    pub head: Head,
    /// The command that was under way.
    pub operation: Option<Operation>,
    /// Its index; `None` if that had no entries.
    pub index: Option<StoredIndex>,
}

/// The hash that a repository names its objects with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[expect(missing_docs, reason = "named after the hashes")]
pub enum HashKind {
    Sha1,
    Sha256,
}

/// An index file, byte for byte, with digests of what it means.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredIndex {
    /// The file's bytes.
    pub raw: ObjectId,
    /// For a split index, the hexadecimal suffix and the bytes of its shared file.
    pub shared: Option<(String, ObjectId)>,
    /// The file's modification time. Git distrusts entries that are not older, so a restore keeps it.
    pub modified: i64,
    /// A digest of the entries without their stat data, which `git status` rewrites.
    pub entries: ObjectId,
    /// A digest of the tracked paths alone.
    pub paths: u64,
    /// False if the bytes are not an index that can be parsed.
    pub readable: bool,
}

impl Repository {
    /// The digest of what is staged.
    pub fn staged(&self) -> Option<ObjectId> {
        self.index.as_ref().map(|index| index.entries)
    }

    /// Whether the index could not be parsed.
    pub fn has_unreadable_index(&self) -> bool {
        self.index.as_ref().is_some_and(|index| !index.readable)
    }

    pub(crate) fn looks_like(&self, other: &Self) -> bool {
        (self.identity, &self.head, self.operation, self.staged())
            == (other.identity, &other.head, other.operation, other.staged())
    }

    /// Whether the parts that become file names or command arguments are plain hexadecimal.
    pub(crate) fn is_well_formed(&self) -> bool {
        let shared = self.index.iter().filter_map(|index| Some(&index.shared.as_ref()?.0));
        shared.chain(&self.head.commit).all(|hex| hex.bytes().all(|digit| digit.is_ascii_hexdigit()))
    }
}

impl StoredIndex {
    /// The objects that hold its bytes.
    pub fn objects(&self) -> impl Iterator<Item = ObjectId> {
        [Some(self.raw), self.shared.as_ref().map(|shared| shared.1)].into_iter().flatten()
    }
}

impl From<HashKind> for gix_hash::Kind {
    fn from(kind: HashKind) -> Self {
        match kind {
            HashKind::Sha1 => Self::Sha1,
            HashKind::Sha256 => Self::Sha256,
        }
    }
}
