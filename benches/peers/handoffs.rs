//! Handoff commands, beside the cost of starting the program at all.

use std::fs::{self, File};
use std::io::{BufWriter, Write};

use serde_json::json;

use crate::checkpoints::{Tool, contenders};
use crate::process::settle;
use crate::{Bench, Result};

pub fn handoffs(bench: &mut Bench) -> Result {
    let ours = contenders(bench, &[Tool::Backtrail])?.remove(0);
    let Bench { scratch, report, runs, .. } = bench;
    let commit = |work: &str, number: usize| {
        let intent = json!({ "work_id": work, "orientation": format!("Step {number}."), "working_context": [], "next": "continue", "notes": "Notes." });
        fs::write(scratch.path("intent.json"), intent.to_string())?;
        let mut command = ours.command(scratch, &["handoff", "checkpoint", "--no-note"]);
        command.stdin(File::open(scratch.path("intent.json"))?);
        scratch.finish(command).map(|(cost, _)| cost)
    };
    for (work, revisions) in [("short", 10), ("long", 1000)] {
        (0..revisions).try_for_each(|number| commit(work, number).map(drop))?;
    }
    settle();
    let time = |line: &str| ours.time(scratch, &Vec::from_iter(line.split(' ')));
    let version = ("--version", &(|_| time("--version")) as _);
    let show = |_| time("handoff show --work-id short");
    report.compare("handoff show", *runs, &[("", &show), version])?;
    report.compare("handoff list", *runs, &[("", &|_| time("handoff list")), version])?;
    report.compare(
        "handoff resolve",
        *runs,
        &[("", &|_| time("handoff resolve --ref short")), version, ("capture", &|_| time("capture"))],
    )?;
    report.compare(
        "handoff show, 1,000 revisions",
        *runs,
        &[("", &|_| time("handoff show --work-id long")), ("10 revisions", &show)],
    )?;
    report.compare(
        "handoff checkpoint, 1,000 revisions",
        *runs,
        &[
            ("", &|round| commit("long", 1000 + round)),
            ("10 revisions", &|round| commit("short", 10 + round)),
        ],
    )?;

    let read_history = |megabytes: usize| {
        let path = scratch.path("history.jsonl");
        let said = json!({ "type": "user", "timestamp": "2027-01-01T00:00:00Z", "message": { "role": "user", "content": "Go on." } });
        let answer = json!({ "type": "assistant", "message": { "role": "assistant", "content": [{ "type": "text", "text": "word ".repeat(2000) }] } });
        let (mut file, turn) = (BufWriter::new(File::create(&path)?), format!("{said}\n{answer}\n"));
        (0..megabytes * 1_000_000 / turn.len()).try_for_each(|_| file.write_all(turn.as_bytes()))?;
        file.flush()?;
        ours.time(scratch, &["handoff", "turns", "--transcript", &path.to_string_lossy()])
    };
    let (small, large) = (read_history(5)?, read_history(500)?);
    report.times("handoff turns, 500 MB", [("", &[large][..]), ("5 MB", &[small])]);
    report.megabytes(
        "handoff turns, 500 MB: peak memory",
        [("", large.peak_bytes), ("5 MB", small.peak_bytes)],
    );
    Ok(())
}
