//! Gives a copy the stat cache of its source, so that its first scan reads almost nothing.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use backtrail_store::{CacheEdit, CacheRows, ObjectId};
use rustc_hash::FxHashMap;

use super::cache::Row;
use crate::git::DOT_GIT;
use crate::os::Stat;
use crate::{PathSet, RelPath};

/// A stat cache for a copy, whose rows describe the source's tree.
#[derive(Default)]
pub struct Seed {
    /// Each with its node.
    rows: FxHashMap<Vec<u8>, (ObjectId, Vec<u8>)>,
    doubtful: PathSet,
}

impl Seed {
    /// Restates the source's `rows` by the copy's `stamps`.
    pub fn new(rows: &CacheRows, stamps: &[[Stat; 2]]) -> Self {
        let copies: FxHashMap<_, _> =
            stamps.iter().map(|[source, copy]| (source.fingerprint(), copy.fingerprint())).collect();
        let restate = |fingerprint: &mut u64| *fingerprint = copies.get(fingerprint).copied().unwrap_or(0);
        let mut seed = Self::default();
        seed.doubtful.extend((!rows.contains_key(&b""[..])).then(RelPath::root));
        for (path, bytes) in rows {
            let folder = RelPath::parse(OsStr::from_bytes(path)).unwrap_or_default();
            let Some(mut row) = Row::decode(bytes) else {
                seed.doubtful.insert(&folder);
                continue;
            };
            restate(&mut row.listing);
            restate(&mut row.rules.ignore_file.0);
            for seen in row.names.iter_mut().filter(|seen| seen.name != DOT_GIT) {
                if seen.marks.walked {
                    seed.doubtful.extend(
                        Some(folder.join(seen.name)).filter(|inner| !rows.contains_key(inner.as_bytes())),
                    );
                } else {
                    restate(&mut seen.fingerprint);
                }
            }
            seed.doubtful.extend(row.unsettled(&folder));
            seed.rows.insert(path.clone(), (row.tree.id.0, row.encode()));
        }
        seed
    }

    /// What puts the rows in a cache, and where the copy may differ from their tree.
    pub fn into_edits(self) -> (Vec<CacheEdit>, PathSet) {
        let puts = self.rows.into_iter().map(|(path, (tree, data))| CacheEdit::Put { path, tree, data });
        ([CacheEdit::Forget(Vec::new())].into_iter().chain(puts).collect(), self.doubtful)
    }

    pub(super) fn row(&self, folder: &RelPath) -> Option<&[u8]> {
        self.rows.get(folder.as_bytes()).map(|(_, data)| &data[..])
    }
}
