use std::io::Write;

use backtrail_agents::{Agent, FileEdit};
use backtrail_core::{Capture, Captured, Coverage, Error, StoragePolicy, Workspace, printable_path};
use clap::Args;
use serde::Serialize;
use serde_json::json;
use strum::VariantNames;

use super::options::word;
use crate::context::Context;
use crate::failure::{Failure, Result, exit_code};
use crate::render::{self, coverage};
use crate::ui::Ui;

#[derive(Args)]
pub struct Init {
    /// Hook into this agent [default: each that is found]
    #[arg(long = "agent", value_name = "NAME", value_parser = word::<Agent>(Agent::VARIANTS))]
    agents: Vec<Agent>,
    /// Hook into no agent
    #[arg(long, conflicts_with = "agents")]
    no_hooks: bool,
    /// Ask nothing: install all that is offered, and store no secrets
    #[arg(long, short = 'y')]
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
        if !ui.is_json() {
            writeln!(ui, "Protecting {}", printable_path(root))?;
            writeln!(
                ui,
                "Checkpoint {} holds {}.",
                captured.checkpoint.id.short(),
                coverage::stored(&covered)
            )?;
            coverage::left_out(ui, &covered)?;
            if days > 0 {
                writeln!(
                    ui,
                    "Automatic checkpoints expire after {days} days, and sooner near a quota; titled and pinned ones stay."
                )?;
            }
        }
        let is_wanted = |agent: &Agent| {
            self.agents.contains(agent)
                || (self.agents.is_empty()
                    && !self.no_hooks
                    && agent.is_installed(context.home.environment()))
        };
        let (agents, setup) = (Vec::from_iter(Agent::ALL.into_iter().filter(is_wanted)), context.setup()?);
        let hooks = self.offer(
            ui,
            "Add these hooks? They act only in folders that you protect.",
            &agents,
            |agent| setup.add_hooks(agent),
        )?;
        let skills = self.offer(
            ui,
            "Also teach them to keep decisions and your rules across compactions?",
            &hooks.ready,
            |agent| setup.add_skill(agent),
        )?;
        let servers = self.offer(
            ui,
            "Also let them read the history and write handoffs, through MCP?",
            &hooks.ready,
            |agent| setup.add_server(agent),
        )?;
        let result = json!({
            "root": root.to_string_lossy(),
            "store": store.to_string_lossy(),
            "workspace_id": workspace.id(),
            "run_id": workspace.run().id,
            "checkpoint": captured.checkpoint,
            "coverage": covered,
            "retention_days": days,
            "hooks": hooks,
            "skills": skills,
            "mcp": servers,
        });
        ui.report(&result, |ui| {
            for &agent in &hooks.ready {
                let diagnosis =
                    setup.diagnose(agent, root, workspace.last_heard(&agent.to_string()).ok().flatten());
                let next = diagnosis.fix.map(|fix| format!(" Next, {fix}.")).unwrap_or_default();
                writeln!(ui, "{} has its hooks.{next}", agent.title())?;
            }
            if hooks.ready.is_empty() {
                writeln!(
                    ui,
                    "Run a command with `backtrail exec -- COMMAND`, and take it back with `backtrail undo`."
                )
            } else {
                writeln!(
                    ui,
                    "`backtrail undo` takes back the last turn, and `backtrail doctor` checks the hooks."
                )
            }
        })?;
        hooks.problems.first().map_or(Ok(()), |problem| Err(Failure::Exit(exit_code(problem.code))))
    }

    /// Shows what `plan` would write for each agent, and writes it if that is wanted.
    fn offer(
        &self,
        ui: &mut Ui,
        question: &str,
        agents: &[Agent],
        plan: impl Fn(Agent) -> backtrail_core::Result<Option<FileEdit>>,
    ) -> Result<Offered> {
        let mut offered = Offered::default();
        for &agent in agents {
            match plan(agent) {
                Ok(None) => offered.ready.push(agent),
                Ok(Some(edit)) => offered.edits.push(edit),
                // One agent's broken file is no reason to leave the others without hooks.
                Err(error) if self.agents.is_empty() => offered.problems.push(error),
                Err(error) => return Err(error.into()),
            }
        }
        if !ui.is_json() {
            render::file_edits(ui, &offered.edits)?;
            offered.problems.iter().try_for_each(|problem| render::error(ui, problem))?;
        }
        offered.written =
            !offered.edits.is_empty() && (self.confirm || (ui.can_ask() && ui.confirm(question)?));
        if offered.written {
            offered.edits.iter().try_for_each(FileEdit::apply)?;
            offered.ready.extend(offered.edits.iter().map(|edit| edit.agent));
        } else if !offered.edits.is_empty() && !ui.is_json() {
            writeln!(ui, "That was not written; `backtrail init --confirm` writes it.")?;
        }
        Ok(offered)
    }
}

#[derive(Default, Serialize)]
struct Offered {
    /// The agents that have it now.
    ready: Vec<Agent>,
    edits: Vec<FileEdit>,
    written: bool,
    problems: Vec<Error>,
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
