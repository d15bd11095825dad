//! The engine: folders become trees, trees become plans, and plans become folders.
//!
//! ```text
//! folder --scan--> tree
//! (base tree, wanted tree, live tree) --plan--> target tree + conflicts --write--> folder
//! ```
//!
//! [`scan`] reads a folder under a [`policy`] into a [`tree`] of Merkle nodes. [`diff`] compares two trees.
//! [`plan`] merges three into the tree that the folder should become, and touches no file.
//! [`write`](mod@write) makes the folder so, or leaves it as it was. Nothing here knows of checkpoints or Runs.

pub mod copy;
pub mod diff;
mod environment;
mod error;
pub mod git;
pub mod os;
pub mod parallel;
mod path;
mod path_set;
pub mod plan;
pub mod policy;
mod printable;
mod progress;
pub mod scan;
pub mod tree;
pub mod watch;
pub mod write;

pub use environment::Environment;
pub use error::{Error, Result};
pub use path::RelPath;
pub use path_set::PathSet;
pub use printable::{Printable, printable, printable_path};
pub use progress::{Activity, Progress};
