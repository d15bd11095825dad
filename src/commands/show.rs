use std::io::{self, Write};
use std::path::PathBuf;

use backtrail_core::{RecoveryLevel, Shown, printable};
use clap::Args;
use console::style;

use crate::context::{Context, in_workspace};
use crate::failure::Result;
use crate::render::{diff, words};
use crate::ui::Ui;

#[derive(Args)]
pub struct Show {
    /// A step, a turn or a checkpoint
    #[arg(default_value = "@")]
    id: String,
    /// List the changed paths without their lines
    #[arg(long)]
    stat: bool,
    /// Show only these paths
    #[arg(last = true)]
    paths: Vec<PathBuf>,
}

impl Show {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace()?;
        let paths = in_workspace(&workspace, &self.paths)?;
        let shown = ui.working(|| workspace.show(&self.id, &paths))?;
        ui.page();
        if !ui.is_json() {
            heading(ui, &shown)?;
        }
        diff::report(ui, &shown, &shown.comparison, self.stat)
    }
}

fn heading(ui: &mut Ui, shown: &Shown<'_>) -> io::Result<()> {
    let mut lines = Vec::new();
    let grade = |level: RecoveryLevel, reasons: &[String]| {
        (
            "Grade",
            reasons.iter().fold(level.to_string(), |text, reason| format!("{text}\n{:11}- {reason}", "")),
        )
    };
    if let Some(checkpoint) = &shown.checkpoint {
        lines.push((
            "Checkpoint",
            format!(
                "{} {}",
                style(checkpoint.id).yellow(),
                printable(checkpoint.title.as_deref().unwrap_or_default())
            ),
        ));
        lines.push((
            "Made",
            format!(
                "{} by {} ({})",
                words::date(checkpoint.created_at),
                printable(&shown.who),
                checkpoint.trigger
            ),
        ));
        lines.push((
            "Holds",
            format!(
                "{}, {}",
                words::count(checkpoint.entry_count, "file"),
                words::size(checkpoint.stored_bytes)
            ),
        ));
        lines.push(("Git", format!("{} {}", checkpoint.base_commit, printable(&checkpoint.branch))));
        lines.push(grade(checkpoint.recovery_level, &checkpoint.incomplete_reasons));
    }
    if let Some(turn) = &shown.turn {
        lines.push(("Turn", format!("{} {}", style(turn.id).magenta(), printable(&turn.title))));
        if shown.transaction.is_none() {
            lines.push(("Made", format!("{} by {}", words::date(turn.created_at), printable(&shown.who))));
        }
    }
    for step in shown.transactions.iter().rev().chain(&shown.transaction) {
        lines.push(("Step", format!("{} {}", style(step.id).magenta(), printable(&step.title))));
    }
    if let Some(step) = &shown.transaction {
        lines.push((
            "Made",
            format!(
                "{} by {} ({}, {})",
                words::date(step.created_at),
                printable(&shown.who),
                step.kind,
                step.status
            ),
        ));
        let after =
            step.after_checkpoint_id.map(|after| format!(", after {}", after.short())).unwrap_or_default();
        lines.push(("Between", format!("before {}{after}", step.before_checkpoint_id.short())));
        lines.push(grade(step.recovery_level, &step.incomplete_reasons));
    }
    lines
        .iter()
        .try_for_each(|(label, text)| writeln!(ui, "{:11}{}", style(label).bold(), text.trim_end()))?;
    writeln!(ui)
}
