//! Private, durable files and folders inside the home.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::Result;
use crate::error::IoContext;

const PRIVATE: u32 = 0o700;

/// `path` made absolute, with links resolved as far as it exists.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let absolute = std::path::absolute(path)?;
    let resolve = |existing: &Path| {
        Some(
            existing
                .canonicalize()
                .ok()?
                .components()
                .chain(absolute.strip_prefix(existing).ok()?.components())
                .collect(),
        )
    };
    Ok(absolute.ancestors().find_map(resolve).unwrap_or(absolute))
}

pub fn create_home(folder: &Path) -> Result<()> {
    // A folder that holds other things is not ours to close; what we put in it is closed anyway.
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_none()) {
        fs::set_permissions(folder, Permissions::from_mode(PRIVATE)).ok();
    }
    create_private_folder(folder)
}

/// Makes a folder that only its owner can enter, unless it exists.
pub fn create_private_folder(folder: &Path) -> Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    DirBuilder::new().recursive(true).mode(PRIVATE).create(folder).doing("create", folder)?;
    folder.parent().map_or(Ok(()), sync_folder)
}

/// Gives `path` this content, all at once and durably. It keeps its mode; a new file is private.
pub fn replace_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        if let Ok(old) = path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    write().doing("write", path)?;
    sync_folder(folder)
}

pub fn sync_folder(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|opened| opened.sync_all()).doing("sync", folder)
}
