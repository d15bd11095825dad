//! Where a scan gets its rows, and how one thread reads them ahead of the others.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use backtrail_store::{CacheRows, FolderCache, Staging};

use super::Seed;
use super::frame::Focus;
use crate::{RelPath, Result};

/// The rows of one workspace.
pub enum Rows<'a> {
    None,
    Cached(Cached<'a>),
    /// The root of a copy has another `.git`, so it has no row.
    Seeded(&'a Seed),
}

/// A stat cache, of which one thread reads all that a scan is sure to need. Taking turns at it would be no faster.
pub struct Cached<'a> {
    cache: FolderCache<'a>,
    objects: &'a Staging<'a>,
    root: Option<&'a [u8]>,
    ahead: Ahead,
}

/// What is read ahead. Where a cell holds `None`, the row is asked for again, which reports any failure.
enum Ahead {
    All(OnceLock<Option<CacheRows>>),
    /// The folders in focus, each of which can be walked as soon as it has been read.
    Few(BTreeMap<RelPath, OnceLock<Option<Vec<u8>>>>),
}

impl Rows<'_> {
    /// Reads them ahead of need.
    pub fn load(&self) {
        let Self::Cached(cached) = self else { return };
        match &cached.ahead {
            Ahead::All(all) => _ = cached.all(all),
            Ahead::Few(few) => few.iter().for_each(|(folder, cell)| _ = cached.one(folder, cell)),
        }
    }

    pub fn get(&self, folder: &RelPath) -> Result<Option<Cow<'_, [u8]>>> {
        match self {
            Self::None => Ok(None),
            Self::Cached(cached) => cached.get(folder),
            Self::Seeded(seed) => Ok(seed.row(folder).filter(|_| !folder.is_root()).map(Cow::from)),
        }
    }
}

impl<'a> Cached<'a> {
    pub fn new(
        cache: FolderCache<'a>,
        objects: &'a Staging<'a>,
        root: Option<&'a [u8]>,
        focus: Focus<'_>,
    ) -> Self {
        let few = || focus.paths.folders().into_iter().map(|folder| (folder, OnceLock::new())).collect();
        let ahead = if focus.all { Ahead::All(OnceLock::new()) } else { Ahead::Few(few()) };
        Self { cache, objects, root, ahead }
    }

    fn get(&self, folder: &RelPath) -> Result<Option<Cow<'_, [u8]>>> {
        let known = match &self.ahead {
            _ if folder.is_root() => Some(self.root),
            Ahead::All(all) => self.all(all).map(|rows| rows.get(folder.as_bytes()).map(Vec::as_slice)),
            Ahead::Few(few) => few.get(folder).and_then(|cell| self.one(folder, cell)).map(Some),
        };
        Ok(match known {
            Some(row) => row.map(Cow::from),
            None => self.cache.get(folder.as_bytes())?.map(Cow::from),
        })
    }

    fn all<'c>(&self, cell: &'c OnceLock<Option<CacheRows>>) -> Option<&'c CacheRows> {
        cell.get_or_init(|| self.cache.load().ok()).as_ref()
    }

    fn one<'c>(&self, folder: &RelPath, cell: &'c OnceLock<Option<Vec<u8>>>) -> Option<&'c [u8]> {
        cell.get_or_init(|| self.cache.get_ahead(folder.as_bytes(), self.objects).ok()?).as_deref()
    }
}
