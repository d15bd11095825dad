//! What Backtrail does when an agent's hook fires: one Run for each session, a turn for each prompt, a step for
//! each tool call. Events overlap, repeat and go missing, and none of that may lose a change.

mod calls;
mod event;
mod gaps;
mod turns;

use std::path::Path;

pub use self::event::{Action, AgentEvent, Moment, ToolCall};
pub use self::gaps::Gap;
use crate::ledger::Session;
use crate::text::check_label;
use crate::{Home, Place, Result, Run, Timestamp, Workspace};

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
        let Some(place) = event.place().filter(|_| !event.is_own_call()) else { return Ok(Reply::default()) };
        let Some(workspace) = self.find(&place)? else { return Ok(Reply::default()) };
        // `backtrail exec` already holds a step around this whole agent.
        if self
            .environment()
            .get(Workspace::STEP_VARIABLE)
            .is_some_and(|inside| *inside == *workspace.step_marker())
        {
            return Ok(Reply::default());
        }
        check_label("a session's id", &event.session)?;
        let (workspace, session) = workspace.session(event)?;
        let mut reply = Reply::default();
        match &event.moment {
            Moment::Start => {}
            Moment::Prompt { text, key } => {
                workspace.begin_turn(session, text, key.as_deref(), &mut reply)?
            }
            Moment::CallBegins(call) => workspace.begin_call(&session, call, &event.folder)?,
            Moment::CallEnds { call, announced } => {
                workspace.finish_call(&session, call, *announced, &event.folder)?
            }
            Moment::CallsOver(ids) => workspace.drop_calls(ids)?,
            Moment::TurnEnds => workspace.end_turn()?,
        }
        reply.for_user.extend(self.take_notices());
        Ok(Reply { workspace: Some(workspace), ..reply })
    }
}

impl AgentEvent {
    /// Where the event's changes fall: with the file that a tool names, else in the agent's folder.
    fn place(&self) -> Option<Place> {
        let file = match &self.moment {
            Moment::CallBegins(call) | Moment::CallEnds { call, .. } => call.files().first(),
            _ => None,
        };
        let start = file.map_or_else(|| self.folder.clone(), |file| self.folder.join(file));
        start.ancestors().find(|folder| folder.is_dir()).map(Path::to_owned).map(Place::Near)
    }
}

impl Workspace {
    /// This workspace as the session's Run sees it. The Run is made when the session is first heard of.
    fn session(&self, event: &AgentEvent) -> Result<(Self, Session)> {
        let key = format!("{}:{}", event.agent, event.session);
        let session = match self.ledger().session(&key)? {
            Some(session) => session,
            None => self.project.write_unsynced(|ledger| {
                if let Some(session) = ledger.session(&key)? {
                    return Ok(session);
                }
                let run = ledger.add_run(Run::new(self.id(), &event.agent))?.id;
                let session = Session { key: key.clone(), run, turn: None, told_until: Timestamp::now() };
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
