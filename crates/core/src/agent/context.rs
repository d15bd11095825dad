//! Notices that an agent has lost its context, and hands it a brief at the first event that can carry one.

use super::{Action, AgentEvent, Memory, Moment, Reply};
use crate::ledger::Session;
use crate::text::prompt_from;
use crate::{Result, Timestamp, Workspace};

impl AgentEvent {
    /// For a call that may write a handoff: its text if it is beginning, and `None` if it is over.
    pub(super) fn handoff_call(&self) -> Option<Option<&str>> {
        let (Moment::CallBegins(call) | Moment::CallEnds { call, .. }) = &self.moment else { return None };
        let (Action::Command(text) | Action::Other(text)) = &call.action else { return None };
        (text.contains("backtrail") && text.contains("handoff"))
            .then(|| matches!(self.moment, Moment::CallBegins(_)).then_some(&**text))
    }
}

impl Workspace {
    /// Notes what `event` says of the session's context, and returns whether a brief is due in the reply.
    pub(super) fn follow_context(&self, event: &AgentEvent, session: &Session) -> Result<bool> {
        let compaction = if let Memory::CompactedAt(mark) = &event.memory {
            Some(mark)
        } else {
            session.last_compaction.as_ref()
        };
        let is_due = session.is_brief_due
            || event.memory == Memory::Lost
            || compaction != session.last_compaction.as_ref();
        let is_over =
            matches!(event.moment, Moment::TurnEnds | Moment::Prompt(_)) && session.handoff_call.is_some();
        if is_due || is_over || event.handoff_call().is_some() {
            self.change_session(event, |session| {
                (session.is_brief_due, session.last_compaction) = (is_due, compaction.cloned());
                if let Some(call) = event.handoff_call().or(is_over.then_some(None)) {
                    session.handoff_call = call.map(|text| (Timestamp::now(), prompt_from(text)));
                }
            })?;
        }
        Ok(is_due && event.takes_context)
    }

    pub(super) fn add_brief(&self, event: &AgentEvent, session: &Session, reply: &mut Reply) -> Result<()> {
        let parts: Vec<_> =
            self.handoffs().brief_for(session).into_iter().chain(reply.for_agent.take()).collect();
        reply.for_agent = (!parts.is_empty()).then(|| parts.join("\n"));
        self.change_session(event, |session| session.is_brief_due = false).map(drop)
    }
}
