//! Gemini's history is a log of changes, in which a compaction is marked only by a stock reply.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use bstr::ByteSlice;

use super::records::Record;
use super::{Receive, UserTurn, without_tag};

/// What the model is made to answer to its own summary.
const STOCK_REPLY: &str = "Got it. Thanks for the additional context!";
/// A compaction further back than this has been noticed by an earlier hook.
const SEARCHED_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub struct Chat {
    /// A user's message waits here, since the next one may show it to be a summary.
    waiting: Option<UserTurn>,
    ids: HashSet<String>,
    said: HashSet<blake3::Hash>,
    /// The time of the last compaction, which the copies of the kept turns also have.
    compacted_at: Option<String>,
}

impl Chat {
    pub fn take(&mut self, record: Record, receive: Receive<'_>) -> io::Result<()> {
        let (text, timestamp) = (record.content.unwrap_or_default().0, record.timestamp.unwrap_or_default());
        if record.r#type == "gemini" && text == STOCK_REPLY {
            (self.waiting, self.compacted_at) = (None, Some(timestamp));
            return Ok(());
        }
        self.finish(receive)?;
        let text = ["hook_context", "session_context"]
            .iter()
            .fold(text, |text, tag| without_tag(&text, tag))
            .trim()
            .to_owned();
        let is_injected =
            text.is_empty() || text.starts_with("System: ") || text.contains("<state_snapshot>");
        if record.r#type == "user" && !is_injected && self.ids.insert(record.id.unwrap_or_default()) {
            let is_a_repeat = !self.said.insert(blake3::hash(text.as_bytes()));
            let is_a_copy =
                is_a_repeat && self.compacted_at.as_ref().is_some_and(|at| is_just_after(at, &timestamp));
            self.waiting = (!is_a_copy).then_some(UserTurn { text, timestamp });
        }
        Ok(())
    }

    pub fn finish(&mut self, receive: Receive<'_>) -> io::Result<()> {
        self.waiting.take().map_or(Ok(()), receive)
    }
}

fn is_just_after(earlier: &str, later: &str) -> bool {
    let [earlier, later] = [earlier, later].map(|time| time.parse::<jiff::Timestamp>().ok());
    earlier.zip(later).is_none_or(|(earlier, later)| later.duration_since(earlier).as_millis() < 250)
}

/// The id of the message that marks the newest compaction in the history at `path`.
pub fn last_compaction(path: &Path) -> Option<String> {
    let (mut file, mut tail) = (path.is_file().then(|| File::open(path).ok())??, Vec::new());
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(SEARCHED_BYTES)))
        .and_then(|_| file.read_to_end(&mut tail))
        .ok()?;
    let at = tail.rfind(format!("\"{STOCK_REPLY}\""))?;
    let line = tail[tail[..at].rfind_byte(b'\n').map_or(0, |end| end + 1)..].lines().next()?;
    serde_json::from_slice::<Record>(line).ok()?.id
}
