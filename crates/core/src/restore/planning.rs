//! From moves to a plan that has been checked against the disk.

use backtrail_snapshot::diff::changes;
use backtrail_snapshot::plan::{
    Conflict, ConflictKind, LeftAlone, LeftAloneKind, Move, Plan, Planner, Style,
};
use backtrail_snapshot::tree::{TreeId, graft};
use backtrail_snapshot::write::{Journal, Writer};
use backtrail_snapshot::{PathSet, RelPath, printable};
use backtrail_store::Staging;

use super::intent::Intent;
use super::{Restore, Target};
use crate::locked::{Locked, Present};
use crate::{Checkpoint, CheckpointId, Origin, Result, Side, ids};

/// A write that is ready to be shown or carried out.
pub(crate) struct Planned<'a> {
    pub locked: &'a Locked<'a>,
    pub intent: Intent,
    pub present: Present,
    pub reviewed: Option<CheckpointId>,
    pub narrowed_to: Vec<RelPath>,
    pub origin: Origin,
    pub plan: Plan,
    pub journal: Journal,
    pub writer: Writer<'a>,
    /// The base that it gives a draft, if that is a new one.
    pub draft_base: Option<TreeId>,
    /// Where the disk was not as the scan had seen it. These are among the plan's conflicts.
    pub obstacles: Vec<RelPath>,
}

impl<'a> Planned<'a> {
    pub fn new(
        locked: &'a Locked<'a>,
        objects: &'a Staging<'a>,
        request: &Restore,
        mut intent: Intent,
        present: Present,
        reviewed: Option<&Checkpoint>,
    ) -> Result<Self> {
        let live = present.checkpoint.tree;
        // The target of an apply or a sync is of another folder.
        let compare_identity = intent.draft.is_none()
            && locked.record.relinked_at.is_none_or(|relinked| intent.target.created_at > relinked);
        let settling = if let Target::Sync { settle, .. } = request.target { settle } else { None };
        let force = request.force || settling == Some(Side::Theirs);
        let planner =
            Planner { force, files_only: request.files_only, compare_identity, ..locked.planner(objects) };
        let mut obstacles: Vec<Conflict> = Vec::new();
        let (mut plan, journal, writer) = loop {
            let frozen = obstacles.iter().map(|obstacle| &obstacle.path).collect();
            let plan = match reviewed.filter(|reviewed| reviewed.tree != live) {
                Some(reviewed) => {
                    plan_as_reviewed(planner, reviewed, &present.checkpoint, &intent.moves, &frozen)?
                }
                None => planner.plan(live, &intent.moves, &frozen)?,
            };
            let journal = Journal { live, target: plan.target, nonce: ids::random() };
            let mut writer = Writer::new(locked.root(), objects, journal, locked.home().progress())?;
            writer.displace_open_files(request.force);
            let mut found = writer.check()?;
            if request.skip_conflicts {
                found.extend(writer.unwritable()?);
            }
            // Only a plan that skips its obstacles is carried out, so only that one is made again without them.
            let settled = !request.skip_conflicts
                || found.iter().all(|obstacle| frozen.covers(obstacle.path.as_bytes()));
            obstacles.extend(found);
            if settled {
                break (plan, journal, writer);
            }
        };

        if compare_identity
            && !request.files_only
            && intent.target.root_fingerprint != present.checkpoint.root_fingerprint
        {
            let reason = format!(
                "checkpoint {} was made in another folder than the one that is here now",
                intent.target.id.short()
            );
            plan.conflicts
                .retain(|conflict| !(conflict.kind == ConflictKind::RootDrift && conflict.path.is_root()));
            plan.conflicts.insert(0, Conflict::new(ConflictKind::RootDrift, RelPath::root(), reason));
        }
        for open in locked.ledger().open_steps(locked.id())? {
            let reason = format!(
                "step {} ({}) has not ended, and may still be changing files",
                open.id(),
                printable(&open.transaction.title)
            );
            plan.left_alone.push(LeftAlone::new(LeftAloneKind::ChangedSince, RelPath::root(), reason));
        }
        if settling == Some(Side::Ours) {
            let kept = plan.conflicts.drain(..).map(|conflict| {
                LeftAlone::new(LeftAloneKind::ChangedSince, conflict.path, "the draft's version stays")
            });
            intent.left_alone.extend(kept);
        }
        plan.conflicts.append(&mut intent.conflicts);
        // A draft's base moves with its files, and stays wherever they do.
        let stays = plan
            .conflicts
            .iter()
            .chain(&obstacles)
            .filter(|conflict| conflict.kind.is_of_a_file())
            .map(|conflict| &conflict.path);
        let stays = stays
            .chain(
                plan.left_alone
                    .iter()
                    .filter(|left| matches!(left.kind, LeftAloneKind::Ignored | LeftAloneKind::Excluded))
                    .map(|left| &left.path),
            )
            .collect();
        let moved = |base| {
            intent
                .base_sources
                .iter()
                .try_fold(base, |base, (source, paths)| graft(objects, base, *source, paths, &stays))
        };
        let draft_base = present
            .checkpoint
            .draft_base
            .map(moved)
            .transpose()?
            .filter(|&base| Some(base) != present.checkpoint.draft_base);
        // Rewinding a file that this plan changes would bring back what it takes away.
        let touched: PathSet = writer.swapped_paths().collect();
        intent
            .left_alone
            .retain(|left| left.kind != LeftAloneKind::ChangedSince || !touched.covers(left.path.as_bytes()));
        plan.left_alone.append(&mut intent.left_alone);
        let paths = obstacles.iter().map(|obstacle| obstacle.path.clone()).collect();
        plan.conflicts.append(&mut obstacles);
        let (reviewed, narrowed_to) = (reviewed.map(|reviewed| reviewed.id), request.narrowed_to().to_vec());
        Ok(Self {
            locked,
            draft_base,
            intent,
            present,
            reviewed,
            narrowed_to,
            origin: request.authority.origin(),
            plan,
            journal,
            writer,
            obstacles: paths,
        })
    }

    /// Whether carrying it out would change a file or a draft's base.
    pub fn changes_anything(&self) -> bool {
        self.journal.live != self.journal.target || self.draft_base.is_some()
    }
}

/// Makes the plan that was reviewed, then carries it over to a workspace that has changed since.
fn plan_as_reviewed(
    planner: Planner<'_>,
    reviewed: &Checkpoint,
    present: &Checkpoint,
    moves: &[Move],
    frozen: &PathSet,
) -> Result<Plan> {
    let seen = planner.plan(reviewed.tree, moves, frozen)?;
    let carried =
        planner.plan(present.tree, &[Move::whole(reviewed.tree, seen.target, Style::Reviewed)], frozen)?;
    let touched: PathSet = changes(planner.objects, reviewed.tree, seen.target, PathSet::everything())?
        .iter()
        .map(|change| &change.path)
        .collect();
    let elsewhere = changes(planner.objects, reviewed.tree, present.tree, PathSet::everything())?
        .into_iter()
        .filter(|change| !touched.covers(change.path.as_bytes()))
        .map(|change| LeftAlone::new(LeftAloneKind::ChangedSince, change.path, "changed since the review"));
    Ok(Plan {
        target: carried.target,
        conflicts: [seen.conflicts, carried.conflicts].concat(),
        left_alone: seen.left_alone.into_iter().chain(carried.left_alone).chain(elsewhere).collect(),
        merged: seen.merged,
        marked: seen.marked,
    })
}
