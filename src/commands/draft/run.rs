use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use backtrail_core::Workspace;
use clap::Args;

use super::Which;
use crate::commands::exec::{cannot_run, pass_on, wait_passing_signals};
use crate::failure::Result;
use crate::ui::Ui;

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    which: Which,
    /// Run in the draft's own folder, with trunk and withheld roots in reach
    #[arg(long)]
    unconfined: bool,
    /// The command and its arguments [default: your shell]
    #[arg(last = true, value_name = "COMMAND")]
    words: Vec<OsString>,
}

impl Run {
    pub fn run(self, workspace: &Workspace, ui: &mut Ui) -> Result {
        let shell = workspace.project().home().environment().get("SHELL").unwrap_or("sh".as_ref());
        let program = self.words.first().map_or(shell, OsString::as_os_str);
        let mut command = Command::new(program);
        command.args(self.words.iter().skip(1));
        let (child, running) = workspace.start_in_draft(
            &self.which.name(workspace)?,
            &mut command,
            Path::new("."),
            !self.unconfined,
        )?;
        let status = child.and_then(wait_passing_signals).map_err(|error| cannot_run(program, &error, ui))?;
        if let Err(error) = ui.working(|| running.finish()) {
            crate::render::error(&mut std::io::stderr(), &error)?;
        }
        pass_on(status, ui)
    }
}
