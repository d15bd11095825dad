//! The same calls as on Linux, with what macOS offers.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::Path;
use std::process::{Child, Command};

use rustix::fs::{AtFlags, CloneFlags, OFlags};
use rustix::path::Arg;

use super::stat::{Stat, nanoseconds};
use super::{Cover, Dir, Notice, SpawnError, WatchId};

pub const OPEN_TO_RESOLVE: OFlags = OFlags::RDONLY;
pub const KEEP_ACCESS_TIME: OFlags = OFlags::empty();
pub const CAN_SYNC_FILE_SYSTEM: bool = false;

pub fn stat_at(folder: BorrowedFd<'_>, name: impl Arg, flags: AtFlags) -> io::Result<Stat> {
    Ok(convert(&rustix::fs::statat(folder, name, flags)?))
}

pub fn stat_open(file: BorrowedFd<'_>) -> io::Result<Stat> {
    Ok(convert(&rustix::fs::fstat(file)?))
}

fn convert(raw: &rustix::fs::Stat) -> Stat {
    Stat { born: Some(nanoseconds(raw.st_birthtime, raw.st_birthtime_nsec)), ..Stat::from_posix(raw) }
}

/// Whether this is a local file system, where a folder's stamps change with its list of names.
pub fn is_local(folder: BorrowedFd<'_>) -> bool {
    rustix::fs::fstatfs(folder)
        .is_ok_and(|system| system.f_fstypename.map(|c| c as u8).starts_with(b"apfs\0"))
}

/// This system has no way to ask.
pub fn has_writer(_: &File) -> bool {
    false
}

pub fn start_writeback(_: &File) {}

pub fn sync_file_system(_: &File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// A scan keeps a folder open for each level and thread, and macOS allows a process only 256 at first.
pub fn reserve_descriptors() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const ENOUGH: u64 = 4096;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < ENOUGH) {
        let current = Some(limit.maximum.map_or(ENOUGH, |maximum| maximum.min(ENOUGH)));
        setrlimit(Resource::Nofile, Rlimit { current, ..limit }).ok();
    }
}

/// Copies the first `size` bytes.
pub fn copy_contents(from: &File, mut to: &File, size: u64) -> io::Result<()> {
    io::copy(&mut from.take(size), &mut to).map(drop)
}

/// Like [`copy_file`](super::copy_file), sharing the source's blocks unless this file cannot.
pub fn clone_file(source: &File, dir: &Dir, name: &[u8], stat: &Stat) -> io::Result<File> {
    match rustix::fs::fclonefileat(source, dir, name, CloneFlags::empty()) {
        Ok(()) => dir.open_to_copy(name),
        Err(_) => super::copy_file(source, dir, name, stat),
    }
}

/// Clones `source` into `place`, leaving nothing behind.
pub fn probe_clone(source: &File, place: &Path) -> io::Result<()> {
    let folder = tempfile::tempdir_in(place)?;
    Ok(rustix::fs::fclonefileat(source, Dir::open(folder.path())?, "probe", CloneFlags::empty())?)
}

/// Only Linux has btrfs.
pub fn probe_snapshot(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::Error::other("it is not on btrfs"))
}

/// Only Linux has btrfs.
pub fn snapshot(source: &Path, destination: &Path) -> io::Result<()> {
    probe_snapshot(source, destination)
}

/// Only Linux has mount namespaces.
pub fn spawn_covered(_: &mut Command, _: &[Cover], _: &Path) -> Result<Child, SpawnError> {
    Err(SpawnError::Confining(io::Error::other("this system has no mount namespaces")))
}

/// Nothing here outlives its parent for long.
pub fn close_inherited_descriptors() {}

/// FSEvents may deliver a change after a later one, so it can never vouch that nothing else has changed.
pub enum Notifier {}

impl Notifier {
    pub const IS_AVAILABLE: bool = false;

    pub fn new() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn watch(&self, _: &Path) -> io::Result<WatchId> {
        match *self {}
    }

    pub fn unwatch(&self, _: WatchId) {
        match *self {}
    }

    pub fn drain(&self, _: impl FnMut(Notice<'_>)) -> io::Result<()> {
        match *self {}
    }
}

impl AsFd for Notifier {
    fn as_fd(&self) -> BorrowedFd<'_> {
        match *self {}
    }
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, std::num::NonZero::get)
}

pub fn move_off_this_core(_thread: &std::thread::JoinHandle<()>) {}
