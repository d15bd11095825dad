//! The retention rule, and the warning that a quota is near.

use backtrail_store::{FileLock, LockMode, Quota, Usage};

use super::selection::Rule;
use crate::time::DAY;
use crate::{Project, Result, SettingsLayer, Timestamp};

const USUAL_DAYS: u16 = 30;
const WARNING_PERCENT: u64 = 80;
const CROWDED_PERCENT: u64 = 90;
/// When the rule could not make room, it waits until the project has grown by this much of a quota.
const RETRY_PERCENT: u64 = 2;

impl Project {
    /// Writes the usual retention rule into the project's settings, unless the user has set one.
    /// Returns the days after which automatic checkpoints expire; zero if they never do.
    pub fn adopt_retention(&self) -> Result<u16> {
        let file = self.settings_file();
        if file.get("retention.days")?.layer != SettingsLayer::Default {
            return Ok(self.settings().retention.days);
        }
        file.set("retention.days", &USUAL_DAYS.to_string()).map(|()| USUAL_DAYS)
    }

    /// The quota of which most is used, and how many percent of it.
    pub fn fullest_quota(&self, usage: Usage) -> (Quota, u64) {
        let quotas = self.settings().quotas();
        let percent = |quota| (quota, usage.of(quota).saturating_mul(100) / quotas.of(quota));
        Quota::ALL
            .into_iter()
            .map(percent)
            .fold((Quota::Bytes, 0), |fullest, next| if next.1 > fullest.1 { next } else { fullest })
    }

    /// The rule as it applies now; the usual one if none is set.
    pub(super) fn retention_rule(&self) -> Rule {
        let days = Some(self.settings().retention.days).filter(|&days| days > 0).unwrap_or(USUAL_DAYS);
        let is_near = self.store().usage().is_ok_and(|usage| self.fullest_quota(usage).1 >= WARNING_PERCENT);
        Rule {
            expired_before: Some(Timestamp::now() - DAY * days.into()),
            crowded: is_near.then(|| self.settings().quotas()),
            ..Rule::default()
        }
    }

    /// Runs the retention rule if it is due and nobody else is at work, then warns of a quota that is near.
    /// The caller has done its work and holds no lock, so a failure here is only a notice.
    pub fn look_after_quotas(&self) {
        if let Err(error) = self.retain().and_then(|()| self.warn_of_quota()) {
            self.home().notify(format!("old history could not be pruned: {error}"));
        }
    }

    fn retain(&self) -> Result<()> {
        if self.is_retention_due()?
            && let Some(alone) = FileLock::try_acquire(&self.lock_path("objects"), LockMode::Exclusive)?
        {
            let pruned = self.prune(&Rule { automatic: true, ..self.retention_rule() }, Some(&alone));
            self.write_unsynced(|ledger| ledger.note_retention_run())?;
            pruned?;
        }
        Ok(())
    }

    /// Whether [`Project::look_after_quotas`] would prune. Hooks leave that to another process.
    pub fn is_retention_due(&self) -> Result<bool> {
        let days = self.settings().retention.days;
        if days == 0 {
            return Ok(false);
        }
        let (last_run, percent) =
            (self.ledger().last_retention_run()?, self.fullest_quota(self.store().usage()?).1);
        let crowded = percent >= CROWDED_PERCENT
            && last_run.is_none_or(|(_, then)| percent.abs_diff(self.fullest_quota(then).1) >= RETRY_PERCENT);
        let has_expired = || {
            Ok::<_, crate::Error>(
                self.ledger()
                    .oldest_checkpoint()?
                    .is_some_and(|oldest| oldest.created_at.age() > DAY * days.into()),
            )
        };
        Ok(crowded || (last_run.is_none_or(|(at, _)| at.age() > DAY) && has_expired()?))
    }

    pub(crate) fn warn_of_quota(&self) -> Result<()> {
        let (quota, percent) = self.fullest_quota(self.store().usage()?);
        if percent >= WARNING_PERCENT {
            self.home().notify(format!(
                "the project has used {percent}% of its quota of {quota}; run `backtrail prune`, or raise quota.{quota} with `backtrail config set`"
            ));
        }
        Ok(())
    }
}
