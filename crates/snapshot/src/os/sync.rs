use std::fs::File;
use std::io;

use parking_lot::Mutex;

use super::platform;
use crate::parallel;

/// Past this many files, one sync of the whole file system is cheaper than one of each.
const MOST_SINGLE_SYNCS: usize = 64;

/// Files and folders of one file system that must reach the disk together.
#[derive(Default)]
pub struct SyncBatch(Mutex<Vec<File>>);

impl SyncBatch {
    pub fn add(&self, file: File) -> io::Result<()> {
        let mut files = self.0.lock();
        if files.len() <= MOST_SINGLE_SYNCS {
            platform::start_writeback(&file);
            files.push(file);
        } else if !platform::CAN_SYNC_FILE_SYSTEM {
            drop(files);
            rustix::fs::fsync(&file)?;
        }
        Ok(())
    }

    pub fn finish(self) -> io::Result<()> {
        let files = self.0.into_inner();
        if files.len() > MOST_SINGLE_SYNCS && platform::CAN_SYNC_FILE_SYSTEM {
            platform::sync_file_system(&files[0])
        } else {
            // A disk serves several flushes at once in little more time than one.
            parallel::map(files.len() > 2, &files, File::sync_all).map(drop)
        }
    }
}
