//! The user's own words in an agent's history, read as a stream. Records that are not known are passed over.

mod finding;
mod gemini;
mod lines;
mod opencode;
mod records;

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;

use serde::Serialize;

pub(crate) use self::gemini::last_compaction;

/// One thing that the user said.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UserTurn {
    /// The words.
    pub text: String,
    /// As the history gives it; empty if it gives none.
    pub timestamp: String,
}

/// One session's history.
#[derive(Clone, Debug)]
pub struct Transcript {
    /// A file of JSON lines, OpenCode's database, or what `opencode export` printed.
    pub path: PathBuf,
    /// Which session, for a database that holds many.
    pub session: Option<String>,
}

type Receive<'a> = &'a mut dyn FnMut(UserTurn) -> io::Result<()>;

impl Transcript {
    /// Hands over each turn in order, and returns the number of lines that are not JSON.
    pub fn read(&self, receive: Receive<'_>) -> io::Result<u64> {
        let mut file = BufReader::with_capacity(256 << 10, File::open(&self.path)?);
        if file.fill_buf()?.starts_with("\u{feff}".as_bytes()) {
            file.consume(3);
        }
        let start = file.fill_buf()?;
        if start.starts_with(b"SQLite format 3\0") {
            opencode::read_database(&self.path, self.session.as_deref(), receive).map(|()| 0)
        } else if start
            .trim_ascii_start()
            .strip_prefix(b"{")
            .is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\"info\""))
        {
            opencode::read_export(file, receive).map(|()| 0)
        } else {
            records::read(file, receive)
        }
    }
}

/// `text` without the spans of `tag`.
pub(crate) fn without_tag(text: &str, tag: &str) -> String {
    let (opening, closing) = (format!("<{tag}>"), format!("</{tag}>"));
    let (mut kept, mut rest) = (String::new(), text);
    while let Some((before, (_, after))) =
        rest.split_once(&opening).and_then(|(before, inside)| Some((before, inside.split_once(&closing)?)))
    {
        kept += before;
        rest = after;
    }
    kept + rest
}
