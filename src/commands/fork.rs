use std::io::Write;
use std::path::PathBuf;

use backtrail_core::{printable, printable_path};
use clap::Args;

use super::options::{AuthorityOptions, CheckpointName};
use crate::context::Context;
use crate::failure::Result;
use crate::render::words::count;
use crate::render::{SHORT_LIST, plan};
use crate::ui::Ui;

#[derive(Args)]
pub struct Fork {
    #[command(flatten)]
    checkpoint: CheckpointName,
    /// The new folder, which must not exist while its parent does
    #[arg(long, value_name = "DIR")]
    workspace_root: PathBuf,
    /// The new branch. A fork of a plain folder takes none
    #[arg(long, allow_hyphen_values = true)]
    branch: Option<String>,
    /// A name for the workspace [default: its folder's]
    #[arg(long, value_name = "NAME")]
    workspace_name: Option<String>,
    /// What the new Run is for
    #[arg(long)]
    goal: Option<String>,
    /// Refuse unless this is still the current checkpoint
    #[arg(long, value_name = "CHECKPOINT")]
    expected_current: Option<String>,
    /// Make a retry with the same KEY replay the result, or start again after a crash
    #[arg(long, value_name = "KEY")]
    operation_key: Option<String>,
    /// Do it without asking
    #[arg(long, short = 'y')]
    confirm: bool,
    #[command(flatten)]
    authority: AuthorityOptions,
}

impl Fork {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace()?;
        let request = backtrail_core::Fork {
            checkpoint: self.checkpoint.into(),
            root: Some(std::path::absolute(&self.workspace_root).unwrap_or(self.workspace_root)),
            name: self.workspace_name,
            branch: self.branch,
            goal: self.goal,
            expected_current: self.expected_current,
            operation_key: self.operation_key,
            authority: self.authority.into(),
        };
        let on_branch = request
            .branch
            .as_ref()
            .map(|branch| format!(" on the new branch {}", printable(branch)))
            .unwrap_or_default();
        if !self.confirm {
            let target = workspace.checkpoint(&request.checkpoint)?;
            if let Some(root) = request.root.as_ref().filter(|_| !ui.is_json()) {
                writeln!(
                    ui,
                    "Plan: write {} of {} into {}{on_branch}",
                    count(target.entry_count, "file"),
                    target.id.short(),
                    printable_path(root)
                )?;
            }
            ui.consent(false)?;
        }
        let forked = ui.working(|| workspace.fork(&request))?;
        let mut result = serde_json::to_value(&forked).unwrap_or_default();
        result["workspace"]["root"] = forked.workspace.root.to_string_lossy().into();
        Ok(ui.report(&result, |ui| {
            let done = if forked.replayed { "Already forked" } else { "Forked" };
            writeln!(
                ui,
                "{done} {} into {}{on_branch}, as Run {}",
                forked.target.id.short(),
                printable_path(&forked.workspace.root),
                forked.run.id
            )?;
            plan::left_alone(ui, "Left out:", &forked.left_out, SHORT_LIST)
        })?)
    }
}
