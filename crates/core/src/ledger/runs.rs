use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Json, Ledger};
use crate::{
    CheckpointId, Code, Error, Lease, Result, RunId, RunPolicy, StepId, Timestamp, TurnId, WorkspaceId,
};

/// One line of work: a person's, an agent session's or a host's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    /// Its name.
    pub id: RunId,
    /// The workspace that it is pinned to.
    pub workspace_id: WorkspaceId,
    /// Who works in it, as the timeline shows it.
    pub name: String,
    /// What it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goal: Option<String>,
    /// A host's Run has a state, a mode and a permission. Runs that Backtrail opens itself have none.
    #[serde(flatten)]
    pub policy: Option<RunPolicy>,
    /// Its latest lease.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<Lease>,
    /// When it was made.
    pub created_at: Timestamp,
}

impl Run {
    /// A Run that has no id until the ledger gives it one.
    pub(crate) fn new(workspace_id: WorkspaceId, name: &str) -> Self {
        Self {
            id: RunId(0),
            workspace_id,
            name: name.to_owned(),
            goal: None,
            policy: None,
            lease: None,
            created_at: Timestamp::now(),
        }
    }

    /// Its lease, if that is active and has not expired.
    pub fn live_lease(&self) -> Option<&Lease> {
        self.lease.as_ref().filter(|lease| lease.is_live())
    }
}

/// The steps that follow one prompt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Turn {
    /// Its name.
    pub id: TurnId,
    /// The Run that it belongs to.
    pub run_id: RunId,
    /// The prompt, with credentials masked.
    pub title: String,
    /// When it began.
    pub created_at: Timestamp,
}

/// Where a Run stands in a workspace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Cursor {
    /// The Run.
    pub run_id: RunId,
    /// The workspace.
    pub workspace_id: WorkspaceId,
    /// The checkpoint that `@` names, and that a reviewed restore must expect.
    pub current_checkpoint_id: CheckpointId,
    /// The newest step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transaction_id: Option<StepId>,
    /// When that checkpoint was made.
    pub updated_at: Timestamp,
}

impl Ledger<'_> {
    pub fn add_run(self, run: Run) -> Result<Run> {
        let run = Run { id: RunId(self.next_number("runs")?), ..run };
        self.change("INSERT INTO runs VALUES (?, ?, ?)", (run.id, run.workspace_id, Json(&run)))?;
        Ok(run)
    }

    pub fn update_run(self, run: &Run) -> Result<()> {
        self.change(
            "UPDATE runs SET workspace = ?, record = ? WHERE id = ?",
            (run.workspace_id, Json(run), run.id),
        )
    }

    /// Its history stays.
    pub fn remove_run(self, id: RunId) -> Result<()> {
        self.retire_run(id)?;
        self.change("DELETE FROM runs WHERE id = ?", [id])
    }

    /// Leaves only the Run's record.
    pub fn retire_run(self, id: RunId) -> Result<()> {
        self.change("DELETE FROM cursors WHERE run = ?", [id])?;
        self.change("DELETE FROM sessions WHERE run = ?", [id])
    }

    /// Every Run of the project, newest first.
    pub fn runs(self) -> Result<Vec<Run>> {
        self.records("SELECT record FROM runs ORDER BY id DESC", ())
    }

    /// A Run that holds a live lease in the workspace.
    pub fn leased_run(self, workspace: WorkspaceId) -> Result<Option<Run>> {
        let runs: Vec<Run> = self.records(
            "SELECT record FROM runs WHERE workspace = ? AND record -> 'lease' IS NOT NULL",
            [workspace],
        )?;
        Ok(runs.into_iter().find(|run| run.live_lease().is_some()))
    }

    pub fn all_cursors(self) -> Result<Vec<(RunId, CheckpointId)>> {
        Ok(self.0.all("SELECT run, checkpoint FROM cursors", (), |row| Ok((row.get(0)?, row.get(1)?)))?)
    }

    pub fn find_run(self, id: RunId) -> Result<Option<Run>> {
        self.record("SELECT record FROM runs WHERE id = ?", [id])
    }

    pub fn run(self, id: RunId) -> Result<Run> {
        self.find_run(id)?.ok_or_else(|| {
            Error::new(Code::NotFound, format!("there is no Run {id}"), "`backtrail run list` lists them")
        })
    }

    /// Who works in a Run; its id if it has been removed.
    pub fn run_name(self, id: RunId) -> Result<String> {
        Ok(self.find_run(id)?.map_or_else(|| id.to_string(), |run| run.name))
    }

    pub fn turn(self, id: TurnId) -> Result<Turn> {
        self.record("SELECT record FROM turns WHERE id = ?", [id])?.ok_or_else(|| {
            Error::new(Code::NotFound, format!("there is no turn {id}"), "`backtrail timeline` lists them")
        })
    }

    pub fn cursor(self, run: RunId, workspace: WorkspaceId) -> Result<Option<CheckpointId>> {
        Ok(self.0.first(
            "SELECT checkpoint FROM cursors WHERE run = ? AND workspace = ?",
            (run, workspace),
            |row| row.get(0),
        )?)
    }

    /// Moves a cursor, provided that it stands exactly at `from`.
    pub fn move_cursor(
        self,
        run: RunId,
        workspace: WorkspaceId,
        from: Option<CheckpointId>,
        to: CheckpointId,
    ) -> Result<()> {
        let moved = self.0.execute(
            "INSERT INTO cursors VALUES (?1, ?2, ?4) ON CONFLICT DO UPDATE SET checkpoint = ?4 WHERE checkpoint IS ?3",
            (run, workspace, from, to),
        )?;
        let message = format!("another process moved the cursor of {run}");
        if moved == 1 { Ok(()) } else { Err(Error::new(Code::Conflict, message, "run the command again")) }
    }
}
