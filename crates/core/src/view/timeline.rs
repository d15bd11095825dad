use std::cmp::Reverse;
use std::collections::BTreeSet;

use backtrail_snapshot::tree::TreeId;
use backtrail_snapshot::{PathSet, RelPath, parallel};
use backtrail_store::{Staging, Usage};
use schemars::JsonSchema;
use serde::Serialize;

use super::sieve::{Found, Sieve, Stretch};
use super::{Event, Summary, TimelinePage};
use crate::ledger::{Span, Step};
use crate::{
    API_PROTOCOL, Checkpoint, Code, Cursor, Error, Phase, Pruning, Result, RunId, Transaction, Turn,
    Workspace, WorkspaceId,
};

/// One page of a workspace's history. Every list is newest first.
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
    /// Where that begins.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_page: Option<TimelinePage>,
    /// What the project holds.
    pub storage_usage: Usage,
}

/// Which part of the history to list.
#[derive(Clone, Debug)]
pub struct TimelineQuery {
    /// The most entries in each list.
    pub limit: usize,
    /// Lists only what changed one of these paths.
    pub paths: Vec<RelPath>,
    /// Lists only what has each of these words in its prompt, its title or a changed path, in any letter case.
    pub search: String,
    /// Where to begin.
    pub page: TimelinePage,
}

impl TimelineQuery {
    /// The newest `limit` entries.
    pub fn newest(limit: usize) -> Self {
        Self { limit, paths: Vec::new(), search: String::new(), page: TimelinePage::default() }
    }
}

impl Timeline {
    /// The most entries that one timeline lists.
    pub const LONGEST: usize = 100_000;
}

impl Workspace {
    /// One page of the checkpoints and steps that `query` asks for.
    pub fn timeline(&self, query: &TimelineQuery) -> Result<Timeline> {
        if !(1..=Timeline::LONGEST).contains(&query.limit) {
            return Err(Error::new(
                Code::InvalidArgument,
                format!("the limit must be from 1 to {}", Timeline::LONGEST),
                "ask for another number",
            ));
        }
        let _objects_stay = self.begin_reading()?;
        let objects = Staging::scratch(self.project.store());
        let (mut timeline, stretches) = self.project.store().read(|| self.timeline_page(&objects, query))?;

        // History must stay readable when part of it is damaged: that is when people need it.
        let summarise = |(old, new, paths): &Stretch| {
            Ok::<_, Error>(Summary::between(&objects, *old, *new, paths).unwrap_or_default())
        };
        let summaries = parallel::map(stretches.len() > 4, &stretches, summarise)?;
        timeline.events.iter_mut().zip(summaries).for_each(|(event, summary)| event.summary = summary);
        Ok(timeline)
    }

    /// A page whose events have no summaries yet, and the changes to make those from.
    fn timeline_page(
        &self,
        objects: &Staging<'_>,
        query: &TimelineQuery,
    ) -> Result<(Timeline, Vec<Stretch>)> {
        let (ledger, sieve, limit, mut next) =
            (self.ledger(), Sieve::new(self, objects, query), query.limit, query.page);
        let Found { mut checkpoints, mut steps, results } = sieve.below(next.lists)?;
        let mingled = if next.events == next.lists {
            Found { checkpoints: checkpoints.clone(), steps: steps.clone(), results }
        } else {
            sieve.below(next.events)?
        };
        let prunings = if sieve.is_open() { ledger.prunings(next.pruning, limit + 1)? } else { Vec::new() };
        next.pin(
            checkpoints.first().map(|(row, ..)| *row),
            steps.first().map(|(step, ..)| step.id.0),
            prunings.first().map(|(row, _)| *row),
        );
        let (events, more_events) = self.mingle(mingled, &prunings, limit, &mut next)?;
        let more = more_events || checkpoints.len().max(steps.len()) > limit;
        checkpoints.truncate(limit);
        steps.truncate(limit);
        next.lists.checkpoint = checkpoints.last().map(|(row, ..)| *row).or(next.lists.checkpoint);
        next.lists.step = steps.last().map(|(step, ..)| step.id.0).or(next.lists.step);

        let (events, stretches): (Vec<_>, _) = events.into_iter().unzip();
        let of_steps = steps.iter().map(|(step, ..)| step.turn_id);
        let turns: BTreeSet<_> = of_steps.chain(events.iter().map(|event| event.turn_id)).flatten().collect();
        let is_listed = |(row, _): &(i64, Pruning)| next.pruning.is_some_and(|oldest| *row >= oldest);
        let timeline = Timeline {
            protocol_version: API_PROTOCOL,
            run_id: self.run().id,
            workspace_id: self.id(),
            current: self.cursor()?,
            checkpoints: checkpoints.into_iter().map(|(_, checkpoint, _)| checkpoint).collect(),
            transactions: steps.into_iter().map(|(step, ..)| step).collect(),
            turns: turns.into_iter().rev().map(|turn| ledger.turn(turn)).collect::<Result<_>>()?,
            prunings: prunings.into_iter().filter(is_listed).map(|(_, pruning)| pruning).collect(),
            events,
            more,
            next_page: more.then_some(next),
            storage_usage: self.project.store().usage()?,
        };
        Ok((timeline, stretches))
    }

    /// The newest `limit` events of three lists, and whether any are left. `next` is moved past them.
    fn mingle(
        &self,
        Found { checkpoints, steps, results }: Found,
        prunings: &[(i64, Pruning)],
        limit: usize,
        next: &mut TimelinePage,
    ) -> Result<(Vec<(Event, Stretch)>, bool)> {
        let (mut checkpoints, mut steps, mut prunings) =
            (checkpoints.into_iter().peekable(), steps.into_iter().peekable(), prunings.iter().peekable());
        let (mut events, may_go_on) = (Vec::new(), checkpoints.len() > limit);
        let is_result = |(_, checkpoint, _): &(_, Checkpoint, _)| {
            checkpoint.phase == Phase::After && results.contains(&checkpoint.id)
        };
        loop {
            while let Some((row, ..)) = checkpoints.next_if(is_result) {
                next.events.checkpoint = Some(row);
            }
            let step_at = steps.peek().map(|(step, ..)| step.updated_at);
            let checkpoint_at = checkpoints.peek().map(|(_, checkpoint, _)| checkpoint.created_at);
            let newest = step_at.max(checkpoint_at).max(prunings.peek().map(|(_, pruning)| pruning.at));
            if newest.is_none() || events.len() == limit {
                events.sort_by_key(|(event, _): &(Event, _)| Reverse(event.at));
                return Ok((events, newest.is_some() || may_go_on));
            }
            if let Some((step, undone, stretch)) = steps.next_if(|_| step_at == newest) {
                next.events.step = Some(step.id.0);
                events.push((self.step_event(&step, undone)?, stretch));
            } else if let Some((row, checkpoint, stretch)) = checkpoints.next_if(|_| checkpoint_at == newest)
            {
                next.events.checkpoint = Some(row);
                events.push((self.checkpoint_event(&checkpoint)?, stretch));
            } else if let Some((row, pruning)) = prunings.next() {
                next.pruning = Some(*row);
                events.push((
                    self.pruning_event(pruning)?,
                    (TreeId::empty(), TreeId::empty(), PathSet::default()),
                ));
            }
        }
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
}
