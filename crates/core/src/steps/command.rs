//! A step around a command that this process runs.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use super::{LEASE, Opening, StepOutcome};
use crate::ledger::{Call, Credit, Hold};
use crate::project::Presence;
use crate::text::title_from;
use crate::{Origin, Result, StepId, Timestamp, TransactionKind, Workspace, credentials, ids};

const STEP_VARIABLE: &str = "BACKTRAIL_STEP_IN";

/// A step around a command that is running. If it is dropped unfinished, the next operation closes it.
pub struct CommandStep<'a> {
    workspace: &'a Workspace,
    step: StepId,
    presence: Presence,
}

impl Workspace {
    /// Whether this process runs under a command step of this workspace, which then covers all that it does.
    pub(crate) fn is_within_command_step(&self) -> bool {
        let presence = self.home().environment().get(STEP_VARIABLE).and_then(OsStr::to_str);
        presence
            .and_then(|value| value.strip_prefix(&format!("{}/", self.id())))
            .is_some_and(|name| self.project.is_present(name))
    }

    /// Takes the before checkpoint for the command `words`, and opens its step.
    pub fn begin_command(&self, words: &[OsString]) -> Result<CommandStep<'_>> {
        let words: Vec<_> = words.iter().map(|word| credentials::mask(&word.to_string_lossy())).collect();
        let quoted: Vec<_> = words.iter().map(|word| shlex::try_quote(word).unwrap_or(word.into())).collect();
        let locked = self.lock()?;
        locked.refuse_finished_run()?;
        let presence = self.project.announce(format!("{:016x}", ids::random()))?;
        let step = locked.open_step(Opening {
            kind: TransactionKind::CommandBatch,
            title: title_from(&quoted.join(" ")),
            turn: None,
            credit: Credit { anything: true, ..Credit::default() },
            origin: Origin::default(),
            call: Call {
                id: presence.name.clone(),
                hold: Hold::Process,
                named: Vec::new(),
                expires_at: Timestamp::now() + LEASE,
            },
        })?;
        Ok(CommandStep { workspace: self, step: step.id(), presence })
    }
}

impl CommandStep<'_> {
    /// How often [`CommandStep::renew`] must be called.
    pub const RENEWAL: Duration = Duration::from_secs(10);

    /// A variable for the command, which makes an agent's hooks leave its changes to this step.
    pub fn variable(&self) -> (&'static str, String) {
        (STEP_VARIABLE, format!("{}/{}", self.workspace.id(), self.presence.name))
    }

    /// Shows that the command is still at work.
    pub fn renew(&self) -> Result<()> {
        self.workspace.project.write_unsynced(|ledger| {
            let Some(mut step) =
                ledger.find_step(self.step)?.filter(|step| step.transaction.status.is_open())
            else {
                return Ok(());
            };
            step.calls
                .iter_mut()
                .filter(|call| call.id == self.presence.name)
                .for_each(|call| call.expires_at = Timestamp::now() + LEASE);
            ledger.update_step(&step)
        })
    }

    /// Takes the after checkpoint and closes the step, unless another command has joined it and is still running.
    pub fn finish(self) -> Result<StepOutcome> {
        self.renew()?;
        let locked = self.workspace.lock()?;
        let outcome = self.workspace.outcome(locked.end_call(self.step, Some(&self.presence.name))?);
        drop(locked);
        self.workspace.project.look_after_quotas();
        outcome
    }
}

/// A lock that shows the command to be alive for as long as any process holds it.
impl AsFd for CommandStep<'_> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.presence.lock.as_fd()
    }
}
