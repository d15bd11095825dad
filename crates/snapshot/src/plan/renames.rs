//! Resolves conflicts in which one side renamed a file and the other edited it.

use std::collections::BTreeSet;

use backtrail_store::Staging;

use super::merge::merge_modes;
use super::{Conflict, Move};
use crate::diff::{Change, changes};
use crate::tree::{Entry, File, Lookup, TreeId, edit, lookup};
use crate::{PathSet, RelPath, Result};

/// The move, restated so that each such edit goes with its file; `None` if no conflict is of that sort.
pub fn follow(
    objects: &Staging<'_>,
    live: TreeId,
    original: &Move,
    conflicts: &[Conflict],
) -> Result<Option<Move>> {
    let conflicted: BTreeSet<_> = conflicts.iter().map(|conflict| &conflict.path).collect();
    let renames = |tree, paths| -> Result<Vec<(RelPath, Change)>> {
        let changes = changes(objects, original.base, tree, paths)?.into_iter();
        Ok(changes
            .filter_map(|change| {
                Some((change.previous_path.clone().filter(|from| conflicted.contains(from))?, change))
            })
            .collect())
    };
    let (mut base, mut wanted, mut paths) = (Vec::new(), Vec::new(), original.paths.clone());

    for (from, Change { path: to, old, new, .. }) in renames(original.wanted, &original.paths)? {
        if let (Lookup::Present(Entry::File(edited)), Lookup::Absent, Some(Entry::File(renamed))) =
            (lookup(objects, live, &from)?, lookup(objects, live, &to)?, new)
        {
            base.push((from, Some(Entry::File(edited))));
            let base_mode = old.as_ref().and_then(Entry::as_file).map_or(renamed.mode, |file| file.mode);
            let mode = merge_modes(base_mode, renamed.mode, edited.mode);
            wanted.push((to, Some(Entry::File(File { ignored: renamed.ignored, mode, ..edited }))));
        }
    }
    for (from, Change { path: to, old, .. }) in renames(live, PathSet::everything())? {
        if let (Lookup::Present(edited @ Entry::File(_)), Lookup::Absent) =
            (lookup(objects, original.wanted, &from)?, lookup(objects, original.wanted, &to)?)
        {
            paths.insert(&to);
            base.extend([(from.clone(), None), (to.clone(), old)]);
            wanted.extend([(from, None), (to, Some(edited))]);
        }
    }
    if base.is_empty() {
        return Ok(None);
    }
    let (base, wanted) =
        (edit(objects, original.base, &base)?.id, edit(objects, original.wanted, &wanted)?.id);
    Ok(Some(Move { base, wanted, paths, ..original.clone() }))
}
