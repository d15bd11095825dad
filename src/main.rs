//! The `backtrail` command. It parses arguments, calls the library, and shows the result.
#![cfg_attr(all(target_os = "linux", target_env = "gnu"), no_main)]

mod cli;
mod commands;
mod context;
mod failure;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc;
mod render;
mod sqlite;
mod ui;

use clap::Parser;

use crate::cli::Cli;
use crate::commands::{Command, Hook};
use crate::context::Context;
use crate::failure::Failure;
use crate::ui::Ui;

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn main() -> std::process::ExitCode {
    run().into()
}

/// Returns the exit status.
fn run() -> u8 {
    sqlite::skip_memory_statistics();
    backtrail_core::lend_this_thread();
    if let Some(hook) = Hook::from_plain_arguments() {
        hook.run();
    }
    let cli = match Cli::try_parse() {
        Ok(Cli { command: Command::Hook(hook), .. }) => hook.run(),
        Ok(cli) => cli,
        Err(error) => return failure::report_usage(&error),
    };
    let mut ui = Ui::new(cli.global.json);
    let outcome = Context::new(cli.global).and_then(|context| {
        ui.watch(context.home.clone());
        cli.command.run(&context, &mut ui)
    });
    let outcome = outcome.and_then(|()| Ok(ui.finish()?));
    outcome.map_or_else(|failure: Failure| failure.report(&mut ui), |()| 0)
}
