use std::env;
use std::io::{self, IsTerminal};
use std::process::{Child, ChildStdin, Command, Stdio};

/// Starts the user's pager, if output goes to a terminal and there is one.
pub fn start() -> Option<(Child, ChildStdin)> {
    if !io::stdout().is_terminal() || env::var_os("TERM").is_none_or(|terminal| terminal == "dumb") {
        return None;
    }
    let line = env::var("BACKTRAIL_PAGER").or_else(|_| env::var("PAGER")).unwrap_or_else(|_| "less".into());
    // Started directly where it can be, so that a pager that is missing swallows nothing.
    let needs_shell = line.contains(['|', '&', ';', '<', '>', '$', '`', '~', '=']);
    let words = if needs_shell { vec!["sh".into(), "-c".into(), line] } else { shlex::split(&line)? };
    let (program, arguments) = words.split_first()?;
    let mut command = Command::new(program);
    // Show colours, and get out of the way when everything fits on one screen.
    let options = env::var("LESS").map_or("FRX".into(), |options| format!("{options} -R"));
    let mut pager = command.args(arguments).env("LESS", options).stdin(Stdio::piped()).spawn().ok()?;
    let pipe = pager.stdin.take()?;
    Some((pager, pipe))
}
