use rustc_hash::FxHashMap;

use crate::{ObjectId, Result, Store};

/// One workspace's stat cache: a row for each folder, whose meaning is the scanner's business.
#[derive(Clone, Copy)]
pub struct FolderCache<'a> {
    store: &'a Store,
    workspace: i64,
}

/// A change that a scan wants made to the cache.
#[derive(Debug)]
pub enum CacheEdit {
    /// Replaces one folder's row.
    Put {
        /// The folder, relative to the root.
        path: Vec<u8>,
        /// The tree node that the row describes.
        tree: ObjectId,
        /// The row.
        data: Vec<u8>,
    },
    /// Drops one folder's row, so that its files are read again.
    Distrust(Vec<u8>),
    /// Drops the rows of a folder and of everything under it.
    Forget(Vec<u8>),
}

impl<'a> FolderCache<'a> {
    /// The cache of the workspace with this row id.
    pub fn new(store: &'a Store, workspace: i64) -> Self {
        Self { store, workspace }
    }

    /// One folder's row.
    pub fn get(&self, path: &[u8]) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT data FROM folder_cache WHERE workspace = ? AND path = ?";
        self.store.first(sql, (self.workspace, path), |row| row.get(0))
    }

    /// Every row, by path.
    pub fn load(&self) -> Result<FxHashMap<Vec<u8>, Vec<u8>>> {
        let sql = "SELECT path, data FROM folder_cache WHERE workspace = ?";
        self.store.all(sql, [self.workspace], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// Makes `edits`, in order, within the caller's transaction.
    pub fn edit(&self, edits: &[CacheEdit]) -> Result<()> {
        for edit in edits {
            match edit {
                CacheEdit::Put { path, tree, data } => self.store.execute(
                    "INSERT INTO folder_cache VALUES (?, ?, ?, ?)
                     ON CONFLICT DO UPDATE SET tree = excluded.tree, data = excluded.data",
                    (self.workspace, path, tree, data),
                )?,
                CacheEdit::Distrust(path) => self.store.execute(
                    "DELETE FROM folder_cache WHERE workspace = ? AND path = ?",
                    (self.workspace, path),
                )?,
                CacheEdit::Forget(path) if path.is_empty() => {
                    self.store.execute("DELETE FROM folder_cache WHERE workspace = ?", [self.workspace])?
                }
                CacheEdit::Forget(path) => self.store.execute(
                    // '0' is the byte after '/'.
                    "DELETE FROM folder_cache
                     WHERE workspace = ?1 AND path >= ?2 AND path < ?4 AND (path = ?2 OR path >= ?3)",
                    (self.workspace, path, [path, &b"/"[..]].concat(), [path, &b"0"[..]].concat()),
                )?,
            };
        }
        Ok(())
    }
}
