use std::fs::{File, TryLockError};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::{Error, Result};

/// Whether others may hold a lock at the same time.
#[derive(Clone, Copy, Debug)]
pub enum LockMode {
    /// Any number of shared holders.
    Shared,
    /// One holder.
    Exclusive,
}

/// A held `flock`. It ends when dropped, or with its process.
#[derive(Debug)]
pub struct FileLock(File);

impl FileLock {
    /// Takes the lock if it is free.
    pub fn try_acquire(path: &Path, mode: LockMode) -> Result<Option<Self>> {
        let file = open(path)?;
        let attempt = match mode {
            LockMode::Shared => file.try_lock_shared(),
            LockMode::Exclusive => file.try_lock(),
        };
        match attempt {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(source)) => Err(Error::from_io(path, source)),
        }
    }

    /// Waits for the lock.
    pub fn acquire(path: &Path, mode: LockMode) -> Result<Self> {
        let file = open(path)?;
        let locking = match mode {
            LockMode::Shared => file.lock_shared(),
            LockMode::Exclusive => file.lock(),
        };
        locking.map(|()| Self(file)).map_err(|source| Error::from_io(path, source))
    }
}

impl AsFd for FileLock {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

fn open(path: &Path) -> Result<File> {
    let opened = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path);
    opened.map_err(|source| Error::from_io(path, source))
}
