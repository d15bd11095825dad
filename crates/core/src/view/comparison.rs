use backtrail_snapshot::diff::{Change, Difference, Patch, changes, leaf_differences};
use backtrail_snapshot::git::Repository;
use backtrail_snapshot::tree::{Entry, TreeId};
use backtrail_snapshot::{PathSet, RelPath, parallel};
use backtrail_store::{FileLock, Staging};
use schemars::JsonSchema;
use serde::Serialize;

use crate::ledger::Step;
use crate::names::Named;
use crate::{Checkpoint, CheckpointId, Result, Status, Transaction, Turn, Workspace};

/// Patches are made this many at a time, so that memory does not grow with the change.
const BATCH: usize = 64;
/// A file over this size is compared by itself.
const LARGEST_IN_BATCH: u64 = 256 << 10;

/// The difference between two states. Contents are compared only when [`Comparison::patches`] is read.
#[derive(Serialize, JsonSchema)]
pub struct Comparison<'a> {
    /// The older state; null for nothing.
    pub from_checkpoint_id: Option<CheckpointId>,
    /// The newer state; null for the workspace as it is now.
    pub to_checkpoint_id: Option<CheckpointId>,
    /// What happened to each path.
    #[serde(skip)]
    pub changes: Vec<Change>,
    /// What happened to each repository.
    pub repositories: Vec<RepositoryChange>,
    #[serde(skip)]
    objects: Staging<'a>,
    #[serde(skip)]
    _objects_stay: FileLock,
}

/// What happened to one repository.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RepositoryChange {
    /// Its top folder.
    pub path: RelPath,
    /// Its branch and commit before; null if it did not exist.
    pub from: Option<String>,
    /// Its branch and commit afterwards; null if it no longer exists.
    pub to: Option<String>,
    /// Whether what is staged changed.
    pub index_changed: bool,
}

/// A checkpoint, a step or a turn: who made it, why, and what it changed.
#[derive(Serialize, JsonSchema)]
pub struct Shown<'a> {
    /// The name of the Run that made it.
    pub who: String,
    /// The checkpoint, if it is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<Checkpoint>,
    /// The step, if it is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transaction: Option<Transaction>,
    /// The turn, if it is one or the step is in one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<Turn>,
    /// A turn's steps, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub transactions: Vec<Transaction>,
    /// What it changed.
    #[serde(flatten)]
    pub comparison: Comparison<'a>,
}

/// One end of a comparison.
type End = (Option<CheckpointId>, TreeId);

impl<'a> Comparison<'a> {
    pub(crate) fn new(
        objects: Staging<'a>,
        _objects_stay: FileLock,
        from: End,
        to: End,
        paths: &PathSet,
    ) -> Result<Self> {
        let repositories = leaf_differences(&objects, from.1, to.1, paths)?
            .iter()
            .filter_map(RepositoryChange::of)
            .collect();
        let changes = changes(&objects, from.1, to.1, paths)?;
        Ok(Self {
            from_checkpoint_id: from.0,
            to_checkpoint_id: to.0,
            changes,
            repositories,
            objects,
            _objects_stay,
        })
    }

    /// Each change with its changed lines. Files over `largest` bytes are not compared.
    pub fn patches(&self, largest: u64) -> impl Iterator<Item = Result<Patch>> {
        let is_small = |change: &Change| {
            change
                .old
                .iter()
                .chain(&change.new)
                .filter_map(Entry::as_file)
                .all(|file| file.size <= LARGEST_IN_BATCH)
        };
        let batches =
            self.changes.chunk_by(move |a, b| is_small(a) && is_small(b)).flat_map(|run| run.chunks(BATCH));
        batches.flat_map(move |batch| {
            let patch = |change: &Change| {
                Ok::<_, std::convert::Infallible>(
                    Patch::of(&self.objects, change.clone(), largest).map_err(Into::into),
                )
            };
            let Ok(patches) = parallel::map(batch.len() > 8, batch, patch);
            patches
        })
    }
}

impl RepositoryChange {
    fn of(difference: &Difference) -> Option<Self> {
        let [old, new] =
            [&difference.old, &difference.new].map(|side| side.as_ref().and_then(Entry::as_repository));
        let (path, _) = difference.path.split().filter(|_| difference.is_repository())?;
        let staged = |side: Option<&Repository>| side.and_then(Repository::staged);
        let [from, to] = [old, new].map(|side| side.map(|repository| repository.head.to_string()));
        Some(Self { path, from, to, index_changed: staged(old) != staged(new) })
    }
}

impl Workspace {
    /// Compares the checkpoint `from` (by default `@`) with the checkpoint `to` (by default the present).
    pub fn compare(&self, from: Option<&str>, to: Option<&str>, paths: &[RelPath]) -> Result<Comparison<'_>> {
        let objects_stay = self.begin_reading()?;
        let objects = Staging::scratch(self.project.store());
        let end = |name| self.checkpoint(name).map(|checkpoint| (Some(checkpoint.id), checkpoint.tree));
        let from = end(from.unwrap_or("@"))?;
        let to = match to {
            Some(name) => end(name)?,
            None => (None, self.lock()?.look(&objects)?.tree),
        };
        Comparison::new(objects, objects_stay, from, to, &PathSet::filter(paths))
    }

    /// Describes the checkpoint, step or turn `name`.
    pub fn show(&self, name: &str, paths: &[RelPath]) -> Result<Shown<'_>> {
        let objects_stay = self.begin_reading()?;
        let (ledger, objects) = (self.ledger(), Staging::scratch(self.project.store()));
        let (mut checkpoint, mut transaction, mut transactions) = (None, None, Vec::new());
        let (run, turn, (from, to, own)) = match self.resolve(name)? {
            Named::Checkpoint(shown) => {
                let stretch = (
                    (shown.parent_checkpoint_id, self.tree_before(&shown)?),
                    (Some(shown.id), shown.tree),
                    PathSet::everything().clone(),
                );
                (self.author_of(checkpoint.insert(shown)), None, stretch)
            }
            Named::Step(step) => {
                let stretch = self.stretch_of(&objects, std::slice::from_ref(&step))?;
                let shown = transaction.insert(step.transaction);
                (shown.run_id, shown.turn_id.map(|turn| ledger.turn(turn)).transpose()?, stretch)
            }
            Named::Turn(turn, steps) => {
                let stretch = self.stretch_of(&objects, &steps)?;
                transactions = steps.into_iter().map(|step| step.transaction).collect();
                (turn.run_id, Some(turn), stretch)
            }
        };
        let comparison =
            Comparison::new(objects, objects_stay, from, to, &own.intersection(&PathSet::filter(paths)))?;
        Ok(Shown { who: ledger.run_name(run)?, checkpoint, transaction, turn, transactions, comparison })
    }

    /// From before the oldest of `steps` to after the newest, and the paths that they changed.
    pub(crate) fn stretch_of(&self, objects: &Staging<'_>, steps: &[Step]) -> Result<(End, End, PathSet)> {
        let done: Vec<_> = steps
            .iter()
            .filter(|step| matches!(step.transaction.status, Status::Completed | Status::Interrupted))
            .collect();
        let nothing = (None, TreeId::empty());
        let (Some(newest), Some(oldest)) = (done.first(), done.last()) else {
            return Ok((nothing, nothing, PathSet::default()));
        };
        let mut paths = newest.credit.paths();
        if done.len() > 1 {
            paths = PathSet::default();
            for step in &done {
                paths.extend(
                    leaf_differences(objects, step.before, step.after, &step.credit.paths())?
                        .iter()
                        .map(|found| &found.path),
                );
            }
        }
        let after =
            newest.transaction.after_checkpoint_id.map(|id| self.ledger().checkpoint(id)).transpose()?;
        let to = after.map_or(nothing, |after| (Some(after.id), after.tree));
        Ok(((Some(oldest.transaction.before_checkpoint_id), oldest.before), to, paths))
    }
}
