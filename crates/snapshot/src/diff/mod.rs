//! Differences between two trees, and between two texts.

mod change;
mod text;
mod tree;
mod unified;

pub use change::{Change, ChangeKind, EntryKind, changes};
pub use text::{Body, Hunk, Line, LineCount, LineKind, Patch};
pub use tree::{Difference, changed_paths, differences, leaf_differences, unstored_differences};
pub use unified::PatchLine;
