//! Differences in Git's unified format, so that `git apply` and other tools can read them.

use std::io::{self, IsTerminal, Write};
use std::ops::Range;

use backtrail_core::{
    Body, ChangeKind, Comparison, EntryKind, LineCount, LineKind, Patch, RelPath, printable,
};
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
            let note = absence(&patch).unwrap_or_else(|| words::lines(patch.line_count()));
            writeln!(ui, "{}", format!("{}  {note}", super::plan::change(&patch.change)).trim_end())?;
        } else {
            unified(ui, &patch, for_terminal)?;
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

/// Why a patch has no lines to show.
fn absence(patch: &Patch) -> Option<String> {
    match patch.body {
        Body::Text { .. } => None,
        Body::Binary => Some("binary".into()),
        Body::Secret => Some("a secret, whose content is not shown".into()),
        Body::TooLarge => Some("too large to compare".into()),
        Body::NotStored => Some(format!("not stored: {}", patch.change.reason.unwrap_or_default())),
    }
}

fn unified(out: &mut impl Write, patch: &Patch, for_terminal: bool) -> io::Result<()> {
    let change = &patch.change;
    let mut header =
        |lines: String| lines.lines().try_for_each(|line| writeln!(out, "{}", style(line).bold()));
    // A header without lines would make `git apply` write an empty file.
    if change.entry == EntryKind::Folder || !matches!(patch.body, Body::Text { .. } | Body::Binary) {
        let note = absence(patch).map(|note| format!(" ({note})")).unwrap_or_default();
        return header(format!("# {}{note}", console::strip_ansi_codes(&super::plan::change(change))));
    }
    let old_path = change.previous_path.as_ref().unwrap_or(&change.path);
    let (old, new) = (quoted("a/", old_path), quoted("b/", &change.path));
    header(format!("diff --git {old} {new}"))?;
    match change.git_modes() {
        [None, Some(mode)] => header(format!("new file mode {mode:06o}"))?,
        [Some(mode), None] => header(format!("deleted file mode {mode:06o}"))?,
        [Some(old), Some(new)] if old != new => header(format!("old mode {old:06o}\nnew mode {new:06o}"))?,
        _ => {}
    }
    if change.kind == ChangeKind::Rename {
        header(format!("rename from {}\nrename to {}", quoted("", old_path), quoted("", &change.path)))?;
    }
    let [old, new] = [(&change.old, old), (&change.new, new)]
        .map(|(side, name)| if side.is_some() { name } else { "/dev/null".into() });
    let Body::Text { hunks } = &patch.body else {
        return header(format!("Binary files {old} and {new} differ"));
    };
    if !hunks.is_empty() {
        header(format!("--- {old}\n+++ {new}"))?;
    }
    for hunk in hunks {
        writeln!(out, "{}", style(format!("@@ -{} +{} @@", span(&hunk.old), span(&hunk.new))).cyan())?;
        for line in &hunk.lines {
            let (sign, colour) = match line.kind {
                LineKind::Context => (' ', Style::new()),
                LineKind::Removed => ('-', Style::new().red()),
                LineKind::Added => ('+', Style::new().green()),
            };
            let text = line.text.strip_suffix(b"\n").unwrap_or(&line.text);
            if for_terminal {
                let text =
                    text.strip_suffix(b"\r").filter(|_| line.kind == LineKind::Context).unwrap_or(text);
                writeln!(out, "{}", colour.apply_to(format_args!("{sign}{}", printable(text).with_tabs())))?;
            } else {
                [&[sign as u8], text, b"\n"].iter().try_for_each(|part| out.write_all(part))?;
            }
            if !line.text.ends_with(b"\n") {
                writeln!(out, "\\ No newline at end of file")?;
            }
        }
    }
    Ok(())
}

fn span(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => format!("{}", lines.start + 1),
        length => format!("{},{length}", lines.start + 1),
    }
}

/// A path as Git writes it in a patch: as it is, or in quotes with octal escapes.
fn quoted(prefix: &str, path: &RelPath) -> String {
    let plain = path.to_string();
    if !plain.contains(['\\', '"']) {
        return format!("{prefix}{plain}");
    }
    let escape = |&byte: &u8| {
        if byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\') {
            char::from(byte).into()
        } else {
            format!("\\{byte:03o}")
        }
    };
    format!("\"{prefix}{}\"", path.as_bytes().iter().map(escape).collect::<String>())
}
