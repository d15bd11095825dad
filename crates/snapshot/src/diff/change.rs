use backtrail_store::{ObjectId, Staging};
use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::{Difference, leaf_differences};
use crate::tree::{Entry, TreeId};
use crate::{PathSet, RelPath, Result};

/// One changed path, as people and programs are told of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Change {
    /// What happened.
    pub kind: ChangeKind,
    /// Where.
    pub path: RelPath,
    /// Where a renamed file was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub previous_path: Option<RelPath>,
    /// What stands at the path afterwards, or stood there before it was deleted.
    pub entry: EntryKind,
    /// The digest of the old content.
    pub from_digest: Option<ObjectId>,
    /// The digest of the new content.
    pub to_digest: Option<ObjectId>,
    /// Whether either side is a binary file.
    pub binary: bool,
    /// Whether both sides are stored.
    pub recoverable: bool,
    /// Why one is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    /// The old entry.
    #[serde(skip)]
    pub old: Option<Entry>,
    /// The new entry.
    #[serde(skip)]
    pub new: Option<Entry>,
}

/// What happened to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ChangeKind {
    /// It is new.
    Create,
    /// Its content or its kind changed.
    Modify,
    /// It is gone.
    Delete,
    /// One deletion and one creation that alone share a digest.
    Rename,
    /// Only its permission bits changed.
    Metadata,
}

/// What a path stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum EntryKind {
    File,
    Link,
    Folder,
}

impl EntryKind {
    /// The kind of `entry`.
    pub fn of(entry: &Entry) -> Self {
        match entry {
            Entry::Link(_) => Self::Link,
            Entry::Folder(_) | Entry::Repository(_) => Self::Folder,
            Entry::Excluded(excluded) if excluded.folder => Self::Folder,
            Entry::File(_) | Entry::Excluded(_) => Self::File,
        }
    }
}

/// What changed within `paths` from one tree to another, with renames found. Repositories are left aside.
pub fn changes(objects: &Staging<'_>, old: TreeId, new: TreeId, paths: &PathSet) -> Result<Vec<Change>> {
    let mut found = leaf_differences(objects, old, new, paths)?;
    found.retain(|difference| !difference.is_repository());
    let mut changes: Vec<_> = found.into_iter().map(|difference| Some(Change::of(difference))).collect();

    let mut sharing: FxHashMap<ObjectId, [Vec<usize>; 2]> = FxHashMap::default();
    for (position, change) in changes.iter().flatten().enumerate() {
        match (&change.old, &change.new) {
            (Some(Entry::File(gone)), None) if gone.size > 0 => {
                sharing.entry(gone.content).or_default()[0].push(position)
            }
            (None, Some(Entry::File(come))) => sharing.entry(come.content).or_default()[1].push(position),
            _ => {}
        }
    }
    for [deleted, created] in sharing.into_values() {
        if let (&[deleted], &[created]) = (&deleted[..], &created[..])
            && let (Some(from), Some(to)) = (changes[deleted].take(), &mut changes[created])
        {
            to.kind = ChangeKind::Rename;
            (to.previous_path, to.from_digest, to.old) = (Some(from.path), from.from_digest, from.old);
        }
    }
    Ok(changes.into_iter().flatten().collect())
}

impl ChangeKind {
    /// The word that lists of changes use.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Modify => "modify",
            Self::Delete => "delete",
            Self::Rename => "rename",
            Self::Metadata => "chmod",
        }
    }
}

impl Change {
    /// "src/main.rs", "old.rs -> new.rs" or "build/".
    pub fn place(&self) -> String {
        let from = self.previous_path.as_ref().map(|from| format!("{from} -> ")).unwrap_or_default();
        format!("{from}{}{}", self.path, if self.entry == EntryKind::Folder { "/" } else { "" })
    }

    /// The old and the new mode as a patch gives them: the kind of file, and its permission bits.
    pub fn git_modes(&self) -> [Option<u32>; 2] {
        [&self.old, &self.new].map(|side| match side {
            Some(Entry::File(file)) => Some(0o100_000 | u32::from(file.mode)),
            Some(Entry::Link(_)) => Some(0o120_000),
            _ => None,
        })
    }

    fn of(Difference { path, old, new }: Difference) -> Self {
        let sides = || new.iter().chain(&old);
        let kind = match (&old, &new) {
            (None, _) => ChangeKind::Create,
            (_, None) => ChangeKind::Delete,
            (Some(Entry::File(old)), Some(Entry::File(new))) if old.content == new.content => {
                ChangeKind::Metadata
            }
            (Some(Entry::Folder(_)), Some(Entry::Folder(_))) => ChangeKind::Metadata,
            _ => ChangeKind::Modify,
        };
        let reason = sides().find_map(Entry::as_excluded).map(|excluded| excluded.cause.reason());
        // A digest would let a short secret be guessed.
        let secret = sides().filter_map(Entry::as_file).any(|file| file.is_secret());
        let digest = |side: &Option<Entry>| side.as_ref().and_then(Entry::digest).filter(|_| !secret);
        Self {
            kind,
            path,
            previous_path: None,
            entry: sides().next().map_or(EntryKind::File, EntryKind::of),
            from_digest: digest(&old),
            to_digest: digest(&new),
            binary: sides().filter_map(Entry::as_file).any(|file| file.lines.is_none()),
            recoverable: reason.is_none(),
            reason,
            old,
            new,
        }
    }
}
