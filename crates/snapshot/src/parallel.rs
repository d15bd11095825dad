//! The threads that scans and writes share.

use std::cell::Cell;
use std::num::NonZero;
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
/// In work that is shorter than this, the spare thread would only take a core from another.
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
    /// One thread more than there are cores, because another is often waiting for the disk. It starts late.
    spare: Mutex<Option<ThreadBuilder>>,
    started: Instant,
}

impl Pool {
    fn start() -> Option<Self> {
        os::reserve_descriptors();
        let cores = thread::available_parallelism().ok().map(NonZero::get).filter(|&cores| cores > 1)?;
        let builder = ThreadPoolBuilder::new().num_threads(MOST_THREADS.min(cores + 1));
        let builder = if IS_LENT.get() { builder.use_current_thread() } else { builder };
        let mut spare = None;
        let start = |worker: ThreadBuilder| {
            match worker.index() {
                0 => drop(spawn(worker)?),
                number if number < cores => os::keep_off_this_core(&spawn(worker)?),
                _ => spare = Some(worker),
            }
            Ok(())
        };
        let threads = builder.spawn_handler(start).build().ok()?;
        Some(Self { threads, spare: Mutex::new(spare), started: Instant::now() })
    }

    fn get(worth_it: bool) -> Option<&'static ThreadPool> {
        let pool = worth_it.then(|| POOL.as_ref())??;
        if pool.started.elapsed() > SPARE_DELAY {
            // The others do its share if it cannot be had.
            pool.spare.lock().take().map(spawn);
        }
        Some(&pool.threads)
    }
}

fn spawn(worker: ThreadBuilder) -> io::Result<JoinHandle<()>> {
    thread::Builder::new().stack_size(STACK_BYTES).spawn(|| worker.run())
}

/// Has this thread take its share of parallel work instead of waiting for it, which saves a short command a
/// millisecond or two. It may then stay in Backtrail's pool for good, so it must not use Rayon for anything else.
pub fn lend_this_thread() {
    IS_LENT.set(true);
}

/// Applies `work` to each item, in order of result. Threads are started only if the work is `worth_it`.
pub fn map<T: Sync, R: Send, E: Send>(
    worth_it: bool,
    items: &[T],
    work: impl Fn(&T) -> Result<R, E> + Sync + Send,
) -> Result<Vec<R>, E> {
    match Pool::get(worth_it && items.len() > 1) {
        Some(pool) => {
            pool.install(|| items.par_iter().with_max_len(items.len().div_ceil(PIECES)).map(work).collect())
        }
        None => items.iter().try_fold(Vec::with_capacity(items.len()), |mut results, item| {
            results.push(work(item)?);
            Ok(results)
        }),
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
