//! Finds the checkpoints and steps that a request for a timeline wants.

use std::collections::BTreeSet;

use backtrail_snapshot::PathSet;
use backtrail_snapshot::diff::{differences, leaf_differences};
use backtrail_snapshot::tree::TreeId;
use backtrail_store::Staging;

use super::TimelineQuery;
use super::page::Marks;
use crate::ledger::Step;
use crate::{Checkpoint, CheckpointId, Result, Status, Transaction, Workspace};

/// The change that an event stands for.
pub(super) type Stretch = (TreeId, TreeId, PathSet);

pub(super) struct Sieve<'a> {
    workspace: &'a Workspace,
    objects: &'a Staging<'a>,
    paths: PathSet,
    /// In lower case.
    words: Vec<String>,
    most: usize,
}

/// The newest matches below some marks.
#[derive(Clone, Default)]
pub(super) struct Found {
    /// Each with its row number.
    pub checkpoints: Vec<(i64, Checkpoint, Stretch)>,
    /// Each with whether it has been taken back.
    pub steps: Vec<(Transaction, bool, Stretch)>,
    /// The after checkpoints of all the steps that were looked at.
    pub results: BTreeSet<CheckpointId>,
}

impl<'a> Sieve<'a> {
    /// Finds one more than the limit, which shows whether there is another page.
    pub fn new(workspace: &'a Workspace, objects: &'a Staging<'a>, query: &TimelineQuery) -> Self {
        let words = query.search.split_whitespace().map(str::to_lowercase).collect();
        Self { workspace, objects, paths: PathSet::filter(&query.paths), words, most: query.limit + 1 }
    }

    pub fn is_open(&self) -> bool {
        self.paths.is_everything() && self.words.is_empty()
    }

    pub fn below(&self, marks: Marks) -> Result<Found> {
        let mut found = Found::default();
        self.add_checkpoints(&mut found, marks)?;
        self.add_steps(&mut found, marks)?;
        Ok(found)
    }

    fn add_checkpoints(&self, Found { checkpoints, .. }: &mut Found, marks: Marks) -> Result<()> {
        let (workspace, mut newer) = (self.workspace, marks.checkpoint);
        loop {
            let page = workspace.ledger().checkpoints(workspace.span(), newer, self.most)?;
            let Some(&(oldest, _)) = page.last() else { return Ok(()) };
            newer = Some(oldest);
            for (row, checkpoint) in page {
                let stretch = (workspace.tree_before(&checkpoint)?, checkpoint.tree, self.paths.clone());
                if self.wants(&stretch, || Ok(checkpoint.title.clone().unwrap_or_default()))? {
                    checkpoints.push((row, checkpoint, stretch));
                }
                if checkpoints.len() == self.most {
                    return Ok(());
                }
            }
        }
    }

    /// Always starts from the newest step, since only later ones tell whether a step has been taken back.
    fn add_steps(&self, Found { steps, results, .. }: &mut Found, marks: Marks) -> Result<()> {
        let workspace = self.workspace;
        for step in workspace.ledger().history_with_undoing(workspace.id()) {
            let (Step { transaction, before, after, credit, .. }, is_undone) = step?;
            if workspace.span().run.is_some_and(|run| run != transaction.run_id) {
                continue;
            }
            results.extend(transaction.after_checkpoint_id);
            let after = if transaction.status == Status::Failed { before } else { after };
            let stretch = (before, after, credit.paths().intersection(&self.paths));
            if marks.step.is_none_or(|newer| transaction.id.0 < newer)
                && self.wants(&stretch, || self.text_of(&transaction))?
            {
                steps.push((transaction, is_undone, stretch));
            }
            if steps.len() == self.most {
                break;
            }
        }
        Ok(())
    }

    fn text_of(&self, step: &Transaction) -> Result<String> {
        let turn = step.turn_id.map(|id| self.workspace.ledger().turn(id)).transpose()?;
        Ok(format!("{} {}", step.title, turn.map(|turn| turn.title).unwrap_or_default()))
    }

    /// Each word must be in the entry's text, or in a path that it changed.
    fn wants(&self, (old, new, paths): &Stretch, text: impl FnOnce() -> Result<String>) -> Result<bool> {
        if !self.paths.is_everything() && differences(self.objects, *old, *new, paths)?.is_empty() {
            return Ok(false);
        }
        let text = if self.words.is_empty() { return Ok(true) } else { text()?.to_lowercase() };
        let mut missing: Vec<_> = self.words.iter().filter(|word| !text.contains(*word)).collect();
        if !missing.is_empty() {
            for changed in leaf_differences(self.objects, *old, *new, paths)?
                .iter()
                .filter(|found| !found.is_repository())
            {
                let path = changed.path.to_text().to_lowercase();
                missing.retain(|word| !path.contains(*word));
            }
        }
        Ok(missing.is_empty())
    }
}
