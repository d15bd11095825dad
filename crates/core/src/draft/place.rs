//! Where drafts lie: on their source's file system, where cloning can work, and outside any project.

use std::path::{Path, PathBuf};

use backtrail_snapshot::os::{Dir, Stat};
use backtrail_snapshot::printable_path;

use crate::home::create_private_folder;
use crate::{Code, Error, Result, Workspace};

impl Workspace {
    /// The folder that holds this project's copies of `source`. It may not exist yet.
    pub fn draft_place(&self, source: &Path) -> Result<PathBuf> {
        let (home, setting) = (self.home(), &self.project.settings().drafts.folder);
        let usual = home.folder().join("drafts");
        let folder = match mount_of(source) {
            _ if !setting.is_empty() => home.expand(setting),
            mount if mount == mount_of(home.folder()) => usual.clone(),
            mount => {
                let is_free = |folder: &&Path| {
                    let is_a_projects = |above: &Path| {
                        above.join(".git").exists()
                            || home.registry().by_path(above).is_ok_and(|found| found.is_some())
                    };
                    !folder.ancestors().any(is_a_projects)
                        && Dir::open(folder).and_then(|dir| dir.ensure_writable()).is_ok()
                };
                let mut above = source.ancestors().skip(1).take_while(|folder| folder.starts_with(mount));
                above.find(is_free).map_or_else(|| usual.clone(), |folder| folder.join(".backtrail-drafts"))
            }
        };
        // A workspace that holds the store leaves it out, and with it the usual place.
        if folder.starts_with(source) && folder != usual {
            let message =
                format!("drafts cannot lie in {}, inside the folder that they copy", printable_path(&folder));
            return Err(Error::new(
                Code::InvalidArgument,
                message,
                "set drafts.folder to a folder outside it",
            ));
        }
        Ok(folder.join(self.project.name()))
    }

    pub(super) fn make_draft_place(&self, source: &Path) -> Result<PathBuf> {
        let place = self.draft_place(source)?;
        create_private_folder(&place).map(|()| place)
    }
}

/// The top of the mount that `path` lies on.
fn mount_of(path: &Path) -> &Path {
    let is_mounted = |folder: &&Path| {
        let stats =
            folder.parent().and_then(|parent| Stat::of_path(folder).ok().zip(Stat::of_path(parent).ok()));
        stats.is_some_and(|(own, parent)| own.is_mount_point_in(&parent))
    };
    path.ancestors().find(is_mounted).unwrap_or(Path::new("/"))
}
