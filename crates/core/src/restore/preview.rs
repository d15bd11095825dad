//! A plan as people and programs are shown it.

use backtrail_snapshot::diff::{Change, Difference, changes, differences};
use backtrail_snapshot::plan::{Conflict, ConflictKind, LeftAlone, LeftAloneKind};
use backtrail_snapshot::{PathSet, RelPath, printable};
use backtrail_store::{ObjectId, Staging};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Restore;
use super::planning::Planned;
use crate::draft::{Draft, MOST_LEFT_ALONE};
use crate::ledger::{CHECKPOINT_PROTOCOL, Step};
use crate::operation::digest;
use crate::{
    API_PROTOCOL, Checkpoint, CheckpointId, Error, RecoveryLevel, Result, StepId, Transaction,
    TransactionKind, Workspace,
};

/// What a write would change, merge, leave alone or conflict on.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Preview {
    /// Always `workspace-checkpoint.v1`.
    pub protocol_version: &'static str,
    /// What sort of write.
    pub kind: TransactionKind,
    /// What it sets out to do.
    pub title: String,
    /// The cursor to expect when confirming.
    pub expected_current_checkpoint_id: CheckpointId,
    /// The checkpoint that it aims for.
    pub target_checkpoint_id: CheckpointId,
    /// The checkpoint that holds the workspace as it was seen; null if that was not recorded.
    pub observed_checkpoint_id: Option<CheckpointId>,
    /// The steps that it takes back.
    pub reverses: Vec<StepId>,
    /// The grade of the target, or of those steps.
    pub recovery_level: RecoveryLevel,
    /// Whether a Git index is replaced.
    pub index_changed: bool,
    /// What happens to each path.
    pub changes: Vec<Change>,
    /// The changed files in which other edits are kept, line by line.
    pub merged: Vec<RelPath>,
    /// Those of them that a sync leaves with conflict markers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub marked: Vec<RelPath>,
    /// What happens in a draft's extra roots.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_roots: Vec<RootChanges>,
    /// What stands in the way.
    pub conflicts: Vec<Conflict>,
    /// What is not taken back, and why.
    pub left_alone: Vec<LeftAlone>,
    /// Whether the lists were cut short. The write itself never is.
    pub truncated: bool,
    #[serde(skip)]
    salt: ObjectId,
}

/// The changes in one extra root.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RootChanges {
    /// Its name in the settings.
    pub id: String,
    /// What happens to each path in it.
    pub changes: Vec<Change>,
}

/// Stands for what a preview showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reviewed(ObjectId);

/// The result of planning a restore, or of making it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Restored {
    /// Always `workspace-checkpoint-api.v1`.
    pub protocol_version: &'static str,
    /// The plan.
    pub preview: Preview,
    /// The step that it made; absent for a plan, and for a rewind that had nothing to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transaction: Option<Transaction>,
    /// The last checkpoint before the write.
    pub before: Checkpoint,
    /// The workspace after it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Checkpoint>,
    /// The draft that it applied, synced or opened again, as that is now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draft: Option<Draft>,
    /// Whether it was carried out.
    pub confirmed: bool,
    /// Whether this is the result of an earlier request with the same key.
    pub replayed: bool,
}

impl Preview {
    /// Describes the plans for a workspace and its extra roots, whose present is or is not going to be `recorded`.
    pub(super) fn of(objects: &Staging<'_>, plans: &[Planned<'_>], recorded: bool) -> Result<Self> {
        let mut preview = Self::of_one(objects, &plans[0], recorded)?;
        for Planned { locked, journal, plan, .. } in &plans[1..] {
            let id = locked.record.name.clone();
            let there = |reason: &str| format!("in the root {}, {reason}", printable(&id));
            preview.conflicts.extend(
                plan.conflicts.iter().map(|found| Conflict { reason: there(&found.reason), ..found.clone() }),
            );
            let left_alone = plan.left_alone.iter().filter(|left| left.kind != LeftAloneKind::ChangedSince);
            preview.left_alone.extend(left_alone.map(|left| LeftAlone {
                reason: there(&left.reason),
                command: None,
                ..left.clone()
            }));
            let changes = changes(objects, journal.live, journal.target, PathSet::everything())?;
            preview.other_roots.extend((!changes.is_empty()).then_some(RootChanges { id, changes }));
        }
        if plans[0].intent.draft.is_some() {
            preview.truncated = preview.left_alone.len() > MOST_LEFT_ALONE;
            preview.left_alone.truncate(MOST_LEFT_ALONE);
        }
        Ok(preview)
    }

    fn of_one(objects: &Staging<'_>, planned: &Planned<'_>, recorded: bool) -> Result<Self> {
        let Planned { locked: workspace, intent, present, plan, .. } = planned;
        let observed = (recorded || !present.is_new).then_some(present.checkpoint.id);
        let cursor = if recorded { observed } else { workspace.current()?.map(|current| current.id) };
        Ok(Self {
            protocol_version: CHECKPOINT_PROTOCOL,
            kind: intent.kind,
            title: intent.title.clone(),
            expected_current_checkpoint_id: planned.reviewed.or(cursor).unwrap_or(intent.target.id),
            target_checkpoint_id: intent.target.id,
            observed_checkpoint_id: observed,
            reverses: intent.reverses.clone(),
            recovery_level: intent.level,
            index_changed: planned.writer.changes_index(),
            changes: changes(objects, present.checkpoint.tree, plan.target, PathSet::everything())?,
            merged: plan.merged.clone(),
            marked: plan.marked.clone(),
            other_roots: Vec::new(),
            conflicts: plan.conflicts.clone(),
            left_alone: plan.left_alone.clone(),
            truncated: false,
            salt: workspace.project.store().salt()?,
        })
    }

    /// For [`Restore::reviewed`].
    pub fn reviewed(&self) -> Reviewed {
        let conflicts: Vec<_> = self.conflicts.iter().map(|conflict| &conflict.path).collect();
        // What is shown leaves out a secret's digest, but an edit to one makes another plan too.
        let content = |change: &Change| {
            (change.git_modes(), [&change.old, &change.new].map(|side| side.as_ref()?.digest()))
        };
        let contents: Vec<_> = self
            .changes
            .iter()
            .chain(self.other_roots.iter().flat_map(|root| &root.changes))
            .map(content)
            .collect();
        Reviewed(digest(&(
            self.salt,
            contents,
            &self.changes,
            &self.other_roots,
            self.index_changed,
            &self.reverses,
            conflicts,
        )))
    }

    /// Cuts each list to `most` entries. What it stood for cannot be [reviewed](Self::reviewed) afterwards.
    pub fn shorten(&mut self, most: usize) {
        fn cut<T>(list: &mut Vec<T>, most: usize) -> bool {
            list.drain(most.min(list.len())..).len() > 0
        }
        self.truncated |= cut(&mut self.changes, most)
            | cut(&mut self.merged, most)
            | cut(&mut self.marked, most)
            | cut(&mut self.conflicts, most)
            | cut(&mut self.left_alone, most);
        self.other_roots.iter_mut().for_each(|root| self.truncated |= cut(&mut root.changes, most));
    }

    /// Whether nothing would be written.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.other_roots.is_empty() && !self.index_changed
    }

    /// Why `request` cannot be carried out with this plan, and the ways on.
    pub fn refusal(&self, request: &Restore) -> Option<Error> {
        let blocking: Vec<_> = self
            .conflicts
            .iter()
            .filter(|conflict| !(request.skip_conflicts && conflict.kind.can_be_skipped()))
            .collect();
        let hint = match blocking.iter().find(|conflict| !conflict.kind.can_be_skipped()).or(blocking.first())? {
            Conflict { kind: ConflictKind::Unresolved, .. } => "edit those files in the draft until no marker is left, then apply again".into(),
            _ if self.kind == TransactionKind::Apply => "`backtrail draft sync` brings trunk's work into the draft to be settled there; `--skip-conflicts` lands the rest, and `--overwrite` lets the draft win".into(),
            _ if self.kind == TransactionKind::Sync => "`--ours` keeps the draft's version of these, and `--theirs` takes trunk's".into(),
            Conflict { kind: ConflictKind::CommitDrift, .. } => "preview again to see what can still be restored".into(),
            Conflict { command: Some(command), .. } => format!("go back with `{command}`, or restore only the files with `--files-only`"),
            Conflict { kind: ConflictKind::RootDrift | ConflictKind::BranchDrift, .. } => "`--files-only` restores the files all the same".into(),
            _ if blocking.iter().all(|conflict| conflict.kind == ConflictKind::Unrecoverable) => {
                "move what is there out of the way (or make it readable, with `chmod u+rX`), or leave it and do the rest with `--skip-conflicts`".into()
            }
            _ => "`--skip-conflicts` leaves these as they are and does the rest; `--force` overwrites them, and can be undone".to_owned(),
        };
        Some(Error::conflicts(blocking.into_iter().cloned().collect(), hint))
    }
}

impl Restored {
    pub(super) fn unconfirmed(objects: &Staging<'_>, plans: &[Planned<'_>], recorded: bool) -> Result<Self> {
        let (preview, planned) = (Preview::of(objects, plans, recorded)?, &plans[0]);
        let before = if recorded {
            planned.present.checkpoint.clone()
        } else {
            planned.locked.ledger().checkpoint(preview.expected_current_checkpoint_id)?
        };
        Ok(Self {
            protocol_version: API_PROTOCOL,
            preview,
            transaction: None,
            before,
            after: None,
            draft: None,
            confirmed: false,
            replayed: false,
        })
    }

    /// The result of a step that was completed earlier.
    pub(super) fn replay(workspace: &Workspace, objects: &Staging<'_>, step: &Step) -> Result<Self> {
        let (ledger, transaction) = (workspace.ledger(), &step.transaction);
        let before = ledger.checkpoint(transaction.before_checkpoint_id)?;
        let everything = PathSet::everything();
        let preview = Preview {
            protocol_version: CHECKPOINT_PROTOCOL,
            kind: transaction.kind,
            title: transaction.title.clone(),
            expected_current_checkpoint_id: transaction.expected_current_checkpoint_id.unwrap_or(before.id),
            target_checkpoint_id: transaction.target_checkpoint_id.unwrap_or(before.id),
            observed_checkpoint_id: Some(before.id),
            reverses: transaction.reverses.clone(),
            recovery_level: transaction.recovery_level,
            index_changed: differences(objects, step.before, step.after, everything)?
                .iter()
                .any(Difference::is_repository),
            changes: changes(objects, step.before, step.after, everything)?,
            merged: Vec::new(),
            marked: Vec::new(),
            other_roots: Vec::new(),
            conflicts: transaction.conflicts.clone(),
            left_alone: Vec::new(),
            truncated: false,
            salt: workspace.project.store().salt()?,
        };
        let after = transaction.after_checkpoint_id.map(|id| ledger.checkpoint(id)).transpose()?;
        Ok(Self {
            protocol_version: API_PROTOCOL,
            preview,
            transaction: Some(transaction.clone()),
            before,
            after,
            draft: None,
            confirmed: true,
            replayed: true,
        })
    }
}

impl std::fmt::Display for Reviewed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}
