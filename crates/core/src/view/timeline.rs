use std::collections::BTreeSet;

use backtrail_snapshot::diff::differences;
use backtrail_snapshot::tree::TreeId;
use backtrail_snapshot::{PathSet, RelPath, map_in_parallel};
use backtrail_store::{Staging, Usage};
use schemars::JsonSchema;
use serde::Serialize;

use super::Summary;
use crate::ledger::{Span, Step};
use crate::text::count;
use crate::{
    API_PROTOCOL, Checkpoint, CheckpointId, Code, Cursor, Error, Phase, Pruning, RecoveryLevel, Result,
    RunId, Status, StepId, Timestamp, Transaction, Trigger, Turn, TurnId, Workspace, WorkspaceId,
};

/// The newest part of a workspace's history. Every list is newest first.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Timeline {
    /// Always `workspace-checkpoint-api.v1`.
    pub protocol_version: &'static str,
    /// The Run that was asked.
    pub run_id: RunId,
    /// Its workspace.
    pub workspace_id: WorkspaceId,
    /// Where it stands; absent before the first checkpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current: Option<Cursor>,
    /// Checkpoints.
    pub checkpoints: Vec<Checkpoint>,
    /// Steps.
    pub transactions: Vec<Transaction>,
    /// The turns that those steps belong to.
    pub turns: Vec<Turn>,
    /// The times that history was pruned.
    pub prunings: Vec<Pruning>,
    /// Steps, prunings and the checkpoints between them in one list, with what each changed.
    pub events: Vec<Event>,
    /// Whether there is older history.
    pub more: bool,
    /// What the project holds.
    pub storage_usage: Usage,
}

/// One line of the timeline: a step, a pruning, or a checkpoint that is no step's result.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Event {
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
    /// That Run's name.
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

/// The change that an event stands for.
type Stretch = (TreeId, TreeId, PathSet);

impl Timeline {
    /// The most entries that one timeline lists.
    pub const LONGEST: usize = 100_000;
}

impl Workspace {
    /// The newest `limit` checkpoints and steps; with `paths`, those that changed one of them.
    pub fn timeline(&self, limit: usize, paths: &[RelPath]) -> Result<Timeline> {
        if !(1..=Timeline::LONGEST).contains(&limit) {
            return Err(Error::new(
                Code::InvalidArgument,
                format!("the limit must be from 1 to {}", Timeline::LONGEST),
                "ask for another number",
            ));
        }
        let _objects_stay = self.begin_reading()?;
        let (store, ledger) = (self.project.store(), self.ledger());
        let objects = Staging::scratch(store);
        let filter = PathSet::filter(paths);
        let touches = |(old, new, paths): &Stretch| {
            Ok(filter.is_everything() || !differences(&objects, *old, *new, paths)?.is_empty())
        };

        let (mut timeline, stretches) = store.read(|| {
            let mut checkpoints = self.recent_checkpoints(limit + 1, &filter, touches)?;
            let mut steps = self.recent_steps(limit + 1, &filter, touches)?;
            let prunings = if paths.is_empty() { ledger.prunings(limit)? } else { Vec::new() };
            let mut events = self.events(&checkpoints, &steps, &prunings)?;
            let more = [checkpoints.len(), steps.len(), events.len()].iter().any(|&listed| listed > limit);
            checkpoints.truncate(limit);
            steps.truncate(limit);
            events.truncate(limit);
            let (events, stretches): (_, Vec<_>) = events.into_iter().unzip();
            let turns: BTreeSet<_> = steps.iter().filter_map(|(step, ..)| step.transaction.turn_id).collect();
            let timeline = Timeline {
                protocol_version: API_PROTOCOL,
                run_id: self.run().id,
                workspace_id: self.id(),
                current: self.cursor()?,
                checkpoints: checkpoints.into_iter().map(|(checkpoint, _)| checkpoint).collect(),
                transactions: steps.into_iter().map(|(step, ..)| step.transaction).collect(),
                turns: turns.into_iter().rev().map(|turn| ledger.turn(turn)).collect::<Result<_>>()?,
                prunings,
                events,
                more,
                storage_usage: store.usage()?,
            };
            Ok::<_, Error>((timeline, stretches))
        })?;
        // History must stay readable when part of it is damaged: that is when people need it.
        let summarise = |(old, new, paths): &Stretch| {
            Ok::<_, Error>(Summary::between(&objects, *old, *new, paths).unwrap_or_default())
        };
        let summaries = map_in_parallel(stretches.len() > 4, &stretches, summarise)?;
        timeline.events.iter_mut().zip(summaries).for_each(|(event, summary)| event.summary = summary);
        Ok(timeline)
    }

    /// Where the Run stands, or without a named Run, the workspace.
    pub fn cursor(&self) -> Result<Option<Cursor>> {
        let last_transaction_id = self.ledger().steps(self.span(), None, 1)?.first().map(Step::id);
        Ok(self.current()?.map(|current| Cursor {
            run_id: self.run().id,
            workspace_id: self.id(),
            current_checkpoint_id: current.id,
            last_transaction_id,
            updated_at: current.created_at,
        }))
    }

    /// The tree that `checkpoint` is a change from.
    pub(super) fn tree_before(&self, checkpoint: &Checkpoint) -> Result<TreeId> {
        let span = Span { workspace: checkpoint.workspace_id, run: None };
        Ok(self
            .ledger()
            .checkpoint_before(span, checkpoint.id, 1)?
            .map_or_else(TreeId::empty, |before| before.tree))
    }

    fn recent_checkpoints(
        &self,
        most: usize,
        filter: &PathSet,
        touches: impl Fn(&Stretch) -> Result<bool>,
    ) -> Result<Vec<(Checkpoint, Stretch)>> {
        let (mut found, mut newer) = (Vec::new(), None);
        while found.len() < most {
            let page = self.ledger().checkpoints(self.span(), newer, most - found.len())?;
            let Some(oldest) = page.last() else { break };
            newer = Some(oldest.id);
            for checkpoint in page {
                let stretch = (self.tree_before(&checkpoint)?, checkpoint.tree, filter.clone());
                if touches(&stretch)? {
                    found.push((checkpoint, stretch));
                }
            }
        }
        Ok(found)
    }

    /// Each with whether it has been taken back.
    fn recent_steps(
        &self,
        most: usize,
        filter: &PathSet,
        touches: impl Fn(&Stretch) -> Result<bool>,
    ) -> Result<Vec<(Step, bool, Stretch)>> {
        let (mut found, mut undone) = (Vec::new(), BTreeSet::new());
        for step in self.ledger().history(self.whole_span()) {
            let step = step?;
            let is_undone = undone.contains(&step.id());
            if !is_undone && step.takes_back(PathSet::everything()) {
                undone.extend(step.transaction.reverses.iter().copied());
            }
            let after = if step.transaction.status == Status::Failed { step.before } else { step.after };
            let stretch = (step.before, after, step.credit.paths().intersection(filter));
            if self.span().run.is_none_or(|run| run == step.transaction.run_id) && touches(&stretch)? {
                found.push((step, is_undone, stretch));
            }
            if found.len() == most {
                break;
            }
        }
        Ok(found)
    }

    fn events(
        &self,
        checkpoints: &[(Checkpoint, Stretch)],
        steps: &[(Step, bool, Stretch)],
        prunings: &[Pruning],
    ) -> Result<Vec<(Event, Stretch)>> {
        let mut events = Vec::new();
        for (Step { transaction, .. }, undone, stretch) in steps {
            let event = Event {
                step_id: Some(transaction.id),
                turn_id: transaction.turn_id,
                checkpoint_id: transaction.after_checkpoint_id,
                at: transaction.updated_at,
                run_id: transaction.run_id,
                who: self.ledger().run_name(transaction.run_id)?,
                title: transaction.title.clone(),
                status: Some(transaction.status),
                undone: *undone,
                recovery_level: transaction.recovery_level,
                summary: Summary::default(),
            };
            events.push((event, stretch.clone()));
        }
        let results: BTreeSet<_> =
            steps.iter().filter_map(|(step, ..)| step.transaction.after_checkpoint_id).collect();
        for (checkpoint, stretch) in checkpoints
            .iter()
            .filter(|(checkpoint, _)| checkpoint.phase != Phase::After || !results.contains(&checkpoint.id))
        {
            let what = match checkpoint.phase {
                _ if checkpoint.parent_checkpoint_id.is_none() || checkpoint.trigger == Trigger::Fork => {
                    "first checkpoint"
                }
                Phase::Standalone => "checkpoint",
                Phase::Before | Phase::After | Phase::Preflight => "changes outside any step",
            };
            let event = Event {
                step_id: None,
                turn_id: None,
                checkpoint_id: Some(checkpoint.id),
                at: checkpoint.created_at,
                run_id: checkpoint.run_id,
                who: self.ledger().run_name(checkpoint.run_id)?,
                title: checkpoint.title.clone().unwrap_or_else(|| what.into()),
                status: None,
                undone: false,
                recovery_level: checkpoint.recovery_level,
                summary: Summary::default(),
            };
            events.push((event, stretch.clone()));
        }
        for pruning in prunings {
            let event = Event {
                step_id: None,
                turn_id: None,
                checkpoint_id: None,
                at: pruning.at,
                run_id: self.record.own_run,
                who: if pruning.automatic { "retention" } else { "you" }.into(),
                title: format!(
                    "pruned {} and {}",
                    count(pruning.checkpoints as usize, "checkpoint"),
                    count(pruning.steps as usize, "step")
                ),
                status: None,
                undone: false,
                recovery_level: RecoveryLevel::Complete,
                summary: Summary::default(),
            };
            events.push((event, (TreeId::empty(), TreeId::empty(), PathSet::default())));
        }
        events.sort_by_key(|(event, _)| std::cmp::Reverse(event.at));
        Ok(events)
    }
}
