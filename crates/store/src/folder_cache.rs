use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::{ObjectId, Result, Staging, Store};

/// The rows that the workspace `?1` has on loan: those that its lender has not written since.
const BORROWED: &str =
    "FROM loans JOIN folder_cache ON workspace = lender AND last_loan < id WHERE borrower = ?1";

/// The rows of a stat cache, by the paths of their folders.
pub type CacheRows = FxHashMap<Vec<u8>, Vec<u8>>;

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
        Ok(self.with_node(path)?.map(|(_, data)| data))
    }

    /// The rows of these `folders`. The nodes that they describe are fetched ahead into `objects`.
    pub fn load_some(&self, folders: Vec<Vec<u8>>, objects: &Staging<'_>) -> Result<CacheRows> {
        let load = |path: Vec<u8>| {
            let found = self.with_node(&path)?.inspect(|(node, _)| objects.fetch_ahead(*node));
            Ok(found.map(|(_, data)| (path, data)))
        };
        self.store.read(|| folders.into_iter().map(load).filter_map(Result::transpose).collect())
    }

    fn with_node(&self, path: &[u8]) -> Result<Option<(ObjectId, Vec<u8>)>> {
        let find =
            |sql: &str| self.store.first(sql, (self.workspace, path), |row| Ok((row.get(0)?, row.get(1)?)));
        match find("SELECT tree, data FROM folder_cache WHERE workspace = ? AND path = ?")? {
            None => find(&format!("SELECT tree, data {BORROWED} AND path = ?2")),
            own => Ok(own),
        }
    }

    /// Every row.
    pub fn load(&self) -> Result<CacheRows> {
        self.store.keep_few_pages()?;
        // Its own come last, and so win.
        let sql = format!(
            "SELECT path, data {BORROWED} UNION ALL SELECT path, data FROM folder_cache WHERE workspace = ?1"
        );
        self.store.all(&sql, [self.workspace], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// Makes `edits`, in order, within the caller's transaction.
    pub fn edit(&self, edits: &[CacheEdit]) -> Result<()> {
        edits.iter().try_for_each(|edit| match edit {
            CacheEdit::Put { path, tree, data } => self.put(path, *tree, data),
            CacheEdit::Distrust(path) => self.remove(path, path..path),
            CacheEdit::Forget(path) if path.is_empty() => self.clear(),
            // '0' is the byte after '/'.
            CacheEdit::Forget(path) => {
                self.remove(path, &[path, &b"/"[..]].concat()..&[path, &b"0"[..]].concat())
            }
        })
    }

    /// Has the rows that `lender` holds now, without copying them, in place of its own. Each is lost once the lender
    /// writes or drops it. Within the caller's transaction.
    pub fn borrow_from(&self, lender: Self) -> Result<()> {
        self.clear()?;
        lender.settle_loan()?;
        self.store
            .execute("INSERT INTO loans VALUES (NULL, ?, ?)", (lender.workspace, self.workspace))
            .map(drop)
    }

    /// Drops every row, after giving each borrower its own. Within the caller's transaction.
    pub fn clear(&self) -> Result<()> {
        let borrowers: Vec<_> =
            self.store
                .all("SELECT borrower FROM loans WHERE lender = ?", [self.workspace], |row| row.get(0))?;
        borrowers.into_iter().try_for_each(|borrower| Self::new(self.store, borrower).settle_loan())?;
        self.end_loan()?;
        self.store.execute("DELETE FROM folder_cache WHERE workspace = ?", [self.workspace]).map(drop)
    }

    fn put(&self, path: &[u8], tree: ObjectId, data: &[u8]) -> Result<()> {
        let sql = "INSERT INTO folder_cache VALUES (?, ?, ?, coalesce((SELECT max(id) FROM loans), 0), ?)
            ON CONFLICT DO UPDATE SET tree = excluded.tree, last_loan = excluded.last_loan, data = excluded.data";
        self.store.execute(sql, (self.workspace, path, tree, data)).map(drop)
    }

    /// Drops the row of `path`, and those of the `later` paths.
    fn remove(&self, path: &[u8], later: Range<&Vec<u8>>) -> Result<()> {
        // A borrowed row would show through.
        self.settle_loan()?;
        let sql = "DELETE FROM folder_cache
            WHERE workspace = ?1 AND path BETWEEN ?2 AND ?4 AND (path = ?2 OR (path >= ?3 AND path < ?4))";
        self.store.execute(sql, (self.workspace, path, later.start, later.end)).map(drop)
    }

    /// Makes the borrowed rows its own.
    fn settle_loan(&self) -> Result<()> {
        let sql =
            format!("INSERT OR IGNORE INTO folder_cache SELECT ?1, path, tree, last_loan, data {BORROWED}");
        self.store.execute(&sql, [self.workspace])?;
        self.end_loan()
    }

    fn end_loan(&self) -> Result<()> {
        self.store.execute("DELETE FROM loans WHERE borrower = ?", [self.workspace]).map(drop)
    }
}
