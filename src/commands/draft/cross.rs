use std::path::PathBuf;

use backtrail_core::{Restore, Side, Target, Workspace};
use clap::Args;

use super::{Which, in_draft};
use crate::commands::restore::WriteOptions;
use crate::failure::Result;
use crate::ui::Ui;

#[derive(Args)]
pub struct Apply {
    #[command(flatten)]
    which: Which,
    /// Land the rest, and keep the draft open for the conflicted paths
    #[arg(long)]
    skip_conflicts: bool,
    /// Let the draft win every conflict; this too can be undone
    #[arg(long)]
    overwrite: bool,
    /// Remove the draft's folder even if it holds work that is stored nowhere else
    #[arg(long)]
    force: bool,
    /// Refuse unless this is still trunk's current checkpoint
    #[arg(long, value_name = "CHECKPOINT")]
    expected_current: Option<String>,
    /// Land only these paths, even if they are ignored, and keep the draft open
    #[arg(last = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    write: WriteOptions,
}

#[derive(Args)]
pub struct Sync {
    #[command(flatten)]
    which: Which,
    /// Where markers cannot show a conflict, as in a binary file, keep the draft's version
    #[arg(long, conflicts_with = "theirs")]
    ours: bool,
    /// There, take trunk's version
    #[arg(long)]
    theirs: bool,
    /// Bring only these paths, even if they are ignored
    #[arg(last = true)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    write: WriteOptions,
}

impl Apply {
    pub fn run(self, workspace: &Workspace, ui: &mut Ui) -> Result {
        let Self { which, skip_conflicts, overwrite, force, expected_current, paths, write } = self;
        let draft = which.name(workspace)?;
        let paths = in_draft(workspace, &draft, &paths)?;
        let target = Target::Apply { draft, discard_unsaved: force };
        write.run(
            workspace,
            Restore { paths, skip_conflicts, force: overwrite, expected_current, ..Restore::new(target) },
            ui,
        )
    }
}

impl Sync {
    pub fn run(self, workspace: &Workspace, ui: &mut Ui) -> Result {
        let draft = self.which.name(workspace)?;
        let paths = in_draft(workspace, &draft, &self.paths)?;
        let settle = self.ours.then_some(Side::Ours).or(self.theirs.then_some(Side::Theirs));
        self.write.run(workspace, Restore { paths, ..Restore::new(Target::Sync { draft, settle }) }, ui)
    }
}
