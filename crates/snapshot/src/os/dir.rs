use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::sync::LazyLock;

use rustix::fs::{self, AtFlags, FileType, Gid, Mode, OFlags, RenameFlags, Uid};
use rustix::io::Errno;

use super::{Kind, Stat, if_present, platform};
use crate::RelPath;

static USER: LazyLock<Uid> = LazyLock::new(rustix::process::geteuid);

const FOLDER: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);
const READING: OFlags = OFlags::NOFOLLOW.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

/// An open folder. Its methods take single names and never follow a link.
#[derive(Debug)]
pub struct Dir(OwnedFd);

impl Dir {
    /// Opens the folder that `path` leads to.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::open(path, FOLDER | platform::OPEN_TO_RESOLVE, Mode::empty())?))
    }

    /// Opens a folder inside this one.
    pub fn folder(&self, name: &[u8]) -> io::Result<Self> {
        let flags = FOLDER | platform::OPEN_TO_RESOLVE | OFlags::NOFOLLOW;
        Ok(Self(fs::openat(&self.0, name, flags, Mode::empty())?))
    }

    /// Opens a folder at any depth, refusing a link at every level.
    pub fn descend(&self, path: &RelPath) -> io::Result<Self> {
        let mut names = path.names();
        let first = self.folder(names.next().unwrap_or(b"."))?;
        names.try_fold(first, |folder, name| folder.folder(name))
    }

    /// The folder as a file that can be listed, synced or given a mode.
    pub fn as_file(&self) -> io::Result<File> {
        Ok(fs::openat(&self.0, c".", FOLDER | OFlags::RDONLY, Mode::empty())?.into())
    }

    /// The folder's own stat.
    pub fn own_stat(&self) -> io::Result<Stat> {
        platform::stat_open(self.0.as_fd())
    }

    /// The stat of `name`, if it exists.
    pub fn stat(&self, name: &[u8]) -> io::Result<Option<Stat>> {
        if_present(platform::stat_at(self.0.as_fd(), name, AtFlags::SYMLINK_NOFOLLOW))
    }

    /// Whether `name` exists with this [`Stat::fingerprint`]. It is quicker than [`Dir::stat`].
    pub fn has_fingerprint(&self, name: &[u8], fingerprint: u64) -> bool {
        fs::statat(&self.0, name, AtFlags::SYMLINK_NOFOLLOW)
            .is_ok_and(|raw| Stat::from_posix(&raw).fingerprint() == fingerprint)
    }

    /// Whether this is a local file system, where a folder's stamps change with its list of names.
    pub fn is_local(&self) -> bool {
        platform::is_local(self.0.as_fd())
    }

    /// Fails if this process may not add or remove names here.
    pub fn ensure_writable(&self) -> io::Result<()> {
        Ok(fs::accessat(&self.0, c".", fs::Access::WRITE_OK, AtFlags::EACCESS)?)
    }

    /// Fails if this process could not remove names here even after changing the folder's mode.
    pub fn ensure_removable(&self, own_stat: &Stat) -> io::Result<()> {
        if own_stat.owner.0 == USER.as_raw() { Ok(()) } else { self.ensure_writable() }
    }

    /// The names in the folder, in no order.
    pub fn names(&self) -> io::Result<impl Iterator<Item = io::Result<Vec<u8>>> + use<>> {
        let names = fs::Dir::new(self.as_file()?)?.map(|entry| Ok(entry?.file_name().to_bytes().to_vec()));
        Ok(names.filter(|name| !matches!(name.as_deref(), Ok(b"." | b".."))))
    }

    /// The names of the folders in it, in no order. Mount points are not among them.
    pub fn subfolders(&self) -> io::Result<Vec<Vec<u8>>> {
        let (own, mut names) = (self.own_stat()?, Vec::new());
        for entry in fs::Dir::new(self.as_file()?)? {
            let entry = entry?;
            let name = entry.file_name().to_bytes();
            if matches!(entry.file_type(), FileType::Directory | FileType::Unknown)
                && !matches!(name, b"." | b"..")
                && self
                    .stat(name)?
                    .is_some_and(|stat| stat.kind == Kind::Folder && !stat.is_mount_point_in(&own))
            {
                names.push(name.to_vec());
            }
        }
        Ok(names)
    }

    /// The names in the folder, sorted by their bytes.
    pub fn sorted_names(&self) -> io::Result<Vec<Vec<u8>>> {
        self.names()?.collect::<io::Result<_>>().map(sorted_listing)
    }

    /// Opens the file that `stat` described. Should it have become a pipe, this does not block.
    pub fn open_file(&self, name: &[u8], stat: &Stat) -> io::Result<File> {
        let owned = stat.owner.0 == USER.as_raw();
        let flags = if owned { READING | platform::KEEP_ACCESS_TIME } else { READING };
        Ok(fs::openat(&self.0, name, flags, Mode::empty())?.into())
    }

    /// Like [`Dir::open_file`], for a caller that has no stat.
    pub fn open_to_copy(&self, name: &[u8]) -> io::Result<File> {
        let open = |flags| fs::openat(&self.0, name, flags, Mode::empty());
        Ok(open(READING | platform::KEEP_ACCESS_TIME).or_else(|_| open(READING))?.into())
    }

    /// The bytes of the file that `stat` described, or `None` if it changed before they were all read.
    pub fn read_file(&self, name: &[u8], stat: &Stat) -> io::Result<Option<Vec<u8>>> {
        let Some(file) = if_present(self.open_file(name, stat))? else { return Ok(None) };
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(stat.size as usize)?;
        while bytes.len() < stat.size as usize {
            match rustix::io::read(&file, rustix::buffer::spare_capacity(&mut bytes)) {
                Ok(0) | Err(Errno::ISDIR | Errno::AGAIN) => return Ok(None),
                Ok(_) | Err(Errno::INTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok((Stat::of_file(&file)?.fingerprint() == stat.fingerprint()).then_some(bytes))
    }

    /// Where the link `name` points.
    pub fn read_link(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        Ok(fs::readlinkat(&self.0, name, Vec::new())?.into_bytes())
    }

    /// Makes a new file that only its owner can read.
    pub fn create_file(&self, name: &[u8]) -> io::Result<File> {
        self.create_file_with(name, 0o600)
    }

    /// Makes a new file with as much of `mode` as the process's mask allows.
    pub(super) fn create_file_with(&self, name: &[u8], mode: u16) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        Ok(fs::openat(&self.0, name, flags, Mode::from_raw_mode((mode & 0o777) as fs::RawMode))?.into())
    }

    /// Gives the file `name` of `other` the same name here.
    pub fn link_from(&self, other: &Self, name: &[u8]) -> io::Result<()> {
        Ok(fs::linkat(&other.0, name, &self.0, name, AtFlags::empty())?)
    }

    /// Sets the permission bits of the folder `name`, which need not be readable.
    pub fn set_mode_of(&self, name: &[u8], mode: u16) -> io::Result<()> {
        Ok(fs::chmodat(&self.0, name, Mode::from_raw_mode(mode as fs::RawMode), AtFlags::empty())?)
    }

    /// Makes and opens a new folder that only its owner can enter.
    pub fn create_folder(&self, name: &[u8]) -> io::Result<Self> {
        fs::mkdirat(&self.0, name, Mode::RWXU)?;
        self.folder(name)
    }

    /// Makes a symbolic link.
    pub fn create_link(&self, name: &[u8], target: &[u8]) -> io::Result<()> {
        Ok(fs::symlinkat(target, &self.0, name)?)
    }

    /// Gives `name` to `owner` when the superuser works in someone else's folder.
    pub fn hand_over(&self, name: &[u8], owner: (u32, u32)) {
        if USER.is_root() && owner != (0, 0) {
            let (user, group) = (Uid::from_raw(owner.0), Gid::from_raw(owner.1));
            // Some mounts refuse even the superuser; the content matters more than its owner.
            fs::chownat(&self.0, name, Some(user), Some(group), AtFlags::SYMLINK_NOFOLLOW).ok();
        }
    }

    /// Sets the folder's own permission bits.
    pub fn set_mode(&self, mode: u16) -> io::Result<()> {
        Ok(fs::fchmod(self.as_file()?, Mode::from_raw_mode(mode as fs::RawMode))?)
    }

    /// Renames `from` to `to`, which must not exist.
    pub fn rename_new(&self, from: &[u8], to: &[u8]) -> io::Result<()> {
        match fs::renameat_with(&self.0, from, &self.0, to, RenameFlags::NOREPLACE) {
            // The file system has no such flag, so a short race is all that can be had.
            Err(Errno::INVAL | Errno::NOTSUP | Errno::NOSYS) => match self.stat(to)? {
                Some(_) => Err(Errno::EXIST.into()),
                None => Ok(fs::renameat(&self.0, from, &self.0, to)?),
            },
            outcome => Ok(outcome?),
        }
    }

    /// Makes two names trade places: at once where the file system can, else by way of `spare`.
    pub fn exchange(&self, ours: &[u8], theirs: &[u8], spare: &[u8]) -> io::Result<()> {
        match fs::renameat_with(&self.0, ours, &self.0, theirs, RenameFlags::EXCHANGE) {
            Err(Errno::INVAL | Errno::NOTSUP | Errno::NOSYS) => {
                self.rename_new(theirs, spare)?;
                if let Err(error) = self.rename_new(ours, theirs) {
                    return self.rename_new(spare, theirs).and(Err(error));
                }
                self.rename_new(spare, ours)
            }
            outcome => Ok(outcome?),
        }
    }

    /// Removes anything but a folder.
    pub fn remove_file(&self, name: &[u8]) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::empty())?)
    }

    /// Removes an empty folder.
    pub fn remove_folder(&self, name: &[u8]) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::REMOVEDIR)?)
    }
}

/// Sorts names as they were listed. One that is replaced during a listing may come twice.
pub(crate) fn sorted_listing(mut names: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
    names.sort_unstable();
    names.dedup();
    names
}

impl AsFd for Dir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
