//! OpenCode keeps every session in one SQLite database, and can export one as JSON.

use std::io::{self, Read};
use std::path::Path;

use rusqlite::{Connection, OpenFlags};
use serde::Deserialize;

use super::{Receive, UserTurn};

fn open(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

pub fn has_session(path: &Path, session: &str) -> bool {
    open(path)
        .and_then(|database| {
            database.query_row("SELECT 1 FROM session WHERE lower(id) = lower(?)", [session], |_| Ok(()))
        })
        .is_ok()
}

/// Without a `session`, the newest that is not a subagent's.
pub fn read_database(path: &Path, session: Option<&str>, receive: Receive<'_>) -> io::Result<()> {
    const TURNS: &str = "
        SELECT message.time_created, (
            SELECT group_concat(data ->> 'text', char(10) ORDER BY id) FROM part
            WHERE message_id = message.id AND data ->> 'type' = 'text' AND data ->> 'synthetic' IS NOT 1
        )
        FROM message WHERE data ->> 'role' = 'user' AND session_id = (
            SELECT id FROM session WHERE parent_id IS NULL AND lower(id) = lower(coalesce(?, id)) ORDER BY time_created DESC
        )
        ORDER BY time_created, id";
    let database = open(path).map_err(io::Error::other)?;
    let mut query = database.prepare(TURNS).map_err(io::Error::other)?;
    let mut rows = query
        .query_map([session], |row| Ok((row.get(0)?, row.get::<_, Option<String>>(1)?)))
        .map_err(io::Error::other)?;
    rows.try_for_each(|row| {
        row.map_err(io::Error::other).and_then(|(at, text)| pass_on(at, &text.unwrap_or_default(), receive))
    })
}

fn pass_on(milliseconds: Option<i64>, text: &str, receive: Receive<'_>) -> io::Result<()> {
    let at = milliseconds.and_then(|milliseconds| jiff::Timestamp::from_millisecond(milliseconds).ok());
    if text.trim().is_empty() {
        Ok(())
    } else {
        receive(UserTurn {
            text: text.trim().into(),
            timestamp: at.map(|at| at.to_string()).unwrap_or_default(),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Exported {
    info: Info,
    messages: Vec<Typed>,
    parts: Vec<Part>,
}

/// What is kept of a message once it has been read: its time, and the user's words if it is the user's.
#[derive(Deserialize)]
#[serde(from = "Exported")]
struct Typed(Option<i64>, String);

impl From<Exported> for Typed {
    fn from(Exported { info, parts, .. }: Exported) -> Self {
        let typed =
            parts.iter().filter(|part| info.role == "user" && part.r#type == "text" && !part.synthetic);
        Self(info.time.created, typed.map(|part| part.text.to_string()).collect::<Vec<_>>().join("\n"))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    role: String,
    #[serde(rename = "parentID")]
    parent_id: Option<String>,
    time: Time,
}

#[derive(Default, Deserialize)]
struct Time {
    created: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Part {
    r#type: String,
    text: bstr::BString,
    synthetic: bool,
}

/// The user's words are held until the end.
pub fn read_export(source: impl Read, receive: Receive<'_>) -> io::Result<()> {
    let Exported { info, messages, .. } = serde_json::from_reader(source)?;
    messages
        .iter()
        .filter(|_| info.parent_id.is_none())
        .try_for_each(|Typed(at, text)| pass_on(*at, text, receive))
}
