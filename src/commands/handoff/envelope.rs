//! One line of JSON with sorted keys, or for the preamble and phase commands, a line on standard error.

use std::fmt::Display;
use std::io::{self, Write};

use backtrail_core::handoff::{Refusal, RefusalCode};
use backtrail_core::printable;
use clap::ArgMatches;
use serde::Serialize;
use serde_json::{Value, json};

use crate::failure::{Failure, Result};
use crate::ui::Ui;

pub type Reply = std::result::Result<Value, Refusal>;

pub fn fields(result: impl Serialize) -> Reply {
    serde_json::to_value(result).map_err(|error| Refusal::new(RefusalCode::InternalError, error))
}

/// A reply that has its own `error` is a failure with all its fields.
pub fn answer(ui: &mut Ui, command: &str, reply: Reply) -> Result {
    let mut reply = reply.unwrap_or_else(|refusal| json!({ "error": refusal }));
    let code = reply["error"]["code"].as_str().map(|code| match code {
        "usage" => 2,
        "internal-error" => 3,
        _ => 1,
    });
    (reply["ok"], reply["command"]) = (code.is_none().into(), command.into());
    reply.sort_all_objects();
    writeln!(ui, "{reply}")?;
    code.map_or(Ok(()), |code| Err(Failure::Exit(code)))
}

pub fn refuse(ui: &mut Ui, command: &str, refusal: &Refusal) -> Result {
    answer(ui, command, Err(refusal.clone()))
}

pub fn plain_error(code: u8, message: impl Display) -> Failure {
    writeln!(io::stderr(), "ERROR: {}", printable(&message.to_string())).ok();
    Failure::Exit(code)
}

/// Reports a usage error, if it is of a known handoff command. `found` is what could be parsed all the same.
pub fn report_usage(found: &ArgMatches, message: &str) -> Option<u8> {
    let (command, mut ui) = (found.subcommand_matches("handoff")?.subcommand_name()?, Ui::new(false));
    let failure = match command {
        "render" | "parse" | "dispatch" | "phase" => plain_error(2, message),
        _ => refuse(
            &mut ui,
            command,
            &Refusal::new(
                RefusalCode::Usage,
                format!("{message}; add --help to see how the command is used"),
            ),
        )
        .err()?,
    };
    Some(failure.report(&mut ui))
}
