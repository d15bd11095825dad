//! Results as text for people. Whatever a user or an agent wrote goes through `printable` first.

pub mod coverage;
pub mod diff;
pub mod draft;
pub mod plan;
pub mod timeline;
pub mod words;

use std::io::{self, Write};

use backtrail_agents::FileEdit;
use backtrail_core::{Error, printable, printable_path};
use console::style;

/// Lists that only give an idea show this many lines.
pub const SHORT_LIST: usize = 20;

pub fn error(out: &mut impl Write, error: &Error) -> io::Result<()> {
    writeln!(out, "{} {}", style("error:").for_stderr().red().bold(), error.message)?;
    if error.conflicts.len() > 1 || error.conflicts.iter().any(|conflict| !conflict.clashes.is_empty()) {
        plan::conflicts(out, &error.conflicts, SHORT_LIST, console::colors_enabled_stderr())?;
    }
    writeln!(out, "{} {}", style("hint:").for_stderr().cyan().bold(), error.hint)
}

pub fn file_edits(out: &mut impl Write, edits: &[FileEdit]) -> io::Result<()> {
    edits.iter().try_for_each(|edit| {
        writeln!(out, "{}, in {}:", style(edit.agent.title()).bold(), printable_path(&edit.path))?;
        edit.summary.lines().try_for_each(|line| writeln!(out, "  {}", printable(line)))
    })
}

/// Writes the first `most` items, and then how many more there are.
pub fn some_of<W: Write, T>(
    out: &mut W,
    items: &[T],
    most: usize,
    mut line: impl FnMut(&mut W, &T) -> io::Result<()>,
) -> io::Result<()> {
    items.iter().take(most).try_for_each(|item| line(out, item))?;
    match items.len().saturating_sub(most) {
        0 => Ok(()),
        more => writeln!(out, "  … and {} more", words::number(more as u64)),
    }
}
