use std::io::Write;
use std::path::PathBuf;

use backtrail_core::printable_path;
use clap::Args;

use crate::context::{Context, in_workspace};
use crate::failure::Result;
use crate::render::words::{count, size};
use crate::render::{SHORT_LIST, plan};
use crate::ui::Ui;

#[derive(Args)]
pub struct Export {
    /// The checkpoint
    checkpoint: String,
    /// The folder to write, which must be absent or empty
    #[arg(value_name = "DIR")]
    destination: PathBuf,
    /// Write only these paths
    #[arg(last = true)]
    paths: Vec<PathBuf>,
}

impl Export {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace()?;
        let paths = in_workspace(&workspace, &self.paths)?;
        let exported = ui.working(|| workspace.export(&self.checkpoint, &self.destination, &paths))?;
        Ok(ui.report(&exported, |ui| {
            writeln!(
                ui,
                "Wrote {}, {}, into {}",
                count(exported.files, "file"),
                size(exported.bytes),
                printable_path(&self.destination)
            )?;
            plan::left_alone(ui, "Left out:", &exported.left_out, SHORT_LIST)
        })?)
    }
}
