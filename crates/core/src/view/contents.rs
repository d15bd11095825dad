use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use backtrail_snapshot::diff::EntryKind;
use backtrail_snapshot::git::Index;
use backtrail_snapshot::tree::{Entry, Lookup, StoragePolicy, TreeId, lookup, walk};
use backtrail_snapshot::{PathSet, RelPath};
use backtrail_store::{ObjectId, Staging};
use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{CheckpointId, Code, Error, Result, Workspace};

/// One line of a checkpoint's manifest.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Listed {
    /// Where.
    pub path: RelPath,
    /// What.
    pub entry: EntryKind,
    /// How it is kept.
    pub policy: StoragePolicy,
    /// Why it is not stored.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    /// Its size in bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// Its permission bits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<u16>,
    /// The digest of its content, unless that is a secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<ObjectId>,
    /// Whether Git ignores it.
    pub ignored: bool,
}

/// A stored file, or the target of a stored link.
pub struct FileContent {
    /// The checkpoint that it came from.
    pub checkpoint_id: CheckpointId,
    /// Where it was.
    pub path: RelPath,
    /// Its bytes.
    pub bytes: Vec<u8>,
    /// Whether it is a secret, which only the user's own terminal may show.
    pub secret: bool,
}

/// A file's content as JSON carries it.
#[derive(Serialize, JsonSchema)]
pub struct FileText {
    /// The checkpoint that it came from.
    pub checkpoint_id: CheckpointId,
    /// Where it was.
    pub path: RelPath,
    /// Its size in bytes.
    pub size: usize,
    /// `utf-8`, or `base64` for any other bytes.
    pub encoding: &'static str,
    /// Its bytes in that encoding.
    pub content: String,
}

impl FileContent {
    /// For everybody but the user at their own terminal.
    pub fn unless_secret(self) -> Result<Self> {
        let message = format!("{} is a secret, whose content is not shown", self.path);
        if self.secret {
            Err(Error::new(Code::PolicyDenied, message, "its owner can print it with `backtrail cat`"))
        } else {
            Ok(self)
        }
    }
}

impl From<FileContent> for FileText {
    fn from(FileContent { checkpoint_id, path, bytes, .. }: FileContent) -> Self {
        let size = bytes.len();
        let (encoding, content) = match String::from_utf8(bytes) {
            Ok(text) => ("utf-8", text),
            Err(other) => ("base64", BASE64_STANDARD.encode(other.as_bytes())),
        };
        Self { checkpoint_id, path, size, encoding, content }
    }
}

impl Listed {
    fn of(path: RelPath, entry: &Entry) -> Self {
        let (file, excluded) = (entry.as_file(), entry.as_excluded());
        Self {
            path,
            entry: EntryKind::of(entry),
            policy: excluded.map_or(StoragePolicy::Stored, |excluded| excluded.cause.policy()),
            reason: excluded.map(|excluded| excluded.cause.reason()),
            size: file
                .map(|file| file.size)
                .or_else(|| Some(excluded.filter(|excluded| !excluded.folder)?.stamp?.0)),
            mode: file.map(|file| file.mode).or_else(|| Some(entry.as_folder()?.mode)),
            digest: entry.digest().filter(|_| !file.is_some_and(|file| file.is_secret())),
            ignored: entry.is_ignored(),
        }
    }

    fn missing(path: RelPath) -> Self {
        let (policy, reason) = (StoragePolicy::Missing, Some("tracked by Git, but not on disk"));
        Self {
            path,
            entry: EntryKind::File,
            policy,
            reason,
            size: None,
            mode: None,
            digest: None,
            ignored: false,
        }
    }
}

impl Workspace {
    /// The files, links, empty folders and exclusions of the checkpoint `name`, in order.
    pub fn list(&self, name: &str, paths: &[RelPath]) -> Result<Vec<Listed>> {
        let _objects_stay = self.begin_reading()?;
        let (tree, objects) = (self.checkpoint(name)?.tree, Staging::scratch(self.project.store()));
        let filter = PathSet::filter(paths);
        let (mut listed, mut repositories, mut folders) = (Vec::new(), Vec::new(), BTreeSet::new());
        walk(&objects, tree, &RelPath::root(), &mut |path, entry| {
            let reach = filter.at(path);
            match entry {
                Entry::Repository(repository) => {
                    repositories.extend(path.split().map(|(top, _)| (top, repository.clone())))
                }
                Entry::Folder(folder) if folder.tree.id != TreeId::empty() => {
                    folders.insert(path.clone());
                }
                Entry::Excluded(_) if !reach.is_empty() => listed.push(Listed::of(path.clone(), entry)),
                _ => listed.extend(reach.is_everything().then(|| Listed::of(path.clone(), entry))),
            }
            !reach.is_empty()
        })?;

        let known: PathSet = listed.iter().map(|listed| &listed.path).collect();
        for (top, repository) in repositories {
            let index = Index::load(&objects, &repository)?;
            let tracked = index
                .iter()
                .flat_map(Index::expected_paths)
                .filter_map(|path| RelPath::parse(OsStr::from_bytes(top.join(path).as_bytes())));
            let is_missing = |path: &RelPath| {
                filter.covers(path.as_bytes()) && !known.covers(path.as_bytes()) && !folders.contains(path)
            };
            listed.extend(tracked.filter(is_missing).map(Listed::missing));
        }
        listed.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(listed)
    }

    /// The bytes that `path` had in the checkpoint `name`.
    pub fn read(&self, name: &str, path: &RelPath) -> Result<FileContent> {
        let _objects_stay = self.begin_reading()?;
        let (checkpoint, objects) = (self.checkpoint(name)?, Staging::scratch(self.project.store()));
        let id = checkpoint.id.short();
        let refuse = |code, why: String| {
            Err(Error::new(code, format!("{path} {why}"), format!("`backtrail ls {id}` lists what it holds")))
        };
        let (bytes, secret) = match lookup(&objects, checkpoint.tree, path)? {
            Lookup::Present(Entry::File(file)) => {
                let read = objects
                    .read(file.content)
                    .map_err(|error| backtrail_snapshot::Error::from(error).at(path));
                (read?, file.is_secret())
            }
            Lookup::Present(Entry::Link(link)) => (link.target.into(), false),
            Lookup::Absent if !path.is_root() => {
                return refuse(Code::NotFound, format!("is not in checkpoint {id}"));
            }
            Lookup::Present(_) | Lookup::Absent => {
                return refuse(Code::InvalidArgument, format!("is a folder in checkpoint {id}"));
            }
            Lookup::Unknown(_, excluded) => {
                return refuse(
                    Code::NotFound,
                    format!("is not stored in checkpoint {id}: {}", excluded.cause.reason()),
                );
            }
        };
        Ok(FileContent { checkpoint_id: checkpoint.id, path: path.clone(), bytes, secret })
    }
}
