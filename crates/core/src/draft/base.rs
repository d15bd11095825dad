//! What a draft's changes are measured from, and which of them can land.

use backtrail_snapshot::PathSet;
use backtrail_snapshot::diff::{changed_paths, leaf_differences};
use backtrail_snapshot::plan::{Conflict, ConflictKind, Move, Plan, Style, has_markers};
use backtrail_snapshot::tree::{Entry, TreeId, graft};
use backtrail_store::Staging;

use super::DraftSeed;
use crate::ledger::{DraftRecord, DraftRoot, Landing};
use crate::{Checkpoint, Result, Workspace};

impl DraftRecord {
    /// How `root`'s changes are carried into trunk.
    pub(super) fn style(&self, root: &DraftRoot) -> Style {
        if self.seed == DraftSeed::Fresh && root.name.is_empty() { Style::Adding } else { Style::Landing }
    }
}

/// The base that a draft's checkpoint records.
pub(super) fn recorded_base(draft: &Checkpoint) -> TreeId {
    draft.draft_base.unwrap_or(draft.tree)
}

impl Workspace {
    /// The base of `draft`, with those of its `landings` that this trunk, which holds `live`, still has.
    ///
    /// What has landed counts as taken back if landing it again would go cleanly and change something. That
    /// notices a rewind or a `git checkout` as well as an undo.
    pub(super) fn effective_base(
        &self,
        objects: &Staging<'_>,
        draft: &Checkpoint,
        landings: &[Landing],
        live: TreeId,
    ) -> Result<TreeId> {
        let recorded = recorded_base(draft);
        landings.iter().filter(|landing| landing.base == recorded).try_fold(recorded, |base, landing| {
            let paths: PathSet = leaf_differences(objects, landing.from, landing.to, PathSet::everything())?
                .iter()
                .filter(|found| !found.is_folder_mode())
                .map(|found| &found.path)
                .collect();
            let again = Move { paths: paths.clone(), ..Move::whole(base, landing.to, Style::Landing) };
            let replayed = self.planner(objects).plan(live, &[again], PathSet::nothing())?.target;
            Ok(graft(objects, base, landing.to, &paths, &changed_paths(objects, live, replayed)?)?)
        })
    }

    /// Whether anything that would land differs between two of a draft's trees.
    pub(super) fn has_landable_changes(
        &self,
        objects: &Staging<'_>,
        then: TreeId,
        now: TreeId,
    ) -> Result<bool> {
        let landing = Move { named: PathSet::default(), ..Move::whole(then, now, Style::Landing) };
        Ok(self.landable(objects, &landing)?.target != then)
    }

    /// What `landing` would make of its own base.
    pub(super) fn landable(&self, objects: &Staging<'_>, landing: &Move) -> Result<Plan> {
        Ok(self.planner(objects).plan(landing.base, std::slice::from_ref(landing), PathSet::nothing())?)
    }
}

/// The files within `paths` in which a sync's markers still stand.
pub(super) fn unresolved(
    objects: &Staging<'_>,
    base: TreeId,
    draft: TreeId,
    paths: &PathSet,
) -> Result<Vec<Conflict>> {
    let is_marked = |side: &Option<Entry>| {
        side.as_ref().and_then(Entry::as_file).map_or(Ok(false), |file| has_markers(objects, file))
    };
    let mut conflicts = Vec::new();
    // Markers come only where both sides have the file, and the base is then trunk's.
    for found in
        leaf_differences(objects, base, draft, paths)?.into_iter().filter(|found| found.old.is_some())
    {
        if is_marked(&found.new)? && !is_marked(&found.old)? {
            conflicts.push(Conflict::new(
                ConflictKind::Unresolved,
                found.path,
                "it still holds conflict markers in the draft",
            ));
        }
    }
    Ok(conflicts)
}
