//! One module for each command: its arguments, and the call into the library.

mod browse;
mod capture;
mod cat;
mod chore;
mod completions;
mod config;
mod diff;
mod doctor;
mod draft;
mod exec;
mod export;
mod fork;
pub mod handoff;
mod hook;
mod init;
mod ls;
mod manual;
mod mcp;
mod options;
mod pin;
mod projects;
mod protect;
mod prune;
mod restore;
mod run;
mod serve;
mod show;
mod status;
mod timeline;
mod uninstall;
mod verify;
mod watch;

use clap::{Args, Subcommand};

use crate::context::Context;
use crate::failure::Result;
use crate::ui::Ui;

pub use self::hook::Hook;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Protect this folder: take a first checkpoint, and hook into your agents
    Init(init::Init),
    /// Show what is protected, what is not, and why
    Status,
    /// Take a checkpoint
    Capture(capture::Capture),
    /// Run a command as one step that can be undone
    Exec(exec::Exec),
    /// List checkpoints, steps and turns, with what each changed
    Timeline(timeline::Timeline),
    /// Show a step, a turn or a checkpoint: who, why, and what changed
    Show(show::Show),
    /// Compare two checkpoints, or one with the present
    Diff(diff::Diff),
    /// Take back the latest turn or step, keeping other edits
    Undo(restore::Undo),
    /// Take back the latest undo
    Redo(restore::Redo),
    /// Record the present, and show what a rewind would do
    Preview(restore::Preview),
    /// Make the files and the Git index as they were at a checkpoint
    Rewind(restore::Rewind),
    /// List what a checkpoint holds
    Ls(ls::Ls),
    /// Print a file as it was at a checkpoint
    Cat(cat::Cat),
    /// Write a checkpoint's files into a new folder
    Export(export::Export),
    /// Give an agent a private copy, and merge it back
    Draft(Group<draft::Draft>),
    /// Keep decisions and your rules across an agent's loss of context
    #[command(infer_long_args = true)]
    Handoff(Group<handoff::Handoff>),
    /// Open the timeline in your browser
    Ui(browse::Browse),
    /// Serve the HTTP API
    Serve(serve::Serve),
    /// Offer tools to an agent, on standard input and output
    Mcp(mcp::Mcp),
    /// Start a new workspace from a checkpoint: a linked worktree on a new branch
    Fork(fork::Fork),
    /// Create and steer Runs, for programs that host agents
    Run(Group<run::Run>),
    /// Keep a checkpoint, step or turn from expiring
    Pin(pin::Pin),
    /// Remove old history, and give the disk space back
    Prune(prune::Prune),
    /// Check the whole store, and mend what the workspace still holds
    Verify,
    /// List, relink or remove your projects' stores
    Projects(projects::Projects),
    /// Store secrets or ignored files that would be left out
    Protect(protect::Protect),
    /// Show or change settings
    Config(config::Config),
    /// Say whether each agent's hooks are installed, approved and firing
    Doctor,
    /// Remove Backtrail from your agents' settings
    Uninstall(uninstall::Uninstall),
    /// Control the background process that makes captures fast
    Watch(Group<watch::Watch>),
    /// Record one of an agent's events; its hooks run this
    Hook(Hook),
    #[command(hide = true)]
    Chore(Group<chore::Chore>),
    /// Print a script that completes commands in your shell
    Completions(completions::Completions),
    /// Print the help of every command, or write man pages
    Manual(manual::Manual),
}

// Wraps subcommands as arguments, which clap builds only for the command that is run. Not a doc comment, which
// would replace that command's help.
#[derive(Args)]
pub struct Group<T: Subcommand> {
    #[command(subcommand)]
    command: T,
}

impl Command {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        match self {
            Self::Init(command) => command.run(context, ui),
            Self::Status => status::run(context, ui),
            Self::Capture(command) => command.run(context, ui),
            Self::Exec(command) => command.run(context, ui),
            Self::Timeline(command) => command.run(context, ui),
            Self::Show(command) => command.run(context, ui),
            Self::Diff(command) => command.run(context, ui),
            Self::Undo(command) => command.run(context, ui),
            Self::Redo(command) => command.run(context, ui),
            Self::Preview(command) => command.run(context, ui),
            Self::Rewind(command) => command.run(context, ui),
            Self::Ls(command) => command.run(context, ui),
            Self::Cat(command) => command.run(context, ui),
            Self::Export(command) => command.run(context, ui),
            Self::Draft(Group { command }) => command.run(context, ui),
            Self::Handoff(Group { command }) => command.run(context, ui),
            Self::Ui(command) => command.run(context, ui),
            Self::Serve(command) => command.run(context, ui),
            Self::Mcp(command) => command.run(context),
            Self::Fork(command) => command.run(context, ui),
            Self::Run(Group { command }) => command.run(context, ui),
            Self::Pin(command) => command.run(context, ui),
            Self::Prune(command) => command.run(context, ui),
            Self::Verify => verify::run(context, ui),
            Self::Projects(command) => command.run(context, ui),
            Self::Protect(command) => command.run(context, ui),
            Self::Config(command) => command.run(context, ui),
            Self::Doctor => doctor::run(context, ui),
            Self::Uninstall(command) => command.run(context, ui),
            Self::Watch(Group { command }) => command.run(context, ui),
            Self::Hook(command) => command.run(),
            Self::Chore(Group { command }) => command.run(context),
            Self::Manual(command) => command.run(ui),
            Self::Completions(command) => command.run(ui),
        }
    }
}
