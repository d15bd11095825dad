//! Trees: one Merkle node for each folder, so that a new tree costs what changed.
//!
//! Nodes are encoded with `postcard`. The order of fields and variants here is the store's format.

mod edit;
mod entry;
mod exclusion;
mod node;
mod reach;
mod walk;

pub use edit::{edit, graft};
pub use entry::{Entry, File, Folder, Link, Secrecy};
pub use exclusion::{Cause, Excluded, StoragePolicy};
pub(crate) use node::align;
pub use node::{Node, Totals, Tree, TreeId};
pub use reach::{Damage, Marker};
pub use walk::{Lookup, lookup, walk};
