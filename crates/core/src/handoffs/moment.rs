//! What a revision records beside its intent: the commit, a checkpoint, and the session that wrote it.

use std::time::Duration;

use backtrail_handoff::{Identifier, Moment, Session};
use backtrail_store::{Commit, Staging};

use super::Handoffs;
use crate::ledger::{self, Ledger};
use crate::locked::Sight;
use crate::provenance::Provenance;
use crate::{CheckpointId, Phase, Result, Trigger, Workspace};

/// Long enough for a person to approve a command that a hook has announced.
const LONGEST_WAIT: Duration = Duration::from_secs(30 * 60);
const SESSION_VARIABLES: [(&str, &str); 2] =
    [("claude", "CLAUDE_CODE_SESSION_ID"), ("codex", "CODEX_THREAD_ID")];

fn holder(work: &str) -> String {
    format!("handoff:{work}")
}

impl Handoffs {
    pub(super) fn moment(&self, work: &str) -> Moment {
        let captured = self.workspace().map(|workspace| workspace.capture_for(work));
        if !matches!(captured, Some(Ok(_))) {
            let cause = captured
                .clone()
                .and_then(Result::err)
                .or_else(|| self.workspace.get()?.clone().err())
                .map(|error| error.message);
            self.home.notify(format!(
                "the revision names no checkpoint, since the files could not be captured: {}",
                cause.unwrap_or_default()
            ));
        }
        let head = self.head();
        Moment {
            branch: head.branch(),
            commit: head.commit,
            checkpoint_id: captured.and_then(Result::ok).map(|id| id.to_string()),
            session: self.writing_session(work),
        }
    }

    /// Lets the checkpoints of earlier revisions expire. If this fails, they only stay longer.
    pub(super) fn release_older(&self, work: &str) {
        let current = Identifier::parse(work)
            .and_then(|id| self.site().corpus?.current(&id)?.1.checkpoint_id?.parse().ok());
        if let Some((workspace, current)) = self.workspace().zip(current) {
            workspace.project.write_unsynced(|ledger| ledger.unpin_before(current, &holder(work))).ok();
        }
    }

    /// Has the session that is calling get this work's brief from now on. If this fails, it is only told the name.
    pub(super) fn note_resumption(&self, work: &Identifier) -> Option<()> {
        let (workspace, key) = (self.workspace()?, self.calling_session(work)?);
        let lacks_it =
            |ledger: Ledger<'_>| ledger.session(&key).ok()?.filter(|session| !session.resumed.contains(work));
        lacks_it(workspace.ledger())?;
        let add = |ledger: Ledger<'_>| {
            lacks_it(ledger).map_or(Ok(()), |mut session| {
                session.resumed.push(work.clone());
                ledger.put_session(&session)
            })
        };
        workspace.project.write_unsynced(add).ok()
    }

    /// The key of the session that the environment names, or whose hook has announced a call to a handoff command.
    fn calling_session(&self, work: &str) -> Option<String> {
        let named = SESSION_VARIABLES.iter().find_map(|(agent, name)| {
            Some(format!("{agent}:{}", self.home.environment().get(name)?.to_str()?))
        });
        let sessions =
            self.workspace().and_then(|workspace| workspace.ledger().sessions().ok()).unwrap_or_default();
        let calls = sessions.iter().filter_map(|session| {
            Some((session, session.handoff_call.as_ref().filter(|call| call.0.age() < LONGEST_WAIT)?))
        });
        let names_work = |line: &str| {
            line.split(|next: char| !next.is_ascii_alphanumeric() && !"-_".contains(next))
                .any(|word| word == work)
        };
        // An agent that another one started inherits that one's variable, so a call that names the work comes first.
        let rank = |(session, (at, line)): &(&ledger::Session, &(crate::Timestamp, String))| {
            (Some(&session.key) == named.as_ref(), names_work(line), *at)
        };
        let likeliest =
            calls.max_by_key(rank).filter(|call| named.is_none() || !matches!(rank(call), (false, false, _)));
        likeliest.map(|(session, _)| session.key.clone()).or(named)
    }

    pub(super) fn writing_session(&self, work: &str) -> Session {
        let key = self.calling_session(work).unwrap_or_default();
        let (harness, id) = key.split_once(':').unwrap_or_default();
        Identifier::parse(&id.to_lowercase())
            .map(|id| Session { harness: Some(harness.into()), session_id: Some(id), captured_at: None })
            .unwrap_or_default()
    }
}

impl Workspace {
    /// A checkpoint that retention leaves alone. It is taken even inside a step, which is where agents write.
    fn capture_for(&self, work: &str) -> Result<CheckpointId> {
        let (locked, quotas) = (self.lock()?, self.project.settings().quotas());
        let objects = Staging::new(self.project.store(), quotas);
        let present = locked.observe(
            &objects,
            Sight::Watched,
            Provenance::new(self.run().id, Trigger::Manual, Phase::Standalone),
        )?;
        let id = present.checkpoint.id;
        objects.commit(Commit::durable(quotas), || {
            locked.record(&present).and_then(|()| self.ledger().pin(id, &holder(work), true))
        })?;
        Ok(id)
    }
}
