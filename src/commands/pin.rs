use std::io::Write;

use clap::Args;
use serde_json::json;

use crate::context::Context;
use crate::failure::Result;
use crate::ui::Ui;

#[derive(Args)]
pub struct Pin {
    /// A checkpoint, a step or a turn. Without one, list the pinned checkpoints
    id: Option<String>,
    /// Let it expire again
    #[arg(long, requires = "id")]
    remove: bool,
}

impl Pin {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace()?;
        let checkpoints = self.id.map_or_else(|| workspace.pins(), |id| workspace.pin(&id, !self.remove))?;
        let state = if self.remove { "is not pinned" } else { "is pinned" };
        Ok(ui.report(&json!({ "checkpoints": checkpoints, "pinned": !self.remove }), |ui| {
            checkpoints.iter().try_for_each(|id| writeln!(ui, "{} {state}", id.short()))
        })?)
    }
}
