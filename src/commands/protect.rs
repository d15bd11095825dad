use std::io::Write;

use backtrail_core::{Capture, Captured, printable};
use clap::Args;
use serde_json::json;

use crate::context::Context;
use crate::failure::Result;
use crate::render::coverage;
use crate::ui::Ui;

#[derive(Args)]
pub struct Protect {
    /// Patterns as in .gitignore, from the top of the workspace. Without any, list those in force
    patterns: Vec<String>,
    /// Remove the patterns. Checkpoints that hold the files keep them
    #[arg(long, requires = "patterns")]
    remove: bool,
}

impl Protect {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        if self.patterns.is_empty() {
            let patterns = context.workspace()?.project().settings().protect.clone();
            return Ok(ui.report(&json!({ "patterns": patterns }), |ui| {
                patterns.iter().try_for_each(|pattern| writeln!(ui, "{}", printable(pattern)))
            })?);
        }
        context.workspace_or_new()?.project().settings_file().protect(&self.patterns, !self.remove)?;
        let workspace = context.workspace()?;
        let Captured { checkpoint, created, .. } = ui.working(|| workspace.capture(&Capture::default()))?;
        let covered = workspace.coverage(&checkpoint)?;
        let result = json!({ "patterns": workspace.project().settings().protect, "checkpoint": checkpoint, "coverage": covered });
        Ok(ui.report(&result, |ui| {
            writeln!(ui, "Checkpoint {} holds {}.", checkpoint.id.short(), coverage::stored(&covered))?;
            if !created && !self.remove {
                writeln!(ui, "That stores nothing more for now. For a file in a folder that is left out, protect the folder.")?;
            }
            coverage::left_out(ui, &covered)
        })?)
    }
}
