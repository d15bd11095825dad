use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError};

use backtrail_core::{CommandStep, Error, StepOutcome};
use clap::Args;
use rustix::process::{Pid, Resource, Rlimit, Signal};
use serde::Serialize;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::render::words;
use crate::ui::Ui;

#[derive(Args)]
pub struct Exec {
    /// The command and its arguments. With --json, its standard output goes to standard error
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    words: Vec<OsString>,
}

#[derive(Serialize)]
struct Report {
    exit_code: Option<i32>,
    signal: Option<i32>,
    #[serde(flatten)]
    outcome: StepOutcome,
}

impl Exec {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace_or_new()?;
        let step = ui.working(|| workspace.begin_command(&self.words))?;
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).envs([step.variable()]);
        if ui.is_json() {
            command.stdout(io::stderr());
        }
        let status = run_within(&step, &mut command);
        let outcome = ui.working(|| step.finish());
        let status = status.map_err(|error| cannot_run(&self.words[0], &error, ui))?;
        let report = Report { exit_code: status.code(), signal: status.signal(), outcome: outcome? };
        ui.report(&report, |_| {
            match report.outcome.transaction.as_ref().filter(|_| io::stderr().is_terminal()) {
                Some(step) => {
                    let changed = words::summary(&report.outcome.summary);
                    writeln!(
                        io::stderr(),
                        "backtrail: step {} changed {changed}; `backtrail undo` takes it back",
                        step.id
                    )
                }
                None => Ok(()),
            }
        })?;
        pass_on(status, ui)
    }
}

/// Reports that `program` did not start, and exits as a shell would.
pub fn cannot_run(program: &OsStr, error: &io::Error, ui: &mut Ui) -> Failure {
    let usual = Error::io("run", program.as_ref(), error);
    let hint = match error.raw_os_error() {
        Some(libc::ENOENT) => "check its name, and for a script, the interpreter on its first line",
        Some(libc::EACCES) => {
            "make it executable (`chmod +x`), or check that you can enter each folder in PATH"
        }
        Some(libc::ENOEXEC) => "if it is a script, begin it with a line such as `#!/bin/sh`",
        _ => &usual.hint,
    }
    .to_owned();
    Failure::from(Error { hint, ..usual }).report(ui);
    Failure::Exit(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
}

fn run_within(step: &CommandStep<'_>, command: &mut Command) -> io::Result<ExitStatus> {
    // The command inherits the step's lock, so the step counts as running even if we alone are killed.
    rustix::io::fcntl_setfd(step, rustix::io::FdFlags::empty())?;
    let child = command.spawn();
    rustix::io::fcntl_setfd(step, rustix::io::FdFlags::CLOEXEC)?;
    let (running, done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while done.recv_timeout(CommandStep::RENEWAL) == Err(RecvTimeoutError::Timeout) {
                // A missed renewal is made good by the next, and even a lapsed step records its end.
                step.renew().ok();
            }
        });
        let status = wait_passing_signals(child?);
        drop(running);
        status
    })
}

/// Waits for `child`, handing it the signals that are sent to us.
pub fn wait_passing_signals(mut child: Child) -> io::Result<ExitStatus> {
    let mut signals =
        SignalsInfo::<WithOrigin>::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        for origin in signals.wait().filter(|origin| origin.signal != SIGCHLD) {
            // What the keyboard sends has reached the child already.
            let from_keyboard = matches!(origin.signal, SIGINT | SIGQUIT) && origin.process.is_none();
            if let Some(signal) = Signal::from_named_raw(origin.signal).filter(|_| !from_keyboard) {
                rustix::process::kill_process(Pid::from_child(&child), signal).ok();
            }
        }
    }
}

/// Ends this process as the child ended.
pub fn pass_on(status: ExitStatus, ui: &mut Ui) -> Result {
    if let Some(signal) = status.signal() {
        ui.finish()?;
        rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
        signal_hook::low_level::emulate_default_handler(signal).ok();
    }
    match status.code().or(status.signal().map(|signal| 128 + signal)) {
        Some(0) => Ok(()),
        code => Err(Failure::Exit(code.unwrap_or(1) as u8)),
    }
}
