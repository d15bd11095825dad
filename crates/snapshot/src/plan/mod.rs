//! The planner: carries the change from a base tree to a wanted tree over to the live tree.
//!
//! It reads the store and asks Git which objects exist. It changes nothing but the staging area, where the
//! result is itself a tree: the one that the folder should become.

mod crossing;
mod findings;
mod lines;
mod merge;
mod moved;
mod renames;
mod repository;

use std::path::Path;

use backtrail_store::Staging;

use self::findings::Findings;
pub use self::findings::{Clash, Conflict, ConflictKind, LeftAlone, LeftAloneKind};
pub use self::lines::has_markers;
use self::merge::Merger;
use crate::tree::TreeId;
use crate::{Environment, PathSet, RelPath, Result};

/// One change to carry over to the live tree.
#[derive(Clone, Debug)]
pub struct Move {
    /// What the live tree is expected to hold.
    pub base: TreeId,
    /// What it should hold instead.
    pub wanted: TreeId,
    /// The paths that may change.
    pub paths: PathSet,
    /// The paths that may not, although `paths` covers them.
    pub except: PathSet,
    /// The paths that may be overwritten or deleted although Git ignores them.
    pub named: PathSet,
    /// What to do where the live tree is not the base.
    pub style: Style,
}

impl Move {
    /// A move of every path, ignored or not.
    pub fn whole(base: TreeId, wanted: TreeId, style: Style) -> Self {
        let everything = PathSet::everything();
        Self {
            base,
            wanted,
            paths: everything.clone(),
            except: PathSet::default(),
            named: everything.clone(),
            style,
        }
    }
}

/// What a move does where the live tree is not its base.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// A path that it would touch is a conflict.
    Exact,
    /// The same, and so is any change to HEAD or the index: the base is what somebody reviewed.
    Reviewed,
    /// Text is merged by line, and renames are followed.
    Merging,
    /// The same, from a draft into its trunk. Nothing of Git's crosses, nor what is ignored and not named.
    Landing,
    /// Like `Landing`, from a draft that began empty: nothing is deleted, and no lines are merged.
    Adding,
    /// Like `Landing`, from trunk into a draft. Clashing lines are both kept, between markers.
    Syncing,
}

impl Style {
    fn merges_lines(self) -> bool {
        matches!(self, Self::Merging | Self::Landing | Self::Syncing)
    }

    /// Whether the base and wanted trees are of another folder than the live one.
    fn crosses(self) -> bool {
        matches!(self, Self::Landing | Self::Adding | Self::Syncing)
    }
}

/// Plans moves for one workspace.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    /// Holds the trees, and receives the result.
    pub objects: &'a Staging<'a>,
    /// The workspace's folder.
    pub root: &'a Path,
    /// For running Git.
    pub environment: &'a Environment,
    /// Settles a conflict for the wanted side, wherever the live side is stored.
    pub force: bool,
    /// Leaves every repository alone, whatever has become of it.
    pub files_only: bool,
    /// Whether a repository's identity can be compared; not after a move to another disk.
    pub compare_identity: bool,
}

/// What a write would do.
#[derive(Clone, Debug)]
pub struct Plan {
    /// The tree that the folder should become. Conflicted paths stay as they are in it.
    pub target: TreeId,
    /// What stands in the way.
    pub conflicts: Vec<Conflict>,
    /// What differs from the wanted tree and stays so.
    pub left_alone: Vec<LeftAlone>,
    /// The files whose lines were merged.
    pub merged: Vec<RelPath>,
    /// Those of them that now hold conflict markers.
    pub marked: Vec<RelPath>,
}

impl Planner<'_> {
    /// Makes `moves` one after another, starting from `live`. The `frozen` paths are not touched.
    pub fn plan(&self, live: TreeId, moves: &[Move], frozen: &PathSet) -> Result<Plan> {
        let mut frozen = frozen.clone();
        let (mut earlier, mut moved) = (Vec::new(), Vec::new());
        loop {
            let mut findings = Findings::default();
            let target =
                moves.iter().try_fold(live, |tree, next| self.make(tree, next, &frozen, &mut findings))?;
            let found = self.find_moved(&findings.vanished, live, target)?;
            if found.iter().any(|kept| !frozen.covers(kept.path.as_bytes())) {
                frozen.extend(found.iter().map(|kept| &kept.path));
                moved.extend(found);
                continue;
            }
            let mut plan = findings.into_plan(target);
            // A conflicted file is left whole: no other move, and no index entry, may take it part of the way.
            let (of_files, of_git): (Vec<_>, _) =
                plan.conflicts.into_iter().partition(|conflict| conflict.kind.is_of_a_file());
            if of_files.iter().all(|conflict| frozen.covers(conflict.path.as_bytes())) {
                plan.conflicts = [of_git, earlier].concat();
                plan.left_alone.extend(moved);
                return Ok(plan);
            }
            frozen.extend(of_files.iter().map(|conflict| &conflict.path));
            earlier.extend(of_files);
        }
    }

    fn make(&self, live: TreeId, next: &Move, frozen: &PathSet, findings: &mut Findings) -> Result<TreeId> {
        let mut frozen = frozen.clone();
        frozen.extend(next.except.paths());
        let attempt = |planner: Self, next: &Move| {
            let mut merger = Merger { planner, style: next.style, findings: Findings::default() };
            merger.merge(live, next, &frozen).map(|tree| (tree, merger.findings))
        };
        let unforced = Self { force: self.force && !next.style.merges_lines(), ..*self };
        let (mut tree, mut found) = attempt(unforced, next)?;
        if next.style.merges_lines() && !found.conflicts.is_empty() {
            let followed = renames::follow(self.objects, live, next, &found.conflicts)?;
            if followed.is_some() || self.force {
                (tree, found) = attempt(*self, followed.as_ref().unwrap_or(next))?;
            }
        }
        findings.absorb(found);
        Ok(tree)
    }
}
