use std::ops::RangeInclusive;
use std::time::Duration;

use backtrail_snapshot::printable;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::RunState;
use crate::locked::Locked;
use crate::text::check_label;
use crate::{Code, Error, Result, Run, Timestamp, Workspace, ids};

const ALLOWED_TERMS: RangeInclusive<Duration> =
    Duration::from_millis(100)..=Duration::from_secs(24 * 60 * 60);

/// One worker's claim to be changing a Run's workspace. While it is live, nothing there is restored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Lease {
    /// Its name.
    pub id: String,
    /// The worker.
    pub owner: String,
    /// Rises with each acquisition, so that an earlier holder is known to be stale.
    pub generation: u64,
    /// Whether it has been given up.
    pub status: LeaseStatus,
    /// When it lapses unless it is renewed.
    pub expires_at: Timestamp,
}

/// Whether a lease has been given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum LeaseStatus {
    Active,
    Released,
}

/// What a worker shows to prove that a lease is its own.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "the fields of `Lease`")]
pub struct LeaseClaim {
    pub id: String,
    pub generation: u64,
}

impl Lease {
    /// The usual term. Renew it every ten seconds.
    pub const TERM: Duration = Duration::from_secs(30);

    /// Whether it is active and has not expired.
    pub fn is_live(&self) -> bool {
        self.status == LeaseStatus::Active && !self.expires_at.has_passed()
    }

    /// What its holder shows.
    pub fn claim(&self) -> LeaseClaim {
        LeaseClaim { id: self.id.clone(), generation: self.generation }
    }
}

impl Workspace {
    /// Gives this Run's lease to `owner` for `term`, unless another owner's is live.
    pub fn acquire_lease(&self, owner: &str, term: Duration) -> Result<Lease> {
        check_label("a lease's owner", owner)?;
        let run = self.steer(|lease, policy| {
            policy.refuse_if_over()?;
            if let Some(rival) = lease.as_ref().filter(|held| held.is_live() && held.owner != owner) {
                let message =
                    format!("{} holds the lease until {}", printable(&rival.owner), rival.expires_at);
                return Err(Error::new(Code::Conflict, message, "wait until it is released or expires"));
            }
            *lease = Some(Lease {
                id: format!("{:016x}", ids::random()),
                owner: owner.to_owned(),
                generation: lease.as_ref().map_or(0, |last| last.generation) + 1,
                status: LeaseStatus::Active,
                expires_at: expiry(term)?,
            });
            Ok(())
        })?;
        run.lease.ok_or_else(stale)
    }

    /// Extends a live lease to `term` from now. This never waits for a scan.
    pub fn renew_lease(&self, claim: &LeaseClaim, term: Duration) -> Result<Lease> {
        let run = self.change_policy(|lease, policy| {
            policy.refuse_if_over()?;
            lease
                .as_mut()
                .filter(|held| held.claim() == *claim && held.is_live())
                .ok_or_else(stale)?
                .expires_at = expiry(term)?;
            Ok(())
        })?;
        run.lease.ok_or_else(stale)
    }

    /// Gives a lease up. Doing so again changes nothing.
    pub fn release_lease(&self, claim: &LeaseClaim) -> Result<Lease> {
        let run = self.change_policy(|lease, _| {
            lease.as_mut().filter(|held| held.claim() == *claim).ok_or_else(stale)?.status =
                LeaseStatus::Released;
            Ok(())
        })?;
        run.lease.ok_or_else(stale)
    }
}

impl Locked<'_> {
    pub fn refuse_finished_run(&self) -> Result<()> {
        self.run().policy.map_or(Ok(()), |_| {
            self.ledger().run(self.run().id)?.policy.iter().try_for_each(|policy| policy.refuse_if_over())
        })
    }

    /// A step that names a lease needs a running Run, and exactly that lease, live.
    pub fn ensure_working_under(&self, claim: &LeaseClaim) -> Result<()> {
        let run = self.ledger().run(self.run().id)?;
        if run.policy.is_none_or(|policy| policy.state != RunState::Running) {
            return Err(Error::new(
                Code::FailedPrecondition,
                format!("Run {} is not running", run.id),
                "`backtrail run start` starts it",
            ));
        }
        run.live_lease().filter(|held| held.claim() == *claim).map(drop).ok_or_else(stale)
    }
}

pub(super) fn refuse_live(run: &Run) -> Result<()> {
    run.live_lease().map_or(Ok(()), |lease| {
        let message = format!(
            "{} holds the lease of Run {} until {}",
            printable(&lease.owner),
            run.id,
            lease.expires_at
        );
        Err(Error::new(
            Code::FailedPrecondition,
            message,
            format!("wait until it expires, or if its holder is dead, run `backtrail run lease release {} --lease {} --generation {}`", run.id, lease.id, lease.generation),
        ))
    })
}

fn expiry(term: Duration) -> Result<Timestamp> {
    let refusal = || {
        Error::new(Code::InvalidArgument, "a lease must last from 100 ms to 24 hours", "give another term")
    };
    ALLOWED_TERMS.contains(&term).then(|| Timestamp::now() + term).ok_or_else(refusal)
}

fn stale() -> Error {
    Error::new(
        Code::Conflict,
        "that lease has expired, was released, or has a later generation",
        "stop working, and acquire a new one",
    )
}
