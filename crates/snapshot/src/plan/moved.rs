//! Finds what was not stored and has been moved. Deleting it at its new place would remove the only copy.

use super::{LeftAlone, LeftAloneKind, Planner};
use crate::diff::differences;
use crate::os::Stat;
use crate::tree::{Entry, Excluded, TreeId, walk};
use crate::{PathSet, RelPath, Result};

impl Planner<'_> {
    /// A note for each of the `vanished` that is found among what `target` deletes from `live`.
    pub(super) fn find_moved(
        &self,
        vanished: &[(RelPath, Excluded)],
        live: TreeId,
        target: TreeId,
    ) -> Result<Vec<LeftAlone>> {
        if vanished.iter().all(|(_, excluded)| excluded.stamp.is_none()) {
            return Ok(Vec::new());
        }
        let mut found = Vec::new();
        let mut visit = |path: &RelPath, entry: &Entry| {
            let size = match entry {
                Entry::File(file) if file.size > 0 => file.size,
                Entry::Folder(_) => 0,
                _ => return false,
            };
            // A rename keeps both the size and the modification time.
            let is_this = |(size_then, modified): (u64, i64)| {
                size_then == size
                    && Stat::of_path(&path.under(self.root)).is_ok_and(|stat| stat.modified == modified)
            };
            let origin = vanished.iter().find(|(_, excluded)| excluded.stamp.is_some_and(is_this));
            found.extend(origin.map(|(from, _)| LeftAlone {
                command: Some(format!("mv {} {}", path.for_shell(), from.for_shell())),
                ..LeftAlone::new(LeftAloneKind::Excluded, path.clone(), format!("was moved here from {from}"))
            }));
            origin.is_none()
        };
        for difference in differences(self.objects, live, target, PathSet::everything())? {
            let stays = difference.new.as_ref().is_some_and(|new| new.as_folder().is_none());
            if let Some(old) = difference.old.as_ref().filter(|_| !stays && !difference.is_folder_mode())
                && let (true, Entry::Folder(folder)) = (visit(&difference.path, old), old)
            {
                walk(self.objects, folder.tree.id, &difference.path, &mut visit)?;
            }
        }
        Ok(found)
    }
}
