//! What is recorded of drafts. Their files and history are those of ordinary workspaces.

use std::path::{Path, PathBuf};

use backtrail_snapshot::RelPath;
use backtrail_snapshot::os::Identity;
use backtrail_snapshot::tree::TreeId;
use serde::{Deserialize, Serialize};

use super::{Json, Ledger};
use crate::{DraftSeed, DraftState, LeftAlone, Result, RunId, StepId, Timestamp, WorkspaceId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DraftRecord {
    /// The workspace of its first root.
    pub id: WorkspaceId,
    pub label: Option<String>,
    pub trunk: WorkspaceId,
    pub parent: Option<WorkspaceId>,
    pub seed: DraftSeed,
    pub with_generated: bool,
    /// Whether it, or an ancestor before it was made, has been synced.
    pub synced: bool,
    pub state: DraftState,
    pub folders: Folders,
    pub holder: Option<RunId>,
    pub port: u16,
    pub created_at: Timestamp,
    pub focused_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub reason: Option<String>,
    pub left_out: Vec<LeftAlone>,
    /// The copy of trunk, then those of the extra roots.
    pub roots: Vec<DraftRoot>,
}

/// What has become of a draft's folders.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Folders {
    /// Whoever holds the draft's lock is making them. If nobody does, they are cleared away.
    Making,
    Present,
    /// They are set aside, and go unless a last look finds new work.
    Doomed,
    /// The same, even with work that could not be stored.
    DoomedByForce,
    Deleting,
    Gone,
}

/// One folder's private copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DraftRoot {
    /// An extra root's id; empty for the copy of trunk.
    pub name: String,
    /// Both paths are from the top of the file system.
    pub original: RelPath,
    pub copy: RelPath,
    pub backend: String,
    pub mechanism: String,
    pub identity: Option<Identity>,
    /// Whatever has changed after this moment is the draft's own work.
    pub made_at: i64,
    /// A root that never lands has none.
    pub workspaces: Option<RootWorkspaces>,
    /// Its base before any sync.
    pub first_base: Option<TreeId>,
    /// How it came from each of its ancestors, the oldest first.
    pub forks: Vec<ForkPoint>,
    /// The copy's tree when the draft was finished.
    pub finished_as: Option<TreeId>,
    /// When its commits were last looked through.
    pub bundled_at: i64,
    /// The repositories whose own commits are kept, each with the name of its bundle.
    pub bundles: Vec<(RelPath, String)>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RootWorkspaces {
    pub original: WorkspaceId,
    pub copy: WorkspaceId,
}

/// The changes that a draft had when another was made from it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ForkPoint {
    pub parent: WorkspaceId,
    pub child: WorkspaceId,
    pub from: TreeId,
    pub to: TreeId,
}

/// Changes of an open draft that are in trunk: it has applied them in part, or a relative that shares them has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Landing {
    pub step: Option<StepId>,
    pub undone: bool,
    /// The base that the draft had. A sync makes a new one, which holds what has landed.
    pub base: TreeId,
    pub from: TreeId,
    pub to: TreeId,
    /// The paths that the relative who landed it had changed again, so that trunk may lack it on purpose.
    pub revised: Vec<RelPath>,
}

impl DraftRoot {
    pub fn original(&self) -> PathBuf {
        self.original.under(Path::new("/"))
    }

    pub fn copy(&self) -> PathBuf {
        self.copy.under(Path::new("/"))
    }
}

impl DraftRecord {
    /// The trees that only this record names.
    pub fn trees(&self) -> impl Iterator<Item = TreeId> {
        self.roots
            .iter()
            .flat_map(|root| root.forks.iter().flat_map(|fork| [fork.from, fork.to]).chain(root.first_base))
    }

    /// The workspaces of its folders.
    pub fn copies(&self) -> impl Iterator<Item = WorkspaceId> {
        self.roots.iter().filter_map(|root| Some(root.workspaces?.copy))
    }

    /// Whether it was ever complete.
    pub fn was_made(&self) -> bool {
        self.roots[0].identity.is_some()
    }

    pub fn is_active(&self) -> bool {
        self.state == DraftState::Active
    }
}

impl Ledger<'_> {
    pub fn put_draft(self, record: &DraftRecord) -> Result<()> {
        self.change("INSERT OR REPLACE INTO drafts VALUES (?, ?)", (record.id, Json(record)))
    }

    pub fn find_draft(self, id: WorkspaceId) -> Result<Option<DraftRecord>> {
        self.record("SELECT record FROM drafts WHERE id = ?", [id])
    }

    /// Every draft of the project, newest first.
    pub fn drafts(self) -> Result<Vec<DraftRecord>> {
        self.records("SELECT record FROM drafts ORDER BY id DESC", ())
    }

    pub fn half_made_drafts(self) -> Result<Vec<DraftRecord>> {
        self.records("SELECT record FROM drafts WHERE record ->> 'folders' = 'making'", ())
    }

    pub fn add_landing(self, copy: WorkspaceId, landing: &Landing) -> Result<()> {
        self.change("INSERT INTO landings VALUES (?, ?)", (copy, Json(landing)))
    }

    /// Of one copy, or of all; oldest first.
    pub fn landings(self, copy: Option<WorkspaceId>) -> Result<Vec<Landing>> {
        self.records(
            "SELECT record FROM landings WHERE workspace = coalesce(?, workspace) ORDER BY rowid",
            [copy],
        )
    }

    pub fn undo_landings(self, step: StepId) -> Result<()> {
        self.change("UPDATE landings SET record = json_set(record, '$.undone', json('true')) WHERE record ->> 'step' = ?", [step.to_string()])
    }

    /// Forgets a draft, and leaves the history of its workspaces to expire.
    pub fn remove_draft(self, record: &DraftRecord) -> Result<()> {
        for copy in record.copies() {
            let workspace = self.workspace(copy)?;
            self.retire_workspace(&workspace)?;
            self.remove_run(workspace.own_run)?;
            self.change("DELETE FROM landings WHERE workspace = ?", [copy])?;
        }
        self.change("DELETE FROM drafts WHERE id = ?", [record.id])
    }
}
