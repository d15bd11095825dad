//! What is stored: the current record, and an immutable receipt for each revision.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::intent::{EntryKind, Fork, Move, Parallel, Task, Transition};
use crate::{Identifier, Proof, Session, Text, digest};

/// The format of records, revisions and projections. A newer one is refused untouched.
pub const SCHEMA_VERSION: u32 = 3;

/// The present state of one piece of work.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "WheypointRecord")]
#[expect(missing_docs, reason = "most fields are those of an intent")]
pub struct Record {
    pub schema_version: u32,
    pub work_id: Identifier,
    pub slug: Identifier,
    pub title: Text,
    pub created: Text,
    pub project_key: String,
    pub revision_id: Identifier,
    pub revision_number: u64,
    pub revision_digest: String,
    pub orientation: Text,
    pub working_context: Vec<Text>,
    pub next_action: NextAction,
    pub decisions: Vec<Entry>,
    pub questions: Vec<Entry>,
    pub blockers: Vec<Entry>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub directives: Vec<Entry>,
    pub artifact_links: Vec<Link>,
    pub decision_dossier: Vec<Fork>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notes: Option<Text>,
    /// The sessions that wrote it last, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub session_ids: Vec<Identifier>,
}

/// What to do next.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NextAction {
    pub r#move: Move,
    pub orientation: Text,
    pub artifact: Option<Text>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tasks: Vec<Task>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parallel: Option<Parallel>,
}

/// A protected entry. Only a transition changes it, and nothing removes it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "the fields of a proposed entry")]
pub struct Entry {
    pub entry_id: Identifier,
    pub kind: EntryKind,
    pub summary: Text,
    pub state: EntryState,
    pub blocks_continuation: bool,
    pub rationale: Option<Text>,
    pub superseded_by: Option<Identifier>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<Text>,
}

/// Whether an entry still holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EntryState {
    Active,
    Resolved,
    Superseded,
    Withdrawn,
}

/// A file that is pinned by its digest.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub path: Text,
    pub digest: String,
    pub revision_id: Identifier,
    pub covers_entry_ids: Vec<Identifier>,
}

/// The receipt for one change to a record.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "WheypointRevision")]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Revision {
    pub schema_version: u32,
    pub work_id: Identifier,
    pub revision_id: Identifier,
    pub revision_number: u64,
    pub parent_revision_id: Option<Identifier>,
    pub parent_revision_digest: Option<String>,
    pub request_digest: String,
    pub record_digest: String,
    /// From the work's folder.
    pub projection_path: String,
    pub projection_digest: String,
    pub applied_additions: Vec<Entry>,
    pub applied_transitions: Vec<Transition>,
    pub preserved_entry_ids: Vec<Identifier>,
    pub repository: Repository,
    /// The files as they were; null if they could not be captured.
    pub checkpoint_id: Option<String>,
    pub compaction: Option<Proof>,
    pub session_provenance: Session,
}

/// Where Git stood.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repository {
    pub branch: Option<String>,
    pub commit: Option<String>,
}

/// Whether a projection also lies in the repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display, strum::EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Durability {
    CanonicalLocal,
    RepoSnapshot,
    Published,
}

impl Entry {
    /// Whether it still holds.
    pub fn is_active(&self) -> bool {
        self.state == EntryState::Active
    }
}

impl Record {
    pub(crate) fn entries(&self) -> impl Iterator<Item = &Entry> {
        [&self.decisions, &self.questions, &self.blockers, &self.directives].into_iter().flatten()
    }

    pub(crate) fn list_mut(&mut self, kind: EntryKind) -> &mut Vec<Entry> {
        match kind {
            EntryKind::Decision => &mut self.decisions,
            EntryKind::Question => &mut self.questions,
            EntryKind::Blocker => &mut self.blockers,
            EntryKind::Directive => &mut self.directives,
        }
    }

    pub(crate) fn gates(&self) -> impl Iterator<Item = &Entry> {
        self.entries().filter(|entry| entry.is_active() && entry.blocks_continuation)
    }

    /// The active questions and blockers that do not gate.
    pub(crate) fn open_entries(&self) -> impl Iterator<Item = &Entry> {
        self.questions
            .iter()
            .chain(&self.blockers)
            .filter(|entry| entry.is_active() && !entry.blocks_continuation)
    }

    /// Whether its next move is `done`.
    pub fn is_done(&self) -> bool {
        self.next_action.r#move.0 == "done"
    }

    /// `gated` while an active entry blocks, else `ok`.
    pub fn status(&self) -> &'static str {
        if self.gates().next().is_some() { "gated" } else { "ok" }
    }

    /// Of all but its revision's digest, which in turn covers this.
    pub fn digest(&self) -> String {
        let mut value = digest::to_value(self);
        value.as_object_mut().map(|fields| fields.remove("revision_digest"));
        digest::of_value(&value)
    }
}
