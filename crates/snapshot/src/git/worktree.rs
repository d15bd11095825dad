//! Has Git make a linked worktree on a new branch, and takes a half-made one away again.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Git, IndexFiles, Layout, Repository};
use crate::error::IoContext;
use crate::os::{if_present, read_regular};
use crate::{Environment, Result, printable_path};

/// A linked worktree that is being made. Until it is finished, it is locked with a reason that marks it as ours.
pub struct Worktree<'a> {
    /// For running Git.
    pub environment: &'a Environment,
    /// The top folder of the repository that it belongs to.
    pub source: &'a Path,
    /// Its own top folder.
    pub destination: &'a Path,
    /// Its branch.
    pub branch: &'a str,
    /// The commit and the index that it starts with.
    pub state: &'a Repository,
    /// Tells it from any worktree that somebody else makes.
    pub nonce: u64,
}

impl Worktree<'_> {
    fn git(&self) -> Git<'_> {
        Git::new(self.environment, self.source)
    }

    fn reference(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    fn mark(&self) -> String {
        format!("backtrail is making this fork ({:016x})", self.nonce)
    }

    /// Whether Git accepts the branch's name, taken literally.
    pub fn has_valid_branch(&self) -> Result<bool> {
        if self.git().run(&["check-ref-format", &self.reference()]).is_ok() {
            Ok(!self.branch.starts_with('-') && !matches!(self.branch, "HEAD" | "@"))
        } else {
            // The fault may be Git's, and not the name's.
            self.git().run(&["version"]).map(|_| false)
        }
    }

    /// The commit that the branch stands at, if it exists.
    pub fn branch_commit(&self) -> Option<String> {
        String::from_utf8(self.git().ask(&["rev-parse", "--quiet", "--verify", &self.reference()])?).ok()
    }

    /// Makes the branch, and the worktree without its files.
    pub fn add(&self) -> Result<()> {
        let (mark, commit) = (self.mark(), self.state.head.commit.as_deref());
        let contents = match commit {
            Some(commit) => {
                // The mark in its log proves that the branch is ours; the empty old value, that it is new.
                self.git().run(&[
                    "update-ref",
                    "--create-reflog",
                    "-m",
                    &mark,
                    &self.reference(),
                    commit,
                    "",
                ])?;
                &["--no-checkout"][..]
            }
            None => &["--orphan", "-b", self.branch],
        };
        let options =
            [&["worktree", "add", "--quiet", "--lock", "--reason", &mark], contents, &["--"]].concat();
        let words: Vec<_> = options
            .into_iter()
            .map(OsStr::new)
            .chain([self.destination.as_os_str()])
            .chain(commit.map(|_| OsStr::new(self.branch)))
            .collect();
        self.git().run(&words).map(drop)
    }

    /// The worktree's folder inside the source's `.git`, while it bears our mark.
    fn marked_folder(&self) -> Option<PathBuf> {
        let folders = fs::read_dir(Layout::of(self.source)?.common_dir.join("worktrees")).ok()?.flatten();
        folders.map(|folder| folder.path()).find(|folder| {
            read_regular(&folder.join("locked"))
                .is_some_and(|reason| reason.trim_ascii() == self.mark().as_bytes())
        })
    }

    /// Makes it an ordinary worktree.
    pub fn finish(&self) -> Result<()> {
        self.marked_folder().map_or(Ok(()), |folder| {
            fs::remove_file(folder.join("locked")).doing("unlock", printable_path(&folder))
        })
    }

    /// How Git's side of it differs from anything that making it could have left.
    pub fn drift(&self) -> Option<&'static str> {
        let folder = self.marked_folder();
        if self.branch_commit().is_some_and(|commit| Some(commit) != self.state.head.commit) {
            return Some("its branch has moved");
        }
        let linked = Layout::of(self.destination).map(|layout| layout.git_dir);
        if linked.is_some() && linked != folder.as_ref().and_then(|folder| folder.canonicalize().ok()) {
            return Some("it is now another worktree or repository");
        }
        let folder = folder?;
        // Git first writes a HEAD of zeros, or nothing.
        let head = read_regular(&folder.join("HEAD")).unwrap_or_default();
        if head.trim_ascii() != format!("ref: {}", self.reference()).as_bytes()
            && head.trim_ascii().iter().any(|&digit| digit != b'0')
        {
            return Some("another branch or commit is checked out");
        }
        let staged = IndexFiles::read(&folder, self.state.hash)
            .ok()?
            .and_then(|(files, index)| files.staged(index.as_ref()));
        (staged.is_some() && staged != self.state.staged()).then_some("something else is staged in it")
    }

    /// Removes the worktree, whose files are gone, and its branch.
    pub fn remove(&self) -> Result<()> {
        if let Some(folder) = self.marked_folder() {
            // `git worktree remove` refuses one that Git itself did not get to finish.
            let link = self.destination.join(".git");
            if_present(fs::remove_file(&link)).doing("remove", printable_path(&link))?;
            let others = fs::read_dir(&folder)
                .into_iter()
                .flatten()
                .flatten()
                .filter(|entry| entry.file_name() != "locked");
            let remove =
                |path: PathBuf| if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
            // The mark goes last, so that a second try still knows the folder.
            others
                .map(|entry| entry.path())
                .chain([folder.clone()])
                .try_for_each(remove)
                .doing("remove", printable_path(&folder))?;
        }
        let log = self.git().ask(&["reflog", "show", "--format=%gs", &self.reference(), "--"]);
        if log.is_some_and(|log| log.ends_with(self.mark().as_bytes())) {
            self.git().run(&["branch", "--quiet", "-D", "--", self.branch])?;
        }
        Ok(())
    }
}
