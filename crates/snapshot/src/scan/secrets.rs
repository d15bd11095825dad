//! The secrets of the previous tree, by which they are known again under other names.

use backtrail_store::{ObjectId, Staging};
use rustc_hash::FxHashSet;

use crate::os::SECOND;
use crate::os::Stat;
use crate::tree::{Entry, TreeId, walk};
use crate::{RelPath, Result};

#[derive(Default)]
pub struct KnownSecrets {
    contents: FxHashSet<ObjectId>,
    /// The size and modification time of those that are not stored, both of which a rename keeps.
    stamps: FxHashSet<(u64, i64)>,
}

impl KnownSecrets {
    pub fn of(objects: &Staging<'_>, tree: TreeId) -> Result<Self> {
        let mut known = Self::default();
        walk(objects, tree, &RelPath::root(), &mut |_, entry| {
            let holds_secrets = entry.totals().secrets > 0;
            match entry {
                Entry::File(file) if holds_secrets && file.size > 0 => known.contents.extend([file.content]),
                // Archives give many files one time, in whole seconds.
                Entry::Excluded(excluded) if holds_secrets => {
                    known.stamps.extend(
                        excluded.stamp.filter(|(size, modified)| *size > 0 && modified % SECOND != 0),
                    );
                }
                _ => {}
            }
            holds_secrets
        })?;
        Ok(known)
    }

    pub fn has_content(&self, content: ObjectId) -> bool {
        self.contents.contains(&content)
    }

    pub fn has_stamp(&self, stat: &Stat) -> bool {
        self.stamps.contains(&(stat.size, stat.modified))
    }
}
