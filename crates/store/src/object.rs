//! How an object's bytes lie in its row.

use std::cell::RefCell;

use fastcdc::v2020::FastCDC;
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rustc_hash::FxHashMap;
use zstd::zstd_safe::{CCtx, DCtx, compress_bound};

use crate::names::{key, select_object};
use crate::packing::page_by_page;
use crate::{Error, ObjectId, Result, Store};

/// Larger objects are cut into chunks, so that a small edit stores little.
pub(crate) const LARGEST_WHOLE: usize = 512 << 10;
const SMALLEST_CHUNK: usize = 32 << 10;
const AVERAGE_CHUNK: usize = 64 << 10;
const LARGEST_CHUNK: usize = 256 << 10;
const ZSTD_LEVEL: i32 = 1;

thread_local! {
    static COMPRESSOR: RefCell<(CCtx<'static>, Vec<u8>)> = RefCell::new((CCtx::create(), Vec::new()));
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Plain = 0,
    Zstd = 1,
    /// The data is the ids of other objects, to be joined in order.
    Chunks = 2,
}

impl FromSql for Form {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let number = value.as_i64()?;
        [Self::Plain, Self::Zstd, Self::Chunks]
            .into_iter()
            .find(|form| *form as i64 == number)
            .ok_or(FromSqlError::OutOfRange(number))
    }
}

#[derive(Clone)]
pub(crate) struct Encoded {
    pub form: Form,
    pub size: usize,
    /// For a tree node, the number of its entries.
    pub entries: usize,
    pub data: Vec<u8>,
}

impl Encoded {
    pub fn plain(bytes: &[u8]) -> Self {
        Self { form: Form::Plain, size: bytes.len(), entries: 0, data: bytes.to_vec() }
    }

    pub fn compressed(bytes: &[u8]) -> Self {
        COMPRESSOR.with_borrow_mut(|(zstd, packed)| {
            packed.clear();
            packed.reserve(compress_bound(bytes.len()));
            match zstd.compress(packed, bytes, ZSTD_LEVEL) {
                Ok(length) if length < bytes.len() => {
                    Self { form: Form::Zstd, size: bytes.len(), entries: 0, data: packed.clone() }
                }
                _ => Self::plain(bytes),
            }
        })
    }

    pub fn chunk_list(chunks: &[ObjectId], size: usize) -> Self {
        let data = chunks.iter().flat_map(ObjectId::as_bytes).copied().collect();
        Self { form: Form::Chunks, size, entries: 0, data }
    }

    /// The plain bytes of an object that is not a chunk list.
    pub fn unpack(self) -> Option<Vec<u8>> {
        match self.form {
            Form::Plain => Some(self.data),
            Form::Zstd if self.size <= LARGEST_WHOLE => {
                let mut bytes = Vec::with_capacity(self.size);
                DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(&mut bytes, &self.data)).ok()?;
                Some(bytes)
            }
            Form::Zstd | Form::Chunks => None,
        }
    }
}

/// The ids in the data of a chunk list.
pub(crate) fn chunk_ids(list: &[u8]) -> impl Iterator<Item = ObjectId> {
    list.as_chunks().0.iter().copied().map(ObjectId::from)
}

pub(crate) fn chunks_of(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    FastCDC::new(bytes, SMALLEST_CHUNK, AVERAGE_CHUNK, LARGEST_CHUNK)
        .map(|chunk| &bytes[chunk.offset..][..chunk.length])
}

impl Store {
    pub(crate) fn row_of(&self, id: ObjectId) -> Result<Option<i64>> {
        self.first(select_object!("row"), key(&id), |row| row.get(0))
    }

    pub(crate) fn encoded_object(&self, id: ObjectId) -> Result<Option<Encoded>> {
        let row = self.first(select_object!("form, size, entries, data"), key(&id), |row| {
            Ok(Encoded { form: row.get(0)?, size: row.get(1)?, entries: row.get(2)?, data: row.get(3)? })
        });
        row.map_err(|error| match error {
            Error::Damaged { .. } => Error::ObjectDamaged(id),
            Error::Database { source, .. } if source.sqlite_error().is_none() => Error::ObjectDamaged(id),
            other => other,
        })
    }

    /// Adds those of the `objects` that are not there yet, within the caller's transaction.
    pub(crate) fn insert_objects(&self, objects: &FxHashMap<ObjectId, Encoded>) -> Result<()> {
        // In the order of their names, they visit each page of a large index only once.
        let mut sorted = Vec::from_iter(objects);
        sorted.sort_unstable_by_key(|(id, _)| *id);
        for (&id, object) in page_by_page(sorted.into_iter().map(|object| (object.1.data.len(), object))) {
            if self.row_of(id)?.is_none() {
                let row = self.insert(
                    "INSERT OR FAIL INTO objects VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                    (id, object.form as i64, object.size, object.entries, object.data.len(), &object.data),
                )?;
                self.add_name(id, row, objects.len())?;
            }
        }
        Ok(())
    }

    pub(crate) fn remove_object(&self, id: ObjectId) -> Result<()> {
        let Some(row) = self.row_of(id)? else { return Ok(()) };
        self.execute("DELETE FROM objects WHERE row = ?", [row])?;
        self.remove_name(id, row)
    }
}
