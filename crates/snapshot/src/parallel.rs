//! The threads that scans and writes share.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::LazyLock;
use std::time::Duration;
use std::{io, thread};

use rayon::prelude::*;
use rayon::{ThreadBuilder, ThreadPool, ThreadPoolBuilder};

use crate::os;

/// More threads than this only contend for the kernel's directory locks and for the store.
const MOST_THREADS: usize = 8;
/// Walks recurse once for each level of folders, and stolen work nests on top of that.
const STACK_BYTES: usize = 64 << 20;
/// In work that is shorter than this, the spare thread would only take a core from another.
const SPARE_DELAY: Duration = Duration::from_millis(40);

thread_local! {
    static IS_LENT: Cell<bool> = const { Cell::new(false) };
}

/// Absent where threads cannot be had; the work is then done by the caller.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    os::reserve_descriptors();
    let cores = thread::available_parallelism().map_or(1, NonZero::get);
    // One is spare, because another is often waiting for the disk.
    let builder = ThreadPoolBuilder::new().num_threads(MOST_THREADS.min(cores + 1));
    let builder = if IS_LENT.get() { builder.use_current_thread() } else { builder };
    (cores > 1).then(|| builder.spawn_handler(|worker| start(worker, cores)).build().ok()).flatten()
});

fn start(worker: ThreadBuilder, cores: usize) -> io::Result<()> {
    let number = worker.index();
    let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        if number == cores {
            thread::sleep(SPARE_DELAY);
        }
        worker.run();
    })?;
    if (1..cores).contains(&number) {
        os::keep_off_this_core(&thread);
    }
    Ok(())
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
    match (worth_it && items.len() > 1).then(|| POOL.as_ref()).flatten() {
        Some(pool) => pool.install(|| items.par_iter().map(work).collect()),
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
    match worth_it.then(|| POOL.as_ref()).flatten() {
        Some(pool) => pool.join(first, second),
        None => (first(), second()),
    }
}
