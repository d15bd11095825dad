use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::os::{Kind, Stat, read_regular};

/// Where a working folder's repository keeps its files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    /// Holds HEAD and the index.
    pub git_dir: PathBuf,
    /// Holds objects, branches and settings. It differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
}

impl Layout {
    /// Follows `folder/.git`, if that leads to a repository.
    pub fn of(folder: &Path) -> Option<Self> {
        Self::with_stat(folder).map(|(layout, _)| layout)
    }

    /// The same, with the stat of `git_dir`.
    pub(crate) fn with_stat(folder: &Path) -> Option<(Self, Stat)> {
        let mut git_dir = folder.join(".git");
        let mut stat = Stat::of_path(&git_dir).ok()?;
        if stat.kind != Kind::Folder {
            git_dir = read_pointer(&git_dir, b"gitdir: ", folder)?;
            stat = Stat::of_path(&git_dir).ok()?;
        }
        let common_dir =
            read_pointer(&git_dir.join("commondir"), b"", &git_dir).unwrap_or_else(|| git_dir.clone());
        fs::symlink_metadata(git_dir.join("HEAD")).is_ok().then_some((Self { git_dir, common_dir }, stat))
    }

    /// Whether this is a linked worktree of another folder's repository.
    pub fn is_linked_worktree(&self) -> bool {
        self.git_dir != self.common_dir
    }

    /// The top folders of all the repository's worktrees, the main one first.
    pub fn worktrees(&self) -> impl Iterator<Item = PathBuf> {
        let linked = fs::read_dir(self.common_dir.join("worktrees")).into_iter().flatten().flatten();
        let dot_gits =
            linked.filter_map(|entry| read_pointer(&entry.path().join("gitdir"), b"", &entry.path()));
        let main = self.common_dir.ends_with(".git").then(|| self.common_dir.clone());
        main.into_iter().chain(dot_gits).filter_map(|dot_git| Some(dot_git.parent()?.to_owned()))
    }
}

fn read_pointer(file: &Path, prefix: &[u8], base: &Path) -> Option<PathBuf> {
    let text = read_regular(file)?;
    base.join(OsStr::from_bytes(text.strip_prefix(prefix)?.trim_ascii_end())).canonicalize().ok()
}
