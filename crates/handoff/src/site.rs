use std::path::{Component, Path, PathBuf};

use crate::{Corpus, digest};

/// Where handoffs are read and written.
pub struct Site<'a> {
    /// The records; `None` for a folder that has no store yet.
    pub corpus: Option<Corpus>,
    /// Tells this project's records from another's.
    pub project_key: String,
    /// The workspace, with links resolved. Paths in records start here.
    pub root: PathBuf,
    /// The folder in it for notes and phase artifacts.
    pub folder: String,
    /// The moves that `next` takes beyond the usual ones.
    pub more_moves: Vec<String>,
    /// The workspace's repository, if it is one.
    pub history: Option<&'a dyn History>,
}

/// What has to be asked of a repository.
pub trait History {
    /// How `commit` stands to HEAD.
    fn ancestry(&self, commit: &str) -> Ancestry;
    /// Whether notes are to be written in it unasked.
    fn takes_notes(&self) -> bool;
    /// The top folders of all its worktrees.
    fn worktrees(&self) -> Vec<PathBuf>;
}

/// How a commit stands to HEAD.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ancestry {
    /// It is HEAD, or comes before it.
    Ancestor,
    /// It is on another line.
    Diverged,
    /// The repository does not have it.
    Unknown,
}

impl Site<'_> {
    pub(crate) fn notes_in(&self, top: &Path) -> PathBuf {
        top.join(&self.folder).join("notes")
    }

    pub(crate) fn digest_of(&self, path: &str) -> Result<String, String> {
        digest::of_file(&file_in(&self.root, path)?).map_err(|error| format!("cannot be read: {error}"))
    }

    /// Makes a folder of the workspace. A link in a cloned repository must not lead a write elsewhere.
    pub(crate) fn make_folder(&self, folder: &Path) -> std::io::Result<()> {
        if !folder
            .ancestors()
            .find_map(|existing| existing.canonicalize().ok())
            .is_some_and(|real| real.starts_with(&self.root))
        {
            return Err(std::io::Error::other("a link leads out of the workspace"));
        }
        std::fs::create_dir_all(folder)
    }
}

/// The regular file that the relative `path` names inside `top`, or what is wrong with it.
pub fn file_in(top: &Path, path: &str) -> Result<PathBuf, &'static str> {
    let depth = Path::new(path).components().try_fold(0_usize, |depth, component| match component {
        Component::ParentDir => depth.checked_sub(1),
        Component::Normal(_) => Some(depth + 1),
        _ => Some(depth),
    });
    match top.join(path).canonicalize() {
        _ if Path::new(path).is_absolute() => Err("is absolute"),
        Ok(real) if real.starts_with(top) && real.is_file() => Ok(real),
        found if depth.is_none() || found.as_ref().is_ok_and(|real| !real.starts_with(top)) => {
            Err("leads out of the workspace")
        }
        _ => Err("is not a file"),
    }
}
