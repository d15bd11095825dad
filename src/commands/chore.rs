//! Work that a command leaves to a process of its own, so that nobody waits for it.

use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use backtrail_core::{Home, close_inherited_descriptors};
use clap::Subcommand;

use crate::context::Context;
use crate::failure::Result;

#[derive(Clone, Copy, Subcommand, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Chore {
    Watch,
    Capture,
    Retain,
    ClearDrafts,
}

impl Chore {
    /// The process holds none of our streams, for which an agent would wait, and keeps no folder busy.
    pub fn start(self, home: &Home, root: &Path) -> io::Result<Child> {
        Command::new(std::env::current_exe()?)
            .args(["chore", &self.to_string(), "--root"])
            .arg(root)
            .env("BACKTRAIL_HOME", home.folder())
            .current_dir("/")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
    }

    pub fn run(self, context: &Context) -> Result {
        close_inherited_descriptors();
        // This fails only for a process that leads its own group already.
        rustix::process::setsid().ok();
        let workspace = context.workspace()?;
        match self {
            Self::Watch => workspace.watch()?,
            Self::Capture => workspace.catch_up()?,
            Self::ClearDrafts => workspace.clear_finished_drafts()?,
            Self::Retain => workspace.project().look_after_quotas(),
        }
        Ok(())
    }
}
