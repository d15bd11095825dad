//! Page faults would take a fifth of a command that lasts a few milliseconds. One huge page costs what fifty do.

/// Moves the start of the heap to huge pages, where the system allows them.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "only the C library can tune its allocator")]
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

/// Other allocators are left as they are.
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn use_huge_pages() {}
