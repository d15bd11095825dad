//! The lines of a timeline.

use schemars::JsonSchema;
use serde::Serialize;

use super::Summary;
use crate::text::count;
use crate::{
    Checkpoint, CheckpointId, Phase, Pruning, RecoveryLevel, Result, RunId, Status, StepId, Timestamp,
    Transaction, Trigger, TurnId, Workspace,
};

/// One line of the timeline: a step, a pruning, or a checkpoint that is no step's result.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Event {
    /// What sort of line.
    pub kind: EventKind,
    /// The step, if it is one.
    pub step_id: Option<StepId>,
    /// The step's turn.
    pub turn_id: Option<TurnId>,
    /// The workspace afterwards; null for a step that is open or failed.
    pub checkpoint_id: Option<CheckpointId>,
    /// When.
    pub at: Timestamp,
    /// In which Run.
    pub run_id: RunId,
    /// The name of the Run that made the changes.
    pub who: String,
    /// What.
    pub title: String,
    /// How far the step got.
    pub status: Option<Status>,
    /// Whether the step has been taken back.
    pub undone: bool,
    /// Its grade.
    pub recovery_level: RecoveryLevel,
    /// What it changed.
    pub summary: Summary,
}

/// The sorts of line in a timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    /// A step.
    Step,
    /// A checkpoint that somebody gave a title.
    Titled,
    /// A workspace's first checkpoint.
    First,
    /// A checkpoint that somebody asked for.
    Checkpoint,
    /// Changes that were found between steps.
    Outside,
    /// A removal of history.
    Pruning,
}

impl Workspace {
    fn event(&self, kind: EventKind, run_id: RunId, at: Timestamp, title: String) -> Result<Event> {
        Ok(Event {
            kind,
            step_id: None,
            turn_id: None,
            checkpoint_id: None,
            at,
            run_id,
            who: self.ledger().run_name(run_id)?,
            title,
            status: None,
            undone: false,
            recovery_level: RecoveryLevel::Complete,
            summary: Summary::default(),
        })
    }

    pub(super) fn step_event(&self, step: &Transaction, undone: bool) -> Result<Event> {
        Ok(Event {
            step_id: Some(step.id),
            turn_id: step.turn_id,
            checkpoint_id: step.after_checkpoint_id,
            status: Some(step.status),
            undone,
            recovery_level: step.recovery_level,
            ..self.event(EventKind::Step, step.run_id, step.updated_at, step.title.clone())?
        })
    }

    /// The Run that made a checkpoint's changes. What a step found at its beginning is not that step's Run's.
    pub(super) fn author_of(&self, checkpoint: &Checkpoint) -> RunId {
        let was_found = matches!(checkpoint.phase, Phase::Before | Phase::Preflight)
            && checkpoint.workspace_id == self.id();
        if was_found { self.record.own_run } else { checkpoint.run_id }
    }

    pub(super) fn checkpoint_event(&self, checkpoint: &Checkpoint) -> Result<Event> {
        let is_first = checkpoint.parent_checkpoint_id.is_none() || checkpoint.trigger == Trigger::Fork;
        let (kind, title) = match (&checkpoint.title, checkpoint.phase) {
            (Some(title), _) => (EventKind::Titled, &**title),
            _ if is_first => (EventKind::First, "first checkpoint"),
            (_, Phase::Standalone) => (EventKind::Checkpoint, "checkpoint"),
            (_, Phase::Before | Phase::After | Phase::Preflight) => {
                (EventKind::Outside, "changes outside any step")
            }
        };
        Ok(Event {
            checkpoint_id: Some(checkpoint.id),
            recovery_level: checkpoint.recovery_level,
            who: self.ledger().run_name(self.author_of(checkpoint))?,
            ..self.event(kind, checkpoint.run_id, checkpoint.created_at, title.into())?
        })
    }

    pub(super) fn pruning_event(&self, pruning: &Pruning) -> Result<Event> {
        let title = format!(
            "pruned {} and {}",
            count(pruning.checkpoints as usize, "checkpoint"),
            count(pruning.steps as usize, "step")
        );
        Ok(Event {
            who: if pruning.automatic { "retention" } else { "you" }.into(),
            ..self.event(EventKind::Pruning, self.record.own_run, pruning.at, title)?
        })
    }
}
