use std::path::PathBuf;

use backtrail_core::TimelineQuery;
use clap::Args;

use crate::context::{Context, in_workspace};
use crate::failure::Result;
use crate::render;
use crate::ui::Ui;

#[derive(Args)]
pub struct Timeline {
    /// List at most N entries [default: 20, or 100 with --json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// List only what has these words in its prompt, its title or a changed path
    #[arg(long, short, value_name = "WORDS")]
    search: Option<String>,
    /// List only what changed these paths
    paths: Vec<PathBuf>,
}

impl Timeline {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace()?;
        let paths = in_workspace(&workspace, &self.paths)?;
        let limit = self.limit.unwrap_or(if ui.is_json() { 100 } else { 20 });
        let query =
            TimelineQuery { paths, search: self.search.unwrap_or_default(), ..TimelineQuery::newest(limit) };
        let timeline = ui.working(|| workspace.timeline(&query))?;
        ui.page();
        Ok(ui.report(&timeline, |ui| render::timeline::timeline(ui, &timeline))?)
    }
}
