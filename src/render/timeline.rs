//! History as a table: when, who, what, and how much.

use std::io::{self, Write};

use backtrail_core::{Event, Status, Timeline, printable};
use console::{Alignment, Term, measure_text_width, pad_str, style};

use super::words;

const NARROWEST_TITLE: usize = 24;
const WIDEST_TITLE: usize = 72;
/// Room kept for what changed.
const SUMMARY_WIDTH: usize = 26;

struct Row {
    /// The marker and checkpoint, the step or turn, when, and who.
    cells: [String; 4],
    title: String,
    changed: String,
}

pub fn timeline(out: &mut impl Write, timeline: &Timeline) -> io::Result<()> {
    let mut current = timeline.current.as_ref().map(|cursor| cursor.current_checkpoint_id);
    let mut rows = Vec::new();
    let mut open_turn = None;
    for event in &timeline.events {
        let turn = timeline.turns.iter().find(|turn| Some(turn.id) == event.turn_id);
        if let Some(turn) = turn.filter(|_| open_turn != event.turn_id) {
            let cells = [
                String::new(),
                style(turn.id).magenta().bold().to_string(),
                words::ago(turn.created_at),
                printable(&event.who).to_string(),
            ];
            rows.push(Row {
                cells,
                title: style(printable(&turn.title)).bold().to_string(),
                changed: String::new(),
            });
        }
        open_turn = event.turn_id;
        rows.push(row(event, current.take_if(|current| event.checkpoint_id == Some(*current)).is_some()));
    }

    let widest = |cell: &dyn Fn(&Row) -> &String| {
        rows.iter().map(|row| measure_text_width(cell(row))).max().unwrap_or(0)
    };
    let widths = [0, 1, 2, 3].map(|column| widest(&|row| &row.cells[column]));
    let taken = widths.iter().map(|width| width + 2).sum::<usize>() + SUMMARY_WIDTH;
    let room = Term::stdout()
        .size_checked()
        .map_or(WIDEST_TITLE, |(_, columns)| usize::from(columns).saturating_sub(taken));
    let title_width = widest(&|row| &row.title).min(room.clamp(NARROWEST_TITLE, WIDEST_TITLE));
    for row in &rows {
        let mut line = String::new();
        for (cell, width) in
            row.cells.iter().zip(widths).chain([(&row.title, title_width)]).filter(|(_, width)| *width > 0)
        {
            let cut = (measure_text_width(cell) > width).then_some("…");
            line += &pad_str(cell, width, Alignment::Left, cut);
            line += "  ";
        }
        writeln!(out, "{}", (line + &row.changed).trim_end())?;
    }
    match (timeline.more, rows.is_empty()) {
        (true, _) => writeln!(out, "{}", style("There is more; `--limit N` shows it.").dim()),
        (false, true) => writeln!(out, "No change has been recorded here."),
        (false, false) => Ok(()),
    }
}

fn row(event: &Event, is_current: bool) -> Row {
    let checkpoint = event.checkpoint_id.map(|id| style(id.short()).yellow().to_string()).unwrap_or_default();
    let state = match event.status {
        _ if event.undone => "undone",
        Some(Status::Prepared | Status::Applying) => "running",
        Some(Status::Failed) => "failed",
        Some(Status::Interrupted) => "interrupted",
        Some(Status::Completed) | None => "",
    };
    let summary = if event.checkpoint_id.is_some() { words::summary(&event.summary) } else { String::new() };
    Row {
        cells: [
            format!("{} {checkpoint}", if is_current { style("@").green().bold() } else { style(" ") }),
            event.step_id.map(|id| style(id).magenta().to_string()).unwrap_or_default(),
            style(words::ago(event.at)).dim().to_string(),
            if event.turn_id.is_some() { String::new() } else { printable(&event.who).to_string() },
        ],
        title: format!("{}{}", if event.turn_id.is_some() { "  " } else { "" }, printable(&event.title)),
        changed: if state.is_empty() {
            summary
        } else {
            format!("{summary} {}", style(format!("({state})")).dim()).trim_start().into()
        },
    }
}
