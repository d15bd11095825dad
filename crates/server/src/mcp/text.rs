//! Replies as short text, which costs a model less than JSON and always has a bound.

use backtrail_core::{Change, Comparison, Conflict, Error, Result, Summary};

/// In bytes. Agents cut or set aside longer replies.
pub const LONGEST_REPLY: usize = 24_000;
/// Leaves room for the line that says how to get the rest.
pub const FULL_REPLY: usize = LONGEST_REPLY - 1000;
const LONGEST_LIST: usize = 60;
const LARGEST_COMPARED: u64 = 4 << 20;

pub fn bounded(mut reply: String) -> String {
    const CUT: &str = "\n[cut short]";
    if reply.len() > LONGEST_REPLY {
        reply.truncate(reply.floor_char_boundary(LONGEST_REPLY - CUT.len()));
        reply += CUT;
    }
    reply
}

pub fn error(error: &Error) -> String {
    format!("{}: {}\nHint: {}\n{}", error.code, error.message, error.hint, conflicts(&error.conflicts))
}

/// Nothing for an empty list.
pub fn list<T>(heading: &str, items: &[T], line: impl Fn(&T) -> String) -> String {
    let lines = items.iter().take(LONGEST_LIST).map(|item| format!("  {}\n", line(item)));
    let more = (items.len() > LONGEST_LIST).then(|| format!("  and {} more\n", items.len() - LONGEST_LIST));
    (!items.is_empty()).then(|| format!("{heading}:\n")).into_iter().chain(lines).chain(more).collect()
}

pub fn change(change: &Change) -> String {
    format!("{} {}", change.kind.verb(), change.place())
}

pub fn conflicts(conflicts: &[Conflict]) -> String {
    list("Conflicts", conflicts, |conflict| format!("{}: {}", conflict.path, conflict.reason))
}

pub fn summary(Summary { files, paths, lines, git }: &Summary) -> String {
    let mut parts: Vec<_> = paths.iter().map(ToString::to_string).collect();
    parts.extend((*files > paths.len() as u64).then(|| format!("{files} files in all")));
    parts.extend(lines.filter(|_| *files > 0).map(|lines| format!("+{} -{}", lines.added, lines.removed)));
    parts.extend(git.then(|| "Git".into()));
    if parts.is_empty() { "no change".into() } else { parts.join(", ") }
}

/// As many patches as fit, after the first `skip`.
pub fn patches(mut comparison: Comparison<'_>, skip: usize, only_names: bool) -> Result<String> {
    let (total, mut reply) = (comparison.changes.len(), String::new());
    comparison.changes.drain(..skip.min(total));
    for (position, patch) in (skip..).zip(comparison.patches(LARGEST_COMPARED)) {
        let (patch, mut bytes) = (patch?, Vec::new());
        if only_names {
            let size = patch
                .absence()
                .unwrap_or_else(|| format!("+{} -{}", patch.line_count().added, patch.line_count().removed));
            bytes = format!("{} ({size})\n", change(&patch.change)).into();
        } else {
            patch.unified(&mut |line| line.write_to(&mut bytes)).expect("writing to memory cannot fail");
        }
        let text = String::from_utf8_lossy(&bytes);
        if reply.len() + text.len() <= FULL_REPLY {
            reply += &text;
        } else if reply.is_empty() {
            reply = format!(
                "{}\n[The rest of this file's patch is left out; `read_file` gives either version.]\n",
                &text[..text.floor_char_boundary(FULL_REPLY)]
            );
        } else {
            return Ok(reply
                + &format!(
                    "[{} more of {total} files; call again with skip={position}.]",
                    total - position
                ));
        }
    }
    Ok(if reply.is_empty() {
        format!("{total} files differ{}.", if skip > 0 { ", all of which were skipped" } else { "" })
    } else {
        reply
    })
}
