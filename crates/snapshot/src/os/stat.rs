use std::fmt;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::time::SystemTime;

use rustix::fs::{AtFlags, CWD, FileType};
use xxhash_rust::xxh3::xxh3_64;

use super::platform;

pub(crate) const SECOND: i64 = 1_000_000_000;
/// Several ticks of the coarsest kernel clock that stamps files to the nanosecond.
const FINE_MARGIN: i64 = SECOND / 20;
/// Covers file systems that stamp whole seconds, and one long write that was stamped when it began.
const COARSE_MARGIN: i64 = 2 * SECOND + FINE_MARGIN;
const LONG_WRITE_BYTES: u64 = 1 << 20;

/// The time in nanoseconds since 1970, as files are stamped.
pub fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_nanos() as i64)
}

pub(super) fn nanoseconds(seconds: i64, fraction: i64) -> i64 {
    seconds.wrapping_mul(SECOND).wrapping_add(fraction)
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A regular file.
    File,
    /// A folder.
    Folder,
    /// A symbolic link.
    Link,
    /// A socket, pipe or device.
    Special,
}

impl From<FileType> for Kind {
    fn from(file_type: FileType) -> Self {
        match file_type {
            FileType::RegularFile => Self::File,
            FileType::Directory => Self::Folder,
            FileType::Symlink => Self::Link,
            _ => Self::Special,
        }
    }
}

/// What the file system says of a name. Times are nanoseconds since 1970.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the fields of stat(2)")]
pub struct Stat {
    pub kind: Kind,
    pub mode: u16,
    pub size: u64,
    pub device: u64,
    pub inode: u64,
    pub links: u64,
    pub owner: (u32, u32),
    pub modified: i64,
    pub changed: i64,
    pub born: Option<i64>,
    /// `None` where the system does not say.
    pub(super) mounted: Option<bool>,
}

impl Stat {
    /// Of whatever `path` leads to.
    pub fn of_path(path: &Path) -> io::Result<Self> {
        platform::stat_at(CWD, path, AtFlags::empty())
    }

    /// Of an open file.
    pub fn of_file(file: &File) -> io::Result<Self> {
        platform::stat_open(file.as_fd())
    }

    /// All that POSIX tells.
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    pub(super) fn from_posix(raw: &rustix::fs::Stat) -> Self {
        Self {
            kind: FileType::from_raw_mode(raw.st_mode).into(),
            mode: (raw.st_mode & 0o7777) as u16,
            size: raw.st_size as u64,
            device: raw.st_dev as u64,
            inode: raw.st_ino,
            links: raw.st_nlink as u64,
            owner: (raw.st_uid, raw.st_gid),
            modified: nanoseconds(raw.st_mtime as i64, raw.st_mtime_nsec as i64),
            changed: nanoseconds(raw.st_ctime as i64, raw.st_ctime_nsec as i64),
            born: None,
            mounted: None,
        }
    }

    /// Changes whenever the content or mode may have. Never zero.
    pub fn fingerprint(&self) -> u64 {
        let kind_and_mode = (self.kind as u64) << 16 | u64::from(self.mode);
        let fields = [kind_and_mode, self.size, self.inode, self.modified as u64, self.changed as u64];
        xxh3_64(fields.map(u64::to_le_bytes).as_flattened()) | 1
    }

    /// Whether any change made after `moment` is sure to alter the fingerprint.
    pub fn is_settled_at(&self, moment: i64) -> bool {
        self.is_old(self.changed, moment)
    }

    /// Whether any write made after `moment` is sure to alter the modification time.
    pub(crate) fn is_content_settled_at(&self, moment: i64) -> bool {
        self.is_old(self.modified, moment)
    }

    fn is_old(&self, stamp: i64, moment: i64) -> bool {
        let coarse = stamp % SECOND == 0 || (self.kind == Kind::File && self.size > LONG_WRITE_BYTES);
        stamp < moment - if coarse { COARSE_MARGIN } else { FINE_MARGIN }
    }

    /// Whether another file system is mounted here, inside the folder `parent`.
    pub fn is_mount_point_in(&self, parent: &Self) -> bool {
        self.mounted.unwrap_or(self.kind == Kind::Folder && self.device != parent.device)
    }

    /// What tells this folder from any other, wherever it is moved.
    pub fn identity(&self) -> Identity {
        let fields = [self.inode, self.born.unwrap_or(0) as u64];
        Identity(xxh3_64(fields.map(u64::to_le_bytes).as_flattened()))
    }
}

/// A digest of inode and birth time. The device number is left out, as it changes across boots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Identity(u64);

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}
