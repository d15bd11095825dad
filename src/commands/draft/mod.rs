//! `backtrail draft`, and the naming of the draft that its commands act on.

mod cross;
mod finish;
mod new;
mod run;
mod view;

use std::io::Write;
use std::path::PathBuf;

use backtrail_core::{Code, DraftState, Error, RelPath, Workspace, printable};
use clap::{Args, Subcommand};

use super::chore::Chore;
use crate::context::{Context, in_workspace};
use crate::failure::Result;
use crate::render;
use crate::ui::Ui;

#[derive(Subcommand)]
pub enum Draft {
    /// Make a private copy of the workspace, ready to run
    New(new::New),
    /// List the drafts: open ones by their last use, then finished ones
    List(view::List),
    /// Show what a draft has changed
    Status(Which),
    /// Show a draft's changes line by line
    Diff(view::Diff),
    /// Print a draft's folder
    Path(Which),
    /// Run a command, or a shell, with the draft standing at trunk's path
    Run(run::Run),
    /// Bring trunk's newer work into a draft
    Sync(cross::Sync),
    /// Merge a draft's changes into trunk, uncommitted; `backtrail undo` takes them back
    Apply(cross::Apply),
    /// Give a draft up; its files stay in the history
    Abandon(finish::Abandon),
    /// Park a draft, and send its Run back to trunk
    Stash(Which),
    /// Take up a parked draft, making its folder again if that is gone
    Resume {
        /// The draft's label or id
        label: String,
        /// Even if it has been applied or abandoned
        #[arg(long)]
        reopen: bool,
    },
    /// Give a draft another label, or none
    Label {
        /// The draft's label or id
        label: String,
        /// The new label
        new: Option<String>,
    },
    /// Show which ways of copying can serve here, and why not
    Backends,
}

#[derive(Args)]
pub struct Which {
    /// The draft's label or id [default: the one that you are in]
    label: Option<String>,
}

impl Which {
    fn name(self, workspace: &Workspace) -> Result<String> {
        let here = || Ok::<_, Error>(workspace.as_draft()?.map(|draft| draft.id.to_string()));
        let unnamed = || {
            Error::new(
                Code::InvalidArgument,
                "no draft is named, and this is not one",
                "name one; `backtrail draft list` lists them",
            )
        };
        Ok(self.label.map_or_else(|| here()?.ok_or_else(unnamed), Ok)?)
    }

    /// For commands that only look, the draft that was used last will do.
    fn name_or_latest(self, workspace: &Workspace) -> Result<String> {
        self.name(workspace).or_else(|unnamed| {
            let latest = workspace.drafts()?.into_iter().find(|draft| draft.state == DraftState::Active);
            latest.map(|draft| draft.id.to_string()).ok_or(unnamed)
        })
    }
}

/// Paths as typed, whether they lead through trunk or through the draft.
fn in_draft(workspace: &Workspace, name: &str, paths: &[PathBuf]) -> Result<Vec<RelPath>> {
    in_workspace(&workspace.trunk()?, paths)
        .ok()
        .filter(|_| paths.iter().all(|path| path.is_absolute()))
        .map_or_else(
            || in_workspace(workspace, paths).or_else(|_| in_workspace(&workspace.enter_draft(name)?, paths)),
            Ok,
        )
}

impl Draft {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = if matches!(self, Self::New(_) | Self::Backends) {
            context.workspace_or_new()?
        } else {
            context.workspace()?
        };
        let outcome = self.run_in(&workspace, ui);
        clear_in_background(&workspace);
        outcome
    }

    fn run_in(self, workspace: &Workspace, ui: &mut Ui) -> Result {
        let (draft, done) = match self {
            Self::New(command) => return command.run(workspace, ui),
            Self::List(command) => return command.run(workspace, ui),
            Self::Status(which) => return view::status(workspace, &which.name_or_latest(workspace)?, ui),
            Self::Diff(command) => return command.run(workspace, ui),
            Self::Path(which) => return view::path(workspace, &which.name_or_latest(workspace)?, ui),
            Self::Run(command) => return command.run(workspace, ui),
            Self::Sync(command) => return command.run(workspace, ui),
            Self::Apply(command) => return command.run(workspace, ui),
            Self::Abandon(command) => return command.run(workspace, ui),
            Self::Backends => return view::backends(workspace, ui),
            Self::Stash(which) => (workspace.stash_draft(&which.name(workspace)?)?, "is parked"),
            Self::Resume { label, reopen } => {
                (ui.working(|| workspace.resume_draft(&label, reopen))?, "is open")
            }
            Self::Label { label, new } => (workspace.label_draft(&label, new.as_deref())?, "is its name now"),
        };
        Ok(ui.report(&render::draft::with_paths(&draft, &serde_json::json!({})), |ui| {
            writeln!(
                ui,
                "{} {done}; its folder is {}",
                printable(&draft.label),
                backtrail_core::printable_path(&draft.paths.root)
            )
        })?)
    }
}

/// Whatever is left now is cleared after the next draft command.
pub fn clear_in_background(workspace: &Workspace) {
    if workspace.has_drafts_to_clear().unwrap_or(false)
        && let Ok(trunk) = workspace.trunk()
    {
        Chore::ClearDrafts.start(workspace.project().home(), trunk.root()).ok();
    }
}
