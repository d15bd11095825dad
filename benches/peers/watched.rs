//! Captures, rewinds and hooks with a watcher, beside jj with Watchman.

use std::fs;
use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::{Value, json};

use crate::checkpoints::{Contender, Tool, capture_and_rewind, contenders};
use crate::process::{Cost, Scratch, settle};
use crate::report::percentile;
use crate::tree::Editor;
use crate::{Bench, Result};

/// Enough for a 99th percentile to mean something.
const HOOK_ROUNDS_PER_RUN: usize = 15;
const IDLE: Duration = Duration::from_secs(10);

pub fn with_watcher(bench: &mut Bench) -> Result {
    let watchman = Watchman::start(&bench.scratch);
    let tools = if watchman.is_some() { &[Tool::Backtrail, Tool::Jj][..] } else { &[Tool::Backtrail] };
    let contenders = contenders(bench, tools)?;
    let (ours, scratch) = (&contenders[0], &bench.scratch);
    let started: Value = serde_json::from_str(&ours.run(scratch, &["watch", "start", "--json"])?.1)?;
    for jj in &contenders[1..] {
        jj.run(scratch, &["config", "set", "--repo", "fsmonitor.backend", "watchman"])?;
        // jj would otherwise scan without a word if it could not reach Watchman.
        jj.run(scratch, &["debug", "watchman", "query-clock"])?;
    }
    capture_and_rewind(bench, &contenders, ", watched")?;
    hooks(bench, ours)?;
    idle(bench, &started["watcher"]["pid"].to_string())?;
    ours.run(&bench.scratch, &["watch", "stop"]).map(drop)
}

fn hooks(bench: &mut Bench, ours: &Contender) -> Result {
    let (scratch, editor) = (&bench.scratch, Editor::new(bench, &ours.root)?);
    let hook = |event: &str| -> Result<Cost> {
        let payload = json!({ "hook_event_name": event, "session_id": "s", "cwd": ours.root, "tool_name": "Bash", "tool_use_id": "c", "tool_input": { "command": "make" } });
        fs::write(scratch.path("payload"), payload.to_string())?;
        let mut command = ours.command(scratch, &["hook", "claude"]);
        command.stdin(fs::File::open(scratch.path("payload"))?);
        let (cost, complaint) = scratch.finish(command)?;
        if complaint.is_empty() { Ok(cost) } else { Err(complaint.into()) }
    };
    hook("UserPromptSubmit")?;
    let mut costs = [(); 4].map(|()| Vec::new());
    for round in 0..bench.runs * HOOK_ROUNDS_PER_RUN {
        costs[0].push(hook("PreToolUse")?);
        editor.edit(&ours.root, 2 * round)?;
        costs[2].push(hook("PostToolUse")?);
        costs[1].push(ours.capture(scratch)?);
        editor.edit(&ours.root, 2 * round + 1)?;
        costs[3].push(ours.capture(scratch)?);
    }
    for (work, pair) in
        ["Hook before a tool", "Hook after 10 files were edited"].into_iter().zip(costs.chunks(2))
    {
        for (rank, percent) in [("median", 50), ("99th percentile", 99)] {
            let figures = [
                ("hook", percentile(&pair[0], percent)),
                ("the matching capture", percentile(&pair[1], percent)),
            ];
            bench.report.add(&format!("{work}, {rank}"), "ms", figures);
        }
    }
    Ok(())
}

fn idle(bench: &mut Bench, pid: &str) -> Result {
    let number = |file: &str, label: &str| -> Result<f64> {
        let text = fs::read_to_string(format!("/proc/{pid}/{file}"))?;
        Ok(text
            .split_once(label)
            .and_then(|(_, rest)| rest.split_whitespace().next())
            .ok_or("no such figure")?
            .parse()?)
    };
    settle();
    let before = number("schedstat", "")?;
    std::thread::sleep(IDLE);
    bench.report.add(
        "Idle watcher: CPU in 10 s",
        "ms",
        [("backtrail", (number("schedstat", "")? - before) / 1e6)],
    );
    bench.report.add(
        "Idle watcher: memory",
        "MB",
        [("backtrail", number("status", "VmRSS:")? * 1024.0 / 1e6)],
    );
    Ok(())
}

/// A Watchman server of the benchmark's own.
struct Watchman(Child);

impl Watchman {
    fn start(scratch: &Scratch) -> Option<Self> {
        let option = |option: &str, file: &str| format!("--{option}={}", scratch.path(file).display());
        let files = [
            option("sockname", "watchman.sock"),
            option("logfile", "watchman.log"),
            option("pidfile", "watchman.pid"),
        ];
        let mut command =
            scratch.command(&scratch.path("home"), &["watchman", "--foreground", "--no-save-state"]);
        command.args(files).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok().map(Self)
    }
}

impl Drop for Watchman {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
