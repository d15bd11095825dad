use std::io::Write;
use std::path::PathBuf;

use backtrail_core::EntryKind;
use clap::Args;
use console::style;
use serde::Serialize;

use crate::context::{Context, in_workspace};
use crate::failure::Result;
use crate::render::words::size;
use crate::ui::Ui;

#[derive(Args)]
pub struct Ls {
    /// The checkpoint
    #[arg(default_value = "@")]
    checkpoint: String,
    /// List only these paths
    paths: Vec<PathBuf>,
}

#[derive(Serialize)]
struct Report {
    entries: Vec<backtrail_core::Listed>,
}

impl Ls {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace()?;
        let paths = in_workspace(&workspace, &self.paths)?;
        let report = Report { entries: ui.working(|| workspace.list(&self.checkpoint, &paths))? };
        ui.page();
        Ok(ui.report(&report, |ui| {
            report.entries.iter().try_for_each(|listed| {
                let mode = listed.mode.map_or("-".into(), |mode| format!("{mode:04o}"));
                let mark = match listed.entry {
                    EntryKind::File => "",
                    EntryKind::Link => "@",
                    EntryKind::Folder => "/",
                };
                let note = listed
                    .reason
                    .map(|reason| style(format!("  ({}: {reason})", listed.policy)).yellow().to_string());
                writeln!(
                    ui,
                    "{mode:>4} {:>10}  {}{mark}{}",
                    listed.size.map_or("-".into(), size),
                    listed.path,
                    note.unwrap_or_default()
                )
            })
        })?)
    }
}
