//! What Backtrail does when an agent's hook fires: one Run for each session, a turn for each prompt, a step for
//! each tool call. Events overlap, repeat and go missing, and none of that may lose a change.

mod calls;
mod context;
mod event;
mod finding;
mod gaps;
mod turns;

pub use self::event::{Action, AgentEvent, Memory, Moment, ToolCall};
pub use self::gaps::Gap;
use crate::ledger::Session;
use crate::text::check_label;
use crate::{Home, Result, Run, Timestamp, Workspace};

/// What a hook has to pass on.
#[derive(Default)]
pub struct Reply {
    /// For the agent's next request to its model.
    pub for_agent: Option<String>,
    /// For the person.
    pub for_user: Vec<String>,
    /// The workspace that the event was about, if Backtrail protects it.
    pub workspace: Option<Workspace>,
}

impl Home {
    /// Records an agent's event, if it concerns a protected workspace. On an error, call [`Home::note_gap`].
    pub fn hear(&self, event: &AgentEvent) -> Result<Reply> {
        let place =
            if event.is_own_call() && event.handoff_call().is_none() { None } else { self.place_of(event)? };
        let Some(workspace) =
            place.map(|place| self.open(&place)).transpose()?.filter(|found| !found.is_within_command_step())
        else {
            return Ok(Reply::default());
        };
        check_label("a session's id", &event.session)?;
        let (workspace, session) = workspace.session(event)?;
        let mut reply = Reply::default();
        let briefed = workspace.follow_context(event, &session)?.then(|| session.clone());
        match &event.moment {
            Moment::Start => {}
            _ if event.is_own_call() => {}
            Moment::Prompt(text) => workspace.begin_turn(event, text, &mut reply)?,
            Moment::CallBegins(call) => {
                workspace.begin_call(workspace.turn_for_call(event, session)?, call, event.folder())?
            }
            Moment::CallEnds { call, announced: true } => {
                workspace.finish_call(session.turn, call, true, event.folder())?
            }
            Moment::CallEnds { call, .. } => workspace.finish_call(
                workspace.turn_for_call(event, session)?,
                call,
                false,
                event.folder(),
            )?,
            Moment::CallsOver(ids) => workspace.drop_calls(ids)?,
            Moment::TurnEnds | Moment::SessionEnds => workspace.end_turn(event)?,
        }
        briefed.map_or(Ok(()), |session| workspace.add_brief(event, &session, &mut reply))?;
        reply.for_user.extend(self.take_notices());
        Ok(Reply { workspace: Some(workspace), ..reply })
    }
}

impl Workspace {
    /// This workspace as the session's Run sees it. The Run is made when the session is first heard of.
    fn session(&self, event: &AgentEvent) -> Result<(Self, Session)> {
        let key = event.session_key();
        let session = match self.ledger().session(&key)? {
            Some(session) => session,
            None => self.project.write_unsynced(|ledger| {
                if let Some(session) = ledger.session(&key)? {
                    return Ok(session);
                }
                let run = ledger.add_run(Run::new(self.id(), &event.agent))?.id;
                let session = Session {
                    key: key.clone(),
                    run,
                    turn: None,
                    turn_is_over: false,
                    told_until: Timestamp::now(),
                    is_brief_due: false,
                    last_compaction: None,
                    handoff_call: None,
                    resumed: Vec::new(),
                };
                self.home().remember_root(event, self.root());
                ledger.put_session(&session).map(|()| session)
            })?,
        };
        Ok((self.acting_as(self.ledger().run(session.run)?), session))
    }

    /// When `agent` was last heard from in this project.
    pub fn last_heard(&self, agent: &str) -> Result<Option<Timestamp>> {
        let sessions = self.ledger().sessions()?;
        Ok(sessions
            .iter()
            .filter(|session| session.key.split(':').next() == Some(agent))
            .map(|session| session.told_until)
            .max())
    }
}
