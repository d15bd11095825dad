//! Makes the GNU C library cheaper for a process that lasts a few milliseconds.
#![expect(unsafe_code, reason = "it tunes the C library, and stands in for part of it")]

/// Moves the start of the heap to huge pages, where the system allows them. One costs what fifty page faults do.
pub fn use_huge_pages() {
    const HUGE_PAGE: usize = 2 << 20;
    const ADVISED: usize = 4 * HUGE_PAGE;
    const LARGEST_IN_HEAP: libc::c_int = 16 << 20;

    // SAFETY: the advice covers only the block, which is never read or written.
    unsafe {
        // Other threads would otherwise get heaps of their own.
        libc::mallopt(libc::M_ARENA_MAX, 1);
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_IN_HEAP);
        libc::mallopt(libc::M_TRIM_THRESHOLD, LARGEST_IN_HEAP);
        let block = libc::malloc(HUGE_PAGE + ADVISED).cast::<u8>();
        if !block.is_null() {
            let unaligned = block.align_offset(HUGE_PAGE);
            libc::madvise(block.add(unaligned).cast(), ADVISED, libc::MADV_HUGEPAGE);
            // The unaligned start stays taken, so that all later blocks come from the rest.
            std::hint::black_box(libc::realloc(block.cast(), unaligned));
        }
    }
}

// SQLite and the formatting of sizes and progress call only these two functions of the math library. With them in
// its place it is not loaded, which saves a twentieth of a hook's time.

#[unsafe(no_mangle)]
extern "C" fn log(number: f64) -> f64 {
    libm::log(number)
}

#[unsafe(no_mangle)]
extern "C" fn pow(base: f64, exponent: f64) -> f64 {
    libm::pow(base, exponent)
}
