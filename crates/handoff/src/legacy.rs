//! Handwritten notes, which are read as context and never as authority.

use std::collections::BTreeMap;
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::intent::READING_MOVES;
use crate::preamble::is_mode;
use crate::rules::{is_pull_request, is_url};
use crate::site::file_in;
use crate::text::read_file;
use crate::{Identifier, Site, Status};

const KEYS: [&str; 12] = [
    "status",
    "next",
    "artifact",
    "mode",
    "order",
    "session",
    "git",
    "created",
    "parents",
    "baseline",
    "taste_test",
    "durable_flags",
];

/// A handwritten note's header.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "named after its lines")]
pub struct LegacyNote {
    pub status: Status,
    pub reason: Option<String>,
    pub next_skill: String,
    pub artifact: Option<String>,
    pub orientation: String,
    pub mode: String,
    pub order: Option<String>,
    pub session: Option<String>,
    pub git: Option<String>,
    pub created: Option<String>,
    pub parents: Option<String>,
    pub baseline: Option<String>,
    pub taste_test: Option<String>,
    pub durable_flags: Option<String>,
    /// All that follows the orientation.
    #[serde(skip)]
    pub body: String,
}

impl LegacyNote {
    pub(crate) fn read(path: &Path) -> Result<Self, String> {
        read_file(path)
            .map_err(|error| error.to_string())
            .and_then(|text| Self::parse(&text))
            .map_err(|problem| format!("{}: {problem}", path.display()))
    }

    /// Reads a note, or says what is wrong with it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (lines, after_fence) = unwrapped(text)?;
        let (mut header, mut rest) = (BTreeMap::new(), &lines[..]);
        while let [line, following @ ..] = rest
            && let Some((key, value)) = keyed(line)
        {
            let is_last = following.first().is_none_or(|next| next.trim().is_empty());
            // A sentence that happens to begin with "mode:" is the orientation.
            if key == "mode"
                && header.contains_key("artifact")
                && !is_mode(value)
                && (is_last || value.contains(' '))
            {
                break;
            }
            match (KEYS.contains(&key), header.insert(key, value)) {
                (false, _) => {
                    return Err(format!("{key}: is not a key of a note; the keys are {}", KEYS.join(", ")));
                }
                (_, Some(_)) => return Err(format!("{key}: is given twice")),
                _ if value.is_empty() && key != "artifact" => return Err(format!("{key}: is empty")),
                _ => rest = following,
            }
        }
        let required =
            |key: &str| header.get(key).copied().ok_or_else(|| format!("{key}: is missing from the header"));
        let optional =
            |key: &str| header.get(key).filter(|value| !value.is_empty()).map(|value| (*value).to_owned());
        let ((status, reason), next, _) =
            (Status::parse(required("status")?)?, required("next")?, required("artifact")?);
        if status != Status::Halt || reason.is_some() {
            status.check(reason.as_deref())?;
        }
        let [orientation, body @ ..] = rest else {
            return Err("an orientation line must follow the header".into());
        };
        let note = Self {
            status,
            reason,
            next_skill: next.trim_start_matches('/').into(),
            artifact: optional("artifact"),
            orientation: orientation.trim().into(),
            mode: optional("mode").unwrap_or_else(|| "single".into()),
            order: optional("order"),
            session: optional("session"),
            git: optional("git"),
            created: optional("created"),
            parents: optional("parents"),
            baseline: optional("baseline"),
            taste_test: optional("taste_test"),
            durable_flags: optional("durable_flags"),
            body: [body, &after_fence].concat().join("\n").trim().into(),
        };
        note.problem().map_or(Ok(note), |problem| Err(problem.into()))
    }

    fn problem(&self) -> Option<&'static str> {
        let only_reads = |item: &str| {
            item.split_whitespace()
                .next()
                .is_some_and(|skill| READING_MOVES.contains(&skill.trim_start_matches('/')))
        };
        if self.orientation.is_empty() {
            Some("the orientation must follow the header directly, with no blank line")
        } else if !is_mode(&self.mode) {
            Some("mode: must be single or parallel")
        } else if self.order.as_deref().is_some_and(|order| !matches!(order, "parallel" | "sequential")) {
            Some("order: must be parallel or sequential")
        } else {
            (self.next_skill.starts_with('[') && !list_items(&self.next_skill).into_iter().all(only_reads))
                .then_some("next: a list may hold only briesearch and culture")
        }
    }
}

/// The lines that hold the header, and for one that stands in a fence, the lines after that.
fn unwrapped(text: &str) -> Result<(Vec<&str>, Vec<&str>), String> {
    let mut lines = text.trim_start().lines().peekable();
    if lines.next_if(|line| line.trim().eq_ignore_ascii_case("## Handoff slug")).is_none() {
        return Ok((lines.collect(), Vec::new()));
    }
    let is_fence =
        |line: &&str| line.len() >= 3 && ['`', '~'].iter().any(|mark| line.chars().all(|next| next == *mark));
    let opening = lines
        .find(|line| !line.trim().is_empty())
        .map(|line| line.trim().trim_end_matches("text").trim_end());
    let fence = opening.filter(is_fence).ok_or("a fence must follow the heading \"Handoff slug\"")?;
    Ok((lines.by_ref().take_while(|line| !line.trim().starts_with(fence)).collect(), lines.collect()))
}

fn keyed(line: &str) -> Option<(&str, &str)> {
    let (key, value) = line.split_once(':')?;
    let is_word =
        !key.is_empty() && key.len() < 32 && key.chars().all(|next| next.is_ascii_lowercase() || next == '_');
    // A known key may also be capitalised, or lack the space after its colon.
    let known = KEYS
        .iter()
        .find(|known| known.eq_ignore_ascii_case(key))
        .copied()
        .filter(|known| *known == key || KEYS[..3].contains(known));
    known
        .or((is_word && (value.is_empty() || value.starts_with(' '))).then_some(key))
        .map(|key| (key, value.trim()))
}

/// The items of `[a, "b"]` or `a, b`. A comma between quotes parts nothing.
fn list_items(list: &str) -> Vec<&str> {
    let mut is_quoted = false;
    let parts = move |next: char| {
        is_quoted ^= next == '"';
        next == ',' && !is_quoted
    };
    list.trim_matches(['[', ']'])
        .split(parts)
        .map(|item| item.trim().trim_matches(['"', '\'']))
        .filter(|item| !item.is_empty())
        .collect()
}

impl Site<'_> {
    /// Why work must not go on from `note`, which lies in the worktree `top`.
    pub(crate) fn reason_to_stop(&self, note: &LegacyNote, top: &Path) -> Option<String> {
        if !note.status.proceeds() {
            return Some(format!("the note says {}", note.status.with(note.reason.as_deref())));
        }
        let artifact = note.artifact.as_deref();
        if note.next_skill == "affinage" {
            if !artifact.is_some_and(|artifact| is_pull_request(artifact) || is_url(artifact)) {
                return Some("affinage needs PR#<n> or a URL as its artifact".into());
            }
        } else if let Some((artifact, problem)) =
            artifact.and_then(|artifact| Some((artifact, file_in(top, artifact).err()?)))
        {
            return Some(format!("the artifact {artifact} {problem}"));
        }
        let is_a_note = |id: Identifier| {
            self.tops().iter().any(|top| self.notes_in(top).join(format!("{id}.md")).is_file())
        };
        let mut parents = note.parents.iter().flat_map(|parents| list_items(parents));
        parents
            .find(|parent| !is_url(parent) && !Identifier::parse(parent).is_some_and(is_a_note))
            .map(|parent| format!("the parent {parent} is not a note"))
    }
}
