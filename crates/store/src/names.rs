//! The index from an object's name to its row.
//!
//! Names are random, so in one large index each new object would cost a page of its own. Those of small commits
//! gather at the index's end instead, and are filed together.

use crate::{Commit, ObjectId, Quotas, Result, Store};

/// So much of a name is indexed. The object's row has all of it.
const PREFIX_BYTES: usize = 4;
/// Recent names are filed once there are this many, which fill two pages.
const MOST_RECENT: usize = 1000;

/// Selects `columns` of the object whose [`key`] is bound.
macro_rules! select_object {
    ($columns:literal) => {
        // `recent IN (0, 1)` would make a temporary table each time.
        concat!(
            "SELECT ",
            $columns,
            " FROM (SELECT 1 AS recent UNION ALL SELECT 0) CROSS JOIN names USING (recent)
            CROSS JOIN objects USING (row) WHERE prefix = ? AND id = ?"
        )
    };
}
pub(crate) use select_object;

pub(crate) fn key(id: &ObjectId) -> (&[u8], &ObjectId) {
    (&id.as_bytes()[..PREFIX_BYTES], id)
}

impl Store {
    /// Notes that `id` is in `row`, as one of `together` new objects.
    pub(crate) fn add_name(&self, id: ObjectId, row: i64, together: usize) -> Result<()> {
        let recent = together < MOST_RECENT / 4;
        self.execute("INSERT OR IGNORE INTO names VALUES (?, ?, ?)", (recent, key(&id).0, row)).map(drop)
    }

    pub(crate) fn remove_name(&self, id: ObjectId, row: i64) -> Result<()> {
        let sql = "DELETE FROM names WHERE recent = ? AND prefix = ? AND row = ?";
        [false, true]
            .into_iter()
            .try_for_each(|recent| self.execute(sql, (recent, key(&id).0, row)).map(drop))
    }

    /// Files the recent names, if there are enough of them.
    pub(crate) fn file_names(&self) -> Result<()> {
        let recent: usize = self.one("SELECT count(*) FROM names WHERE recent = 1", (), |row| row.get(0))?;
        if recent >= MOST_RECENT {
            self.batch(
                "PRAGMA synchronous = NORMAL; UPDATE OR REPLACE names SET recent = 0 WHERE recent = 1",
            )?;
        }
        Ok(())
    }

    /// Indexes the objects that damage has left without a name, and says whether there were any.
    pub fn restore_names(&self) -> Result<bool> {
        let sql = "INSERT INTO names SELECT 0, substr(id, 1, ?1), row FROM objects
            WHERE (substr(id, 1, ?1), row) NOT IN (SELECT prefix, row FROM names)";
        self.write(Commit::unsynced(Quotas::WAIVED), || Ok(self.execute(sql, [PREFIX_BYTES])? > 0))
    }
}
