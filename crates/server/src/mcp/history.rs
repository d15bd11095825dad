//! The tools that look at history, and the one that adds to it.

use backtrail_core::{Capture, Code, Error, Event, Result, Status, TimelinePage, TimelineQuery};
use schemars::JsonSchema;
use serde::Deserialize;

use super::text::{self, FULL_REPLY};
use super::tool::{Call, Effect, Tool, in_workspace};

const USUAL_EVENTS: usize = 20;
const MOST_EVENTS: usize = 40;
/// In bytes, so that a full page with its turns fits a reply.
const LONGEST_TITLE: usize = 130;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "timeline",
            Effect::Reads,
            "List this folder's turns, steps and checkpoints, newest first, with who made each and which files it changed.",
            timeline,
        ),
        Tool::new(
            "diff",
            Effect::Reads,
            "Show changes as a unified diff: those of one step, turn or checkpoint (`of`), those of a draft (`draft`), or those between two checkpoints (`from`, `to`). With no arguments, what has changed since the newest checkpoint.",
            diff,
        ),
        Tool::new(
            "read_file",
            Effect::Reads,
            "Read a text file as it was at a checkpoint, even if it has been deleted or was never committed.",
            read_file,
        ),
        Tool::new(
            "capture",
            Effect::Records,
            "Take a checkpoint now. Give it a title before risky work, so that it is easy to name and never expires.",
            capture,
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TimelineArguments {
    /// From 1 to 40; by default 20.
    limit: Option<usize>,
    /// Only what has each of these words in its prompt, its command or a changed path.
    #[serde(default)]
    search: String,
    /// Only what changed these files or folders.
    #[serde(default)]
    paths: Vec<String>,
    /// From the last line of the reply before, for older history.
    page: Option<TimelinePage>,
}

fn timeline(
    call: &Call<'_>,
    TimelineArguments { limit, search, paths, page }: TimelineArguments,
) -> Result<String> {
    let workspace = call.workspace()?;
    let (limit, paths) =
        (limit.unwrap_or(USUAL_EVENTS).clamp(1, MOST_EVENTS), in_workspace(&workspace, &paths)?);
    let timeline =
        workspace.timeline(&TimelineQuery { limit, paths, search, page: page.unwrap_or_default() })?;
    let (mut lines, mut open_turn) = (Vec::new(), None);
    for event in &timeline.events {
        if let Some(turn) =
            timeline.turns.iter().find(|turn| Some(turn.id) == event.turn_id && open_turn != event.turn_id)
        {
            lines.push(format!("Turn {} by {}: {}", turn.id, event.who, short(&turn.title)));
        }
        open_turn = event.turn_id;
        lines.push(line(event));
    }
    lines.extend(timeline.events.is_empty().then(|| "Nothing matches.".into()));
    lines.extend(timeline.next_page.map(|page| format!("[There is more; call again with page=\"{page}\".]")));
    Ok(lines.join("\n"))
}

fn line(event: &Event) -> String {
    let names =
        event.step_id.map(|id| id.to_string()).into_iter().chain(event.checkpoint_id.map(|id| id.short()));
    let state = match event.status {
        _ if event.undone => " (undone)".into(),
        None | Some(Status::Completed) => String::new(),
        Some(status) => format!(" ({status})"),
    };
    let (indent, who) =
        if event.turn_id.is_some() { ("  ", String::new()) } else { ("", format!(" {}", event.who)) };
    format!(
        "{indent}{} {}{who}: {}{state} [{}]",
        names.collect::<Vec<_>>().join(" "),
        event.at,
        short(&event.title),
        short(&text::summary(&event.summary))
    )
}

fn short(title: &str) -> String {
    title[..title.floor_char_boundary(LONGEST_TITLE)].replace(char::is_control, " ")
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DiffArguments {
    /// A step (s7), a turn (t2) or a checkpoint.
    of: Option<String>,
    /// A draft's label.
    draft: Option<String>,
    /// With `draft`, one of its extra roots.
    root: Option<String>,
    /// The older checkpoint; by default the newest.
    from: Option<String>,
    /// The newer checkpoint; by default the files as they are.
    to: Option<String>,
    /// Only these files or folders.
    #[serde(default)]
    paths: Vec<String>,
    /// Lists the files without their lines.
    #[serde(default)]
    names_only: bool,
    /// Leaves out this many files, to go on from a reply that was full.
    #[serde(default)]
    skip: usize,
}

fn diff(
    call: &Call<'_>,
    DiffArguments { of, draft, root, from, to, paths, names_only, skip }: DiffArguments,
) -> Result<String> {
    let workspace = call.workspace()?;
    let paths = in_workspace(&workspace, &paths)?;
    let comparison = match (of, draft, from.is_some() || to.is_some()) {
        (None, None, _) => workspace.compare(from.as_deref(), to.as_deref(), &paths)?,
        (Some(name), None, false) => workspace.show(&name, &paths)?.comparison,
        (None, Some(draft), false) => {
            let own =
                text::patches(workspace.draft_diff(&draft, root.as_deref(), &paths)?, skip, names_only)?;
            return Ok(text::list(
                "It also lands in these, each of which can be given as `root`",
                &workspace.draft_extra_roots(&draft)?,
                Clone::clone,
            ) + &own);
        }
        _ => {
            return Err(Error::new(
                Code::InvalidArgument,
                "`of`, `draft` and `from` or `to` exclude each other",
                "give one of them",
            ));
        }
    };
    text::patches(comparison, skip, names_only)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FileArguments {
    /// The checkpoint, such as before:s7.
    checkpoint: String,
    /// The file.
    path: String,
    /// The byte to begin at, to go on from a reply that was full.
    #[serde(default)]
    offset: usize,
}

fn read_file(call: &Call<'_>, FileArguments { checkpoint, path, offset }: FileArguments) -> Result<String> {
    let workspace = call.workspace()?;
    let file = workspace.read(&checkpoint, &in_workspace(&workspace, &[path])?[0])?.unless_secret()?;
    let Some(text) = str::from_utf8(&file.bytes).ok().filter(|text| !text.contains('\0')) else {
        let hint = format!(
            "`backtrail cat {} {}` writes its bytes",
            file.checkpoint_id.short(),
            file.path.for_shell()
        );
        return Err(Error::new(Code::InvalidArgument, format!("{} is not UTF-8 text", file.path), hint));
    };
    let start = text.floor_char_boundary(offset);
    let end = text.floor_char_boundary(start + FULL_REPLY);
    let more = (end < text.len())
        .then(|| format!("\n[{} more bytes; call again with offset={end}.]", text.len() - end));
    Ok(text[start..end].to_owned() + &more.unwrap_or_default())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CaptureArguments {
    /// A name to find it by.
    title: Option<String>,
}

fn capture(call: &Call<'_>, CaptureArguments { title }: CaptureArguments) -> Result<String> {
    let captured = call.workspace()?.capture(&Capture { title, ..Capture::default() })?;
    let (checkpoint, what) =
        (captured.checkpoint, if captured.created { "Made" } else { "Nothing has changed since" });
    let reasons = text::list("Not all can be brought back", &checkpoint.incomplete_reasons, Clone::clone);
    Ok(format!(
        "{what} checkpoint {}, with {} files.\n{reasons}",
        checkpoint.id.short(),
        checkpoint.entry_count
    ))
}
