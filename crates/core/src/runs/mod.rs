//! Runs that a host creates and steers, and the authority that restoring in one needs.

mod gate;
mod lease;
mod policy;

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::gate::Authority;
pub use self::lease::{Lease, LeaseClaim, LeaseStatus};
pub use self::policy::{Mode, Permission, RunPhase, RunPolicy, RunState, Surface};
use crate::ledger::Role;
use crate::operation::Operation;
use crate::text::{check_label, checked_title};
use crate::{Code, Error, Result, Run, RunId, Workspace};

/// A request for a host's Run.
#[derive(Clone, Debug)]
pub struct NewRun {
    /// Who works in it, as the timeline shows it.
    pub name: String,
    /// What it is for.
    pub goal: Option<String>,
    /// Its mode.
    pub mode: Mode,
    /// Its stored permission.
    pub permission: Permission,
    /// Makes a retry return the first Run.
    pub operation_key: Option<String>,
}

/// Changes to a host's Run; what is `None` stays.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "the fields of `RunPolicy`")]
pub struct RunChange {
    pub state: Option<RunState>,
    pub surface: Option<Surface>,
    pub phase: Option<RunPhase>,
    pub permission: Option<Permission>,
}

impl NewRun {
    /// A Run that delivers code, and that must ask.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            goal: None,
            mode: Mode::default(),
            permission: Permission::Ask,
            operation_key: None,
        }
    }
}

impl Workspace {
    /// Creates a host's Run in this workspace, and returns the workspace as that Run sees it.
    pub fn create_run(&self, request: &NewRun) -> Result<Self> {
        check_label("a Run's name", &request.name)?;
        let run = Run {
            goal: request.goal.as_deref().map(checked_title).transpose()?,
            policy: Some(RunPolicy {
                state: RunState::Created,
                mode: request.mode,
                permission: request.permission,
            }),
            ..Run::new(self.id(), &request.name)
        };
        let operation = Operation::new(
            self,
            request.operation_key.as_deref(),
            &("run", &run.name, &run.goal, run.policy),
        )?;
        self.as_run(self.project.write(|ledger| {
            if let Some(made) = operation
                .map(|operation| operation.earlier(ledger))
                .transpose()?
                .flatten()
                .and_then(|earlier| earlier.made)
            {
                return Ok(RunId(made));
            }
            let id = ledger.add_run(run)?.id;
            operation.map_or(Ok(()), |operation| operation.record_made(ledger, None, id.0)).map(|()| id)
        })?)
    }

    /// Every Run of the project, newest first.
    pub fn runs(&self) -> Result<Vec<Run>> {
        let (workspaces, drafts, mut runs) =
            (self.ledger().workspaces()?, self.ledger().drafts()?, self.ledger().runs()?);
        let is_open_draft = |id| drafts.iter().any(|draft| draft.id == id && draft.is_active());
        let idle: Vec<_> = workspaces
            .iter()
            .filter(|found| found.role != Role::Ordinary && !is_open_draft(found.id))
            .map(|found| found.own_run)
            .collect();
        runs.retain(|run| !idle.contains(&run.id));
        Ok(runs)
    }

    /// Makes this Run `running`, by way of `preparing` if it is new.
    pub fn start(&self) -> Result<Run> {
        self.steer(|_, policy| {
            if policy.state == RunState::Created {
                policy.move_to(RunState::Preparing)?;
            }
            policy.move_to(RunState::Running)
        })
    }

    /// Makes this Run `paused`, which a restore needs.
    pub fn pause(&self) -> Result<Run> {
        self.change_run(RunChange { state: Some(RunState::Paused), ..RunChange::default() })
    }

    /// Changes this Run's state, mode or stored permission.
    pub fn change_run(&self, change: RunChange) -> Result<Run> {
        self.steer(|_, policy| {
            policy.mode.surface = change.surface.unwrap_or(policy.mode.surface);
            policy.mode.phase = change.phase.unwrap_or(policy.mode.phase);
            policy.permission = change.permission.unwrap_or(policy.permission);
            change.state.map_or(Ok(()), |state| policy.move_to(state))
        })
    }

    /// Removes this Run, and abandons the draft that it holds. Its history stays, and from now on expires like any other.
    pub fn remove_run(&self) -> Result<Run> {
        let run = self.ledger().run(self.run().id)?;
        lease::refuse_live(&run)?;
        let is_own = self.record.own_run == run.id;
        // A draft's own Run is no longer listed once the draft is finished, and goes with the draft's history.
        match (self.release_drafts_of(run.id)?, is_own) {
            (true, true) => return Ok(run),
            (false, true) => {
                return Err(Error::new(
                    Code::FailedPrecondition,
                    format!("Run {} is a workspace's own", run.id),
                    "name another with --run",
                ));
            }
            (_, false) => {}
        }
        let workspace = self.as_run(run.id)?;
        let locked = workspace.lock()?;
        locked.refuse_inside_own_step()?;
        lease::refuse_live(&self.ledger().run(run.id)?)?;
        self.project.write(|ledger| ledger.remove_run(run.id))?;
        Ok(run)
    }

    /// Changes this Run's policy or lease. Holding the workspace's lock keeps that from happening inside a restore.
    fn steer(&self, change: impl FnOnce(&mut Option<Lease>, &mut RunPolicy) -> Result<()>) -> Result<Run> {
        let _locked = self.lock()?;
        self.change_policy(change)
    }

    fn change_policy(
        &self,
        change: impl FnOnce(&mut Option<Lease>, &mut RunPolicy) -> Result<()>,
    ) -> Result<Run> {
        self.project.write(|ledger| {
            let mut run = ledger.run(self.run().id)?;
            let Some(policy) = &mut run.policy else {
                let message =
                    format!("Run {} is not a host's, so it has no state, permission or lease", run.id);
                return Err(Error::new(
                    Code::FailedPrecondition,
                    message,
                    "make one with `backtrail run create`, and name it with --run",
                ));
            };
            change(&mut run.lease, policy)?;
            ledger.update_run(&run).map(|()| run)
        })
    }
}
