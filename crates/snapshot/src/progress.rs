use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

/// What a long operation is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    /// Nothing worth showing.
    #[default]
    Idle,
    /// Waiting for another process.
    Waiting,
    /// Reading files into the store.
    Reading,
    /// Writing files.
    Writing,
    /// Going through the store.
    Checking,
}

/// Counters that the engine raises and a front end may watch from another thread.
#[derive(Debug, Default)]
pub struct Progress {
    activity: Mutex<Activity>,
    files: AtomicU64,
    bytes: AtomicU64,
}

impl Progress {
    /// The activity, and the files and bytes that it has dealt with.
    pub fn now(&self) -> (Activity, u64, u64) {
        (*self.activity.lock(), self.files.load(Relaxed), self.bytes.load(Relaxed))
    }

    /// Counts from zero for `activity`, until the guard is dropped.
    pub fn begin(&self, activity: Activity) -> impl Drop + '_ {
        self.files.store(0, Relaxed);
        self.bytes.store(0, Relaxed);
        *self.activity.lock() = activity;
        IdleOnDrop(self)
    }

    /// Counts one file.
    pub fn advance(&self, bytes: u64) {
        self.files.fetch_add(1, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
    }
}

struct IdleOnDrop<'a>(&'a Progress);

impl Drop for IdleOnDrop<'_> {
    fn drop(&mut self) {
        *self.0.activity.lock() = Activity::Idle;
    }
}
