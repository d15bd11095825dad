//! Replaces a repository's index while holding Git's own lock.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use backtrail_store::Staging;

use super::{Names, Writer};
use crate::error::IoContext;
use crate::git::{DOT_GIT, Head, Index, IndexFiles, Layout, Repository};
use crate::os::{Dir, if_present};
use crate::plan::{Conflict, ConflictKind};
use crate::{Error, RelPath, Result, printable_path};

const LOCK: &[u8] = b"index.lock";
/// An editor's background `git status` holds the lock for less than this.
const LOCK_PATIENCE: Duration = Duration::from_millis(500);
const POLL: Duration = Duration::from_millis(10);

pub struct IndexSwap {
    /// The repository's top folder, in the workspace and on disk.
    pub folder: RelPath,
    pub top: PathBuf,
    pub names: Names,
    pub old: Repository,
    pub new: Repository,
}

impl IndexSwap {
    fn path(&self) -> RelPath {
        self.folder.join(DOT_GIT).join(&self.names.lasting)
    }

    fn raced(&self, kind: ConflictKind, reason: &str) -> Error {
        Error::Raced(vec![Conflict::new(kind, self.folder.clone(), reason)])
    }

    fn open(&self) -> Result<(Layout, Dir)> {
        let layout = Layout::of(&self.top)
            .ok_or_else(|| self.raced(ConflictKind::RootDrift, "its .git has just gone"))?;
        let dir = Dir::open(&layout.git_dir).doing("open", printable_path(&layout.git_dir))?;
        Ok((layout, dir))
    }

    /// Retries `attempt` for a moment while it says that the lock is held.
    fn once_unlocked(layout: &Layout, attempt: impl Fn() -> Result<bool>) -> Result<()> {
        let deadline = Instant::now() + LOCK_PATIENCE;
        while !attempt()? {
            if Instant::now() >= deadline {
                return Err(Error::IndexLocked {
                    lock: printable_path(&layout.git_dir.join("index.lock")).to_string(),
                });
            }
            std::thread::sleep(POLL);
        }
        Ok(())
    }

    /// Takes the lock, confirms that Git is as the plan saw it, and writes the new index beside the old.
    pub fn prepare(&self, objects: &Staging<'_>) -> Result<()> {
        let (layout, dir) = self.open()?;
        let path = self.path();
        let files = match &self.new.index {
            Some(stored) => IndexFiles::load(objects, stored).map_err(|error| error.at(&path))?,
            None => {
                IndexFiles { raw: Index::empty(self.new.hash).with_bytes(false).1, shared: None, modified: 0 }
            }
        };
        let write = |name: &[u8], bytes: &[u8], modified| {
            write_like_index(&dir, name, bytes, modified).doing("write", &path)
        };
        write(
            &self.names.temporary,
            &files.raw,
            u64::try_from(files.modified).ok().filter(|&stamp| stamp > 0),
        )?;
        if let Some((name, bytes)) =
            files.shared_file().filter(|(name, _)| !layout.git_dir.join(name).exists())
        {
            write(&self.names.spare, bytes, None)?;
            dir.rename_new(&self.names.spare, name.as_bytes()).doing("write", &path)?;
        }

        // The lock holds our temporary name from its first moment, so after a crash it is known to be ours.
        write(&self.names.spare, &self.names.temporary, None)?;
        Self::once_unlocked(&layout, || match dir.rename_new(&self.names.spare, LOCK) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            outcome => outcome.map(|()| true).doing("lock", &path),
        })?;

        let live = IndexFiles::read(&layout.git_dir, self.old.hash).doing("read", &path)?;
        if live.and_then(|(files, index)| files.staged(index.as_ref())) != self.old.staged() {
            return Err(
                self.raced(ConflictKind::DirtyIndex, "the index changed while the plan was being made")
            );
        }
        if Head::from_files(&layout).commit.is_some_and(|commit| Some(commit) != self.old.head.commit) {
            return Err(self.raced(ConflictKind::CommitDrift, "HEAD moved while the plan was being made"));
        }
        Ok(())
    }

    pub fn swap_in(&self) -> Result<()> {
        self.trade("replace")
    }

    pub fn swap_out(&self) -> Result<()> {
        if self.names.is_swapped() { self.trade("put back") } else { Ok(()) }
    }

    fn trade(&self, action: &'static str) -> Result<()> {
        let (_, dir) = self.open()?;
        let trade = || {
            let [temporary, lasting] =
                [&self.names.temporary, &self.names.lasting].map(|name| dir.stat(name));
            self.names.trade(&dir, temporary?.is_some(), lasting?.is_some())?;
            dir.as_file()?.sync_all()
        };
        trade().doing(action, self.path())
    }

    /// Removes the temporary files, and the lock if it is ours.
    pub fn sweep(&self) -> Result<()> {
        let Ok((_, dir)) = self.open() else { return Ok(()) };
        let sweep = || {
            let lock = dir.stat(LOCK)?.filter(|stat| stat.size == self.names.temporary.len() as u64);
            let ours = lock.map(|stat| dir.read_file(LOCK, &stat)).transpose()?.flatten().as_ref()
                == Some(&self.names.temporary);
            // Without an atomic exchange, a crash can leave the old index under the spare name and none in place.
            if ours && dir.stat(&self.names.lasting)?.is_none() {
                if_present(dir.rename_new(&self.names.spare, &self.names.lasting))?;
            }
            let names =
                [&self.names.temporary[..], &self.names.spare].into_iter().chain(ours.then_some(LOCK));
            names.into_iter().try_for_each(|name| if_present(dir.remove_file(name)).map(drop))
        };
        sweep().doing("unlock", self.path())
    }
}

/// Writes and syncs a new file with the index's owner and mode.
fn write_like_index(dir: &Dir, name: &[u8], bytes: &[u8], modified: Option<u64>) -> io::Result<()> {
    let model = dir.stat(b"index")?.map_or_else(|| dir.own_stat(), Ok)?;
    let mut file = dir.create_file(name)?;
    file.write_all(bytes)?;
    dir.hand_over(name, model.owner);
    file.set_permissions(Permissions::from_mode(u32::from(model.mode) & 0o666))?;
    if let Some(modified) = modified {
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_nanos(modified))?;
    }
    file.sync_all()
}

impl Writer<'_> {
    /// Fails if Git holds the lock of an index that is to be replaced.
    pub fn ensure_indexes_unlocked(&self) -> Result<()> {
        self.indexes.iter().try_for_each(|index| {
            let (layout, dir) = index.open()?;
            IndexSwap::once_unlocked(&layout, || Ok(dir.stat(LOCK).doing("read", index.path())?.is_none()))
        })
    }
}
