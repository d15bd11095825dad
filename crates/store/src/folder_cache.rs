use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::{ObjectId, Result, Staging, Store};

/// The rows of the workspace `?1`.
const OWN: &str = "FROM folder_cache LEFT JOIN amendments USING (row) WHERE workspace = ?1";
/// The rows that it has on loan: those that its lender has not written since.
const BORROWED: &str = "FROM loans JOIN folder_cache ON workspace = lender LEFT JOIN amendments USING (row)
    WHERE borrower = ?1 AND ifnull(new_loan, last_loan) < id";
/// A row's node and bytes, as amended.
const TREE: &str = "ifnull(new_tree, tree)";
const DATA: &str = "ifnull(CAST(data || tail AS BLOB), data)";
const NEWEST_LOAN: &str = "ifnull((SELECT max(id) FROM loans), 0)";
/// Amendments join their rows once there are this many, which fill about three pages.
const MOST_AMENDMENTS: usize = 128;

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
    /// Adds a tail to one folder's row. Earlier tails may stay before it, or go. Tails lie together, so a commit that
    /// amends many rows writes few pages.
    Amend {
        /// The folder, relative to the root.
        path: Vec<u8>,
        /// The tree node that the row now describes.
        tree: ObjectId,
        /// What follows the row's bytes.
        tail: Vec<u8>,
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

    /// One folder's row. The node that it describes is fetched ahead into `objects`.
    pub fn get_ahead(&self, path: &[u8], objects: &Staging<'_>) -> Result<Option<Vec<u8>>> {
        self.store.read(|| {
            Ok(self.with_node(path)?.inspect(|(node, _)| objects.fetch_ahead(*node)).map(|(_, data)| data))
        })
    }

    fn with_node(&self, path: &[u8]) -> Result<Option<(ObjectId, Vec<u8>)>> {
        let find = |rows: &str| {
            let sql = format!("SELECT {TREE}, {DATA} {rows} AND path = ?2");
            self.store.first(&sql, (self.workspace, path), |row| Ok((row.get(0)?, row.get(1)?)))
        };
        find(OWN)?.map_or_else(|| find(BORROWED), |own| Ok(Some(own)))
    }

    /// Every row.
    pub fn load(&self) -> Result<CacheRows> {
        self.store.keep_few_pages()?;
        // Its own come last, and so win.
        let sql = format!("SELECT path, {DATA} {BORROWED} UNION ALL SELECT path, {DATA} {OWN}");
        self.store.all(&sql, [self.workspace], |row| Ok((row.get(0)?, row.get(1)?)))
    }

    /// Makes `edits`, in order, within the caller's transaction.
    pub fn edit(&self, edits: &[CacheEdit]) -> Result<()> {
        edits.iter().try_for_each(|edit| match edit {
            CacheEdit::Put { path, tree, data } => self.put(path, *tree, data),
            CacheEdit::Amend { path, tree, tail } => self.amend(path, *tree, tail),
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
        let sql = "DELETE FROM amendments WHERE row = (SELECT row FROM folder_cache WHERE workspace = ? AND path = ?)";
        self.store.execute(sql, (self.workspace, path))?;
        let sql = format!(
            "INSERT INTO folder_cache VALUES (NULL, ?, ?, ?, {NEWEST_LOAN}, ?)
            ON CONFLICT DO UPDATE SET tree = excluded.tree, last_loan = excluded.last_loan, data = excluded.data"
        );
        self.store.execute(&sql, (self.workspace, path, tree, data)).map(drop)
    }

    fn amend(&self, path: &[u8], tree: ObjectId, tail: &[u8]) -> Result<()> {
        let sql = format!(
            "REPLACE INTO amendments SELECT row, ?3, {NEWEST_LOAN}, ?4 FROM folder_cache WHERE workspace = ?1 AND path = ?2"
        );
        if self.store.execute(&sql, (self.workspace, path, tree, tail))? == 0
            && let Some(borrowed) = self.get(path)?
        {
            self.put(path, tree, &[&borrowed, tail].concat())?;
        }
        Ok(())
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
        let sql = format!(
            "INSERT OR IGNORE INTO folder_cache SELECT NULL, ?1, path, {TREE}, last_loan, {DATA} {BORROWED}"
        );
        self.store.execute(&sql, [self.workspace])?;
        self.end_loan()
    }

    fn end_loan(&self) -> Result<()> {
        self.store.execute("DELETE FROM loans WHERE borrower = ?", [self.workspace]).map(drop)
    }
}

impl Store {
    /// Joins the amendments to their rows, if there are enough of them.
    pub(crate) fn file_amendments(&self) -> Result<()> {
        if self.one("SELECT count(*) FROM amendments", (), |row| row.get::<_, usize>(0))? >= MOST_AMENDMENTS {
            self.batch("PRAGMA synchronous = NORMAL")?;
            self.transaction("BEGIN IMMEDIATE", || {
                self.batch(&format!(
                    "UPDATE folder_cache SET tree = new_tree, last_loan = new_loan, data = {DATA}
                    FROM amendments WHERE amendments.row = folder_cache.row;
                    DELETE FROM amendments"
                ))
            })?;
        }
        Ok(())
    }

    /// Drops the rows, of every workspace, whose node is not `kept`. Within the caller's transaction.
    pub(crate) fn drop_cache_rows(&self, kept: impl Fn(ObjectId) -> bool) -> Result<()> {
        let sql = format!("SELECT row, {TREE} FROM folder_cache LEFT JOIN amendments USING (row)");
        let rows: Vec<(i64, _)> = self.all(&sql, (), |row| Ok((row.get(0)?, row.get(1)?)))?;
        let mut stale = rows.into_iter().filter(|&(_, tree)| !kept(tree));
        stale.try_for_each(|(row, _)| self.execute("DELETE FROM folder_cache WHERE row = ?", [row]).map(drop))
    }
}
