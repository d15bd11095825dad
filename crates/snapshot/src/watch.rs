//! Remembers which paths of a workspace have changed, so that a scan can be narrowed to them.
//!
//! It never decides anything. Whenever it may have missed something it starts a new epoch, and the scan is full.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::git::DOT_GIT;
use crate::os::{self, Dir, Identity, Notice, Notifier, Stat, WatchId};
use crate::policy::is_never_watched;
use crate::scan::DEEPEST_FOLDER;
use crate::write::is_temporary_name;
use crate::{PathSet, RelPath};

/// Past this many changed paths a full scan is as fast, and the list would only take memory.
const MOST_CHANGES: usize = 50_000;

/// A place in one watcher's stream of changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    /// Within one epoch, nothing was missed.
    pub epoch: i64,
    sequence: u64,
}

/// Watches every folder that a scan walks.
pub struct Watcher {
    root: PathBuf,
    identity: Identity,
    notifier: Notifier,
    paths: FxHashMap<WatchId, RelPath>,
    ids: BTreeMap<RelPath, WatchId>,
    /// Each changed path, with the sequence number of its last change.
    changes: FxHashMap<RelPath, u64>,
    now: Token,
    /// Changes up to this sequence number have been forgotten.
    forgotten: u64,
}

impl Watcher {
    /// Whether changes under `root` can be watched without missing any.
    pub fn can_watch(root: &Path) -> bool {
        Notifier::IS_AVAILABLE && Dir::open(root).is_ok_and(|dir| dir.is_local())
    }

    /// Starts a new epoch. If a scan later walks one of the `unwalked` folders, the watcher must be replaced.
    pub fn start(root: &Path, unwalked: &PathSet) -> io::Result<Self> {
        let mut watcher = Self {
            root: root.to_owned(),
            identity: Stat::of_path(root)?.identity(),
            notifier: Notifier::new()?,
            paths: FxHashMap::default(),
            ids: BTreeMap::new(),
            changes: FxHashMap::default(),
            now: Token { epoch: os::now(), sequence: 0 },
            forgotten: 0,
        };
        watcher.crawl(&RelPath::root(), unwalked)?;
        Ok(watcher)
    }

    /// How many folders are watched.
    pub fn folders(&self) -> usize {
        self.ids.len()
    }

    /// Whether the folder that was watched is still at its path.
    fn has_root(&self) -> bool {
        Stat::of_path(&self.root).is_ok_and(|stat| stat.identity() == self.identity)
    }

    /// The present, and what changed since `token`; `None` if that is not known. Earlier changes are forgotten.
    pub fn changes_since(&mut self, token: Option<Token>) -> (Token, Option<Vec<RelPath>>) {
        let Some(since) =
            token.filter(|token| token.epoch == self.now.epoch && token.sequence >= self.forgotten)
        else {
            return (self.now, None);
        };
        self.forgotten = since.sequence;
        self.changes.retain(|_, changed| *changed > since.sequence);
        (self.now, Some(self.changes.keys().cloned().collect()))
    }

    /// Takes in all that has happened. After an error, something may have been missed: start another watcher.
    pub fn catch_up(&mut self) -> io::Result<()> {
        let (mut changed, mut folders, mut doubt) = (Vec::new(), BTreeSet::new(), false);
        self.notifier.drain(|notice| match notice {
            Notice::Doubt => doubt = true,
            Notice::Itself(watch) => {
                doubt |= self.paths.get(&watch).is_some_and(RelPath::is_root) && !self.has_root()
            }
            Notice::Name { watch, name, is_folder } => {
                let Some(path) = self
                    .paths
                    .get(&watch)
                    .filter(|_| !is_temporary_name(name))
                    .map(|folder| folder.join(name))
                else {
                    return;
                };
                folders.extend((is_folder && name != DOT_GIT).then(|| path.clone()));
                if changed.last() != Some(&path) {
                    changed.push(path);
                }
            }
        })?;
        if doubt {
            return Err(io::Error::other("events were lost, or the root or a mount has changed"));
        }
        // Folders may have traded places, so every old watch goes before any new one is placed.
        folders.iter().for_each(|folder| self.forget(folder));
        for folder in folders.iter().collect::<PathSet>().paths() {
            self.crawl(&folder, PathSet::nothing())?;
        }
        if !changed.is_empty() {
            self.now.sequence += 1;
            self.changes.extend(changed.into_iter().map(|path| (path, self.now.sequence)));
        }
        if self.changes.len() > MOST_CHANGES {
            (self.changes, self.forgotten) = (FxHashMap::default(), self.now.sequence);
        }
        Ok(())
    }

    fn forget(&mut self, folder: &RelPath) {
        let candidates = self
            .ids
            .range(folder.clone()..)
            .take_while(|(path, _)| path.as_bytes().starts_with(folder.as_bytes()));
        for path in candidates
            .map(|(path, _)| path.clone())
            .filter(|path| path.below(folder).is_some())
            .collect::<Vec<_>>()
        {
            self.ids
                .remove(&path)
                .inspect(|id| self.notifier.unwatch(*id))
                .and_then(|id| self.paths.remove(&id));
        }
    }

    /// Watches `folder` and all under it. Each watch is placed before its folder is listed, so nothing slips by.
    fn crawl(&mut self, folder: &RelPath, unwalked: &PathSet) -> io::Result<()> {
        let name = folder.split().map(|(_, name)| name);
        if unwalked.is_everything()
            || name.is_some_and(is_never_watched)
            || folder.names().count() > DEEPEST_FOLDER
        {
            return Ok(());
        }
        let place = folder.under(&self.root);
        let listed = self.notifier.watch(&place).and_then(|id| {
            // A folder that was moved here keeps its id.
            if let Some(old) = self.paths.insert(id, folder.clone()).filter(|old| old != folder) {
                self.ids.remove(&old);
            }
            self.ids.insert(folder.clone(), id);
            Dir::open(&place)?.subfolders()
        });
        let subfolders = match listed {
            // What cannot be listed is not walked either, and its parent's watch tells when that changes.
            Err(error)
                if !folder.is_root()
                    && (os::is_gone(&error) || error.kind() == io::ErrorKind::PermissionDenied) =>
            {
                return Ok(());
            }
            listed => listed?,
        };
        subfolders
            .iter()
            .filter(|name| *name != DOT_GIT)
            .try_for_each(|name| self.crawl(&folder.join(name), unwalked.child(name)))
    }
}

/// Ready to be read when there is something to catch up with.
impl AsFd for Watcher {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.notifier.as_fd()
    }
}
