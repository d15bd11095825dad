//! What Backtrail reads of Git: where a repository lies, its HEAD, its index and its ignore settings.
//!
//! Reading takes no lock and runs no hook or filter. All use of gitoxide's types stays in this module.

mod bundle;
mod command;
mod config;
mod head;
mod index;
mod index_merge;
mod index_stats;
mod isolate;
mod layout;
mod repository;
mod worktree;

pub use bundle::Offshoot;
pub use command::Git;
pub(crate) use config::{Config, UserConfig};
pub use head::{Head, Operation};
pub use index::Index;
pub(crate) use index::IndexFiles;
pub(crate) use index_merge::merge_entries;
pub use index_stats::Vouched;
pub use isolate::Isolation;
pub use layout::Layout;
pub use repository::{HashKind, Repository, StoredIndex};
pub use worktree::Worktree;

/// The name that marks a repository's top folder.
pub const DOT_GIT: &[u8] = b".git";
