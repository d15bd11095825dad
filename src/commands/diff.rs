use std::path::PathBuf;

use clap::Args;

use crate::context::{Context, in_workspace};
use crate::failure::Result;
use crate::render;
use crate::ui::Ui;

#[derive(Args)]
pub struct Diff {
    /// The older checkpoint [default: @]
    from: Option<String>,
    /// The newer checkpoint [default: the present]
    to: Option<String>,
    /// List the changed paths without their lines
    #[arg(long)]
    stat: bool,
    /// Compare only these paths
    #[arg(last = true)]
    paths: Vec<PathBuf>,
}

impl Diff {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace()?;
        let paths = in_workspace(&workspace, &self.paths)?;
        let comparison =
            ui.working(|| workspace.compare(self.from.as_deref(), self.to.as_deref(), &paths))?;
        ui.page();
        render::diff::report(ui, &comparison, &comparison, self.stat)
    }
}
