//! For a host that lets people choose a folder.

use std::fs;
use std::path::{Path, PathBuf};

use backtrail_snapshot::printable;

use crate::error::IoContext;
use crate::{Code, Error, Result};

/// The names of the folders in `folder` that are not hidden, sorted without regard to case. Empty if it cannot be read.
pub fn subfolders(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| entry.path().is_dir());
    let mut names: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| !name.starts_with('.'))
        .collect();
    names.sort_by_cached_key(|name| (name.to_lowercase(), name.clone()));
    names
}

/// Makes the folder `name` directly in `parent`, unless it is there, and returns its real path.
pub fn create_subfolder(parent: &Path, name: &str) -> Result<PathBuf> {
    let refuse = |why| {
        Error::new(Code::InvalidArgument, format!("\"{}\" {why}", printable(name)), "give one plain name")
    };
    if matches!(name.trim(), "" | "." | "..") || name.contains(['/', '\\']) || name.contains(char::is_control)
    {
        return Err(refuse("cannot be a folder's name"));
    }
    let folder = parent.join(".").canonicalize().doing("open the folder", parent)?.join(name);
    match (fs::create_dir(&folder), folder.symlink_metadata()) {
        (_, Ok(found)) if found.is_dir() => Ok(folder),
        (_, Ok(_)) => Err(refuse("is there already, and is not a folder")),
        (made, Err(error)) => made.and(Err(error)).doing("create", &folder),
    }
}
