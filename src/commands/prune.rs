use std::io::{self, Write};
use std::time::Duration;

use backtrail_core::{Pruned, printable};
use clap::Args;

use super::options::duration;
use crate::context::Context;
use crate::failure::Result;
use crate::render::words::{count, size};
use crate::ui::Ui;

#[derive(Args)]
pub struct Prune {
    /// Checkpoints, steps, turns or Runs to remove, even if titled or pinned [default: what the retention rule would]
    #[arg(value_name = "ID")]
    names: Vec<String>,
    /// Remove automatic checkpoints and steps older than this, such as "7 days"
    #[arg(long, value_name = "AGE", value_parser = duration)]
    older_than: Option<Duration>,
    /// Only show what would go
    #[arg(long)]
    dry_run: bool,
    /// Do it without asking. This cannot be undone
    #[arg(long, short = 'y')]
    confirm: bool,
}

impl Prune {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace()?;
        let mut request =
            backtrail_core::Prune { names: self.names, older_than: self.older_than, reviewed: None };
        if self.dry_run || !self.confirm {
            let planned = ui.working(|| workspace.plan_pruning(&request))?;
            if self.dry_run {
                return Ok(ui.report(&planned, |ui| describe(ui, &planned))?);
            }
            if planned.removes_history() {
                if !ui.is_json() {
                    describe(ui, &planned)?;
                }
                ui.consent(false)?;
            }
            request.reviewed = Some(planned);
        }
        let pruned = ui.working(|| workspace.prune(&request))?;
        Ok(ui.report(&pruned, |ui| describe(ui, &pruned))?)
    }
}

fn describe(ui: &mut Ui, pruned: &Pruned) -> io::Result<()> {
    let verb = if pruned.confirmed { "Removed" } else { "This would remove, for good," };
    let (checkpoints, steps) =
        (count(pruned.checkpoints.len() as u64, "checkpoint"), count(pruned.steps.len() as u64, "step"));
    writeln!(ui, "{verb} {checkpoints}, {steps} and {} of stored data.", size(pruned.bytes))?;
    if !pruned.drafts.is_empty() {
        writeln!(
            ui,
            "With them go these finished drafts, and their commits: {}.",
            printable(&pruned.drafts.join(", "))
        )?;
    }
    if !pruned.collapsed_turns.is_empty() {
        writeln!(
            ui,
            "Of those that stay, {} can then be undone only as a whole.",
            count(pruned.collapsed_turns.len() as u64, "turn")
        )?;
    }
    Ok(())
}
