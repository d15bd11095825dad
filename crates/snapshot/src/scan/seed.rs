//! Gives a copy the stat cache of its source, so that its first scan reads almost nothing.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use backtrail_store::CacheEdit;
use rustc_hash::FxHashMap;

use super::cache::{Row, Rows};
use crate::git::DOT_GIT;
use crate::os::Stat;
use crate::{PathSet, RelPath};

/// A stat cache for a copy.
pub struct Seed {
    /// Its rows, which describe the source's tree.
    pub edits: Vec<CacheEdit>,
    /// Where the copy may differ from that tree, and must be scanned.
    pub doubtful: PathSet,
}

impl Seed {
    /// Restates the source's `rows` by the copy's `stamps`. A snapshot has none, since it keeps every stat.
    pub fn new(rows: FxHashMap<Vec<u8>, Vec<u8>>, stamps: Option<&[[Stat; 2]]>) -> Self {
        let known = stamps.map(|stamps| {
            FxHashMap::from_iter(
                stamps.iter().map(|[source, copy]| (source.fingerprint(), copy.fingerprint())),
            )
        });
        let restate = |fingerprint: &mut u64| {
            *fingerprint =
                known.as_ref().map_or(*fingerprint, |known| known.get(fingerprint).copied().unwrap_or(0));
            *fingerprint != 0
        };
        let mut seed = Self { edits: Vec::with_capacity(rows.len()), doubtful: PathSet::default() };
        for (path, bytes) in rows {
            let folder = RelPath::parse(OsStr::from_bytes(&path)).unwrap_or_default();
            let Some(mut row) = Row::decode(&bytes) else {
                seed.doubtful.insert(&folder);
                continue;
            };
            if !restate(&mut row.listing) {
                seed.doubtful.insert(&folder);
            }
            restate(&mut row.rules.ignore_file.0);
            for seen in row.names.iter_mut().filter(|seen| !seen.marks.walked && seen.name != DOT_GIT) {
                if !restate(&mut seen.fingerprint) {
                    seed.doubtful.insert(&folder.join(seen.name));
                }
            }
            let tree = row.tree.id.0;
            let data = if known.is_some() { row.encode() } else { bytes };
            seed.edits.push(CacheEdit::Put { path, tree, data });
        }
        seed
    }

    /// The rows of all folders but the root.
    pub(super) fn inner_rows(&self) -> Rows<'static> {
        let inner = self.edits.iter().filter_map(|edit| match edit {
            CacheEdit::Put { path, data, .. } if !path.is_empty() => Some((path.clone(), data.clone())),
            _ => None,
        });
        Rows::Loaded(inner.collect())
    }
}
