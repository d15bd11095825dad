use backtrail_store::{ObjectId, Staging};
use bstr::BString;
use serde::{Deserialize, Serialize};

use super::{Excluded, Totals, Tree};
use crate::Result;
use crate::git::Repository;
use crate::policy::holds_private_key;

/// Git's rule: a NUL byte this early makes a file binary.
const BINARY_PROBE_BYTES: usize = 8000;

/// What one name in a folder stood for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Entry {
    /// A regular file, stored.
    File(File),
    /// A symbolic link, stored.
    Link(Link),
    /// A folder, walked.
    Folder(Folder),
    /// Something that exists but is not stored. Nothing is known of its content.
    Excluded(Excluded),
    /// A `.git`, of which only HEAD and the index are recorded.
    Repository(Box<Repository>),
}

/// A stored file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct File {
    /// Its bytes.
    pub content: ObjectId,
    /// How many there are.
    pub size: u64,
    /// Its number of lines; `None` if it is binary.
    pub lines: Option<u64>,
    /// Its permission bits.
    pub mode: u16,
    /// Whether Git ignores it.
    pub ignored: bool,
    /// Whether a private key stands in it.
    pub holds_key: bool,
    /// Whether its content may be shown.
    pub secrecy: Secrecy,
}

/// Why an untracked file that looks like a secret is stored all the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Secrecy {
    /// It is no secret.
    #[default]
    None,
    /// It was stored before it looked like one.
    StoredBefore,
    /// The user asked for it.
    Protected,
}

/// A stored symbolic link.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    /// Where it points.
    pub target: BString,
    /// Whether Git ignores it.
    pub ignored: bool,
}

/// A walked folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Folder {
    /// What it holds.
    pub tree: Tree,
    /// Its permission bits.
    pub mode: u16,
    /// Whether Git ignores it and tracks nothing in it.
    pub ignored: bool,
}

impl File {
    /// Describes `bytes` as an ordinary file with this mode.
    pub fn new(bytes: &[u8], mode: u16) -> Self {
        let content = ObjectId::of(bytes);
        let binary = memchr::memchr(0, &bytes[..bytes.len().min(BINARY_PROBE_BYTES)]).is_some();
        let unfinished = bytes.last().is_some_and(|&last| last != b'\n');
        let lines =
            (!binary).then(|| memchr::memchr_iter(b'\n', bytes).count() as u64 + u64::from(unfinished));
        let holds_key = holds_private_key(bytes);
        Self {
            content,
            size: bytes.len() as u64,
            lines,
            mode,
            ignored: false,
            holds_key,
            secrecy: Secrecy::None,
        }
    }

    /// Stages `bytes`, which this describes.
    pub fn store(self, objects: &Staging<'_>, bytes: &[u8]) -> Result<Self> {
        objects.put_named(self.content, bytes, 0)?;
        Ok(self)
    }

    /// Whether its content must never be shown.
    pub fn is_secret(&self) -> bool {
        self.secrecy != Secrecy::None
    }
}

impl Entry {
    /// The file, if this is one.
    pub fn as_file(&self) -> Option<&File> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    /// The folder, if this is one.
    pub fn as_folder(&self) -> Option<&Folder> {
        if let Self::Folder(folder) = self { Some(folder) } else { None }
    }

    /// The exclusion, if this is one.
    pub fn as_excluded(&self) -> Option<&Excluded> {
        if let Self::Excluded(excluded) = self { Some(excluded) } else { None }
    }

    /// The repository, if this is one.
    pub fn as_repository(&self) -> Option<&Repository> {
        if let Self::Repository(repository) = self { Some(repository) } else { None }
    }

    /// Whether this is stored although Git ignores it.
    pub fn is_ignored(&self) -> bool {
        match self {
            Self::File(File { ignored, .. })
            | Self::Link(Link { ignored, .. })
            | Self::Folder(Folder { ignored, .. }) => *ignored,
            Self::Excluded(_) | Self::Repository(_) => false,
        }
    }

    /// The digest of a file's bytes or of a link's target.
    pub fn digest(&self) -> Option<ObjectId> {
        match self {
            Self::File(file) => Some(file.content),
            Self::Link(link) => Some(ObjectId::of(&link.target)),
            Self::Folder(_) | Self::Excluded(_) | Self::Repository(_) => None,
        }
    }

    /// Whether the two are the same on disk, however each was classified.
    pub fn looks_like(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(a), Self::File(b)) => (a.content, a.mode) == (b.content, b.mode),
            (Self::Link(a), Self::Link(b)) => a.target == b.target,
            (Self::Folder(a), Self::Folder(b)) => (a.tree.id, a.mode) == (b.tree.id, b.mode),
            (Self::Repository(a), Self::Repository(b)) => a.looks_like(b),
            _ => self == other,
        }
    }

    /// What this entry, and all under it, adds to its folder's totals.
    pub fn totals(&self) -> Totals {
        let none = Totals::default();
        match self {
            Self::File(file) => Totals {
                files: 1,
                bytes: file.size,
                lines: file.lines.unwrap_or(0),
                secrets: file.is_secret().into(),
                ..none
            },
            Self::Link(link) => {
                Totals { files: 1, absolute_links: link.target.starts_with(b"/").into(), ..none }
            }
            Self::Folder(folder) => folder.tree.totals,
            Self::Excluded(excluded) => {
                Totals { excluded: 1, secrets: excluded.cause.is_secret().into(), ..none }
            }
            Self::Repository(_) => Totals { repositories: 1, ..none },
        }
    }
}
