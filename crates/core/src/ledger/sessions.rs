//! Agents' sessions and their turns.

use serde::{Deserialize, Serialize};

use super::{Json, Ledger, Turn};
use crate::{Result, RunId, Timestamp, TurnId};

/// What is remembered of one agent's session between its hooks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Session {
    /// The agent's name and its id for the session, joined by a colon.
    pub key: String,
    pub run: RunId,
    pub turn: Option<TurnId>,
    pub turn_is_over: bool,
    /// The agent and its user have been told of what happened before this.
    pub told_until: Timestamp,
    /// It has lost its context, and no event since could carry a brief.
    pub is_brief_due: bool,
    /// The agent's mark of the last compaction that has been noticed.
    pub last_compaction: Option<String>,
    /// When it began a call that may write a handoff, and that call's text.
    pub handoff_call: Option<(Timestamp, String)>,
    /// The handoffs that it has resolved, and so works under.
    pub resumed: Vec<backtrail_handoff::Identifier>,
}

impl Session {
    /// The agent's id for it.
    pub fn id(&self) -> &str {
        self.key.split_once(':').map_or("", |(_, id)| id)
    }
}

/// A turn, with what only the engine needs to know of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TurnRecord {
    #[serde(flatten)]
    pub turn: Turn,
    /// The agent's id for it.
    pub key: Option<String>,
    /// The user's words, with credentials masked.
    pub prompts: Vec<String>,
}

impl Ledger<'_> {
    pub fn session(self, key: &str) -> Result<Option<Session>> {
        self.record("SELECT record FROM sessions WHERE key = ?", [key])
    }

    pub fn sessions(self) -> Result<Vec<Session>> {
        self.records("SELECT record FROM sessions", ())
    }

    pub fn put_session(self, session: &Session) -> Result<()> {
        self.change(
            "INSERT OR REPLACE INTO sessions VALUES (?, ?, ?)",
            (&session.key, session.run, Json(session)),
        )
    }

    pub fn next_turn_id(self) -> Result<TurnId> {
        self.next_number("turns").map(TurnId)
    }

    pub fn turn_record(self, id: TurnId) -> Result<Option<TurnRecord>> {
        self.record("SELECT record FROM turns WHERE id = ?", [id])
    }

    /// Oldest first.
    pub fn turns_of(self, run: RunId) -> Result<Vec<TurnRecord>> {
        self.records("SELECT record FROM turns WHERE run = ? ORDER BY id", [run])
    }

    pub fn put_turn(self, record: &TurnRecord) -> Result<()> {
        self.change(
            "INSERT OR REPLACE INTO turns VALUES (?, ?, ?)",
            (record.turn.id, record.turn.run_id, Json(record)),
        )
    }

    /// Forgets those of `emptied` that have no steps left, and the stepless turns of Runs that are gone.
    /// A session's current turn stays, since its next step will name it.
    pub fn remove_turns(self, emptied: impl IntoIterator<Item = TurnId>) -> Result<()> {
        const UNUSED: &str = "NOT EXISTS (SELECT 1 FROM transactions WHERE turn = turns.id)";
        const PAST: &str = "'t' || id NOT IN (SELECT coalesce(record ->> 'turn', '') FROM sessions)";
        emptied.into_iter().try_for_each(|turn| {
            self.change(&format!("DELETE FROM turns WHERE id = ? AND {UNUSED} AND {PAST}"), [turn])
        })?;
        self.change(&format!("DELETE FROM turns WHERE run NOT IN (SELECT id FROM runs) AND {UNUSED}"), ())
    }
}
