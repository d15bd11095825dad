use std::io::Write;

use backtrail_core::{Capture, Captured, Coverage, StoragePolicy, Workspace, printable_path};
use clap::Args;
use serde_json::json;

use crate::context::Context;
use crate::failure::Result;
use crate::render::coverage;
use crate::ui::Ui;

#[derive(Args)]
pub struct Init {
    /// Ask nothing. Secrets are then not stored
    #[arg(long)]
    confirm: bool,
}

impl Init {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace_or_new()?;
        let (mut captured, mut covered) = capture(&workspace, ui)?;
        if ui.can_ask() && !self.confirm && offer_secrets(&workspace, &covered, ui)? {
            (captured, covered) = capture(&context.workspace()?, ui)?;
        }
        let days = workspace.project().adopt_retention()?;
        let (root, store) = (workspace.root(), workspace.project().folder());
        let result = json!({
            "root": root.to_string_lossy(),
            "store": store.to_string_lossy(),
            "workspace_id": workspace.id(),
            "run_id": workspace.run().id,
            "checkpoint": captured.checkpoint,
            "coverage": covered,
        "retention_days": days,
        });
        Ok(ui.report(&result, |ui| {
            writeln!(ui, "Protecting {}", printable_path(root))?;
            writeln!(
                ui,
                "Checkpoint {} holds {}.",
                captured.checkpoint.id.short(),
                coverage::stored(&covered)
            )?;
            coverage::left_out(ui, &covered)?;
            if days > 0 {
                writeln!(ui, "Automatic checkpoints expire after {days} days, and sooner near a quota; titled and pinned ones stay.")?;
            }
            writeln!(ui, "Run a command with `backtrail exec -- COMMAND`, and take it back with `backtrail undo`."
            )
        })?)
    }
}

fn capture(workspace: &Workspace, ui: &mut Ui) -> Result<(Captured, Coverage)> {
    let captured = ui.working(|| workspace.capture(&Capture::default()))?;
    let covered = workspace.coverage(&captured.checkpoint)?;
    Ok((captured, covered))
}

/// Asks whether to store the secrets that were left out, and says whether they now will be.
fn offer_secrets(workspace: &Workspace, covered: &Coverage, ui: &mut Ui) -> Result<bool> {
    let groups = covered.excluded.iter().filter(|group| group.policy == StoragePolicy::ExcludedSensitive);
    let secrets: Vec<_> = groups.flat_map(|group| &group.paths).collect();
    if secrets.is_empty() {
        return Ok(false);
    }
    writeln!(ui, "These look like secrets, so they are not stored and could not be brought back:")?;
    secrets.iter().try_for_each(|path| writeln!(ui, "  {path}"))?;
    let wanted = ui.confirm("Store them too, unencrypted, in a folder that only you can read?")?;
    if wanted {
        workspace
            .project()
            .settings_file()
            .protect(&secrets.iter().map(|path| path.to_pattern()).collect::<Vec<_>>(), true)?;
    }
    Ok(wanted)
}
