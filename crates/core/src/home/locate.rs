//! Which folder is the workspace.

use std::path::{Path, PathBuf};

use backtrail_snapshot::git::Layout;
use backtrail_snapshot::os::Stat;
use backtrail_snapshot::printable_path;

use super::{Home, Registration};
use crate::error::IoContext;
use crate::{Code, Error, Result};

/// Where to look for a workspace.
#[derive(Clone, Debug)]
pub enum Place {
    /// The nearest protected folder or linked worktree from here up, else the Git top level, else this folder.
    Near(PathBuf),
    /// Exactly this folder.
    Root(PathBuf),
}

pub(super) enum Located {
    Known {
        root: PathBuf,
        registration: Registration,
    },
    Moved {
        root: PathBuf,
        registration: Registration,
    },
    /// With the project of another worktree of the same repository, if there is one.
    New {
        root: PathBuf,
        project: Option<String>,
    },
}

impl Home {
    pub(super) fn locate(&self, place: &Place) -> Result<Located> {
        let (Place::Near(start) | Place::Root(start)) = place;
        let start = start.join(".").canonicalize().doing("open the folder", start)?;
        let named = matches!(place, Place::Root(_));
        if let Some((at, copy)) = self.cover_over(&start) {
            let registration = copy
                .filter(|_| !named || at == start)
                .map(|copy| self.registry().by_path(&copy))
                .transpose()?
                .flatten();
            return Ok(registration.map_or(Located::New { root: start, project: None }, |registration| {
                Located::Known { root: at, registration }
            }));
        }
        let mut top_level = None;
        for folder in start.ancestors().take(if named { 1 } else { usize::MAX }) {
            if let Some(located) = self.recognise(folder)? {
                return Ok(located);
            }
            if let Some(layout) = Layout::of(folder) {
                if layout.is_linked_worktree() {
                    return self.new_root(folder, named);
                }
                top_level.get_or_insert(folder);
            }
        }
        // People keep their dotfiles in a repository at the home folder, which is no reason to refuse all below it.
        self.new_root(top_level.filter(|top| !self.holds_everything(top)).unwrap_or(&start), named)
    }

    fn recognise(&self, folder: &Path) -> Result<Option<Located>> {
        let registry = self.registry();
        let has_store = |found: &Registration| self.projects_folder().join(&found.project).is_dir();
        let stat = Stat::of_path(folder).doing("read", folder)?;
        let root = folder.to_owned();
        let here = registry.by_path(folder)?.filter(has_store);
        if here.as_ref().is_none_or(|found| found.identity != stat.identity())
            && let Some(registration) = registry.by_identity(stat.identity())?.filter(has_store)
        {
            match Stat::of_path(&registration.root()).ok().filter(|old| old.identity() == stat.identity()) {
                None => return Ok(Some(Located::Moved { root, registration })),
                // The same folder by another way, as through a bind mount.
                Some(old) if old.device == stat.device => {
                    return Ok(Some(Located::Known { root, registration }));
                }
                // A snapshot of the file system, which keeps inodes.
                Some(_) => {}
            }
        }
        Ok(here.map(|registration| Located::Known { root, registration }))
    }

    pub(crate) fn ensure_can_be_root(&self, root: &Path, named: bool) -> Result<()> {
        let shown = printable_path(root);
        if self.holds_everything(root) && !named {
            let message = format!("{shown} is your home folder or the top of the file system, not a project");
            let hint = format!("go into a project's folder, or insist with `--root {shown}`");
            return Err(Error::new(Code::InvalidArgument, message, hint));
        }
        if root.starts_with(self.projects_folder())
            || (self.folder().starts_with(root) && !self.holds_everything(root))
        {
            let message = format!(
                "the store {} and the workspace {shown} lie one inside the other",
                printable_path(self.folder())
            );
            return Err(Error::new(
                Code::InvalidArgument,
                message,
                "set BACKTRAIL_HOME to a folder outside the workspace",
            ));
        }
        Ok(())
    }

    fn new_root(&self, root: &Path, named: bool) -> Result<Located> {
        self.ensure_can_be_root(root, named)?;
        let mut project = None;
        for worktree in
            Layout::of(root).iter().flat_map(Layout::worktrees).filter(|worktree| worktree != root)
        {
            if let Some(Located::Known { registration, .. } | Located::Moved { registration, .. }) =
                self.recognise(&worktree)?
            {
                project = Some(registration.project);
                break;
            }
        }
        Ok(Located::New { root: root.to_owned(), project })
    }

    /// Whether `folder` is `/` or the user's home folder.
    fn holds_everything(&self, folder: &Path) -> bool {
        let user_home = self.environment().home().and_then(|home| home.canonicalize().ok());
        folder.parent().is_none() || user_home.is_some_and(|home| home == folder)
    }
}
