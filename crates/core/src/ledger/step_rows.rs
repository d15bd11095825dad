//! The SQL of steps.

use backtrail_snapshot::PathSet;

use super::{Json, Ledger, Span, Status, Step, Transaction, TransactionKind};
use crate::{Code, Error, Result, StepId, TurnId, WorkspaceId};

const PAGE: usize = 32;

impl Ledger<'_> {
    pub fn next_step_id(self) -> Result<StepId> {
        self.next_number("transactions").map(StepId)
    }

    /// Gives `step` its id and records it.
    pub fn add_step(self, step: &mut Step) -> Result<()> {
        step.transaction.id = self.next_step_id()?;
        self.insert_step(step)
    }

    /// Records `step` under the id that it has.
    pub fn insert_step(self, step: &Step) -> Result<()> {
        let Transaction { id, workspace_id, run_id, turn_id, status, .. } = step.transaction;
        self.change(
            "INSERT INTO transactions VALUES (?, ?, ?, ?, ?, ?)",
            (id, workspace_id, run_id, turn_id, status.is_open(), Json(step)),
        )
    }

    /// Rewrites a step that is still open in the ledger.
    pub fn update_step(self, step: &Step) -> Result<()> {
        self.change(
            "UPDATE transactions SET open = ?, record = ? WHERE id = ?",
            (step.transaction.status.is_open(), Json(step), step.id()),
        )
    }

    pub fn remove_step(self, id: StepId) -> Result<()> {
        self.change("DELETE FROM transactions WHERE id = ?", [id])
    }

    pub fn find_step(self, id: StepId) -> Result<Option<Step>> {
        self.record("SELECT record FROM transactions WHERE id = ?", [id])
    }

    pub fn step(self, id: StepId) -> Result<Step> {
        self.find_step(id)?.ok_or_else(|| {
            Error::new(Code::NotFound, format!("there is no step {id}"), "`backtrail timeline` lists them")
        })
    }

    /// The steps in which somebody else may still be changing the workspace.
    pub fn open_steps(self, workspace: WorkspaceId) -> Result<Vec<Step>> {
        let sql = "SELECT record FROM transactions INDEXED BY open_transactions WHERE workspace = ? AND open";
        let mut steps: Vec<Step> = self.records(sql, [workspace])?;
        steps.retain(|step| {
            step.transaction.status == Status::Prepared && step.transaction.kind != TransactionKind::Fork
        });
        Ok(steps)
    }

    /// Every step of the project, newest first.
    pub fn all_steps(self) -> Result<Vec<Step>> {
        self.records("SELECT record FROM transactions ORDER BY id DESC", ())
    }

    /// The newest step that ended with a checkpoint of this workspace.
    pub fn last_finished_step(self, workspace: WorkspaceId) -> Result<Option<Step>> {
        let counts = |Step { transaction, .. }: &Step| {
            transaction.after_checkpoint_id.is_some() && transaction.kind != TransactionKind::Fork
        };
        let finished =
            self.history(Span { workspace, run: None }).filter(|step| step.as_ref().map_or(true, counts));
        let newest = finished.take(Step::MOST_OVERLAPPING).collect::<Result<Vec<_>>>()?;
        Ok(newest.into_iter().max_by_key(|step| (step.transaction.updated_at, step.id())))
    }

    /// Forgets the operation keys whose steps are gone.
    pub fn remove_keys_without_steps(self) -> Result<()> {
        self.change("DELETE FROM operations WHERE step NOT IN (SELECT id FROM transactions)", ())
    }

    /// A turn's steps in one workspace, newest first.
    pub fn steps_of_turn(self, workspace: WorkspaceId, turn: TurnId) -> Result<Vec<Step>> {
        self.records(
            "SELECT record FROM transactions WHERE turn = ? AND workspace = ? ORDER BY id DESC",
            (turn, workspace),
        )
    }

    /// Up to `most` steps, newest first, that are older than `newer`.
    pub fn steps(self, span: Span, newer: Option<StepId>, most: usize) -> Result<Vec<Step>> {
        self.records(
            "SELECT record FROM transactions WHERE id < coalesce(?, 1 << 62) AND workspace = ? AND run = coalesce(?, run)
             ORDER BY id DESC LIMIT ?",
            (newer, span.workspace, span.run, most),
        )
    }

    /// A workspace's steps, newest first, each with whether a later one has taken it back.
    pub fn history_with_undoing(self, workspace: WorkspaceId) -> impl Iterator<Item = Result<(Step, bool)>> {
        let mut undone = std::collections::BTreeSet::new();
        self.history(Span { workspace, run: None }).map(move |step| {
            let step = step?;
            let is_undone = undone.contains(&step.id());
            if !is_undone && step.takes_back(PathSet::everything()) {
                undone.extend(step.transaction.reverses.iter().copied());
            }
            Ok((step, is_undone))
        })
    }

    /// Every step, newest first, read a page at a time.
    pub fn history(self, span: Span) -> impl Iterator<Item = Result<Step>> {
        let (mut page, mut newer) = (Vec::new().into_iter(), None);
        std::iter::from_fn(move || {
            if page.len() == 0 {
                match self.steps(span, newer, PAGE) {
                    Ok(steps) => page = steps.into_iter(),
                    Err(error) => return Some(Err(error)),
                }
            }
            page.next().inspect(|step: &Step| newer = Some(step.id())).map(Ok)
        })
    }
}
