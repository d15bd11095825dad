//! Plans and their outcomes.

use std::io::{self, Write};

use backtrail_core::{
    Change, ChangeKind, Conflict, Draft, DraftState, LeftAlone, Preview, Restored, RootChanges,
    TransactionKind, printable, printable_path,
};
use console::{Style, style};

use super::words::count;
use super::{SHORT_LIST, some_of};

/// The whole plan, or with `brief`, as much as fits above a question.
pub fn plan(out: &mut impl Write, preview: &Preview, brief: bool) -> io::Result<()> {
    let most = if brief { SHORT_LIST } else { usize::MAX };
    writeln!(out, "{} {}", style("Plan:").bold(), printable(&preview.title))?;
    changes(out, preview, most)?;
    if preview.is_empty() {
        writeln!(out, "  nothing to change")?;
    }
    if !preview.conflicts.is_empty() {
        writeln!(out, "{}", style("Conflicts:").red().bold())?;
        conflicts(out, &preview.conflicts, most, console::colors_enabled())?;
    }
    left_alone(out, "Left alone:", &preview.left_alone, most)
}

/// What a write did, what it did not take back, and how to reverse it.
pub fn outcome(out: &mut impl Write, restored: &Restored, plan_was_shown: bool) -> io::Result<()> {
    let preview = &restored.preview;
    let done = match () {
        () if restored.replayed => "Already done:",
        () if preview.is_empty() => "Nothing to change:",
        () => "Done:",
    };
    writeln!(out, "{} {}", style(done).green().bold(), printable(&preview.title))?;
    if !plan_was_shown {
        changes(out, preview, SHORT_LIST)?;
    }
    if !preview.conflicts.is_empty() {
        writeln!(out, "{}", style("Skipped:").yellow().bold())?;
        conflicts(out, &preview.conflicts, SHORT_LIST, console::colors_enabled())?;
    }
    let crosses = matches!(preview.kind, TransactionKind::Apply | TransactionKind::Sync);
    left_alone(
        out,
        if crosses { "Left alone:" } else { "Not taken back:" },
        &preview.left_alone,
        SHORT_LIST,
    )?;
    restored.draft.iter().try_for_each(|draft| draft_outcome(out, draft, preview))?;
    if !crosses && preview.left_alone.iter().any(|left| left.kind.yields_to_all()) {
        let again = match preview.reverses[..] {
            [] => format!("rewind {}", preview.target_checkpoint_id.short()),
            [step] => format!("undo {step}"),
            _ => "undo".into(),
        };
        writeln!(out, "`backtrail {again} --all` takes back ignored and uncertain files too.")?;
    }
    match restored.transaction.as_ref().filter(|_| !preview.is_empty()) {
        Some(step) if step.kind == TransactionKind::Undo => {
            writeln!(out, "`backtrail redo` reverses this ({}).", step.id)
        }
        Some(step) if step.kind == TransactionKind::Sync => {
            writeln!(out, "`backtrail undo {}`, in the draft, reverses this.", step.id)
        }
        Some(step) => writeln!(out, "`backtrail undo {}` reverses this.", step.id),
        None if preview.kind == TransactionKind::Rewind
            && preview.left_alone.is_empty()
            && preview.conflicts.is_empty() =>
        {
            writeln!(out, "The files are as they were then; `backtrail timeline` lists earlier checkpoints.")
        }
        None if preview.kind == TransactionKind::Undo && preview.conflicts.is_empty() => {
            writeln!(out, "The next `backtrail undo` goes further back, unless those changes return.")
        }
        None => Ok(()),
    }
}

fn draft_outcome(out: &mut impl Write, draft: &Draft, preview: &Preview) -> io::Result<()> {
    let (label, folder) = (printable(&draft.label), printable_path(&draft.paths.root));
    match (preview.kind, draft.state) {
        (TransactionKind::Sync, _) if preview.marked.is_empty() => Ok(()),
        (TransactionKind::Sync, _) => writeln!(out, "Settle the marked lines in {folder}, then apply."),
        (TransactionKind::Apply, DraftState::Active) => writeln!(out, "The draft {label} stays open."),
        (_, DraftState::Active) => writeln!(out, "The draft {label} is open, at {folder}"),
        _ => Ok(()),
    }
}

pub fn other_roots(out: &mut impl Write, roots: &[RootChanges], most: usize) -> io::Result<()> {
    roots.iter().try_for_each(|root| {
        writeln!(out, "  in the root {}:", printable(&root.id))?;
        some_of(out, &root.changes, most, |out, found| writeln!(out, "    {}", change(found)))
    })
}

fn changes(out: &mut impl Write, preview: &Preview, most: usize) -> io::Result<()> {
    some_of(out, &preview.changes, most, |out, change| {
        let merged =
            match [&preview.marked, &preview.merged].map(|paths| paths.binary_search(&change.path).is_ok()) {
                [true, _] => "  (conflict markers)",
                [_, true] => "  (other edits are kept)",
                _ => "",
            };
        writeln!(out, "  {}{}", self::change(change), style(merged).dim())
    })?;
    if preview.changes.len() > SHORT_LIST {
        let total = |kind, verb| {
            let paths = preview.changes.iter().filter(|change| change.kind == kind).count() as u64;
            (paths > 0).then(|| format!("{verb} {}", count(paths, "path")))
        };
        let kinds = [
            ChangeKind::Create,
            ChangeKind::Modify,
            ChangeKind::Delete,
            ChangeKind::Rename,
            ChangeKind::Metadata,
        ];
        writeln!(
            out,
            "  in all: {}",
            kinds.into_iter().filter_map(|kind| total(kind, kind.verb())).collect::<Vec<_>>().join(", ")
        )?;
    }
    if preview.index_changed {
        writeln!(out, "  {} the Git index", style("reset ").yellow())?;
    }
    other_roots(out, &preview.other_roots, most)
}

/// "modify src/main.rs".
pub fn change(change: &Change) -> String {
    let colour = match change.kind {
        ChangeKind::Create => Style::new().green(),
        ChangeKind::Modify => Style::new().yellow(),
        ChangeKind::Delete => Style::new().red(),
        ChangeKind::Rename => Style::new().cyan(),
        ChangeKind::Metadata => Style::new().magenta(),
    };
    format!("{:6} {}", colour.apply_to(change.kind.verb()), change.place())
}

pub fn conflicts(
    out: &mut impl Write,
    conflicts: &[Conflict],
    most: usize,
    coloured: bool,
) -> io::Result<()> {
    some_of(out, conflicts, most, |out, conflict| {
        writeln!(out, "  {}: {}", conflict.path, conflict.reason)?;
        for clash in &conflict.clashes {
            writeln!(out, "    at line {}", clash.line)?;
            for (label, lines, colour) in [
                ("now   ", &clash.current, Style::new().red()),
                ("wanted", &clash.wanted, Style::new().green()),
            ] {
                let label = colour.force_styling(coloured).apply_to(label);
                if lines.is_empty() {
                    writeln!(out, "      {label} (no lines)")?;
                }
                lines
                    .iter()
                    .try_for_each(|line| writeln!(out, "      {label} | {}", printable(line).with_tabs()))?;
            }
        }
        Ok(())
    })
}

pub fn left_alone(out: &mut impl Write, heading: &str, left: &[LeftAlone], most: usize) -> io::Result<()> {
    if !left.is_empty() {
        writeln!(out, "{}", style(heading).bold())?;
    }
    let mut last_command = None;
    some_of(out, left, most, |out, left| {
        let place = if left.path.is_root() { String::new() } else { format!("{}: ", left.path) };
        let command = left
            .command
            .clone()
            .filter(|command| last_command.replace(command.clone()).as_ref() != Some(command));
        let way_back = command.map(|command| format!(" (`{command}` takes it back)")).unwrap_or_default();
        writeln!(out, "  {place}{}{}", left.reason, style(way_back).dim())
    })
}
