use std::path::{Path, PathBuf};

use backtrail_snapshot::RelPath;
use backtrail_store::FolderCache;
use serde::{Deserialize, Serialize};

use super::{Checkpoint, Json, Ledger, Run};
use crate::watch::WatchState;
use crate::{CheckpointId, Code, Error, Result, RunId, Timestamp, WorkspaceId};

/// How the timeline names the Run that a workspace's commands write to.
const OWN_RUN_NAME: &str = "you";

/// What the ledger holds of one root folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkspaceRecord {
    pub id: WorkspaceId,
    pub name: String,
    /// From the top of the file system; this type can carry any bytes through JSON.
    root: RelPath,
    pub own_run: RunId,
    pub role: Role,
    /// When it was last moved by hand. Older checkpoints know it by other inodes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relinked_at: Option<Timestamp>,
    /// Its folder is gone for good, and its history is left to expire.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub retired: bool,
}

/// Why a folder is a workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// A trunk, a fork or a linked worktree.
    Ordinary,
    /// One of a draft's copies.
    Draft,
    /// An extra root that drafts land in. No path leads to it, since it may be a project of its own.
    ExtraRoot,
}

impl WorkspaceRecord {
    pub fn root(&self) -> PathBuf {
        self.root.under(Path::new("/"))
    }

    pub fn set_root(&mut self, root: &Path) {
        self.root = RelPath::from_top(root);
    }
}

impl Ledger<'_> {
    pub fn next_workspace_id(self) -> Result<WorkspaceId> {
        self.next_number("workspaces").map(WorkspaceId)
    }

    /// Records a workspace with its own Run.
    pub fn add_workspace(self, name: &str, root: &Path, role: Role) -> Result<WorkspaceRecord> {
        let id = self.next_workspace_id()?;
        let own_run = self.add_run(Run::new(id, OWN_RUN_NAME))?.id;
        let record = WorkspaceRecord {
            id,
            name: name.to_owned(),
            root: RelPath::from_top(root),
            own_run,
            role,
            relinked_at: None,
            retired: false,
        };
        self.change("INSERT INTO workspaces VALUES (?, NULL, NULL, ?)", (id, Json(&record)))?;
        Ok(record)
    }

    pub fn update_workspace(self, record: &WorkspaceRecord) -> Result<()> {
        self.change("UPDATE workspaces SET record = ? WHERE id = ?", (Json(record), record.id))
    }

    pub fn workspace(self, id: WorkspaceId) -> Result<WorkspaceRecord> {
        self.record("SELECT record FROM workspaces WHERE id = ?", [id])?.ok_or_else(|| {
            Error::new(
                Code::NotFound,
                format!("there is no workspace {id}"),
                "`backtrail projects` lists them",
            )
        })
    }

    /// Those that are not retired.
    pub fn workspaces(self) -> Result<Vec<WorkspaceRecord>> {
        self.records("SELECT record FROM workspaces WHERE record -> 'retired' IS NULL ORDER BY id", ())
    }

    /// Lets go of all that keeps a workspace's history from expiring.
    pub fn retire_workspace(self, record: &WorkspaceRecord) -> Result<()> {
        self.update_workspace(&WorkspaceRecord { retired: true, ..record.clone() })?;
        self.change("UPDATE workspaces SET head = NULL, watch = NULL WHERE id = ?", [record.id])?;
        self.change("DELETE FROM cursors WHERE workspace = ?", [record.id])?;
        Ok(FolderCache::new(self.0, record.id.0).clear()?)
    }

    pub fn all_heads(self) -> Result<Vec<CheckpointId>> {
        Ok(self.0.all("SELECT head FROM workspaces WHERE head IS NOT NULL", (), |row| row.get(0))?)
    }

    /// The workspace's newest state, which its stat cache describes.
    pub fn head(self, id: WorkspaceId) -> Result<Option<Checkpoint>> {
        self.record(
            "SELECT record FROM checkpoints WHERE id = (SELECT head FROM workspaces WHERE id = ?)",
            [id],
        )
    }

    pub fn watch_state(self, id: WorkspaceId) -> Result<WatchState> {
        Ok(self
            .record("SELECT watch FROM workspaces WHERE id = ? AND watch IS NOT NULL", [id])?
            .unwrap_or_default())
    }

    pub fn set_watch_state(self, id: WorkspaceId, state: WatchState) -> Result<()> {
        self.change("UPDATE workspaces SET watch = ? WHERE id = ?", (Json(state), id))
    }

    pub fn set_head(self, id: WorkspaceId, head: CheckpointId) -> Result<()> {
        self.change("UPDATE workspaces SET head = ? WHERE id = ?", (head, id))
    }
}
