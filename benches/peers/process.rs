//! Runs and times whole processes, in a scratch folder with a scratch home.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use wait4::Wait4;

use crate::Result;

pub const BACKTRAIL: &str = env!("CARGO_BIN_EXE_backtrail");

/// What one or more processes cost.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub time: Duration,
    pub peak_bytes: u64,
}

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, next: Self) -> Self {
        Self { time: self.time + next.time, peak_bytes: self.peak_bytes.max(next.peak_bytes) }
    }
}

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new(parent: &Path) -> Result<Self> {
        let scratch = Self(tempfile::Builder::new().prefix("backtrail-bench").tempdir_in(parent)?);
        fs::create_dir(scratch.path("home"))?;
        Ok(scratch)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// A command that sees none of the user's settings.
    pub fn command(&self, folder: &Path, words: &[&str]) -> Command {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(folder).env_clear().stdin(Stdio::null());
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("HOME", self.path("home"));
        for role in ["GIT_AUTHOR", "GIT_COMMITTER"] {
            command
                .env(format!("{role}_NAME"), "bench")
                .env(format!("{role}_EMAIL"), "bench@example.invalid");
        }
        command.env("WATCHMAN_SOCK", self.path("watchman.sock")).envs([
            ("JJ_USER", "bench"),
            ("JJ_EMAIL", "bench@example.invalid"),
            ("RESTIC_PASSWORD", "bench"),
        ]);
        command
    }

    /// Runs a command that must succeed, and returns its cost and its output.
    pub fn run(&self, folder: &Path, words: &[&str]) -> Result<(Cost, String)> {
        self.finish(self.command(folder, words))
    }

    pub fn finish(&self, command: Command) -> Result<(Cost, String)> {
        self.finish_keeping(command, u64::MAX)
    }

    /// Keeps little of the output, because a child's peak memory is never reported as less than its parent's.
    pub fn finish_unheard(&self, command: Command) -> Result<Cost> {
        self.finish_keeping(command, 4096).map(|(cost, _)| cost)
    }

    fn finish_keeping(&self, mut command: Command, bytes: u64) -> Result<(Cost, String)> {
        let errors = self.path("stderr");
        command.stdout(Stdio::piped()).stderr(fs::File::create(&errors)?);
        let mut output = Vec::new();
        let started = Instant::now();
        let mut child = command.spawn()?;
        let mut pipe = child.stdout.take().ok_or("no output pipe")?;
        (&mut pipe)
            .take(bytes)
            .read_to_end(&mut output)
            .and_then(|_| std::io::copy(&mut pipe, &mut std::io::sink()))?;
        let usage = child.wait4()?;
        let cost = Cost { time: started.elapsed(), peak_bytes: usage.rusage.maxrss };
        let output = String::from_utf8_lossy(&output);
        if !usage.status.success() {
            return Err(format!("{command:?} failed: {output}{}", fs::read_to_string(errors)?).into());
        }
        Ok((cost, output.trim().to_owned()))
    }

    /// The first line of a program's version; `None` if it is not installed.
    pub fn version(&self, words: &[&str]) -> Option<String> {
        Some(self.run(self.0.path(), words).ok()?.1.lines().next()?.to_owned())
    }
}

/// Writes dirty pages out, so that one tool does not pay for another's, and lets fresh timestamps age.
pub fn settle() {
    rustix::fs::sync();
    std::thread::sleep(Duration::from_millis(2100));
}

/// One timed piece of work, given its round.
pub type Timed<'a> = (&'a str, &'a dyn Fn(usize) -> Result<Cost>);

/// Times each of `works` in turn, `runs` times after a round that only warms up.
pub fn take_turns<'a>(runs: usize, works: &[Timed<'a>]) -> Result<Vec<(&'a str, Vec<Cost>)>> {
    let mut costs: Vec<_> = works.iter().map(|(name, _)| (*name, Vec::new())).collect();
    for round in 0..=runs {
        for ((_, work), (_, costs)) in works.iter().zip(&mut costs) {
            costs.extend((round > 0).then_some(work(round)?));
        }
    }
    Ok(costs)
}
