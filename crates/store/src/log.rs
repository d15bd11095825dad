//! Keeps SQLite's write-ahead log short, and quick to sync.

use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::Ordering::Relaxed;

use rustix::process::{Resource, getrlimit};

use crate::database::{APPLICATION_ID, PAGE_SIZE};
use crate::{Result, Store};

/// The first process to open the database reads the whole log, so the log is kept about this short.
const LOG_PAGES: u32 = 384;
/// The length that its file is kept at.
const LOG_ROOM: u32 = LOG_PAGES * PAGE_SIZE * 3 / 2;
const AMPLE_ROOM: u64 = 256 << 20;
/// Linux caches a file in pieces the size of the writes that made it, and syncs large ones twice as fast.
const ROOM_PER_WRITE: usize = 128 << 10;

impl Store {
    /// Lets the log grow longer, because a process that stays will call [`Store::shorten_log`] when nobody waits.
    pub fn leave_log_to_others(&self) {
        self.log_is_left_to_others.store(true, Relaxed);
    }

    /// Moves a long log into the database and starts it afresh.
    pub fn shorten_log(&self) -> Result<()> {
        let longest = if self.log_is_left_to_others.load(Relaxed) { 4 * LOG_PAGES } else { LOG_PAGES };
        if self.log_frames("NOOP")?.0 < longest.into() { Ok(()) } else { self.empty_log(true) }
    }

    /// How many frames the log has, and how many of them are in the database after a checkpoint in this `mode`.
    fn log_frames(&self, mode: &str) -> Result<(i64, i64)> {
        self.one(&format!("PRAGMA wal_checkpoint({mode})"), (), |row| Ok((row.get(1)?, row.get(2)?)))
    }

    /// With `keep_room`, the file stays long enough for later commits to need no new blocks.
    pub(crate) fn empty_log(&self, keep_room: bool) -> Result<()> {
        if keep_room && self.log_frames("NOOP")?.0 <= 1 {
            return Ok(());
        }
        // On a full disk this fails, and moving the log is what makes room.
        self.file_names().and_then(|()| self.file_amendments()).ok();
        let (logged, moved) = self.log_frames("PASSIVE")?;
        if moved < logged {
            return Ok(());
        }
        // Only a write restarts the log, and a later process would not know that it may. Restarting also
        // beats truncating: syncing a file in place is several times faster than syncing one that grew.
        self.batch(&format!(
            "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = {}; PRAGMA application_id = {APPLICATION_ID}",
            if keep_room { LOG_ROOM } else { 0 }
        ))
    }

    /// Lengthens the log's file ahead of need. SQLite takes zeros for the log's end, and holds no lock on this file.
    pub(crate) fn make_room_in_log(&self) -> io::Result<()> {
        let mut path = self.path().as_os_str().to_owned();
        path.push("-wal");
        // Appending can never overwrite what another process commits meanwhile.
        let mut log = File::options().append(true).open(path)?;
        let mut missing = u64::from(LOG_ROOM).saturating_sub(log.metadata()?.len()) as usize;
        if missing == 0 || !can_spare_room(&log)? {
            return Ok(());
        }
        let zeros = vec![0; ROOM_PER_WRITE];
        while missing > 0 {
            let length = (missing - 1) % ROOM_PER_WRITE + 1;
            log.write_all(&zeros[..length])?;
            missing -= length;
        }
        Ok(())
    }
}

/// Speed is not worth the last of a disk, nor the signal for passing a limit on the size of files.
fn can_spare_room(log: &File) -> io::Result<bool> {
    let disk = rustix::fs::fstatvfs(log)?;
    let room = disk
        .f_bavail
        .saturating_mul(disk.f_frsize)
        .min(getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX));
    Ok(room >= AMPLE_ROOM)
}
