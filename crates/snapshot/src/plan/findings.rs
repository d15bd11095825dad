//! What the planner has to say besides the target tree.

use std::collections::{BTreeMap, BTreeSet};

use backtrail_store::ObjectId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Plan;
use crate::RelPath;
use crate::tree::{Entry, Excluded, TreeId};

/// Something that keeps a plan from being carried out as asked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Conflict {
    /// What sort of thing.
    pub kind: ConflictKind,
    /// Where; for a repository, its top folder.
    pub path: RelPath,
    /// The cause in words.
    pub reason: String,
    /// The digest that the plan expected to find.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected_digest: Option<ObjectId>,
    /// The digest that it found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current_digest: Option<ObjectId>,
    /// The digest that it wanted to leave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_digest: Option<ObjectId>,
    /// The first few places where lines clash.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clashes: Vec<Clash>,
    /// The Git command that would remove the conflict.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

/// The sorts of conflict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ConflictKind {
    /// The workspace or a repository has been replaced, or is missing.
    RootDrift,
    /// HEAD has moved since the review.
    CommitDrift,
    /// Another branch, at another commit, is checked out.
    BranchDrift,
    /// Something else has been staged since.
    DirtyIndex,
    /// The path has changed since.
    ExternalChange,
    /// Something that is not stored would have to be destroyed.
    Unrecoverable,
    /// A link stands where a folder was.
    RedirectedPath,
    /// The cursor is not where the request expected.
    CheckpointBinding,
    /// A file of a draft still holds the conflict markers of a sync.
    Unresolved,
}

/// Lines that both sides changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Clash {
    /// The first of them in the live file, counted from one.
    pub line: usize,
    /// What the live file holds there.
    pub current: Vec<String>,
    /// What the plan wanted there.
    pub wanted: Vec<String>,
}

/// Something that a write does not take back.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct LeftAlone {
    /// What sort of thing.
    pub kind: LeftAloneKind,
    /// Where; for a repository, its top folder.
    pub path: RelPath,
    /// Why it stays.
    pub reason: String,
    /// The command that would take it back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

/// The sorts of thing that a write leaves alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LeftAloneKind {
    /// A commit, a branch, a repository or an index.
    Git,
    /// Something that is not stored.
    Excluded,
    /// Something that Git ignores and that nobody named.
    Ignored,
    /// A change that may be somebody else's.
    Uncertain,
    /// A change made since the review, or outside any step.
    ChangedSince,
}

impl ConflictKind {
    /// Whether the rest of the plan still makes sense without the conflicted path.
    pub fn can_be_skipped(self) -> bool {
        self.is_of_a_file() || self == Self::DirtyIndex
    }

    /// Whether it is about one path, and not about a repository or the whole request.
    pub fn is_of_a_file(self) -> bool {
        matches!(self, Self::ExternalChange | Self::Unrecoverable | Self::RedirectedPath | Self::Unresolved)
    }
}

impl LeftAloneKind {
    /// Whether a request that names the path, or asks for all, changes it after all.
    pub fn yields_to_all(self) -> bool {
        matches!(self, Self::Ignored | Self::Uncertain)
    }
}

impl Conflict {
    /// A conflict with no details beyond its reason.
    pub fn new(kind: ConflictKind, path: RelPath, reason: impl Into<String>) -> Self {
        Self {
            kind,
            path,
            reason: reason.into(),
            expected_digest: None,
            current_digest: None,
            target_digest: None,
            clashes: Vec::new(),
            command: None,
        }
    }

    /// Adds the digests of the base, wanted and live entries, unless one is a secret.
    pub(super) fn between(self, sides: [Option<&Entry>; 3]) -> Self {
        let secret = sides.iter().flatten().filter_map(|entry| entry.as_file()).any(|file| file.is_secret());
        let [expected_digest, target_digest, current_digest] =
            sides.map(|side| side.filter(|_| !secret)?.digest());
        Self { expected_digest, current_digest, target_digest, ..self }
    }
}

impl LeftAlone {
    /// Something that stays, with no command to take it back.
    pub fn new(kind: LeftAloneKind, path: RelPath, reason: impl Into<String>) -> Self {
        Self { kind, path, reason: reason.into(), command: None }
    }
}

/// What one repository adds to a plan.
#[derive(Default)]
pub(super) struct Standing {
    pub drift: Option<Conflict>,
    pub notes: Vec<LeftAlone>,
}

#[derive(Default)]
pub(super) struct Findings {
    pub conflicts: Vec<Conflict>,
    pub left_alone: BTreeMap<RelPath, LeftAlone>,
    pub merged: BTreeSet<RelPath>,
    pub marked: BTreeSet<RelPath>,
    /// What the wanted tree names but does not hold, and is no longer there.
    pub vanished: Vec<(RelPath, Excluded)>,
    pub repositories: BTreeMap<RelPath, Standing>,
}

impl Findings {
    /// Adds a later move's findings. That move has the last word on each repository that it met.
    pub fn absorb(&mut self, later: Self) {
        let known: BTreeSet<_> = self.conflicts.iter().map(|conflict| conflict.path.clone()).collect();
        self.conflicts.extend(later.conflicts.into_iter().filter(|conflict| !known.contains(&conflict.path)));
        self.left_alone.extend(later.left_alone);
        self.merged.extend(later.merged);
        self.marked.extend(later.marked);
        self.vanished.extend(later.vanished);
        for (folder, mut standing) in later.repositories {
            // Of a turn's steps, only the one that committed knows that a reset drops nothing else.
            let earlier = self.repositories.remove(&folder).unwrap_or_default().notes;
            for note in standing.notes.iter_mut().filter(|note| note.command.is_none()) {
                note.command = earlier
                    .iter()
                    .find(|same| same.reason == note.reason)
                    .and_then(|same| same.command.clone());
            }
            self.repositories.insert(folder, standing);
        }
    }

    pub fn into_plan(self, target: TreeId) -> Plan {
        let (drifts, notes): (Vec<_>, Vec<_>) =
            self.repositories.into_values().map(|standing| (standing.drift, standing.notes)).unzip();
        Plan {
            target,
            conflicts: drifts.into_iter().flatten().chain(self.conflicts).collect(),
            left_alone: notes.into_iter().flatten().chain(self.left_alone.into_values()).collect(),
            merged: self.merged.into_iter().collect(),
            marked: self.marked.into_iter().collect(),
        }
    }
}
