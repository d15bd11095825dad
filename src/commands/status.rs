use std::io::{self, Write};

use backtrail_core::{Workspace, WorkspaceStatus, printable, printable_path};
use console::style;
use serde::Serialize;
use serde_json::json;

use crate::context::Context;
use crate::failure::Result;
use crate::render::{coverage, words};
use crate::ui::Ui;

#[derive(Serialize)]
struct Report<'a> {
    protected: bool,
    root: &'a str,
    store: &'a str,
    #[serde(flatten)]
    status: &'a WorkspaceStatus,
}

pub fn run(context: &Context, ui: &mut Ui) -> Result {
    let Some(workspace) = context.home.find(&context.place)? else {
        let root = context.home.root_of(&context.place)?;
        return Ok(ui.report(&json!({ "protected": false, "root": root.to_string_lossy() }), |ui| {
            writeln!(ui, "Nothing in {} is protected yet. Run `backtrail init` there.", printable_path(&root))
        })?);
    };
    let workspace = context.as_run(workspace)?;
    let status = ui.working(|| workspace.status())?;
    let report = Report {
        protected: status.checkpoint.is_some(),
        root: &workspace.root().to_string_lossy(),
        store: &workspace.project().folder().to_string_lossy(),
        status: &status,
    };
    Ok(ui.report(&report, |ui| describe(ui, &workspace, &status))?)
}

fn describe(ui: &mut Ui, workspace: &Workspace, status: &WorkspaceStatus) -> io::Result<()> {
    let mut line = |label: &str, text: String| writeln!(ui, "{:11}{text}", style(label).bold());
    line("Workspace", printable_path(workspace.root()).to_string())?;
    if let Ok(Some(draft)) = workspace.as_draft() {
        line("Draft", format!("{}, of {}", printable(&draft.label), printable_path(&draft.paths.trunk)))?;
    }
    line("Protected", coverage::stored(&status.coverage))?;
    match &status.checkpoint {
        Some(checkpoint) => {
            line("Checkpoint", format!("{}, {}", checkpoint.id.short(), words::ago(checkpoint.created_at)))?
        }
        None => line("Checkpoint", "none yet".into())?,
    }
    if !status.unsaved.is_empty() {
        line("Since then", format!("{}; `backtrail capture` records this", words::summary(&status.unsaved)))?;
    }
    for open in &status.open_transactions {
        line("Running", format!("{} {}", open.id, printable(&open.title)))?;
    }
    words::missed(&status.gaps).map_or(Ok(()), |missed| line("Missed", missed))?;
    let usage = status.storage_usage;
    let (_, fullest) = workspace.project().fullest_quota(usage);
    let held = format!(
        "{} in {}",
        words::count(usage.checkpoint_count, "checkpoint"),
        words::size(usage.blob_bytes)
    );
    line(
        "Store",
        format!("{held}, {fullest}% of the quota, at {}", printable_path(workspace.project().folder())),
    )?;
    writeln!(ui)?;
    coverage::left_out(ui, &status.coverage)
}
