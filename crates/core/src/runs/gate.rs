//! What must hold before a restore or a fork. It is judged afresh each time, and history has no say in it.

use backtrail_snapshot::printable;

use super::{Mode, Permission, RunPolicy, RunState, lease};
use crate::locked::Locked;
use crate::{Code, Error, Origin, Result};

/// What the running process has been allowed. It is never stored.
#[derive(Clone, Debug, Default)]
pub struct Authority {
    /// Who is asking.
    pub operator: Option<String>,
    /// Lets a Run whose permission is `ask`, `auto` or `full` restore.
    pub permission_control: bool,
    /// For `full`, also needed.
    pub danger_full_access: bool,
    /// For `full`, also needed, and given anew with each request.
    pub confirm_full: bool,
}

impl Authority {
    /// Enough for a Run whose permission is `ask` or `auto`.
    pub fn control(operator: impl Into<String>) -> Self {
        Self { operator: Some(operator.into()), permission_control: true, ..Self::default() }
    }

    pub(crate) fn origin(&self) -> Origin {
        Origin {
            requested_by: self.operator.clone().filter(|operator| !operator.trim().is_empty()),
            ..Origin::default()
        }
    }

    fn covers(&self, policy: RunPolicy) -> Result<()> {
        let denied = |message: String, hint| Err(Error::new(Code::PolicyDenied, message, hint));
        let RunPolicy { mode: Mode { surface, phase }, permission, .. } = policy;
        if policy.mode != Mode::default() {
            return denied(
                format!("the Run's mode is {surface}/{phase}, and only code/deliver may restore or fork"),
                "change it with `backtrail run set`",
            );
        }
        match permission {
            Permission::ReadOnly => denied(
                "the Run's permission is read_only".into(),
                "raise it with `backtrail run set --permission ask`",
            ),
            _ if !self.permission_control => denied(
                format!("the Run's stored permission ({permission}) grants this process nothing"),
                "add --enable-permission-control",
            ),
            Permission::Full if !(self.danger_full_access && self.confirm_full) => denied(
                "full permission has not been activated in this process".into(),
                "add --enable-danger-full-access and --confirm-full",
            ),
            Permission::Ask | Permission::Auto | Permission::Full => Ok(()),
        }
    }
}

impl Locked<'_> {
    /// The whole gate for a host's Run. For the others, only that nobody is at work if the request `writes_here`.
    pub fn authorise(&self, authority: &Authority, writes_here: bool) -> Result<()> {
        authority.origin().check()?;
        let policy = self
            .run()
            .policy
            .map(|_| self.ledger().run(self.run().id))
            .transpose()?
            .and_then(|run| run.policy);
        let Some(policy) = policy else {
            return if writes_here { self.refuse_while_others_work() } else { Ok(()) };
        };
        if authority.origin().requested_by.is_none() {
            return Err(Error::new(
                Code::PolicyDenied,
                "no operator is named",
                "say who is asking with --operator",
            ));
        }
        policy.refuse_if_over()?;
        if policy.state != RunState::Paused {
            let message = format!("Run {} is {}, and must be paused", self.run().id, policy.state);
            return Err(Error::new(
                Code::FailedPrecondition,
                message,
                "`backtrail run pause` pauses a running Run",
            ));
        }
        self.refuse_while_others_work()?;
        authority.covers(policy)
    }

    pub fn refuse_while_others_work(&self) -> Result<()> {
        self.ledger().leased_run(self.id())?.iter().try_for_each(lease::refuse_live)?;
        self.ledger().open_steps(self.id())?.iter().find(|step| self.is_at_work(step)).map_or(
            Ok(()),
            |step| {
                let message = format!(
                    "step {} ({}) is still running in this workspace",
                    step.id(),
                    printable(&step.transaction.title)
                );
                Err(Error::new(
                    Code::FailedPrecondition,
                    message,
                    "wait for it to end (30 s, if it has died); an agent must run `backtrail` with no other program in the same command",
                ))
            },
        )
    }
}
