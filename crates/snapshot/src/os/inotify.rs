//! Change notices from the Linux kernel.

use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::{Notice, WatchId};

const EVENTS: WatchFlags = WatchFlags::CREATE
    .union(WatchFlags::DELETE)
    .union(WatchFlags::MODIFY)
    .union(WatchFlags::ATTRIB)
    // All that is ever heard of a write through a memory map.
    .union(WatchFlags::CLOSE_WRITE)
    .union(WatchFlags::MOVE)
    .union(WatchFlags::DELETE_SELF)
    .union(WatchFlags::MOVE_SELF);

pub struct Notifier {
    queue: OwnedFd,
    mounts: File,
}

impl Notifier {
    pub const IS_AVAILABLE: bool = true;

    pub fn new() -> io::Result<Self> {
        Ok(Self {
            queue: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?,
            mounts: File::open("/proc/self/mounts")?,
        })
    }

    /// Watches the names in one folder. The same folder always gets the same id.
    pub fn watch(&self, folder: &Path) -> io::Result<WatchId> {
        Ok(inotify::add_watch(&self.queue, folder, EVENTS | WatchFlags::ONLYDIR | WatchFlags::DONT_FOLLOW)?)
    }

    pub fn unwatch(&self, id: WatchId) {
        // The kernel drops the watch of a deleted folder by itself.
        inotify::remove_watch(&self.queue, id).ok();
    }

    /// Hands over everything that happened before this call.
    pub fn drain(&self, mut receive: impl FnMut(Notice<'_>)) -> io::Result<()> {
        let mut mounts = [PollFd::new(&self.mounts, PollFlags::PRI)];
        if rustix::event::poll(&mut mounts, Some(&Timespec::default()))? > 0 {
            receive(Notice::Doubt);
        }
        // Reading only what is queued now keeps a busy writer from holding us here.
        let mut left = rustix::io::ioctl_fionread(&self.queue)? as usize;
        let mut buffer = [MaybeUninit::uninit(); 32 << 10];
        let mut reader = inotify::Reader::new(&self.queue, &mut buffer);
        while left > 0 || !reader.is_buffer_empty() {
            let event = match reader.next() {
                Err(Errno::AGAIN) => break,
                event => event?,
            };
            let (flags, name) = (event.events(), event.file_name().map(|name| name.to_bytes()));
            left = left.saturating_sub(size_of::<libc::inotify_event>() + name.map_or(0, <[u8]>::len));
            receive(match name {
                _ if flags.intersects(ReadFlags::QUEUE_OVERFLOW | ReadFlags::UNMOUNT) => Notice::Doubt,
                Some(name) => {
                    Notice::Name { watch: event.wd(), name, is_folder: flags.contains(ReadFlags::ISDIR) }
                }
                None => Notice::Itself(event.wd()),
            });
        }
        Ok(())
    }
}

impl AsFd for Notifier {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.queue.as_fd()
    }
}
