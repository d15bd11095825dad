//! The lines of Claude Code's, Codex's and Gemini's histories, which are unlike enough to share one shape.

use std::fmt;
use std::io::{self, BufRead};

use bstr::BString;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::gemini::Chat;
use super::{Receive, UserTurn, lines, without_tag};

/// What Claude Code puts among the user's words.
const INJECTED: [&str; 7] = [
    "system-reminder",
    "ide_opened_file",
    "ide_selection",
    "task-notification",
    "local-command-caveat",
    "local-command-stdout",
    "local-command-stderr",
];
/// Claude Code puts what the user types when rejecting a tool into that tool's result, between these.
const REJECTION: [&str; 2] =
    ["The user doesn't want to proceed with this tool use.", "To tell you how to proceed, the user said:"];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    pub r#type: String,
    pub timestamp: Option<String>,
    pub id: Option<String>,
    pub content: Option<Words>,
    kind: Option<String>,
    message: Option<Box<Record>>,
    attachment: Option<Box<Record>>,
    origin: Option<Box<Record>>,
    prompt: Option<Words>,
    command_mode: Option<String>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    is_sidechain: Option<bool>,
    row_source: Option<String>,
    payload: Option<Payload>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload {
    r#type: String,
    item: Option<Box<Record>>,
    message: Option<Words>,
    thread_source: Option<String>,
}

/// A string, or the text blocks of a list, one to a line.
#[derive(Default)]
pub struct Words(pub String);

pub fn read(mut source: impl BufRead, receive: Receive<'_>) -> io::Result<u64> {
    let (mut held, mut skipped, mut chat) = (Vec::new(), 0, Chat::default());
    while let Some(parsed) = lines::next::<Record>(&mut source, &mut held)? {
        match parsed {
            // In a subagent's file, the "user" is the main agent.
            Ok(record) if record.is_of_a_subagent() => break,
            Ok(record) if record.content.is_some() && record.id.is_some() => chat.take(record, receive)?,
            Ok(record) => record.user_turn().map_or(Ok(()), &mut *receive)?,
            Err(error) => skipped += u64::from(!error.is_data()),
        }
    }
    chat.finish(receive).map(|()| skipped)
}

impl Record {
    fn is_of_a_subagent(&self) -> bool {
        [&self.kind, &self.payload.as_ref().and_then(|payload| payload.thread_source.clone())]
            .iter()
            .any(|kind| kind.as_deref() == Some("subagent"))
    }

    fn is_from_the_user(&self) -> bool {
        let is_injected = [self.is_meta, self.is_compact_summary, self.is_sidechain].contains(&Some(true))
            || self.row_source.as_deref() == Some("harness");
        !is_injected && self.origin.as_ref().is_none_or(|origin| origin.kind.as_deref() == Some("human"))
    }

    fn user_turn(self) -> Option<UserTurn> {
        let text = match &*self.r#type {
            _ if !self.is_from_the_user() => return None,
            "user" => typed_to_claude(&self.message?.content?.0)?,
            "attachment" => {
                let is_prompt = |queued: &Self| {
                    queued.r#type == "queued_command"
                        && queued.command_mode.as_deref().is_none_or(|mode| mode == "prompt")
                };
                typed_to_claude(
                    &self
                        .attachment
                        .filter(|queued| is_prompt(queued) && queued.is_from_the_user())?
                        .prompt?
                        .0,
                )?
            }
            "event_msg" => match self.payload? {
                Payload { r#type, item: Some(item), .. }
                    if r#type == "item_completed" && item.r#type == "UserMessage" =>
                {
                    item.content?.0
                }
                Payload { r#type, message, .. } => message.filter(|_| r#type == "user_message")?.0,
            },
            _ => return None,
        };
        (!text.trim().is_empty())
            .then(|| UserTurn { text: text.trim().into(), timestamp: self.timestamp.unwrap_or_default() })
    }
}

fn typed_to_claude(text: &str) -> Option<String> {
    let text = INJECTED.iter().fold(text.to_owned(), |text, tag| without_tag(&text, tag));
    let text: String =
        text.split_inclusive('\n').filter(|line| !line.starts_with("[Request interrupted by user")).collect();
    let inside =
        |tag: &str| Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0.trim());
    // What follows a slash command is the user's; the bare command says nothing.
    let command = inside("command-args")
        .filter(|words| !words.is_empty())
        .map(|words| format!("{} {words}\n", inside("command-name").unwrap_or_default()));
    let rest = ["command-message", "command-name", "command-args"]
        .iter()
        .fold(text.clone(), |text, tag| without_tag(&text, tag));
    let is_skill =
        |path: &str| path.split_once('\n').is_none_or(|(_, body)| body.trim_start().starts_with("# "));
    let is_output = ["<local-command-", "<bash-input>", "<bash-stdout>", "<bash-stderr>"]
        .iter()
        .any(|opening| rest.trim_start().starts_with(opening));
    (!is_output && !rest.trim().strip_prefix("Base directory for this skill: /").is_some_and(is_skill))
        .then(|| command.unwrap_or_default() + &rest)
}

impl<'de> Deserialize<'de> for Words {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // As bytes, because JavaScript can write half of a surrogate pair. A list is still seen as one.
        deserializer.deserialize_bytes(Self::default())
    }
}

impl<'de> Visitor<'de> for Words {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or a list of blocks")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(String::from_utf8_lossy(bytes).into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut blocks: A) -> Result<Self, A::Error> {
        #[derive(Deserialize)]
        struct Block {
            text: Option<BString>,
            content: Option<Words>,
        }
        let mut texts = Vec::new();
        while let Some(Block { text, content }) = blocks.next_element()? {
            texts.extend(content.and_then(|result| {
                Some(result.0.strip_prefix(REJECTION[0])?.split_once(REJECTION[1])?.1.to_owned())
            }));
            texts.extend(text.map(|text| text.to_string()));
        }
        Ok(Self(texts.join("\n")))
    }
}
