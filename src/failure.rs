//! How a command ends other than in success, and the exit code of each way.

use std::io;

use backtrail_core::{Code, Error};
use clap::CommandFactory;
use clap::error::ErrorKind;
use serde_json::json;

use crate::cli::Cli;
use crate::commands::handoff;
use crate::render;
use crate::ui::Ui;

pub type Result<T = ()> = std::result::Result<T, Failure>;

pub enum Failure {
    Refused(Box<Error>),
    Output(io::Error),
    /// Everything has been said; only the exit code remains.
    Exit(u8),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(Box::new(error))
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

pub fn exit_code(code: Code) -> u8 {
    match code {
        Code::Internal => 1,
        Code::InvalidArgument => 2,
        Code::NotFound => 3,
        Code::Conflict | Code::FailedPrecondition => 4,
        Code::PolicyDenied => 5,
        Code::Unavailable => 6,
        Code::ResourceExhausted => 8,
    }
}

impl Failure {
    /// Returns the exit status.
    pub fn report(self, ui: &mut Ui) -> u8 {
        // From here on, a failure to write has nowhere to be reported.
        let code = match self {
            Self::Exit(code) => code,
            Self::Output(error) if error.kind() == io::ErrorKind::BrokenPipe => 0,
            Self::Output(error) => {
                let error = Error::io("write to", "standard output".as_ref(), &error);
                render::error(&mut io::stderr(), &error).ok();
                exit_code(error.code)
            }
            Self::Refused(error) if ui.is_json() => {
                ui.json(&json!({ "error": error })).ok();
                exit_code(error.code)
            }
            Self::Refused(error) => {
                ui.finish().ok();
                render::error(&mut io::stderr(), &error).ok();
                exit_code(error.code)
            }
        };
        ui.finish().ok();
        code
    }
}

/// Prints help, the version or a usage error, the last as JSON if that was asked for.
pub fn report_usage(error: &clap::Error) -> u8 {
    let found =
        error.use_stderr().then(|| Cli::command().ignore_errors(true).try_get_matches().ok()).flatten();
    // Agents take a hook's failure for a refusal of what they were about to do.
    if found.as_ref().is_some_and(|found| found.subcommand_name() == Some("hook")) {
        error.print().ok();
        return 0;
    }
    let text = error.render().to_string();
    let message = match error.kind() {
        ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => "a subcommand is required",
        _ => text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "),
    };
    if let Some(code) = found.and_then(|found| {
        handoff::report_usage(&found, &message.split_whitespace().collect::<Vec<_>>().join(" "))
    }) {
        return code;
    }
    let wants_json =
        std::env::args_os().take_while(|argument| argument != "--").any(|argument| argument == "--json");
    if error.use_stderr() && wants_json {
        let error =
            Error::new(Code::InvalidArgument, message.trim(), "add --help to see how the command is used");
        return Failure::from(error).report(&mut Ui::new(true));
    }
    error.print().ok();
    if error.use_stderr() { exit_code(Code::InvalidArgument) } else { 0 }
}
