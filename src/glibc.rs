//! Makes the GNU C library cheaper for a process that lasts a few milliseconds.
#![expect(unsafe_code, reason = "it tunes the C library, and stands in for part of it")]

use std::ffi::{c_char, c_int};

/// Starts as Rust's runtime does, but does not read the process's memory map, by which that names a stack overflow.
#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    const PANICKED: u8 = 101;

    // SAFETY: plain system calls, made before anything else has a descriptor or a signal handler.
    unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        // Output must not land in a file that took the number of a closed stream.
        for stream in 0..3 {
            if libc::fcntl(stream, libc::F_GETFD) == -1
                && libc::open(c"/dev/null".as_ptr(), libc::O_RDWR) == -1
            {
                libc::abort();
            }
        }
    }
    use_huge_pages();
    std::process::exit(std::panic::catch_unwind(crate::run).unwrap_or(PANICKED).into())
}

/// Moves the start of the heap to huge pages, where the system allows them. One costs what fifty page faults do.
fn use_huge_pages() {
    const HUGE_PAGE: usize = 2 << 20;
    const ADVISED: usize = 4 * HUGE_PAGE;
    const LARGEST_IN_HEAP: c_int = 16 << 20;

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

/// Finds the user of a `~name` in Git's settings. The library's own would load modules, which a static binary cannot
/// do safely, so this knows only the users in `/etc/passwd`.
#[unsafe(no_mangle)]
unsafe extern "C" fn getpwnam_r(
    name: *const c_char,
    entry: *mut libc::passwd,
    buffer: *mut c_char,
    length: usize,
    found: *mut *mut libc::passwd,
) -> c_int {
    // SAFETY: the caller vouches for the pointers, and `entry` is read only once it has been filled.
    unsafe {
        *found = std::ptr::null_mut();
        let users = libc::fopen(c"/etc/passwd".as_ptr(), c"re".as_ptr());
        if !users.is_null() {
            while libc::fgetpwent_r(users, entry, buffer, length, found) == 0
                && libc::strcmp((*entry).pw_name, name) != 0
            {}
            libc::fclose(users);
        }
    }
    0
}
