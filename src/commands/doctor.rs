use std::io::{self, Write};

use backtrail_agents::{Agent, Diagnosis};
use backtrail_core::Workspace;
use console::style;
use serde_json::json;

use super::watch;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::render::words;
use crate::ui::Ui;

pub fn run(context: &Context, ui: &mut Ui) -> Result {
    let (opened, setup, root) =
        (context.workspace(), context.setup()?, context.home.root_of(&context.place).unwrap_or_default());
    let workspace = opened.as_ref().ok();
    let last_heard = |agent: Agent| workspace?.last_heard(&agent.to_string()).ok()?;
    let agents = Agent::ALL.map(|agent| setup.diagnose(agent, &root, last_heard(agent)));
    let (watcher, gaps) = (
        workspace.and_then(Workspace::watcher),
        workspace.map(Workspace::recent_gaps).transpose()?.unwrap_or_default(),
    );
    let problem = match &opened {
        Err(Failure::Refused(error)) => Some(error),
        _ => None,
    };
    let healthy =
        problem.is_none() && gaps.is_empty() && agents.iter().all(|diagnosis| diagnosis.fix.is_none());
    Ok(ui.report(&json!({ "healthy": healthy, "problem": problem, "agents": agents, "watcher": watcher, "gaps": gaps }), |ui| {
        problem.iter().try_for_each(|error| writeln!(ui, "{:13}{error}\n{:13}To mend it: {}", style("Folder").red().bold(), "", error.hint))?;
        agents.iter().try_for_each(|diagnosis| describe(ui, diagnosis))?;
        writeln!(ui, "{:13}{}", style("Watcher").bold(), watch::describe(watcher.as_ref()))?;
        words::missed(&gaps).map_or(Ok(()), |missed| writeln!(ui, "{:13}{missed}", style("Missed").red().bold()))
    })?)
}

fn describe(ui: &mut Ui, diagnosis: &Diagnosis) -> io::Result<()> {
    let state = match *diagnosis {
        Diagnosis { found: false, .. } => style("not found".into()).dim(),
        Diagnosis { installed: false, .. } => {
            style("hooks are missing, or call another copy of Backtrail".into()).red()
        }
        Diagnosis { approved: false, .. } => style("hooks are installed, but not approved".into()).yellow(),
        Diagnosis { last_heard: None, .. } => {
            style("hooks are installed and approved, but have not fired here".into()).yellow()
        }
        Diagnosis { last_heard: Some(at), .. } => {
            style(format!("hooks are installed and approved, and fired {}", words::ago(at))).green()
        }
    };
    writeln!(ui, "{:13}{state}", style(diagnosis.agent.title()).bold())?;
    diagnosis.fix.iter().try_for_each(|fix| writeln!(ui, "{:13}To mend it: {fix}", ""))
}
