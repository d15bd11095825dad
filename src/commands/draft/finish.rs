use std::io::Write;

use backtrail_core::{Workspace, printable};
use clap::Args;
use serde_json::json;

use super::Which;
use crate::failure::Result;
use crate::render::draft::{with_paths, word};
use crate::ui::Ui;

#[derive(Args)]
pub struct Abandon {
    #[command(flatten)]
    which: Which,
    /// Why, for the list of drafts
    #[arg(long)]
    reason: Option<String>,
    /// Also give up the open drafts that it was made from
    #[arg(long)]
    lineage: bool,
    /// Remove its folder even if that holds work which is stored nowhere else. This cannot be undone
    #[arg(long)]
    force: bool,
    /// With --force, do it without asking
    #[arg(long, short = 'y')]
    confirm: bool,
}

impl Abandon {
    pub fn run(self, workspace: &Workspace, ui: &mut Ui) -> Result {
        let name = self.which.name(workspace)?;
        if self.force && !self.confirm && ui.can_ask() {
            writeln!(
                ui,
                "Large files and secrets that only {} holds would be deleted for good.",
                printable(&workspace.draft(&name)?.label)
            )?;
            ui.consent(false)?;
        }
        let request = backtrail_core::Abandon {
            reason: self.reason,
            lineage: self.lineage,
            discard_unsaved: self.force,
        };
        let drafts = ui.working(|| workspace.abandon_draft(&name, &request))?;
        let ancestors: Vec<_> = drafts[1..].iter().map(|draft| draft.id).collect();
        Ok(ui.report(&with_paths(&drafts[0], &json!({ "lineage": ancestors })), |ui| {
            drafts.iter().try_for_each(|draft| {
                writeln!(
                    ui,
                    "Draft {} is {}; `backtrail draft resume {} --reopen` brings it back.",
                    printable(&draft.label),
                    draft.state,
                    word(draft)
                )
            })
        })?)
    }
}
