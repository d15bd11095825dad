//! Leads from a root folder to its project, without opening any database.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use backtrail_snapshot::RelPath;
use backtrail_snapshot::os::{Identity, Stat};
use backtrail_store::ObjectId;
use serde::{Deserialize, Serialize};

use super::replace_file;
use crate::error::IoContext;
use crate::{Result, WorkspaceId};

/// Two small files for each workspace: one named after its path, and one after its inode and birth time.
pub struct Registry(PathBuf);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Registration {
    pub project: String,
    pub workspace: WorkspaceId,
    root: RelPath,
    pub identity: Identity,
}

impl Registration {
    pub fn root(&self) -> PathBuf {
        self.root.under(Path::new("/"))
    }
}

impl Registry {
    pub fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    fn path_file(&self, root: &Path) -> PathBuf {
        self.0.join(format!("path-{:.32}", ObjectId::of(root.as_os_str().as_bytes())))
    }

    fn identity_file(&self, identity: Identity) -> PathBuf {
        self.0.join(format!("inode-{identity}"))
    }

    pub fn by_path(&self, root: &Path) -> Result<Option<Registration>> {
        read(&self.path_file(root))
    }

    pub fn by_identity(&self, identity: Identity) -> Result<Option<Registration>> {
        read(&self.identity_file(identity))
    }

    /// Every workspace that a path leads to.
    pub fn all(&self) -> Vec<Registration> {
        let files = fs::read_dir(&self.0).into_iter().flatten().flatten();
        files
            .filter(|file| file.file_name().as_bytes().starts_with(b"path-"))
            .filter_map(|file| read(&file.path()).ok()?)
            .collect()
    }

    /// Records that the folder now at `root` is this workspace, and if it `may_move`, wherever it is moved.
    pub fn add(&self, project: &str, workspace: WorkspaceId, root: &Path, may_move: bool) -> Result<()> {
        let stat = Stat::of_path(root).doing("read", root)?;
        let registration = Registration {
            project: project.to_owned(),
            workspace,
            root: RelPath::from_top(root),
            identity: stat.identity(),
        };
        let bytes = serde_json::to_vec(&registration).expect("a registration is plain data");
        let known = self.by_path(root)?;
        if !may_move && known.as_ref() == Some(&registration) {
            return Ok(());
        }
        if let Some(replaced) = known.filter(|old| (&*old.project, old.workspace) == (project, workspace)) {
            remove_file(&self.identity_file(replaced.identity), &replaced)?;
        }
        replace_file(&self.path_file(root), &bytes)?;
        // Without a birth time, an inode that is used again would pass for the old folder.
        if may_move && stat.born.is_some() {
            replace_file(&self.identity_file(registration.identity), &bytes)
        } else {
            Ok(())
        }
    }

    /// Forgets that this workspace is at `root`.
    pub fn remove(&self, project: &str, workspace: WorkspaceId, root: &Path) -> Result<()> {
        let Some(old) =
            self.by_path(root)?.filter(|old| (&*old.project, old.workspace) == (project, workspace))
        else {
            return Ok(());
        };
        remove_file(&self.identity_file(old.identity), &old)?;
        remove_file(&self.path_file(root), &old)
    }
}

/// Removes `file`, unless it has come to describe another workspace.
fn remove_file(file: &Path, holding: &Registration) -> Result<()> {
    if read(file)?.as_ref() == Some(holding) { fs::remove_file(file).doing("remove", file) } else { Ok(()) }
}

fn read(file: &Path) -> Result<Option<Registration>> {
    match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.and_then(|bytes| Ok(Some(serde_json::from_slice(&bytes)?))).doing("read", file),
    }
}
