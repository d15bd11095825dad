//! Times the release binary beside its peers, on copies of any folder.
//!
//! ```text
//! cargo bench --bench peers -- FOLDER [--only SUITE]... [--runs N] [--json FILE] [--chart FILE]
//! ```
#![expect(clippy::print_stdout, clippy::print_stderr, reason = "a report for whoever runs it")]

mod chart;
mod checkpoints;
mod commands;
mod copies;
mod handoffs;
mod history;
mod process;
mod report;
mod served;
mod tree;
mod watched;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::process::Scratch;
use crate::report::Report;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Parser)]
struct Options {
    /// The folder to copy and measure on. It is not changed
    folder: PathBuf,
    /// Run only these suites
    #[arg(long)]
    only: Vec<Suite>,
    /// How many times each quick operation is timed; slow ones are timed a fifth as often
    #[arg(long, default_value_t = 21)]
    runs: usize,
    /// How many files are edited at a time
    #[arg(long, default_value_t = 10)]
    edits: usize,
    /// Where to put the copies [default: the system's temporary folder]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// Also write the figures here
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Also draw the headline figures here, as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Suite {
    /// The first capture, beside Git and restic
    First,
    /// Capture and rewind without a watcher, beside Git and jj
    Scan,
    /// Capture, rewind and hooks with a watcher, beside jj with Watchman
    Watch,
    /// A fork, beside `git worktree add`; the folder must be a repository
    Fork,
    /// Making, applying and abandoning drafts; the folder must be a repository
    Draft,
    /// A draft beside a bare snapshot; --scratch must be on btrfs
    Snapshot,
    /// Handoff commands, beside `backtrail --version` and with a long history
    Handoff,
    /// HTTP and MCP, beside the command line
    Served,
    /// 10,000 checkpoints beside 1,000 and 100, in a small folder of its own
    History,
    /// Each command, endpoint, page and tool that looks at files, with no peer
    Commands,
}

/// What every suite works with.
struct Bench {
    scratch: Scratch,
    source: PathBuf,
    runs: usize,
    edits: usize,
    report: Report,
}

impl Bench {
    fn slow_runs(&self) -> usize {
        self.runs.div_ceil(5)
    }
}

fn main() -> Result {
    let options = Options::parse();
    let source = options.folder.canonicalize()?;
    let scratch = Scratch::new(&options.scratch.unwrap_or_else(std::env::temp_dir))?;
    let report = Report::new(&source, &scratch)?;
    let mut bench = Bench { scratch, source, runs: options.runs.max(1), edits: options.edits, report };
    for suite in
        Suite::value_variants().iter().filter(|suite| options.only.is_empty() || options.only.contains(suite))
    {
        match suite {
            Suite::First => checkpoints::first_capture(&mut bench)?,
            Suite::Watch => watched::with_watcher(&mut bench)?,
            Suite::Draft => copies::drafts(&mut bench)?,
            Suite::Snapshot => copies::snapshots(&mut bench)?,
            Suite::Handoff => handoffs::handoffs(&mut bench)?,
            Suite::Served => served::served(&mut bench)?,
            Suite::History => history::long_history(&mut bench)?,
            Suite::Commands => commands::each(&mut bench)?,
            Suite::Fork => copies::fork(&mut bench)?,
            Suite::Scan => checkpoints::without_watcher(&mut bench)?,
        }
    }
    bench.report.print();
    options.chart.map_or(Ok(()), |file| std::fs::write(file, bench.report.chart()))?;
    options
        .json
        .map_or(Ok(()), |file| Ok(std::fs::write(file, serde_json::to_string_pretty(&bench.report)? + "\n")?))
}
