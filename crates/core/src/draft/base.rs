//! What a draft's changes are measured from, and which of them can land.

use backtrail_snapshot::PathSet;
use backtrail_snapshot::diff::{changed_paths, leaf_differences};
use backtrail_snapshot::plan::{Conflict, ConflictKind, Move, Plan, Style, has_markers};
use backtrail_snapshot::tree::{Entry, TreeId, graft};
use backtrail_store::Staging;

use super::DraftSeed;
use crate::ledger::{DraftRecord, DraftRoot, ForkPoint};
use crate::{Checkpoint, Error, Result, Workspace, WorkspaceId};

impl DraftRecord {
    /// How its changes are carried into trunk.
    pub(super) fn style(&self) -> Style {
        if self.seed == DraftSeed::Fresh { Style::Adding } else { Style::Landing }
    }
}

impl DraftRoot {
    /// The changes that this root of the draft `own` has in common with the same root of the draft `other`.
    pub(super) fn shared_with(&self, own: WorkspaceId, other: (&Self, WorkspaceId)) -> Option<ForkPoint> {
        let line = |root: &Self, id| {
            root.forks.iter().map(|fork| (fork.parent, Some(*fork))).chain([(id, None)]).collect::<Vec<_>>()
        };
        let together = line(self, own)
            .into_iter()
            .zip(line(other.0, other.1))
            .take_while(|(ours, theirs)| ours.0 == theirs.0);
        // Where their lines part, the one that left first has what both have.
        together
            .last()
            .and_then(|(ours, theirs)| ours.1.into_iter().chain(theirs.1).min_by_key(|fork| fork.child))
    }
}

/// The base that a draft's checkpoint records.
pub(super) fn recorded_base(draft: &Checkpoint) -> TreeId {
    draft.draft_base.unwrap_or(draft.tree)
}

impl Workspace {
    /// The base of `draft`, with those of its landings that this trunk, which holds `live`, still has.
    ///
    /// What has landed counts as taken back if landing it again would go cleanly and change something. That
    /// notices a rewind or a `git checkout` as well as an undo.
    pub(super) fn effective_base(
        &self,
        objects: &Staging<'_>,
        draft: &Checkpoint,
        live: TreeId,
    ) -> Result<TreeId> {
        let recorded = recorded_base(draft);
        let carry = |onto, base, wanted, paths: &PathSet| {
            let carried = Move { paths: paths.clone(), ..Move::whole(base, wanted, Style::Landing) };
            Ok::<_, Error>(self.planner(objects).plan(onto, &[carried], PathSet::nothing())?.target)
        };
        self.ledger().landings(Some(draft.workspace_id))?.iter().try_fold(recorded, |base, landing| {
            let paths = changed_files(objects, landing.from, landing.to)?;
            if landing.base != recorded {
                // A sync has put it into the base, from where it must go if trunk has lost it since.
                carry(
                    base,
                    landing.to,
                    landing.from,
                    &changed_paths(objects, live, carry(live, landing.from, landing.to, &paths)?)?,
                )
            } else if landing.undone {
                Ok(base)
            } else {
                let revised: PathSet = landing.revised.iter().collect();
                let checked: PathSet =
                    paths.paths().iter().filter(|path| !revised.covers(path.as_bytes())).collect();
                let lost = changed_paths(objects, live, carry(live, base, landing.to, &checked)?)?;
                Ok(graft(objects, base, landing.to, &paths, &lost)?)
            }
        })
    }

    /// The changes that `parent` hands to the new draft `child`, whose first checkpoint is `first`.
    pub(super) fn fork_point(
        &self,
        objects: &Staging<'_>,
        parent: &DraftRecord,
        child: WorkspaceId,
        first: &Checkpoint,
    ) -> Result<ForkPoint> {
        let landing = Move {
            named: PathSet::default(),
            ..Move::whole(recorded_base(first), first.tree, parent.style())
        };
        Ok(ForkPoint {
            parent: parent.id,
            child,
            from: landing.base,
            to: self.landable(objects, &landing)?.target,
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

pub(super) fn changed_files(objects: &Staging<'_>, old: TreeId, new: TreeId) -> Result<PathSet> {
    let found = leaf_differences(objects, old, new, PathSet::everything())?;
    Ok(found
        .iter()
        .filter(|found| !found.is_folder_mode() && !found.is_repository())
        .map(|found| &found.path)
        .collect())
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
    for found in leaf_differences(objects, base, draft, paths)? {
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
