//! Keeps the commits and stashes that only a copy of a repository has, and puts them into another copy.

use std::ffi::OsStr;
use std::path::Path;

use bstr::ByteSlice;

use super::{Git, Head, Layout};
use crate::copy::has_changed_since;
use crate::{Environment, Result};

/// A stash is only a line in a log, so in a bundle each gets a reference.
const STASHES: &str = "refs/backtrail/stash";
/// And so does a commit that only a log still names.
const DROPPED: &str = "refs/backtrail/dropped";

/// A repository that was copied from another.
pub struct Offshoot<'a> {
    /// For running Git.
    pub environment: &'a Environment,
    /// Its top folder.
    pub top: &'a Path,
    /// The top folder of the other, which need not be a repository any more.
    pub origin: &'a Path,
}

impl Offshoot<'_> {
    /// Whether any reference may have moved after `moment`. This runs no Git.
    pub fn has_moved_since(&self, moment: i64) -> bool {
        let places = |layout: Layout| {
            ["HEAD", "logs", "packed-refs", "refs", "reftable"].map(|name| layout.git_dir.join(name))
        };
        Layout::of(self.top).into_iter().flat_map(places).any(|place| has_changed_since(&place, moment))
    }

    /// Whether Git LFS has gained files after `moment`. No bundle holds those.
    pub fn has_large_files_since(&self, moment: i64) -> bool {
        let folder = Layout::of(self.top).map(|layout| layout.git_dir.join("lfs/objects"));
        folder.is_some_and(|folder| folder.is_dir() && has_changed_since(&folder, moment))
    }

    /// Writes the commits that the origin lacks into the bundle `file`, if there are any, and counts them.
    pub fn bundle(&self, file: &Path) -> Result<u64> {
        let (mut git, mut known) = (Git::new(self.environment, self.top).only_here(), Vec::new());
        let objects = Layout::of(self.origin).map(|layout| layout.common_dir.join("objects"));
        if let Some(objects) = &objects {
            let origin = Git::new(self.environment, self.origin);
            let tips = origin.run(&["rev-list", "--no-walk", "--all", "--reflog"])?;
            known = tips.lines().flat_map(|tip| [b"^", tip, b"\n"]).flatten().copied().collect();
            git = git.borrowing(objects);
        }
        for (position, stash) in stashes(git).lines().rev().enumerate() {
            git.run(&["update-ref", &format!("{STASHES}/{position:04}"), &stash.to_str_lossy()])?;
        }
        let dropped = git.run_with_input(&["rev-list", "--stdin", "--reflog", "--not", "--all"], &known)?;
        let updates: Vec<_> = dropped
            .lines()
            .flat_map(|commit| [b"update ", DROPPED.as_bytes(), b"/", commit, b" ", commit, b"\n"])
            .flatten()
            .copied()
            .collect();
        (!updates.is_empty())
            .then(|| git.run_with_input(&["update-ref", "--stdin"], &updates))
            .transpose()?;
        let counted = git.run_with_input(&["rev-list", "--count", "--all", "--stdin"], &known)?;
        let commits = counted.trim_ascii().to_str_lossy().parse().unwrap_or(1);
        if commits > 0 {
            let words = [
                OsStr::new("bundle"),
                "create".as_ref(),
                "--quiet".as_ref(),
                file.as_ref(),
                "--all".as_ref(),
                "--stdin".as_ref(),
            ];
            git.run_with_input(&words, &known)?;
        }
        Ok(commits)
    }

    /// Takes in the branches, tags and stashes of the bundle `file`, if there is one, and puts HEAD and
    /// the index at `head`.
    pub fn unbundle(&self, file: Option<&Path>, head: &Head) -> Result<()> {
        let git = Git::new(self.environment, self.top).only_here();
        if let Some(file) = file {
            let listed = git.run(&[OsStr::new("bundle"), "unbundle".as_ref(), file.as_ref()])?;
            for (commit, name) in
                String::from_utf8_lossy(&listed).lines().filter_map(|line| line.split_once(' '))
            {
                if name.starts_with(STASHES) {
                    let subject = git.ask(&["log", "-1", "--format=%s", commit]).unwrap_or_default();
                    git.run(&["stash", "store", "--message", &subject.to_str_lossy(), commit])?;
                } else if name.starts_with("refs/") && name != "refs/stash" {
                    git.run(&["update-ref", name, commit])?;
                }
            }
        }
        git.set_head(head)?;
        head.commit.as_ref().map_or(Ok(()), |_| git.run(&["reset", "--quiet"]).map(drop))
    }
}

/// The stashes' commits, newest first.
fn stashes(git: Git<'_>) -> Vec<u8> {
    git.run(&["rev-list", "--walk-reflogs", "refs/stash", "--"]).unwrap_or_default()
}
