//! What is stored and what is left out: the limits, and the names and contents that give things away.

mod generated;
mod patterns;
mod secrets;
mod transient;

pub use generated::may_hold_source;
pub(crate) use generated::{GENERATED_MARKERS, is_generated_file, is_generated_folder, is_never_watched};
pub use patterns::Patterns;
pub(crate) use secrets::{holds_private_key, is_secret_file, is_secret_folder};
pub(crate) use transient::{database_of_journal, is_lock_or_pid};

use crate::RelPath;

/// The largest ignored file that is kept as a safety net.
pub const LARGEST_IGNORED_FILE: u64 = 8 << 20;
/// The most files that an ignored folder may hold and still be kept.
pub const MOST_IGNORED_FILES: u64 = 1000;
/// The most bytes that an ignored folder may hold and still be kept.
pub const MOST_IGNORED_BYTES: u64 = 32 << 20;

/// The user's part in deciding what is stored.
#[derive(Clone, Debug)]
pub struct Policy {
    /// Larger files are never stored.
    pub max_file_size: u64,
    /// Patterns, as in `.gitignore`, for paths to store although they look secret, generated or ignored.
    pub protect: Vec<String>,
    /// Where Backtrail's own folder lies, if that is inside the workspace.
    pub own_store: Option<RelPath>,
}
