//! Prompts as turns, and what an agent and its user are told when one begins.

use std::collections::BTreeSet;
use std::time::Duration;

use backtrail_snapshot::diff::changes;
use backtrail_snapshot::{PathSet, printable};
use backtrail_store::Staging;

use super::Reply;
use crate::ledger::{Session, TurnRecord};
use crate::locked::Locked;
use crate::text::{prompt_from, title_from};
use crate::{Result, Run, Status, Timestamp, Turn, Workspace};

/// The same words within this time are one prompt that two hooks have reported.
const ECHO: Duration = Duration::from_secs(3);
const MOST_PROMPTS_IN_A_TURN: usize = 20;
const MOST_FILES_TOLD: usize = 15;

impl Workspace {
    pub(super) fn begin_turn(
        &self,
        session: Session,
        text: &str,
        key: Option<&str>,
        reply: &mut Reply,
    ) -> Result<()> {
        let (locked, ledger, prompt) = (self.lock()?, self.ledger(), prompt_from(text));
        let mut session = ledger.session(&session.key)?.unwrap_or(session);
        let current = session.turn.map(|turn| ledger.turn_record(turn)).transpose()?.flatten();
        let is_echo =
            |turn: &TurnRecord| turn.prompts.last() == Some(&prompt) && turn.turn.created_at.age() < ECHO;
        if let Some(mut turn) =
            current.filter(|turn| turn.key.as_deref() == key && (key.is_some() || is_echo(turn)))
        {
            if turn.prompts.last() != Some(&prompt) && turn.prompts.len() < MOST_PROMPTS_IN_A_TURN {
                turn.prompts.push(prompt);
                self.project.write_unsynced(|ledger| ledger.put_turn(&turn))?;
            }
            return Ok(());
        }

        let (told_until, closed) = (session.told_until, locked.close_own_step(true));
        reply
            .for_user
            .extend(self.gaps().iter().rev().find(|gap| gap.at >= told_until).map(|gap| gap.warning()));
        // Even if no checkpoint can be taken, later steps must not be counted into the turn before.
        self.project.write_unsynced(|ledger| {
            let turn = Turn {
                id: ledger.next_turn_id()?,
                run_id: session.run,
                title: title_from(text),
                created_at: Timestamp::now(),
            };
            (session.turn, session.told_until) = (Some(turn.id), turn.created_at);
            ledger.put_turn(&TurnRecord { turn, key: key.map(str::to_owned), prompts: vec![prompt] })?;
            ledger.update_run(&Run { workspace_id: self.id(), ..self.run().clone() })?;
            ledger.put_session(&session)
        })?;
        reply.for_agent = self.news_since(told_until)?;
        closed?;
        // A watcher cannot see every kind of write, so each turn begins by looking at everything.
        locked.record_present(true)?;
        self.project.warn_of_quota()
    }

    pub(super) fn end_turn(&self) -> Result<()> {
        let locked = self.lock()?;
        if locked.close_own_step(false)? { Ok(()) } else { locked.record_present(false) }
    }

    /// Which files Backtrail has changed under the agent since `moment`.
    fn news_since(&self, moment: Timestamp) -> Result<Option<String>> {
        let objects = Staging::scratch(self.project.store());
        let (mut what, mut paths) = (Vec::new(), BTreeSet::new());
        for step in self.ledger().history(self.whole_span()) {
            let step = step?;
            if step.transaction.created_at < moment {
                break;
            }
            if step.is_own_write()
                && matches!(step.transaction.status, Status::Completed | Status::Interrupted)
            {
                let changed = changes(&objects, step.before, step.after, PathSet::everything())?;
                paths.extend(
                    changed
                        .into_iter()
                        .flat_map(|change| [Some(change.path), change.previous_path])
                        .flatten(),
                );
                what.push(
                    printable(&step.transaction.title).to_string().chars().take(80).collect::<String>(),
                );
            }
        }
        let Some(latest) = what.first().filter(|_| !paths.is_empty()) else { return Ok(None) };
        let mut listed: Vec<_> = paths.iter().take(MOST_FILES_TOLD).map(ToString::to_string).collect();
        listed.extend(
            (paths.len() > listed.len()).then(|| format!("and {} more", paths.len() - MOST_FILES_TOLD)),
        );
        let earlier =
            if what.len() > 1 { format!(", and {} before it", what.len() - 1) } else { String::new() };
        Ok(Some(format!(
            "Since the last prompt, the user changed files with Backtrail ({latest}{earlier}).\n\
             What this conversation holds of these files is out of date: {}",
            listed.join(", ")
        )))
    }
}

impl Locked<'_> {
    /// Closes the Run's open step, if it has one. If that is `overdue`, a person may have worked meanwhile.
    fn close_own_step(&self, overdue: bool) -> Result<bool> {
        let Some(mut step) = self.own_open_step()? else { return Ok(false) };
        step.credit.uncertain |= overdue;
        self.close_step(step, if overdue { Status::Interrupted } else { Status::Completed }).map(|_| true)
    }
}
