//! What Backtrail reads of Git: where a repository lies, its HEAD, its index and its ignore settings.
//!
//! Reading takes no lock and runs no hook or filter. All use of gitoxide's types stays in this module.

mod command;
mod config;
mod head;
mod index;
mod index_merge;
mod layout;
mod repository;

pub use command::Git;
pub(crate) use config::Config;
pub use head::{Head, Operation};
pub use index::Index;
pub(crate) use index::IndexFiles;
pub(crate) use index_merge::merge_entries;
pub use layout::Layout;
pub use repository::{HashKind, Repository, StoredIndex};

/// The name that marks a repository's top folder.
pub const DOT_GIT: &[u8] = b".git";
