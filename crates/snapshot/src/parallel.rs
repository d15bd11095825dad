use std::num::NonZero;
use std::sync::LazyLock;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// More threads than this only contend for the kernel's directory locks and for the store.
const MOST_THREADS: usize = 8;
/// Walks recurse once for each level of folders, and stolen work nests on top of that.
const STACK_BYTES: usize = 64 << 20;

/// Absent where threads cannot be had; the work is then done by the caller.
static POOL: LazyLock<Option<ThreadPool>> = LazyLock::new(|| {
    crate::os::reserve_descriptors();
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    // One more than there are cores, because one is often waiting for the disk.
    let builder = ThreadPoolBuilder::new().num_threads(MOST_THREADS.min(cores + 1)).stack_size(STACK_BYTES);
    (cores > 1).then(|| builder.build().ok()).flatten()
});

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
