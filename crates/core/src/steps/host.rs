//! A step whose beginning and end a host reports.

use backtrail_snapshot::RelPath;

use super::{LEASE, Opening, StepOutcome};
use crate::ledger::{Call, Credit, Hold, Span};
use crate::text::title_from;
use crate::{
    Code, Error, LeaseClaim, Origin, Result, Status, StepId, Timestamp, Transaction, TransactionKind,
    Workspace,
};

/// A host's notice that it is about to change the workspace.
#[derive(Clone, Debug)]
pub struct NewStep {
    /// A file tool, a command, a Git operation or a merge.
    pub kind: TransactionKind,
    /// The command or the file, for the timeline. Credentials are masked.
    pub title: String,
    /// The paths that it names. A file tool is credited with these alone, if there are any.
    pub paths: Vec<RelPath>,
    /// The host's account of it. Beginning again with the open step's receipt returns that step.
    pub origin: Origin,
    /// The lease that it works under. The step then stays open for as long as the Run holds a lease; without
    /// one, for thirty seconds. A later end is still recorded.
    pub lease: Option<LeaseClaim>,
}

impl NewStep {
    /// A step with no paths, origin or lease.
    pub fn new(kind: TransactionKind, title: impl Into<String>) -> Self {
        Self { kind, title: title.into(), paths: Vec::new(), origin: Origin::default(), lease: None }
    }
}

impl Workspace {
    /// Takes the before checkpoint and opens a step. A Run has one open step at a time.
    pub fn begin_step(&self, request: &NewStep) -> Result<Transaction> {
        if !request.kind.is_reported() {
            let message = format!("only Backtrail makes steps of the kind {}", request.kind);
            return Err(Error::new(
                Code::InvalidArgument,
                message,
                "use file_tool, command_batch, git_mutation or agent_merge",
            ));
        }
        request.origin.check()?;
        let locked = self.lock()?;
        locked.refuse_finished_run()?;
        request.lease.iter().try_for_each(|claim| locked.ensure_working_under(claim))?;
        let receipt = &request.origin.trigger_receipt_id;
        if let Some(open) = locked
            .own_open_step()?
            .filter(|open| receipt.is_some() && open.transaction.trigger_receipt_id == *receipt)
        {
            return Ok(open.transaction);
        }
        locked.refuse_inside_own_step()?;
        let now = Timestamp::now();
        let step = locked.open_step(Opening {
            kind: request.kind,
            title: title_from(&request.title),
            turn: None,
            credit: Credit {
                named: request.paths.iter().filter(|path| !path.is_root()).cloned().collect(),
                anything: request.kind != TransactionKind::FileTool
                    || request.paths.iter().all(RelPath::is_root),
                ..Credit::default()
            },
            origin: request.origin.clone(),
            call: Call {
                id: String::new(),
                hold: Hold::Host,
                named: Vec::new(),
                expires_at: if request.lease.is_some() { now } else { now + LEASE },
            },
        })?;
        Ok(step.transaction)
    }

    /// Takes the after checkpoint and closes this Run's step `id`, or its newest. Ending it again changes nothing.
    pub fn end_step(&self, id: Option<StepId>) -> Result<StepOutcome> {
        let locked = self.lock()?;
        let own = Span { run: Some(self.run().id), ..self.span() };
        let step = match id {
            Some(id) => self.ledger().find_step(id)?,
            None => self
                .ledger()
                .steps(own, None, 1)?
                .pop()
                .filter(|step| step.transaction.status != Status::Completed),
        };
        let ended = match step.map(|step| step.transaction) {
            Some(step) if step.run_id == self.run().id && step.kind.is_reported() => {
                locked.end_call(step.id, None)?
            }
            // A step that changed nothing has left no record, so ending it again finds none.
            None if id.is_some() && id < Some(self.ledger().next_step_id()?) => None,
            _ => {
                return Err(Error::new(
                    Code::NotFound,
                    format!("Run {} has no such open step", self.run().id),
                    "`backtrail run step begin` opens one",
                ));
            }
        };
        let outcome = self.outcome(ended);
        drop(locked);
        self.project.look_after_quotas();
        outcome
    }
}
