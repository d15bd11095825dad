use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Everything under a folder but its `.git` folders, read with the standard library alone.
pub type Picture = BTreeMap<PathBuf, Thing>;

#[derive(Clone, PartialEq, Eq)]
pub enum Thing {
    File(u32, Vec<u8>),
    Folder(u32),
    Link(PathBuf),
    Other,
}

impl std::fmt::Debug for Thing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(mode, bytes) => {
                write!(f, "{mode:o} {} {}", bytes.len(), bytes[..bytes.len().min(60)].escape_ascii())
            }
            Self::Folder(mode) => write!(f, "{mode:o} folder"),
            Self::Link(target) => write!(f, "link to {target:?}"),
            Self::Other => write!(f, "special"),
        }
    }
}

pub fn picture(root: &Path) -> Picture {
    let mut found = Picture::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in
            fs::read_dir(folder).unwrap().map(Result::unwrap).filter(|entry| entry.file_name() != ".git")
        {
            let (path, metadata) = (entry.path(), entry.metadata().unwrap());
            let mode = metadata.permissions().mode() & 0o7777;
            let thing = match metadata.file_type() {
                kind if kind.is_file() => Thing::File(mode, fs::read(&path).unwrap()),
                kind if kind.is_dir() => Thing::Folder(mode),
                kind if kind.is_symlink() => Thing::Link(fs::read_link(&path).unwrap()),
                _ => Thing::Other,
            };
            found.insert(path.strip_prefix(root).unwrap().to_owned(), thing);
            folders.extend(metadata.is_dir().then_some(path));
        }
    }
    found
}
