//! Capture and rewind, beside a side Git repository, jj and restic.

use std::fs;
use std::path::{Path, PathBuf};

use crate::process::{BACKTRAIL, Cost, Scratch, settle};
use crate::tree::{self, Editor};
use crate::{Bench, Result};

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Backtrail,
    /// A Git repository kept outside the folder, as most agents' checkpoints are.
    SideGit,
    Jj,
    Restic,
}

/// One round of one kind of work.
type Work<'a> = &'a dyn Fn(&Contender, usize) -> Result<Cost>;

/// One tool, with its own copy of the folder.
pub struct Contender {
    pub tool: Tool,
    pub root: PathBuf,
    pub store: PathBuf,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Backtrail => "backtrail",
            Self::SideGit => "side Git",
            Self::Jj => "jj",
            Self::Restic => "restic",
        }
    }

    fn is_installed(self, scratch: &Scratch) -> bool {
        match self {
            Self::Backtrail | Self::SideGit => true,
            Self::Jj | Self::Restic => scratch.version(&[self.name(), "version"]).is_some(),
        }
    }
}

impl Contender {
    /// Gives the tool an empty store for `root`.
    pub fn new(scratch: &Scratch, tool: Tool, root: &Path) -> Result<Self> {
        let contender =
            Self { tool, root: root.to_owned(), store: scratch.path(&format!("{}.store", tool.name())) };
        if contender.store.exists() {
            fs::remove_dir_all(&contender.store)?;
        }
        let set_up: &[&[&str]] = match tool {
            Tool::Backtrail => &[],
            Tool::SideGit => &[&["init", "--quiet"]],
            Tool::Jj => &[
                &["git", "init", "--no-colocate"],
                &["config", "set", "--repo", "snapshot.max-new-file-size", "64MiB"],
            ],
            Tool::Restic => &[&["init"]],
        };
        set_up.iter().try_for_each(|words| contender.run(scratch, words).map(drop))?;
        Ok(contender)
    }

    pub fn command(&self, scratch: &Scratch, words: &[&str]) -> std::process::Command {
        let (program, store_variable) = match self.tool {
            Tool::Backtrail => (BACKTRAIL, "BACKTRAIL_HOME"),
            Tool::SideGit => ("git", "GIT_DIR"),
            Tool::Jj => ("jj", "XDG_CONFIG_HOME"),
            Tool::Restic => ("restic", "RESTIC_REPOSITORY"),
        };
        let mut command = scratch.command(&self.root, &[&[program], words].concat());
        command
            .env(store_variable, &self.store)
            .envs((self.tool == Tool::SideGit).then_some(("GIT_WORK_TREE", &self.root)));
        command
    }

    pub fn run(&self, scratch: &Scratch, words: &[&str]) -> Result<(Cost, String)> {
        scratch.finish(self.command(scratch, words))
    }

    pub fn time(&self, scratch: &Scratch, words: &[&str]) -> Result<Cost> {
        scratch.finish_unheard(self.command(scratch, words))
    }

    pub fn capture(&self, scratch: &Scratch) -> Result<Cost> {
        let time = |words: &[&str]| self.time(scratch, words);
        match self.tool {
            Tool::Backtrail => time(&["capture"]),
            Tool::SideGit => Ok(time(&["add", "-A"])? + time(&["write-tree"])?),
            Tool::Jj => time(&["util", "snapshot"]),
            Tool::Restic => time(&["backup", "--quiet", "--exclude", ".git", "."]),
        }
    }

    /// The name of what was last captured.
    fn current(&self, scratch: &Scratch) -> Result<String> {
        match self.tool {
            Tool::SideGit => Ok(self.run(scratch, &["write-tree"])?.1),
            Tool::Jj => Ok(self.run(scratch, &["log", "--no-graph", "-r", "@", "-T", "commit_id"])?.1),
            Tool::Backtrail | Tool::Restic => {
                let captured: serde_json::Value =
                    serde_json::from_str(&self.run(scratch, &["capture", "--json"])?.1)?;
                Ok(captured["checkpoint"]["id"].as_str().ok_or("no checkpoint id")?.to_owned())
            }
        }
    }

    /// Saves the present, then goes back to `target`.
    fn rewind(&self, scratch: &Scratch, target: &str) -> Result<Cost> {
        let time = |words: &[&str]| self.time(scratch, words);
        match self.tool {
            Tool::SideGit => Ok(self.capture(scratch)? + time(&["read-tree", "-u", "--reset", target])?),
            Tool::Jj => time(&["restore", "--from", target]),
            Tool::Backtrail | Tool::Restic => time(&["rewind", target, "--confirm"]),
        }
    }
}

pub fn first_capture(bench: &mut Bench) -> Result {
    let root = tree::copy(bench, "backtrail", true)?;
    let scratch = &bench.scratch;
    let tools: Vec<_> = [Tool::Backtrail, Tool::SideGit, Tool::Restic]
        .into_iter()
        .filter(|tool| tool.is_installed(scratch))
        .collect();
    let (mut costs, mut sizes) = (vec![Vec::new(); tools.len()], vec![0; tools.len()]);
    for _ in 0..bench.slow_runs() {
        for (position, &tool) in tools.iter().enumerate() {
            let contender = Contender::new(scratch, tool, &root)?;
            settle();
            tree::warm(&root)?;
            tree::wake_memory(bench)?;
            costs[position].push(contender.capture(scratch)?);
            sizes[position] = tree::disk_use(&contender.store)?;
        }
    }
    let names = || tools.iter().map(|tool| tool.name());
    bench.report.times("First capture", names().zip(costs.iter().map(Vec::as_slice)));
    bench.report.megabytes("First capture: disk", names().zip(sizes));
    bench.report.megabytes("First capture: peak memory", names().zip(costs.iter().map(|costs| peak(costs))));
    Ok(())
}

pub fn without_watcher(bench: &mut Bench) -> Result {
    let contenders = contenders(bench, &[Tool::Backtrail, Tool::SideGit, Tool::Jj])?;
    capture_and_rewind(bench, &contenders, "")
}

/// Each of the installed `tools`, with a first capture made.
pub fn contenders(bench: &Bench, tools: &[Tool]) -> Result<Vec<Contender>> {
    let set_up = |&tool: &Tool| {
        let contender =
            Contender::new(&bench.scratch, tool, &tree::copy(bench, tool.name(), tool == Tool::Backtrail)?)?;
        settle();
        contender.capture(&bench.scratch).map(|_| contender)
    };
    tools.iter().filter(|tool| tool.is_installed(&bench.scratch)).map(set_up).collect()
}

/// The contenders take turns, so that a slow spell of the machine falls on all of them.
pub fn capture_and_rewind(bench: &mut Bench, contenders: &[Contender], suffix: &str) -> Result {
    let editor = Editor::new(bench, &contenders.get(1).unwrap_or(&contenders[0]).root)?;
    let (scratch, runs) = (&bench.scratch, bench.runs);
    let edited = |contender: &Contender, round| {
        editor.edit(&contender.root, round).and_then(|()| contender.capture(scratch))
    };
    let rewound = |contender: &Contender, round| {
        let round = runs + 1 + round;
        contender.capture(scratch)?;
        let (target, before) = (contender.current(scratch)?, editor.contents(&contender.root, round)?);
        editor.edit(&contender.root, round)?;
        let cost = contender.rewind(scratch, &target)?;
        if editor.contents(&contender.root, round)? == before {
            Ok(cost)
        } else {
            Err(format!("{} did not rewind", contender.tool.name()).into())
        }
    };
    let works: [(String, Work<'_>); 3] = [
        ("Capture, nothing changed".into(), &|contender, _| contender.capture(scratch)),
        (format!("Capture, {} files edited", bench.edits), &edited),
        (format!("Rewind {} files, present saved first", bench.edits), &rewound),
    ];
    let mut peaks = vec![0; contenders.len()];
    for (name, work) in works {
        settle();
        // Some machines drop from their cache whatever has not been used for a minute.
        contenders
            .iter()
            .flat_map(|own| [&own.root, &own.store])
            .try_for_each(|folder| tree::warm(folder))?;
        let mut costs = vec![Vec::new(); contenders.len()];
        for round in 0..=runs {
            for (contender, costs) in contenders.iter().zip(&mut costs) {
                // The first round only warms up.
                costs.extend((round > 0).then_some(work(contender, round)?));
            }
        }
        peaks.iter_mut().zip(&costs).for_each(|(most, costs)| *most = peak(costs).max(*most));
        let names = contenders.iter().map(|contender| contender.tool.name());
        bench.report.times(&format!("{name}{suffix}"), names.zip(costs.iter().map(Vec::as_slice)));
    }
    bench.report.megabytes(
        &format!("Capture and rewind{suffix}: peak memory"),
        contenders.iter().map(|contender| contender.tool.name()).zip(peaks),
    );
    Ok(())
}

fn peak(costs: &[Cost]) -> u64 {
    costs.iter().map(|cost| cost.peak_bytes).max().unwrap_or(0)
}
