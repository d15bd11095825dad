//! Tunes SQLite for the whole process, which a library may not do.
#![expect(unsafe_code, reason = "rusqlite does not wrap this call")]

use rusqlite::ffi;

/// Spares each of SQLite's allocations a global lock. It must be called before any thread is started.
pub fn skip_memory_statistics() {
    // SAFETY: this option takes one integer, and no other thread can be in SQLite.
    unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_MEMSTATUS, 0) };
}
