use std::path::PathBuf;

use clap::{Args, Parser};

use crate::commands::Command;

const AFTER_HELP: &str = "\
Name a checkpoint by the start of its id, its title, @ (the newest), @~3, before:s7 or \"10 min ago\".
Steps (s7) and turns (t2) are listed by `backtrail timeline`.";

/// Undo, drafts and handoffs for people who let coding agents work in their folders
#[derive(Parser)]
#[command(name = "backtrail", version, after_help = AFTER_HELP, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Run as if started in DIR
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// Take exactly DIR as the workspace
    #[arg(long, global = true, value_name = "DIR")]
    pub root: Option<PathBuf>,
    /// Act as this Run, and look only at its history
    #[arg(long, global = true, value_name = "ID")]
    pub run: Option<String>,
    /// Print one JSON object
    #[arg(long, global = true)]
    pub json: bool,
}
