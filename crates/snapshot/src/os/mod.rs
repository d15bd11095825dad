//! Every system call that touches a workspace. Names are resolved from open folders, and links are never followed.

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

use std::io;

pub use dir::Dir;
#[cfg(target_os = "linux")]
pub(crate) use inotify::Notifier;
#[cfg(not(target_os = "linux"))]
pub(crate) use platform::Notifier;
pub use platform::close_inherited_descriptors;
pub(crate) use platform::{copy_contents, has_writer, reserve_descriptors};
use rustix::io::Errno;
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

/// Whether the error only says that the name is not, or no longer, what was expected.
pub(crate) fn is_gone(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::STALE))
}

/// Whether the error is about this process's resources and not about the file.
pub(crate) fn is_exhaustion(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM))
}

/// Turns "not there" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if is_gone(&error) => Ok(None),
        Err(error) => Err(error),
    }
}
