use std::io::{self, Write};
use std::path::PathBuf;

use backtrail_core::{ProjectInfo, WorkspaceId, printable_path};
use clap::{Args, Subcommand};
use console::style;
use serde_json::json;

use crate::context::Context;
use crate::failure::Result;
use crate::render::words::{count, size};
use crate::ui::Ui;

#[derive(Args)]
pub struct Projects {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// List the stores, with their sizes and folders (the default)
    List,
    /// Say where a folder has been copied or moved to, so that it keeps its history
    Relink {
        /// The project's name, or the path where the folder was
        project: PathBuf,
        /// Where the folder is now
        #[arg(value_name = "DIR", default_value = ".")]
        folder: PathBuf,
    },
    /// Delete a project's store with all its history, or forget one of its folders; the folders stay
    Remove {
        /// The project's name, or the path of one of its folders
        project: PathBuf,
        /// Do it without asking. This cannot be undone
        #[arg(long, short = 'y')]
        confirm: bool,
    },
}

impl Projects {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let home = &context.home;
        match self.action.unwrap_or(Action::List) {
            Action::List => {
                let projects = home.projects();
                Ok(ui.report(&json!({ "projects": projects }), |ui| {
                    projects.iter().try_for_each(|project| describe(ui, project))
                })?)
            }
            Action::Relink { project, folder } => {
                let (project, workspace) = home.project(&project)?;
                home.relink(&project.name, workspace, &folder)?;
                let (project, _) = home.project(project.name.as_ref())?;
                Ok(ui.report(&json!({ "project": project }), |ui| describe(ui, &project))?)
            }
            Action::Remove { project, confirm } => {
                let (project, workspace) = home.project(&project)?;
                if let Some(workspace) = workspace.filter(|_| project.workspaces.len() > 1) {
                    return forget(context, ui, &project, workspace, confirm);
                }
                if !confirm {
                    if !ui.is_json() {
                        writeln!(ui, "This would delete, for good, all the history of:")?;
                        describe(ui, &project)?;
                    }
                    ui.consent(false)?;
                }
                ui.working(|| home.remove_project(&project))?;
                Ok(ui.report(&json!({ "removed": project }), |ui| {
                    writeln!(ui, "Removed {}, freeing {}", project.name, size(project.disk_bytes))
                })?)
            }
        }
    }
}

fn forget(
    context: &Context,
    ui: &mut Ui,
    project: &ProjectInfo,
    workspace: WorkspaceId,
    confirm: bool,
) -> Result {
    if !confirm {
        if !ui.is_json() {
            writeln!(
                ui,
                "This would forget that one folder of {}, and leave its history to expire.",
                project.name
            )?;
        }
        ui.consent(false)?;
    }
    ui.working(|| context.home.forget_workspace(&project.name, workspace))?;
    Ok(ui.report(&json!({ "forgotten": workspace }), |ui| {
        writeln!(ui, "Forgot that folder; the rest of {} stays", project.name)
    })?)
}

fn describe(ui: &mut Ui, project: &ProjectInfo) -> io::Result<()> {
    let held = project.storage_usage.map(|usage| count(usage.checkpoint_count, "checkpoint"));
    writeln!(
        ui,
        "{}  {}, {}",
        style(&project.name).bold(),
        size(project.disk_bytes),
        held.or(project.problem.clone()).unwrap_or_default()
    )?;
    project.workspaces.iter().try_for_each(|workspace| {
        let missing =
            if workspace.missing { "  (missing; `backtrail projects relink` or `remove`)" } else { "" };
        writeln!(ui, "  {}{}", printable_path(&workspace.root), style(missing).yellow())
    })
}
