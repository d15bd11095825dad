use std::io::{self, Write};

use backtrail_agents::{Agent, Diagnosis};
use console::style;
use serde_json::json;

use super::watch;
use crate::context::Context;
use crate::failure::Result;
use crate::render::words;
use crate::ui::Ui;

pub fn run(context: &Context, ui: &mut Ui) -> Result {
    let (workspace, setup) = (context.workspace()?, context.setup()?);
    let diagnose = |&agent| setup.diagnose(agent, &workspace);
    let agents = Agent::ALL.iter().map(diagnose).collect::<backtrail_core::Result<Vec<_>>>()?;
    let (watcher, gaps) = (workspace.watcher(), workspace.recent_gaps()?);
    Ok(ui.report(&json!({ "agents": agents, "watcher": watcher, "gaps": gaps }), |ui| {
        agents.iter().try_for_each(|diagnosis| describe(ui, diagnosis))?;
        writeln!(ui, "{:13}{}", style("Watcher").bold(), watch::describe(watcher.as_ref()))?;
        gaps.iter().try_for_each(|gap| {
            writeln!(ui, "{:13}{}: {}", style("Missed").red().bold(), words::ago(gap.at), gap.reason)
        })
    })?)
}

fn describe(ui: &mut Ui, diagnosis: &Diagnosis) -> io::Result<()> {
    let state = match *diagnosis {
        Diagnosis { found: false, .. } => style("not found".into()).dim(),
        Diagnosis { installed: false, .. } => style("hooks are missing or out of date".into()).red(),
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
