//! What a writer says. Everything else in a record is derived.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Identifier, Record, Text};

/// The longest list in an intent, and the most active entries of one kind in a record.
pub const LONGEST_LIST: usize = 64;
pub const MOVES: [&str; 13] = [
    "continue",
    "mold",
    "cut",
    "cook",
    "press",
    "age",
    "cure",
    "affinage",
    "briesearch",
    "culture",
    "hold",
    "tasks",
    "done",
];
/// The moves that write no file.
pub const READING_MOVES: [&str; 2] = ["briesearch", "culture"];

/// One change to a record. What is left out, or null, is carried forward.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "CheckpointIntent")]
pub struct Intent {
    /// Names the piece of work.
    pub work_id: Identifier,
    /// Where the work stands. The first revision's first line is its title.
    pub orientation: Option<Text>,
    /// The files to read first, as `path` or `path#10-20`; also `PR#7` and URLs.
    #[schemars(length(max = LONGEST_LIST))]
    pub working_context: Option<Vec<Text>>,
    /// What a reader with no context needs, in Markdown.
    pub notes: Option<Text>,
    /// The next move. Giving it resets `artifact`, `tasks` and `parallel`.
    pub next: Option<Move>,
    /// What that move works on: a path for `cook` and `cut`, a pull request for `affinage`.
    pub artifact: Option<Text>,
    /// New decisions, questions, blockers and directives.
    #[schemars(length(max = LONGEST_LIST))]
    pub entries: Option<Vec<ProposedEntry>>,
    /// The options behind open questions. It must not be empty while an entry gates.
    #[schemars(length(max = LONGEST_LIST))]
    pub decision_dossier: Option<Vec<Fork>>,
    /// Files to pin by their digest; a change to one then gates the resume.
    #[schemars(length(min = 1, max = LONGEST_LIST))]
    pub artifact_links: Option<Vec<ProposedLink>>,
    /// Paths to unpin.
    #[schemars(length(min = 1, max = LONGEST_LIST))]
    pub remove_artifact_links: Option<Vec<Text>>,
    /// Changes to the state of earlier entries.
    #[schemars(length(max = LONGEST_LIST))]
    pub transitions: Option<Vec<Transition>>,
    /// The moves to start, when `next` is `tasks`.
    #[schemars(length(max = LONGEST_LIST))]
    pub tasks: Option<Vec<Task>>,
    /// How those are kept apart.
    pub parallel: Option<Parallel>,
    /// The revision that this was written against, or `genesis`; by default the current one.
    pub base_revision_id: Option<Identifier>,
    /// Who writes it.
    pub session: Option<Session>,
    /// Not used.
    #[serde(skip_serializing)]
    pub schema_version: Option<u32>,
}

/// A next move.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("enum" = MOVES))]
pub struct Move(pub String);

/// The sorts of entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum EntryKind {
    Decision,
    Question,
    Blocker,
    Directive,
}

/// A new entry.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProposedEntry {
    pub kind: EntryKind,
    pub summary: Text,
    pub rationale: Option<Text>,
    /// The user's own words, which a directive must have.
    pub quote: Option<Text>,
    /// Whether work must stop for it. Only for a question or a blocker.
    #[serde(default)]
    pub blocks_continuation: bool,
}

/// A choice that is open.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fork {
    pub fork: Text,
    #[schemars(length(min = 1, max = LONGEST_LIST))]
    pub options: Vec<ForkOption>,
    pub prior_leaning: Option<Text>,
}

/// One way to settle a fork.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ForkOption {
    pub option: Text,
    #[schemars(length(max = LONGEST_LIST))]
    pub evidence: Vec<Text>,
    pub breaks: Text,
}

/// A file to pin.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ProposedLink {
    pub path: Text,
    #[serde(default)]
    #[schemars(length(max = LONGEST_LIST))]
    pub covers_entry_ids: Vec<Identifier>,
}

/// A change to an entry's state.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Transition {
    pub entry_id: Identifier,
    pub action: Action,
    pub rationale: Text,
    /// For `supersede`, the successor: its id, or `new-1` for the first of this intent's entries.
    pub target_entry_id: Option<Identifier>,
}

/// What a transition does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Resolve,
    Supersede,
    Withdraw,
}

/// One of several independent moves.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub slug: Identifier,
    pub intent: Text,
    pub repo: Text,
    pub worktree: Option<Text>,
    pub branch: Text,
    pub branch_from: Text,
    /// Such as `/cook spec.md`.
    pub command: Text,
}

/// How tasks are kept apart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Parallel {
    pub isolation: Text,
    pub worktree_strategy: Strategy,
    pub worktree_root: Option<Text>,
}

/// Where the tasks' checkouts come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    Existing,
    Create,
    Harness,
}

/// An agent's session.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Session {
    /// The agent.
    pub harness: Option<Text>,
    /// Its id for the session, in lower case.
    pub session_id: Option<Identifier>,
    /// When it wrote.
    pub captured_at: Option<Text>,
}

/// Shows that a writer has read the record again after losing its context.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "CompactionRecord")]
pub struct Proof {
    /// The current revision.
    pub rehydrated_from_revision_id: Identifier,
    /// Its record's digest.
    pub rehydrated_record_digest: Text,
    /// Every entry of the record.
    pub reconciled_entry_ids: Vec<Identifier>,
    /// Derived; a writer must leave it out.
    pub prior_compaction_revision_id: Option<Identifier>,
}

impl Intent {
    /// An intent that is accepted as it stands: a start for `work_id`, or what its `record` says now.
    pub fn template(work_id: &Identifier, record: Option<&Record>) -> Value {
        let Some(record) = record else {
            return json!({
                "work_id": work_id,
                "orientation": "What this work is, in one line.\nWhere it stands.",
                "working_context": [],
                "next": "continue",
                "notes": "What a reader with no context needs to know.",
                "entries": [],
            });
        };
        json!({
            "work_id": work_id,
            "base_revision_id": record.revision_id,
            "orientation": record.orientation,
            "working_context": record.working_context,
            "notes": record.notes,
            "entries": [],
            "transitions": [],
        })
    }
}
