//! The threads that scans and writes share.

use std::cell::Cell;
use std::sync::LazyLock;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::Mutex;
use rayon::prelude::*;
use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use crate::os;

/// More threads than this only contend for the kernel's directory locks and for the store.
const MOST_THREADS: usize = 8;
/// Walks recurse once for each level of folders, and stolen work nests on top of that.
const STACK_BYTES: usize = 64 << 20;
/// Threads beyond the number of cores, for when others are waiting for reads. Waiting for syncs takes all that there are.
const READING_SPARES: usize = 2;
/// In reading that is shorter than this, a spare thread would only take a core from another.
const SPARE_DELAY: Duration = Duration::from_millis(40);

/// Items differ so much in cost that an idle thread must be able to take any small part of them.
const PIECES: usize = 16;

thread_local! {
    static IS_LENT: Cell<bool> = const { Cell::new(false) };
}

/// Absent where threads cannot be had; the work is then done by the caller.
static POOL: LazyLock<Option<Pool>> = LazyLock::new(Pool::start);

struct Pool {
    threads: ThreadPool,
    /// Those that have not been started.
    spares: Mutex<Vec<ThreadBuilder>>,
    /// How many of them reading leaves unstarted.
    held_back: usize,
    started: Instant,
}

impl Pool {
    fn start() -> Option<Self> {
        os::reserve_descriptors();
        let cores = os::cores();
        // A cap on memory counts each stack in full, and the work itself needs most of it.
        let affordable = os::memory_cap().map_or(usize::MAX, |cap| (cap / 4 / STACK_BYTES as u64) as usize);
        if cores.min(affordable) < 2 {
            return None;
        }
        let builder = ThreadPoolBuilder::new().num_threads(MOST_THREADS.min(affordable));
        let builder = if IS_LENT.get() { builder.use_current_thread() } else { builder };
        let mut spares = Vec::new();
        let start = |worker: ThreadBuilder| {
            match worker.index() {
                0 => drop(spawn(worker)?),
                number if number < cores => os::move_off_this_core(&spawn(worker)?),
                _ => spares.push(worker),
            }
            Ok(())
        };
        let threads = builder.spawn_handler(start).build().ok()?;
        Some(Self {
            threads,
            held_back: spares.len().saturating_sub(READING_SPARES),
            spares: Mutex::new(spares),
            started: Instant::now(),
        })
    }

    fn get(worth_it: bool) -> Option<&'static ThreadPool> {
        let pool = worth_it.then(|| POOL.as_ref())??;
        if pool.started.elapsed() > SPARE_DELAY {
            pool.start_spares(pool.held_back);
        }
        Some(&pool.threads)
    }

    fn start_spares(&self, except: usize) {
        let mut unstarted = self.spares.lock();
        let kept = except.min(unstarted.len());
        let spares = unstarted.split_off(kept);
        drop(unstarted);
        // The others do the share of one that cannot be had.
        spares.into_iter().for_each(|spare| drop(spawn(spare)));
    }
}

fn spawn(worker: ThreadBuilder) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().stack_size(STACK_BYTES).spawn(|| worker.run())
}

/// Has this thread take its share of parallel work instead of waiting for it, which saves a short command a
/// millisecond or two. It may then stay in Backtrail's pool for good, so it must not use Rayon for anything else.
/// It needs a stack as large as a main thread's.
pub fn lend_this_thread() {
    IS_LENT.set(true);
}

/// Gets ready, in the background, for work that mostly waits for the disk.
pub(crate) fn expect_waiting() {
    POOL.as_ref().inspect(|pool| pool.threads.spawn(|| pool.start_spares(0)));
}

/// Applies `work` to each item, in order of result. Threads are started only if the work is `worth_it`.
pub fn map<T: Sync, R: Send, E: Send>(
    worth_it: bool,
    items: &[T],
    work: impl Fn(&T) -> Result<R, E> + Sync + Send,
) -> Result<Vec<R>, E> {
    filter_map(worth_it, items, |item| work(item).map(Some))
}

/// Like [`map`], but keeps only the results that there are.
pub fn filter_map<T: Sync, R: Send, E: Send>(
    worth_it: bool,
    items: &[T],
    work: impl Fn(&T) -> Result<Option<R>, E> + Sync + Send,
) -> Result<Vec<R>, E> {
    let work = |item| work(item).transpose();
    match Pool::get(worth_it && items.len() > 1) {
        Some(pool) => pool.install(|| {
            items.par_iter().with_max_len(items.len().div_ceil(PIECES)).filter_map(work).collect()
        }),
        None => items.iter().filter_map(work).collect(),
    }
}

/// Does two things, at once if that is `worth_it`.
pub fn both<A: Send, B: Send>(
    worth_it: bool,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    match Pool::get(worth_it) {
        Some(pool) => pool.join(first, second),
        None => (first(), second()),
    }
}
