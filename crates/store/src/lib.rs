//! One project's SQLite database.
//!
//! A [`Store`] holds the ledger and every content-addressed object, so one commit seals a checkpoint.
//! New objects gather in a [`Staging`] area until that commit. Triggers keep [`Usage`] within [`Quotas`].
//! Processes coordinate through [`FileLock`]s. `docs/store-format.md` lists the invariants.

mod collect;
mod database;
mod error;
mod folder_cache;
mod id;
mod lock;
mod log;
mod names;
mod object;
mod packing;
mod quota;
mod staging;

pub use collect::{Inventory, Weight};
pub use database::{Commit, FORMAT_VERSION, Store};
pub use error::{Error, Result};
pub use folder_cache::{CacheEdit, CacheRows, FolderCache};
pub use id::ObjectId;
pub use lock::{FileLock, LockMode};
pub use quota::{Quota, Quotas, Usage};
pub use rusqlite;
pub use staging::Staging;
