//! Differences as patches, coloured for a terminal and exact for a pipe.

use std::io::{self, IsTerminal, Write};

use backtrail_core::{Comparison, LineCount, LineKind, PatchLine, printable};
use console::{Style, style};
use serde::Serialize;

use super::words;
use crate::failure::Result;
use crate::ui::Ui;

/// Prints `result`, of which `comparison` is part, followed by the patches or with `stat` only their sizes.
pub fn report(ui: &mut Ui, result: &impl Serialize, comparison: &Comparison<'_>, stat: bool) -> Result {
    #[derive(Serialize)]
    struct WithChanges<'a, T, C> {
        #[serde(flatten)]
        result: &'a T,
        changes: C,
    }

    if ui.is_json() && stat {
        return Ok(ui.json(&WithChanges { result, changes: &comparison.changes })?);
    }
    if ui.is_json() {
        let changes = comparison.patches(u64::MAX).collect::<backtrail_core::Result<Vec<_>>>()?;
        return Ok(ui.json(&WithChanges { result, changes })?);
    }
    for repository in &comparison.repositories {
        let place =
            if repository.path.is_root() { "Git".into() } else { format!("Git in {}", repository.path) };
        let [from, to] =
            [&repository.from, &repository.to].map(|side| side.as_deref().unwrap_or("no repository"));
        let moved = (from != to).then(|| format!("{from} -> {to}"));
        let what: Vec<_> =
            moved.into_iter().chain(repository.index_changed.then(|| "the index changed".into())).collect();
        if !what.is_empty() {
            writeln!(ui, "{}", style(format!("# {place}: {}", what.join("; "))).dim())?;
        }
    }
    let for_terminal = io::stdout().is_terminal() || console::colors_enabled();
    let mut counts = Vec::new();
    for patch in comparison.patches(u64::MAX) {
        let patch = patch?;
        if stat {
            counts.push(patch.line_count());
            let note = patch.absence().unwrap_or_else(|| words::lines(patch.line_count()));
            writeln!(ui, "{}", format!("{}  {note}", super::plan::change(&patch.change)).trim_end())?;
        } else {
            patch.unified(&mut |line| if for_terminal { coloured(ui, line) } else { line.write_to(ui) })?;
        }
    }
    if counts.len() > 1 {
        writeln!(
            ui,
            "{} {}",
            words::count(counts.len() as u64, "path"),
            words::lines(counts.into_iter().sum::<LineCount>())
        )?;
    }
    Ok(())
}

fn coloured(out: &mut impl Write, line: PatchLine<'_>) -> io::Result<()> {
    match line {
        PatchLine::Header(text) => writeln!(out, "{}", style(text).bold()),
        PatchLine::Range(text) => writeln!(out, "{}", style(text).cyan()),
        PatchLine::Text(kind, text) => {
            let (colour, text) = match kind {
                LineKind::Context => (Style::new(), text.strip_suffix(b"\r").unwrap_or(text)),
                LineKind::Removed => (Style::new().red(), text),
                LineKind::Added => (Style::new().green(), text),
            };
            writeln!(
                out,
                "{}",
                colour.apply_to(format_args!("{}{}", kind.sign(), printable(text).with_tabs()))
            )
        }
        PatchLine::Unterminated => line.write_to(out),
    }
}
