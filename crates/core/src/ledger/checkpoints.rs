use std::collections::BTreeSet;

use backtrail_snapshot::tree::TreeId;
use backtrail_store::ObjectId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Json, Ledger, Span};
use crate::text::check_label;
use crate::{CheckpointId, Code, Error, Result, RunId, Timestamp, WorkspaceId};

pub const CHECKPOINT_PROTOCOL: &str = "workspace-checkpoint.v1";

/// An immutable record of a workspace's files and repositories at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Checkpoint {
    /// Its name.
    pub id: CheckpointId,
    /// Always `workspace-checkpoint.v1`.
    pub protocol_version: String,
    /// The Run that made it.
    pub run_id: RunId,
    /// The workspace that it records.
    pub workspace_id: WorkspaceId,
    /// What its caller said of it.
    #[serde(flatten)]
    pub origin: Origin,
    /// What caused it.
    pub trigger: Trigger,
    /// Its place in a transaction.
    pub phase: Phase,
    /// The name that somebody gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// The workspace's checkpoint before it, which may have been pruned since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent_checkpoint_id: Option<CheckpointId>,
    /// Tells the root folder from one that later takes its place.
    pub root_fingerprint: String,
    /// A digest of the root folder's path.
    pub root_path_digest: ObjectId,
    /// The root repository's commit, `unborn` or `non-git`.
    pub base_commit: String,
    /// The root repository's branch; empty if there is none.
    pub branch: String,
    /// A digest of the root repository's index entries.
    pub index_digest: Option<ObjectId>,
    /// A digest of that index's bytes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub index_blob_digest: Option<ObjectId>,
    /// The digest of the whole tree.
    #[serde(rename = "manifest_digest")]
    pub tree: TreeId,
    /// In a draft, the digest of the tree that its changes are measured from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draft_base: Option<TreeId>,
    /// How much of what changed can be brought back.
    pub recovery_level: RecoveryLevel,
    /// Why not all of it.
    pub incomplete_reasons: Vec<String>,
    /// The number of stored files and links.
    pub entry_count: u64,
    /// Their bytes, before compression and sharing.
    pub stored_bytes: u64,
    /// When it was made.
    pub created_at: Timestamp,
}

/// A host's own account of why a checkpoint is made. It is kept for audits, and grants nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    /// The host's attempt that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt_id: Option<String>,
    /// The generation of the host's capabilities at the time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capability_generation: Option<u64>,
    /// The host's name for the event that caused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trigger_receipt_id: Option<String>,
    /// Who asked for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requested_by: Option<String>,
}

impl Origin {
    pub(crate) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn check(&self) -> Result<()> {
        let labels = [
            ("an attempt id", &self.attempt_id),
            ("a receipt id", &self.trigger_receipt_id),
            ("an operator", &self.requested_by),
        ];
        labels
            .into_iter()
            .try_for_each(|(what, label)| label.as_deref().map_or(Ok(()), |label| check_label(what, label)))
    }
}

/// What caused a checkpoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Trigger {
    /// Somebody asked for it.
    Manual,
    /// A tool that edits named files.
    FileTool,
    /// A command.
    CommandBatch,
    /// A Git operation.
    GitMutation,
    /// A merge of another line of work.
    AgentMerge,
    /// The present, before a restore.
    RewindPreflight,
    /// The result of a restore.
    RewindResult,
    /// A fork.
    Fork,
    /// Bytes that another program wrote while a restore was displacing them. The workspace never looked like this.
    Rescue,
}

/// A checkpoint's place in a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Phase {
    Standalone,
    Before,
    After,
    Preflight,
}

/// How much of what changed can be brought back.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RecoveryLevel {
    /// Every changed item is stored, and it is known who changed it.
    Complete,
    /// Some changed item is not stored, or it is not certain who changed it.
    Partial,
    /// It cannot be restored as a whole.
    Unavailable,
}

impl Ledger<'_> {
    pub fn add_checkpoint(self, checkpoint: &Checkpoint) -> Result<()> {
        let Checkpoint { id, workspace_id, run_id, title, created_at, .. } = checkpoint;
        self.change(
            "INSERT INTO checkpoints VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (id, workspace_id, run_id, title, created_at, Json(checkpoint)),
        )
    }

    pub fn find_checkpoint(self, id: CheckpointId) -> Result<Option<Checkpoint>> {
        self.record("SELECT record FROM checkpoints WHERE id = ?", [id])
    }

    pub fn checkpoint(self, id: CheckpointId) -> Result<Checkpoint> {
        self.find_checkpoint(id)?.ok_or_else(|| {
            Error::new(
                Code::NotFound,
                format!("there is no checkpoint {id}"),
                "`backtrail timeline` lists them",
            )
        })
    }

    /// Every checkpoint of the project, newest first.
    pub fn all_checkpoints(self) -> Result<Vec<Checkpoint>> {
        self.records("SELECT record FROM checkpoints ORDER BY sequence DESC", ())
    }

    pub fn oldest_checkpoint(self) -> Result<Option<Checkpoint>> {
        self.record("SELECT record FROM checkpoints ORDER BY sequence LIMIT 1", ())
    }

    /// Also forgets its pins, and the operation keys that would replay it.
    pub fn remove_checkpoints(self, ids: &BTreeSet<CheckpointId>) -> Result<()> {
        ids.iter().try_for_each(|id| self.change("DELETE FROM checkpoints WHERE id = ?", [id]))?;
        self.change("DELETE FROM pins WHERE checkpoint NOT IN (SELECT id FROM checkpoints)", ())?;
        self.change("DELETE FROM operations WHERE checkpoint NOT IN (SELECT id FROM checkpoints)", ())
    }

    /// Keeps a checkpoint from the retention rule, or no longer does, on behalf of `holder`.
    pub fn pin(self, id: CheckpointId, holder: &str, pinned: bool) -> Result<()> {
        let sql = if pinned {
            "INSERT OR IGNORE INTO pins VALUES (?, ?)"
        } else {
            "DELETE FROM pins WHERE checkpoint = ? AND holder = ?"
        };
        self.change(sql, (id, holder))
    }

    /// Takes `holder`'s pins off the checkpoints that are older than `kept`.
    pub fn unpin_before(self, kept: CheckpointId, holder: &str) -> Result<()> {
        self.change(
            "DELETE FROM pins WHERE holder = ?2 AND (SELECT sequence FROM checkpoints WHERE id = checkpoint)
                 < (SELECT sequence FROM checkpoints WHERE id = ?1)",
            (kept, holder),
        )
    }

    /// The newest checkpoint, in any workspace, that was taken on this Git commit.
    pub fn checkpoint_on_commit(self, commit: &str) -> Result<Option<Checkpoint>> {
        self.record("SELECT record FROM checkpoints WHERE record ->> 'base_commit' = ? ORDER BY sequence DESC LIMIT 1", [commit])
    }

    pub fn pinned(self) -> Result<BTreeSet<CheckpointId>> {
        Ok(self.0.all("SELECT checkpoint FROM pins", (), |row| row.get(0))?)
    }

    /// Up to `most` checkpoints whose id begins with the hexadecimal `prefix`.
    pub fn checkpoints_beginning(self, prefix: &str, most: usize) -> Result<Vec<Checkpoint>> {
        self.records(
            "SELECT record FROM checkpoints WHERE id >= ?1 AND id < ?1 || 'g' LIMIT ?2",
            (prefix, most),
        )
    }

    /// The workspace's newest state from when its root was the folder with this fingerprint.
    pub fn last_checkpoint_of_folder(
        self,
        workspace: WorkspaceId,
        fingerprint: &str,
    ) -> Result<Option<Checkpoint>> {
        self.record(
            "SELECT record FROM checkpoints WHERE workspace = ? AND record ->> 'root_fingerprint' = ?
             AND record ->> 'trigger' != 'rescue' ORDER BY sequence DESC LIMIT 1",
            (workspace, fingerprint),
        )
    }

    /// The newest checkpoint with this title.
    pub fn checkpoint_titled(self, span: Span, title: &str) -> Result<Option<Checkpoint>> {
        self.record(
            "SELECT record FROM checkpoints WHERE title = ? AND workspace = ? AND run = coalesce(?, run)
             ORDER BY sequence DESC LIMIT 1",
            (title, span.workspace, span.run),
        )
    }

    /// The newest checkpoint made at or before `moment`.
    pub fn checkpoint_at(self, span: Span, moment: Timestamp) -> Result<Option<Checkpoint>> {
        self.record(
            "SELECT record FROM checkpoints WHERE created_at <= ? AND workspace = ? AND run = coalesce(?, run)
             AND record ->> 'trigger' != 'rescue' ORDER BY sequence DESC LIMIT 1",
            (moment, span.workspace, span.run),
        )
    }

    /// Up to `most` checkpoints with their row numbers, newest first, that are older than the row `newer`.
    pub fn checkpoints(self, span: Span, newer: Option<i64>, most: usize) -> Result<Vec<(i64, Checkpoint)>> {
        self.numbered_records(
            "SELECT sequence, record FROM checkpoints WHERE sequence < coalesce(?, 1 << 62)
             AND workspace = ? AND run = coalesce(?, run) ORDER BY sequence DESC LIMIT ?",
            (newer, span.workspace, span.run, most),
        )
    }

    /// The state of the workspace that lies `steps` checkpoints before `newer`; `steps` is at least one.
    pub fn checkpoint_before(
        self,
        span: Span,
        newer: CheckpointId,
        steps: u32,
    ) -> Result<Option<Checkpoint>> {
        self.record(
            "SELECT record FROM checkpoints WHERE sequence < (SELECT sequence FROM checkpoints WHERE id = ?)
             AND workspace = ? AND run = coalesce(?, run) AND record ->> 'trigger' != 'rescue'
             ORDER BY sequence DESC LIMIT 1 OFFSET ? - 1",
            (newer, span.workspace, span.run, steps),
        )
    }
}
