//! The calls that Linux does better than POSIX.
#![expect(unsafe_code, reason = "rustix has no file leases, thread handles, sync_file_range or close_range")]

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::thread::JoinHandleExt;
use std::path::Path;
use std::thread::JoinHandle;

use rustix::fs::{AtFlags, FileType, OFlags, StatxAttributes, StatxFlags, StatxTimestamp};
use rustix::io::Errno;
use rustix::path::Arg;

use super::Dir;
use super::stat::{Stat, nanoseconds};

/// A folder opened only to resolve names in it, which is cheaper than opening it to be read.
pub const OPEN_TO_RESOLVE: OFlags = OFlags::PATH;
pub const KEEP_ACCESS_TIME: OFlags = OFlags::NOATIME;
pub const CAN_SYNC_FILE_SYSTEM: bool = true;

/// The `libc` crate names this only for some C libraries; the value is the same on every architecture Rust has.
const F_SETSIG: libc::c_int = 10;

pub fn stat_at(folder: BorrowedFd<'_>, name: impl Arg, flags: AtFlags) -> io::Result<Stat> {
    let wanted = StatxFlags::BASIC_STATS | StatxFlags::BTIME;
    let raw = rustix::fs::statx(folder, name, flags | AtFlags::NO_AUTOMOUNT, wanted)?;
    let time = |stamp: StatxTimestamp| nanoseconds(stamp.tv_sec, stamp.tv_nsec.into());
    let mount_root = StatxAttributes::MOUNT_ROOT;
    Ok(Stat {
        kind: FileType::from_raw_mode(raw.stx_mode.into()).into(),
        mode: raw.stx_mode & 0o7777,
        size: raw.stx_size,
        device: rustix::fs::makedev(raw.stx_dev_major, raw.stx_dev_minor),
        inode: raw.stx_ino,
        links: raw.stx_nlink.into(),
        owner: (raw.stx_uid, raw.stx_gid),
        modified: time(raw.stx_mtime),
        changed: time(raw.stx_ctime),
        born: (raw.stx_mask & StatxFlags::BTIME.bits() != 0).then(|| time(raw.stx_btime)),
        mounted: raw
            .stx_attributes_mask
            .contains(mount_root)
            .then(|| raw.stx_attributes.contains(mount_root)),
    })
}

pub fn stat_open(file: BorrowedFd<'_>) -> io::Result<Stat> {
    stat_at(file, c"", AtFlags::EMPTY_PATH)
}

/// Whether this is a local file system, where a folder's stamps change with its list of names.
pub fn is_local(folder: BorrowedFd<'_>) -> bool {
    const EXT: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const BTRFS: u32 = super::btrfs::MAGIC;
    const TMPFS: u32 = 0x0102_1994;
    const OVERLAY: u32 = 0x794c_7630;
    const ZFS: u32 = 0x2fc1_2fc1;
    const F2FS: u32 = 0xf2f5_2010;
    rustix::fs::fstatfs(folder)
        .is_ok_and(|system| matches!(system.f_type as u32, EXT | XFS | BTRFS | TMPFS | OVERLAY | ZFS | F2FS))
}

/// Whether any process has the file open for writing. False where the system will not say.
pub fn has_writer(file: &File) -> bool {
    let descriptor = file.as_raw_fd();
    // SAFETY: these commands take a plain integer, on a descriptor that `file` keeps open.
    let control = |command, argument: libc::c_int| unsafe { libc::fcntl(descriptor, command, argument) };
    // A writer who arrives while we hold the lease raises a signal; the default one would kill us.
    if control(F_SETSIG, libc::SIGURG) != 0 {
        return false;
    }
    if control(libc::F_SETLEASE, libc::F_RDLCK) == 0 {
        control(libc::F_SETLEASE, libc::F_UNLCK);
        return false;
    }
    // Network file systems give the same refusal whenever the server has granted no delegation.
    io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock && is_local(std::os::fd::AsFd::as_fd(file))
}

/// Starts writing a file out, so that several files can share one journal commit when they are synced.
pub fn start_writeback(file: &File) {
    // SAFETY: a plain system call on a descriptor that `file` keeps open. A failure shows in the later sync.
    unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
}

pub fn sync_file_system(member: &File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(member)?)
}

/// Grows the descriptor table now: once there are threads, growing it stalls for many milliseconds.
pub fn reserve_descriptors() {
    rustix::io::fcntl_dupfd_cloexec(io::stderr(), 255).ok();
}

/// The cores that this process may use. The standard library would also read its control group's files, slowly.
pub fn cores() -> usize {
    rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count() as usize)
}

/// Moves `thread` to another core than the caller's. In a virtual machine, the kernel takes idle cores for busy, and
/// would leave both threads on this one for several milliseconds.
pub fn move_off_this_core(thread: &JoinHandle<()>) {
    // SAFETY: zeros are a valid set, each call is told its size, and the handle keeps the thread's name valid.
    unsafe {
        let (mut cores, size) = (std::mem::zeroed(), size_of::<libc::cpu_set_t>());
        if let own @ 0..libc::CPU_SETSIZE = libc::sched_getcpu()
            && libc::sched_getaffinity(0, size, &mut cores) == 0
        {
            let mut others = cores;
            libc::CPU_CLR(own as usize, &mut others);
            for allowed in [others, cores] {
                libc::pthread_setaffinity_np(thread.as_pthread_t() as libc::pthread_t, size, &allowed);
            }
        }
    }
}

/// Copies the first `size` bytes inside the kernel, sharing blocks where the file system can.
pub fn copy_contents(from: &File, mut to: &File, size: u64) -> io::Result<()> {
    let mut left = size;
    while left > 0 {
        match rustix::fs::copy_file_range(from, None, to, None, left as usize) {
            Ok(0) => break,
            Ok(copied) => left -= copied as u64,
            Err(Errno::XDEV | Errno::NOSYS | Errno::NOTSUP | Errno::INVAL) => {
                return io::copy(&mut from.take(left), &mut to).map(drop);
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Like [`copy_file`](super::copy_file), sharing the source's blocks unless this file cannot.
pub fn clone_file(source: &File, dir: &Dir, name: &[u8], stat: &Stat) -> io::Result<File> {
    let copy = dir.create_file_with(name, stat.mode)?;
    rustix::fs::ioctl_ficlone(&copy, source)
        .or_else(|_| copy_contents(source, &copy, stat.size))
        .map(|()| copy)
}

/// Clones `source` into `place`, leaving nothing behind.
pub fn probe_clone(source: &File, place: &Path) -> io::Result<()> {
    Ok(rustix::fs::ioctl_ficlone(tempfile::tempfile_in(place)?, source)?)
}

/// Closes every descriptor but the standard three. For the very start of a process that outlives its parent,
/// which would otherwise keep that parent's pipes and locks open.
pub fn close_inherited_descriptors() {
    // SAFETY: the caller has opened nothing yet, so nothing in this process owns any of them.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
}
