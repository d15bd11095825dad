//! New working folders, beside `git worktree add`.

use std::path::Path;

use crate::checkpoints::{Contender, Tool};
use crate::process::{Cost, settle};
use crate::{Bench, Result, tree};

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
