//! Starts a command in a mount namespace of its own, in which some folders stand for others.
#![expect(unsafe_code, reason = "the namespace is entered between fork and exec")]

use std::ffi::{CStr, CString};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use rustix::fs::{Mode, OFlags, StatVfsMountFlags};
use rustix::mount::{self, MountFlags, MountPropagationFlags};
use rustix::thread::UnshareFlags;

use super::{Cover, Shows, SpawnError};

/// Added to an error number, which is all that can come back from between fork and exec.
const CONFINING: i32 = 1 << 16;

/// A cover, in a form that can be mounted without allocating.
enum Mount {
    Bind { from: CString, at: CString, read_only: Option<MountFlags> },
    Nothing(CString),
}

/// Runs `command` in `folder` with each cover in place, in order.
pub fn spawn_covered(command: &mut Command, covers: &[Cover], folder: &Path) -> Result<Child, SpawnError> {
    let prepare = || Ok((covers.iter().map(Mount::of).collect::<io::Result<Vec<_>>>()?, c_path(folder)?));
    let (mounts, folder) = prepare().map_err(SpawnError::Confining)?;
    let [user, group] = [rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw()]
        .map(|id| format!("{id} {id} 1"));
    let confine = move || {
        enter_namespace(&user, &group)?;
        mounts.iter().try_for_each(Mount::place)?;
        rustix::process::chdir(&*folder)
    };
    // SAFETY: the closure makes only system calls, on values that were prepared before the fork.
    unsafe {
        command.pre_exec(move || {
            confine().map_err(|errno| io::Error::from_raw_os_error(CONFINING + errno.raw_os_error()))
        })
    };
    command.spawn().map_err(|error| match error.raw_os_error() {
        Some(code) if code > CONFINING => {
            SpawnError::Confining(io::Error::from_raw_os_error(code - CONFINING))
        }
        _ => SpawnError::Starting(error),
    })
}

fn enter_namespace(user: &str, group: &str) -> rustix::io::Result<()> {
    // SAFETY: neither flag separates descriptor tables, and this process has one thread.
    let unshare = |flags| unsafe { rustix::thread::unshare_unsafe(flags) };
    if unshare(UnshareFlags::NEWNS).is_err() {
        // An ordinary user may mount only in a user namespace, in which they stay themselves.
        unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)?;
        let write = |file: &CStr, text: &str| {
            rustix::io::write(
                rustix::fs::open(file, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?,
                text.as_bytes(),
            )
        };
        write(c"/proc/self/setgroups", "deny")?;
        write(c"/proc/self/uid_map", user)?;
        write(c"/proc/self/gid_map", group)?;
    }
    mount::mount_change(c"/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)
}

impl Mount {
    fn of(cover: &Cover) -> io::Result<Self> {
        let at = c_path(&cover.at)?;
        let Shows::Folder { path, read_only } = &cover.shows else { return Ok(Self::Nothing(at)) };
        // A user namespace may not drop these when it makes a mount read-only.
        let locked = [
            (StatVfsMountFlags::NOSUID, MountFlags::NOSUID),
            (StatVfsMountFlags::NODEV, MountFlags::NODEV),
            (StatVfsMountFlags::NOEXEC, MountFlags::NOEXEC),
        ];
        let has = rustix::fs::statvfs(path)?.f_flag;
        let kept = locked.into_iter().filter(|(flag, _)| has.contains(*flag)).map(|(_, flag)| flag);
        let flags = kept.chain([MountFlags::BIND, MountFlags::RDONLY]).collect();
        Ok(Self::Bind { from: c_path(path)?, at, read_only: read_only.then_some(flags) })
    }

    fn place(&self) -> rustix::io::Result<()> {
        match self {
            Self::Nothing(at) => mount::mount(c"withheld", &**at, c"tmpfs", MountFlags::RDONLY, c"mode=0"),
            Self::Bind { from, at, read_only } => {
                mount::mount_bind_recursive(&**from, &**at)?;
                read_only.map_or(Ok(()), |flags| mount::mount_remount(&**at, flags, c""))
            }
        }
    }
}

fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_encoded_bytes())?)
}
