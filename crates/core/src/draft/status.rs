//! What a draft has changed.

use backtrail_snapshot::diff::{Change, changes};
use backtrail_snapshot::plan::{Move, Plan};
use backtrail_snapshot::tree::TreeId;
use backtrail_snapshot::{PathSet, RelPath, printable};
use backtrail_store::Staging;
use schemars::JsonSchema;
use serde::Serialize;

use super::Draft;
use super::base::{recorded_base, unresolved};
use super::crossing::MOST_LEFT_ALONE;
use crate::ledger::{DraftRecord, DraftRoot};
use crate::restore::RootChanges;
use crate::{Code, Comparison, Error, LeftAlone, Result, Summary, Workspace};

/// A draft with what it has changed. If its folder is gone, that is as of its last checkpoint.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DraftStatus {
    /// The draft.
    pub draft: Draft,
    /// Whether there is anything to apply.
    pub dirty: bool,
    /// The size of the change.
    pub summary: Summary,
    /// What would land.
    pub changes: Vec<Change>,
    /// What would land in extra roots.
    pub other_roots: Vec<RootChanges>,
    /// The files that still hold conflict markers.
    pub unresolved: Vec<RelPath>,
    /// What has changed and would not land, unless it is named.
    pub left_alone: Vec<LeftAlone>,
    /// Whether that list was cut short.
    pub truncated: bool,
}

impl Workspace {
    /// Looks at a draft as it is now, and records nothing.
    pub fn draft_status(&self, name: &str) -> Result<DraftStatus> {
        let (record, _objects_stay) = (self.draft_record(name)?, self.begin_reading()?);
        let (objects, everything) = (Staging::scratch(self.project.store()), PathSet::everything());
        let (base, Plan { target, mut left_alone, .. }) =
            self.changes_of(&objects, &record, &record.roots[0], &[])?;
        let mut other_roots = Vec::new();
        for root in self.landing_roots(&record)?.into_iter().skip(1) {
            let (base, plan) = self.changes_of(&objects, &record, root, &[])?;
            other_roots.push(RootChanges {
                id: root.name.clone(),
                changes: changes(&objects, base, plan.target, everything)?,
            });
        }
        other_roots.retain(|root| !root.changes.is_empty());
        let (changes, truncated) =
            (changes(&objects, base, target, everything)?, left_alone.len() > MOST_LEFT_ALONE);
        left_alone.truncate(MOST_LEFT_ALONE);
        Ok(DraftStatus {
            draft: self.describe_draft(&record)?,
            dirty: !changes.is_empty() || !other_roots.is_empty(),
            summary: Summary::between(&objects, base, target, everything)?,
            unresolved: unresolved(
                &objects,
                base,
                target,
                if record.synced { everything } else { PathSet::nothing() },
            )?
            .into_iter()
            .map(|conflict| conflict.path)
            .collect(),
            changes,
            other_roots,
            left_alone,
            truncated,
        })
    }

    /// Compares a draft's base with what it would land: in trunk, or in the extra root with this id.
    pub fn draft_diff(&self, name: &str, root: Option<&str>, paths: &[RelPath]) -> Result<Comparison<'_>> {
        let (record, id) = (self.draft_record(name)?, root.unwrap_or_default());
        let unknown = || {
            Error::new(
                Code::NotFound,
                format!("the draft lands in no root \"{}\"", printable(id)),
                "its status names those that it has changed",
            )
        };
        let root =
            self.landing_roots(&record)?.into_iter().find(|root| root.name == id).ok_or_else(unknown)?;
        let (objects, objects_stay) = (Staging::scratch(self.project.store()), self.begin_reading()?);
        let (base, plan) = self.changes_of(&objects, &record, root, paths)?;
        Comparison::new(objects, objects_stay, (None, base), (None, plan.target), PathSet::everything())
    }

    /// The ids of the extra roots that a draft lands in.
    pub fn draft_extra_roots(&self, name: &str) -> Result<Vec<String>> {
        Ok(self
            .landing_roots(&self.draft_record(name)?)?
            .iter()
            .skip(1)
            .map(|root| root.name.clone())
            .collect())
    }

    fn changes_of(
        &self,
        objects: &Staging<'_>,
        record: &DraftRecord,
        root: &DraftRoot,
        paths: &[RelPath],
    ) -> Result<(TreeId, Plan)> {
        let [trunk, copy] = self.workspaces_of(root)?;
        let now = if record.has(root) { copy.lock()?.look(objects)? } else { self.last_checkpoint(root)? };
        let base = if self.ledger().landings(Some(copy.id()))?.is_empty() {
            recorded_base(&now)
        } else {
            // Under `draft run`, trunk cannot be looked at.
            let live = trunk
                .lock()
                .and_then(|locked| locked.look(objects))
                .or_else(|error| trunk.current()?.ok_or(error))?;
            trunk.effective_base(objects, &now, live.tree)?
        };
        let landing = Move {
            paths: PathSet::filter(paths),
            named: paths.iter().collect(),
            ..Move::whole(base, now.tree, record.style())
        };
        Ok((base, trunk.landable(objects, &landing)?))
    }
}
