use std::io::Write;

use backtrail_agents::{Agent, FileEdit};
use clap::Args;
use serde_json::json;
use strum::VariantNames;

use super::options::word;
use crate::context::Context;
use crate::failure::Result;
use crate::render;
use crate::ui::Ui;

#[derive(Args)]
pub struct Uninstall {
    /// Only from this agent [default: from all]
    #[arg(long = "agent", value_name = "NAME", value_parser = word::<Agent>(Agent::VARIANTS))]
    agents: Vec<Agent>,
    /// Do it without asking
    #[arg(long, short = 'y')]
    confirm: bool,
}

impl Uninstall {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let (setup, mut edits, mut problems) = (context.setup()?, Vec::new(), Vec::new());
        for &agent in Agent::ALL.iter().filter(|agent| self.agents.is_empty() || self.agents.contains(agent))
        {
            setup.remove(agent).map_or_else(|problem| problems.push(problem), |found| edits.extend(found));
        }
        if !ui.is_json() {
            render::file_edits(ui, &edits)?;
        }
        // It loses nothing, and `init` reverses it, so a script needs no flag.
        if !self.confirm && ui.can_ask() {
            ui.consent(edits.is_empty())?;
        }
        edits.iter().try_for_each(FileEdit::apply)?;
        if let Ok(Some(workspace)) = context.home.find(&context.place) {
            workspace.stop_watcher()?;
        }
        // One agent's broken file has not kept the hooks in the others'.
        problems.into_iter().next().map_or(Ok(()), Err)?;
        Ok(ui.report(&json!({ "removed": edits }), |ui| {
            let done = if edits.is_empty() {
                "There was nothing to remove."
            } else {
                "Removed, for all your folders."
            };
            writeln!(ui, "{done} Your history stays; `backtrail projects` lists it.")
        })?)
    }
}
