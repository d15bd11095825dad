//! What the store holds, and the removal of what nothing names.

use std::ops::AddAssign;

use rustc_hash::FxHashMap;

use crate::names::{key, select_object};
use crate::object::{Form, chunk_ids};
use crate::{Commit, ObjectId, Quotas, Result, Store};

/// Small transactions keep the log short, so that room can be made on a disk that is nearly full.
const OBJECTS_PER_COMMIT: usize = 500;
const PAGES_PER_COMMIT: usize = 1000;

/// What objects count against the quotas.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Weight {
    /// Bytes as stored.
    pub bytes: u64,
    /// Entries of tree nodes.
    pub entries: u64,
}

impl AddAssign for Weight {
    fn add_assign(&mut self, more: Self) {
        self.bytes += more.bytes;
        self.entries += more.entries;
    }
}

/// Every object's weight, and the chunks of those that have them.
pub struct Inventory {
    /// In the order of the database's pages, which is the fastest to read them in.
    ids: Vec<ObjectId>,
    objects: FxHashMap<ObjectId, (Weight, Vec<ObjectId>)>,
}

impl Inventory {
    /// Every object.
    pub fn ids(&self) -> &[ObjectId] {
        &self.ids
    }

    /// One object's own weight; `None` if it is not in the store.
    pub fn weight(&self, id: ObjectId) -> Option<Weight> {
        self.objects.get(&id).map(|object| object.0)
    }

    /// The chunks that one object is made of.
    pub fn chunks(&self, id: ObjectId) -> &[ObjectId] {
        self.objects.get(&id).map_or(&[], |object| &object.1)
    }
}

impl Store {
    /// Lists the objects without unpacking them.
    pub fn inventory(&self) -> Result<Inventory> {
        let sql =
            "SELECT id, stored, entries, iif(form = ?, CAST(data AS BLOB), x'') FROM objects ORDER BY row";
        let rows: Vec<_> = self.all(sql, [Form::Chunks as i64], |row| {
            let chunks = chunk_ids(&row.get::<_, Vec<u8>>(3)?).collect();
            Ok((row.get(0)?, (Weight { bytes: row.get(1)?, entries: row.get(2)? }, chunks)))
        })?;
        Ok(Inventory { ids: rows.iter().map(|row| row.0).collect(), objects: rows.into_iter().collect() })
    }

    /// Removes objects, and before them the stat cache's rows whose node is not `kept`.
    ///
    /// The caller must have shut out every process that could be about to name one of them.
    pub fn remove_objects(&self, ids: &[ObjectId], kept: impl Fn(ObjectId) -> bool) -> Result<()> {
        let commit = Commit::unsynced(Quotas::WAIVED);
        self.write(commit, || self.drop_cache_rows(kept))?;
        ids.chunks(OBJECTS_PER_COMMIT).try_for_each(|batch| {
            self.write(commit, || batch.iter().try_for_each(|&id| self.remove_object(id)))
        })
    }

    /// Gives free pages back to the file system.
    pub fn shrink(&self) -> Result<()> {
        while self.one("PRAGMA freelist_count", (), |row| row.get::<_, u64>(0))? > 0 {
            let vacuum = format!("PRAGMA incremental_vacuum({PAGES_PER_COMMIT})");
            self.write(Commit::unsynced(Quotas::WAIVED), || self.all::<_, ()>(&vacuum, (), |_| Ok(())))?;
        }
        self.one("PRAGMA wal_checkpoint(TRUNCATE)", (), |_| Ok(()))
    }

    /// An object's row as it lies, whatever state it is in.
    pub fn raw_object(&self, id: ObjectId) -> Result<Option<Vec<u8>>> {
        self.first(select_object!("CAST(data AS BLOB)"), key(&id), |row| row.get(0))
    }

    /// What SQLite finds wrong with the file itself.
    pub fn structural_problems(&self) -> Result<Vec<String>> {
        let lines: Vec<String> = self.all("PRAGMA integrity_check(20)", (), |row| row.get(0))?;
        Ok(lines.into_iter().filter(|line| line != "ok").collect())
    }

    /// Works the usage counters out afresh, and says whether they were wrong.
    pub fn recount(&self) -> Result<bool> {
        let sql = "UPDATE usage SET (objects, bytes, entries, checkpoints, transactions) = (
            SELECT count(*), coalesce(sum(stored), 0), coalesce(sum(entries), 0),
                (SELECT count(*) FROM checkpoints), (SELECT count(*) FROM transactions) FROM objects)";
        self.write(Commit::unsynced(Quotas::WAIVED), || {
            let before = self.usage()?;
            self.execute(sql, ())?;
            Ok(self.usage()? != before)
        })
    }
}
