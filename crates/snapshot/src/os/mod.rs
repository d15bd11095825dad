//! The system calls with which a workspace is scanned and written. Names are resolved from open folders, and links are never followed.

#[cfg(target_os = "linux")]
mod btrfs;
#[cfg(target_os = "linux")]
mod confine;
mod dir;
#[cfg(target_os = "linux")]
mod inotify;
#[cfg(target_os = "linux")]
#[path = "linux.rs"]
mod platform;
#[cfg(not(target_os = "linux"))]
#[path = "portable.rs"]
mod platform;
mod stat;
mod sync;

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

#[cfg(target_os = "linux")]
pub use btrfs::{probe_snapshot, snapshot};
#[cfg(target_os = "linux")]
pub use confine::spawn_covered;
pub use dir::Dir;
pub(crate) use dir::sorted_listing;
#[cfg(target_os = "linux")]
pub(crate) use inotify::Notifier;
#[cfg(not(target_os = "linux"))]
pub(crate) use platform::Notifier;
pub use platform::close_inherited_descriptors;
pub(crate) use platform::{
    clone_file, copy_contents, cores, has_writer, move_off_this_core, probe_clone, reserve_descriptors,
};
#[cfg(not(target_os = "linux"))]
pub use platform::{probe_snapshot, snapshot, spawn_covered};
use rustix::io::Errno;
use rustix::process::{Resource, getrlimit};
pub(crate) use stat::SECOND;
pub use stat::{Identity, Kind, Stat, now};
pub(crate) use sync::SyncBatch;

pub(crate) type WatchId = i32;

/// One thing that the system has to say about watched folders.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux sends any"))]
pub(crate) enum Notice<'a> {
    /// Something happened to this name in a watched folder.
    Name { watch: WatchId, name: &'a [u8], is_folder: bool },
    /// Something happened to the watched folder itself.
    Itself(WatchId),
    /// Something may have been missed.
    Doubt,
}

/// What a confined command finds at one path.
#[derive(Clone, Debug)]
pub struct Cover {
    /// The path, which is a folder.
    pub at: PathBuf,
    /// What stands there.
    pub shows: Shows,
}

/// What a cover shows.
#[derive(Clone, Debug)]
pub enum Shows {
    /// Another folder, or the same one.
    Folder {
        /// That folder.
        path: PathBuf,
        /// Whether writing to it fails.
        read_only: bool,
    },
    /// An empty folder that cannot be written.
    Nothing,
}

/// Why a confined command did not start.
#[derive(Debug)]
pub enum SpawnError {
    /// The covers could not be placed.
    Confining(io::Error),
    /// The program could not be run.
    Starting(io::Error),
}

/// Makes `name` in `dir` a new file with the content of `source`, which `stat` describes.
pub(crate) fn copy_file(source: &File, dir: &Dir, name: &[u8], stat: &Stat) -> io::Result<File> {
    let copy = dir.create_file_with(name, stat.mode)?;
    copy_contents(source, &copy, stat.size).map(|()| copy)
}

/// A regular file's bytes, unless it is absent or unreadable. Even opening a pipe or a device has effects.
pub fn read_regular(path: &Path) -> Option<Vec<u8>> {
    path.metadata().ok().filter(Metadata::is_file)?;
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(path).ok()?;
    // Some of the kernel's files are empty by their stat, and never end.
    let length = file.metadata().ok()?.len();
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length as usize).ok()?;
    file.take(length).read_to_end(&mut bytes).ok().map(|_| bytes)
}

/// Sets a modification time, given in nanoseconds since 1970.
pub(crate) fn set_modified(file: &File, stamp: i64) -> io::Result<()> {
    let distance = std::time::Duration::from_nanos(stamp.unsigned_abs());
    file.set_modified(if stamp < 0 {
        std::time::UNIX_EPOCH - distance
    } else {
        std::time::UNIX_EPOCH + distance
    })
}

/// Whether the error only says that the name is not, or no longer, what was expected.
pub(crate) fn is_gone(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::STALE))
}

/// Whether the error is about this process's resources and not about the file.
pub fn is_exhaustion(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM))
}

/// The limit that has been set on this process's memory, in bytes.
pub(crate) fn memory_cap() -> Option<u64> {
    [Resource::As, Resource::Data].into_iter().filter_map(|resource| getrlimit(resource).current).min()
}

/// Turns "not there" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if is_gone(&error) => Ok(None),
        Err(error) => Err(error),
    }
}
