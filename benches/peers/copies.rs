//! New working folders, beside `git worktree add`.

use std::path::Path;

use crate::checkpoints::{Contender, Tool};
use crate::process::{Cost, settle};
use crate::tree::Editor;
use crate::{Bench, Result, tree};

const NO_CHANGE: &str = "a capture with nothing changed";

/// A protected copy of the folder in which Git's stat data is fresh, as in a folder that somebody works in.
fn trunk(bench: &Bench) -> Result<Option<Contender>> {
    if !bench.source.join(".git").is_dir() {
        eprintln!("The folder is not a repository, so there is no worktree to compare with.");
        return Ok(None);
    }
    let trunk = Contender::new(&bench.scratch, Tool::Backtrail, &tree::copy(bench, "backtrail", true)?)?;
    settle();
    bench.scratch.run(&trunk.root, &["git", "status"])?;
    trunk.capture(&bench.scratch)?;
    Ok(Some(trunk))
}

/// Times `make`, and the first `git status` in the folder that it returns, beside a worktree.
fn beside_worktree(
    bench: &mut Bench,
    trunk: &Contender,
    work: &str,
    make: impl Fn(&Bench, &str) -> Result<(Cost, String)>,
) -> Result {
    let mut costs = [Vec::new(), Vec::new()];
    let worktree = |bench: &Bench, name: &str| -> Result<_> {
        let folder = bench.scratch.path(name).display().to_string();
        let add = ["git", "-c", "checkout.workers=2", "worktree", "add", "--quiet", "-b", name, &folder];
        Ok((bench.scratch.run(&trunk.root, &add)?.0, folder))
    };
    for round in 0..bench.slow_runs() {
        for (side, costs) in costs.iter_mut().enumerate() {
            settle();
            [&trunk.root, &trunk.root.join(".git"), &trunk.store]
                .into_iter()
                .try_for_each(|folder| tree::warm(folder))?;
            tree::wake_memory(bench)?;
            let name = format!("copy-{round}-{side}");
            let (cost, folder) = if side == 0 { make(bench, &name)? } else { worktree(bench, &name)? };
            costs.push(cost + bench.scratch.run(Path::new(&folder), &["git", "status"])?.0);
        }
    }
    bench.report.times(
        work,
        ["backtrail", "git worktree add, 2 workers"].into_iter().zip(costs.iter().map(Vec::as_slice)),
    );
    // Only now, because ext4 is slow to make files among inodes that were freed a moment ago.
    let made = std::fs::read_dir(bench.scratch.path(""))?
        .flatten()
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("copy-"));
    Ok(made.map(|entry| entry.path()).try_for_each(std::fs::remove_dir_all)?)
}

pub fn fork(bench: &mut Bench) -> Result {
    let Some(trunk) = trunk(bench)? else { return Ok(()) };
    beside_worktree(bench, &trunk, "Fork, through its first `git status`", |bench, name| {
        let folder = bench.scratch.path(name).display().to_string();
        Ok((
            trunk
                .run(
                    &bench.scratch,
                    &["fork", "@", "--workspace-root", &folder, "--branch", name, "--confirm"],
                )?
                .0,
            folder,
        ))
    })
}

/// Makes a draft, and returns the cost with its folder.
fn new_draft(bench: &Bench, trunk: &Contender, label: &str) -> Result<(Cost, String)> {
    let (cost, made) = trunk.run(&bench.scratch, &["draft", "new", label, "--json"])?;
    let made: serde_json::Value = serde_json::from_str(&made)?;
    Ok((cost, made["draft"]["root"].as_str().ok_or("no folder")?.to_owned()))
}

pub fn drafts(bench: &mut Bench) -> Result {
    let Some(trunk) = trunk(bench)? else { return Ok(()) };
    beside_worktree(bench, &trunk, "Draft, through its first `git status`", |bench, name| {
        new_draft(bench, &trunk, name)
    })?;

    let (scratch, editor) = (&bench.scratch, Editor::new(bench, &trunk.root)?);
    let mut costs = [(); 4].map(|()| Vec::new());
    for round in 0..2 * bench.slow_runs() {
        let (_, folder) = new_draft(bench, &trunk, "edited")?;
        editor.edit(Path::new(&folder), round)?;
        settle();
        for _ in 0..3 {
            costs[3].push(trunk.capture(scratch)?);
            costs[0].push(trunk.run(scratch, &["draft", "status", "edited"])?.0);
        }
        costs[1 + round % 2]
            .push(trunk.run(scratch, &["draft", ["apply", "abandon"][round % 2], "edited", "--confirm"])?.0);
        // Waits for the removal, which goes on in the background.
        trunk.run(scratch, &["chore", "clear-drafts"])?;
    }
    for (command, own) in ["status", "apply", "abandon"].into_iter().zip(&costs) {
        bench.report.times(
            &format!("Draft {command}, 10 files edited"),
            [("backtrail", &own[..]), (NO_CHANGE, &costs[3])],
        );
    }
    Ok(())
}

pub fn snapshots(bench: &mut Bench) -> Result {
    let (scratch, root) = (&bench.scratch, bench.scratch.path("subvolume"));
    let btrfs = |words: &[&str]| scratch.run(&scratch.path(""), &[&["btrfs", "subvolume"], words].concat());
    if btrfs(&["create", "subvolume"]).is_err() {
        eprintln!(
            "The scratch folder is not on btrfs, or btrfs-progs is missing, so there are no snapshots to time."
        );
        return Ok(());
    }
    scratch.run(&bench.source, &["cp", "-a", ".", &root.display().to_string()])?;
    let trunk = Contender::new(scratch, Tool::Backtrail, &root)?;
    let mut costs = [(); 3].map(|()| Vec::new());
    settle();
    trunk.capture(scratch)?;
    for round in 0..bench.runs {
        rustix::fs::sync();
        costs[1].push(btrfs(&["snapshot", "subvolume", &format!("bare-{round}")])?.0);
        costs[2].push(trunk.capture(scratch)?);
        rustix::fs::sync();
        costs[0].push(new_draft(bench, &trunk, &format!("draft-{round}"))?.0);
    }
    let names = ["backtrail", "bare snapshot", NO_CHANGE];
    bench.report.times("Draft on a btrfs subvolume", names.into_iter().zip(costs.iter().map(Vec::as_slice)));
    Ok(())
}
