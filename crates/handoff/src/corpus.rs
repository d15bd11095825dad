//! The files: for each piece of work a record, its revisions and their projections.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::record::SCHEMA_VERSION;
use crate::refusal::Storage;
use crate::text::read_file;
use crate::{Identifier, Record, Refusal, RefusalCode, Result, Revision};

pub const PRIVATE: u32 = 0o600;

/// A folder of handoff records.
#[derive(Clone, Debug)]
pub struct Corpus(pub PathBuf);

/// One piece of work's folder, which need not exist.
pub struct Work {
    pub id: Identifier,
    pub folder: PathBuf,
}

/// Why a stored file cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("it has format {0}, and this version reads up to {SCHEMA_VERSION}; upgrade Backtrail")]
    Newer(u32),
    #[error("{0}")]
    Damaged(String),
}

impl Corpus {
    pub(crate) fn work(&self, id: &Identifier) -> Work {
        Work { id: id.clone(), folder: self.0.join("work").join(&**id) }
    }

    /// By their ids.
    pub(crate) fn works(&self) -> Vec<Work> {
        let mut ids: Vec<_> =
            names_in(&self.0.join("work")).filter_map(|name| Identifier::parse(&name)).collect();
        ids.sort();
        ids.iter().map(|id| self.work(id)).collect()
    }

    /// The committed revision with this id, of any work.
    pub fn find_revision(&self, id: &str) -> Option<Revision> {
        self.works().iter().find_map(|work| work.committed(&work.record().ok()??, id))
    }

    /// A work's record with its current revision, if both can be read.
    pub fn current(&self, work_id: &Identifier) -> Option<(Record, Revision)> {
        let work = self.work(work_id);
        let record = work.record().ok()??;
        work.revision(record.revision_number, &record.revision_id).ok()?.map(|revision| (record, revision))
    }

    /// Every record that can be read, the last written first.
    pub fn records(&self) -> Vec<Record> {
        let mut works = self.works();
        works
            .sort_by_cached_key(|work| work.record_path().metadata().and_then(|found| found.modified()).ok());
        works.iter().rev().filter_map(|work| work.record().ok()?).collect()
    }
}

impl Work {
    pub fn record_path(&self) -> PathBuf {
        self.folder.join("record.json")
    }

    pub fn revision_path(&self, number: u64, id: &str) -> PathBuf {
        self.folder.join(format!("revisions/{number}-{id}.json"))
    }

    pub fn projection_path(&self, number: u64, id: &str) -> PathBuf {
        self.folder.join(projection_name(number, id))
    }

    pub fn record(&self) -> std::result::Result<Option<Record>, Unreadable> {
        read_versioned(&self.record_path())
    }

    /// Like [`Work::record`], for a command that cannot do without it.
    pub fn readable_record(&self) -> Result<Option<Record>> {
        self.record().map_err(|error| {
            Refusal::new(
                RefusalCode::RecordUnreadable,
                format!("cannot read {}: {error}", self.record_path().display()),
            )
        })
    }

    pub fn revision(&self, number: u64, id: &str) -> std::result::Result<Option<Revision>, Unreadable> {
        read_versioned(&self.revision_path(number, id))
    }

    /// The number and id in the name of each file of `subfolder`, in order.
    pub fn numbered(&self, subfolder: &str) -> Vec<(u64, Identifier)> {
        let parse = |name: String| {
            let (number, id) = name.rsplit_once('.')?.0.split_once('-')?;
            number.parse().ok().zip(Identifier::parse(id))
        };
        let mut found: Vec<_> = names_in(&self.folder.join(subfolder)).filter_map(parse).collect();
        found.sort();
        found
    }

    /// The revision `id`, unless it is only what a dead writer has left beyond `record`.
    pub fn committed(&self, record: &Record, id: &str) -> Option<Revision> {
        let (number, _) = self
            .numbered("revisions")
            .into_iter()
            .find(|(number, found)| **found == *id && *number <= record.revision_number)?;
        self.revision(number, id).ok()?
    }

    /// Makes the folders, and keeps other writers out until the file is dropped.
    pub fn lock(&self) -> Result<File> {
        let lock = || {
            if !self.folder.join("projections").is_dir() {
                ["revisions", "projections"].iter().try_for_each(|name| {
                    DirBuilder::new().recursive(true).mode(0o700).create(self.folder.join(name))
                })?;
                self.folder.ancestors().take(4).try_for_each(|folder| File::open(folder)?.sync_all())?;
            }
            let file = File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .mode(PRIVATE)
                .open(self.folder.join("record.lock"))?;
            file.lock().map(|()| file)
        };
        lock().storing(&self.folder)
    }
}

pub fn projection_name(number: u64, id: &str) -> String {
    format!("projections/{number}-{id}.md")
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok())
}

fn read_versioned<T: DeserializeOwned>(path: &Path) -> std::result::Result<Option<T>, Unreadable> {
    #[derive(Deserialize)]
    struct Versioned {
        schema_version: u32,
    }
    let text = match read_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|error| Unreadable::Damaged(error.to_string()))?,
    };
    match serde_json::from_str(&text) {
        Ok(Versioned { schema_version }) if schema_version > SCHEMA_VERSION => {
            Err(Unreadable::Newer(schema_version))
        }
        _ => serde_json::from_str(&text).map(Some).map_err(|error| Unreadable::Damaged(error.to_string())),
    }
}

/// Gives `path` this text, all at once and durably. The caller holds the lock that makes the temporary name its own.
pub fn replace_file(path: &Path, text: &str, mode: u32) -> io::Result<()> {
    let temporary = temporary_beside(path);
    remove_file(&temporary)?;
    let write = || {
        let mut file = File::options().write(true).create_new(true).mode(mode).open(&temporary)?;
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
        fs::rename(&temporary, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&temporary)))?;
    File::open(path.parent().unwrap_or(path))?.sync_all()
}

pub fn temporary_beside(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.tmp", path.file_name().unwrap_or_default().display()))
}

pub fn remove_file(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|error| {
        if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) {
            Ok(())
        } else {
            Err(error)
        }
    })
}
