//! Prompts as turns, and what an agent and its user are told when one begins.

use std::collections::BTreeSet;
use std::time::Duration;

use backtrail_snapshot::diff::changes;
use backtrail_snapshot::{PathSet, printable};
use backtrail_store::Staging;

use super::{AgentEvent, Moment, Reply};
use crate::ledger::{Credit, Session, Step, TurnRecord};
use crate::locked::Locked;
use crate::text::{prompt_from, title_from};
use crate::{Result, Run, Status, Timestamp, TransactionKind, Turn, TurnId, Workspace};

/// The same words within this time are one prompt that two hooks have reported.
const ECHO: Duration = Duration::from_secs(3);
const MOST_PROMPTS_IN_A_TURN: usize = 20;
const MOST_FILES_TOLD: usize = 15;

impl Workspace {
    pub(super) fn begin_turn(&self, event: &AgentEvent, text: &str, reply: &mut Reply) -> Result<()> {
        self.home().remember_root(event, self.root());
        // The turn comes first: even if no checkpoint can be taken, later steps must not count into the one before.
        let Some(Session { told_until, .. }) =
            self.project.write_unsynced(|_| self.note_prompt(event, text))?
        else {
            return Ok(());
        };
        let locked = self.lock()?;
        if let Some(mut overdue) = locked.own_open_step()? {
            overdue.credit.uncertain = true;
            locked.close_step(overdue, Status::Interrupted)?;
        }
        reply
            .for_user
            .extend(self.gaps().iter().rev().find(|gap| gap.at >= told_until).map(|gap| gap.warning()));
        // A watcher cannot see every kind of write, so each turn begins by looking at everything.
        locked.record_present(true)?;
        reply.for_agent = self.news_since(told_until)?;
        self.change_session(event, |session| session.told_until = Timestamp::now())?;
        self.project.warn_of_quota()
    }

    /// Returns the session if the prompt begins a turn, and adds it to the current turn if not.
    fn note_prompt(&self, event: &AgentEvent, text: &str) -> Result<Option<Session>> {
        let (ledger, prompt) = (self.ledger(), prompt_from(text));
        let Some(session) = ledger.session(&event.session_key())? else { return Ok(None) };
        let is_echo = |turn: &TurnRecord| {
            !session.turn_is_over && turn.prompts.last() == Some(&prompt) && turn.turn.created_at.age() < ECHO
        };
        match self
            .current_turn(&session)?
            .filter(|turn| turn.key == event.turn && (turn.key.is_some() || is_echo(turn)))
        {
            None => self.add_turn(event, session, title_from(text), vec![prompt]).map(Some),
            Some(turn)
                if turn.prompts.last() == Some(&prompt) || turn.prompts.len() == MOST_PROMPTS_IN_A_TURN =>
            {
                Ok(None)
            }
            Some(mut turn) => {
                turn.prompts.push(prompt);
                ledger.put_turn(&turn).map(|()| None)
            }
        }
    }

    /// The turn that a call belongs to. After the end of one, that is a new one whose prompt was missed.
    pub(super) fn turn_for_call(&self, event: &AgentEvent, session: Session) -> Result<Option<TurnId>> {
        if !session.turn_is_over
            || self.current_turn(&session)?.is_some_and(|turn| turn.key.is_some() && turn.key == event.turn)
        {
            return Ok(session.turn);
        }
        self.project.write_unsynced(|ledger| match ledger.session(&session.key)?.unwrap_or(session) {
            session if session.turn_is_over => {
                Ok(self.add_turn(event, session, "(its prompt was not seen)".into(), Vec::new())?.turn)
            }
            session => Ok(session.turn),
        })
    }

    fn current_turn(&self, session: &Session) -> Result<Option<TurnRecord>> {
        Ok(session.turn.map(|turn| self.ledger().turn_record(turn)).transpose()?.flatten())
    }

    fn add_turn(
        &self,
        event: &AgentEvent,
        session: Session,
        title: String,
        prompts: Vec<String>,
    ) -> Result<Session> {
        let ledger = self.ledger();
        let turn =
            Turn { id: ledger.next_turn_id()?, run_id: session.run, title, created_at: Timestamp::now() };
        let session = Session { turn: Some(turn.id), turn_is_over: false, ..session };
        ledger.put_turn(&TurnRecord { turn, key: event.turn.clone(), prompts })?;
        ledger.update_run(&Run { workspace_id: self.id(), ..self.run().clone() })?;
        ledger.put_session(&session).map(|()| session)
    }

    /// Returns the session as it was.
    pub(super) fn change_session(
        &self,
        event: &AgentEvent,
        change: impl FnOnce(&mut Session),
    ) -> Result<Option<Session>> {
        self.project.write_unsynced(|ledger| {
            let Some(mut session) = ledger.session(&event.session_key())? else { return Ok(None) };
            let before = session.clone();
            change(&mut session);
            ledger.put_session(&session).map(|()| Some(before))
        })
    }

    pub(super) fn end_turn(&self, event: &AgentEvent) -> Result<()> {
        let running = self
            .change_session(event, |session| session.turn_is_over = true)?
            .filter(|session| !session.turn_is_over);
        let locked = self.lock()?;
        match locked.own_open_step()? {
            Some(mut step) => {
                // A session may have stood idle for hours, while a person worked.
                step.credit.uncertain |= event.moment == Moment::SessionEnds && !self.is_at_work(&step);
                locked.close_step(step, Status::Completed)?;
            }
            None => locked.record_present(false)?,
        }
        running.and_then(|session| session.turn).map_or(Ok(()), |turn| locked.record_unseen(turn))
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
            "Since the last prompt, files were changed with Backtrail ({latest}{earlier}).\n\
             What this conversation holds of these files is out of date: {}",
            listed.join(", ")
        )))
    }
}

impl Locked<'_> {
    /// Makes a step of what a watcher cannot see, such as a write through a hard link from outside.
    fn record_unseen(&self, turn: TurnId) -> Result<()> {
        let Some(head) = self.ledger().head(self.id())?.filter(|_| self.has_watcher()) else { return Ok(()) };
        let credit = Credit { anything: true, uncertain: true, ..Credit::default() };
        let mut step = Step::begin(
            self.run().id,
            TransactionKind::CommandBatch,
            "found at the end of the turn".into(),
            Status::Prepared,
            &head,
            credit,
        );
        step.transaction.turn_id = Some(turn);
        self.record_present(true)?;
        if self.ledger().head(self.id())?.is_some_and(|now| now.tree != head.tree) {
            self.add_late_step(&mut step)?;
            self.close_step(step, Status::Completed)?;
        }
        Ok(())
    }
}
