//! Decides what a pruning removes.

use std::collections::{BTreeMap, BTreeSet};

use backtrail_snapshot::tree::{Marker, TreeId};
use backtrail_store::{Inventory, Quota, Quotas, Staging, Usage};

use super::collapse::collapse;
use crate::ledger::{DraftRecord, Ledger, Step, Unfinished};
use crate::{Checkpoint, CheckpointId, Code, Error, Result, Run, RunId, StepId, Timestamp, TurnId};

/// What is to go.
#[derive(Default)]
pub struct Rule {
    pub checkpoints: Vec<CheckpointId>,
    pub steps: Vec<StepId>,
    pub runs: Vec<RunId>,
    /// Automatic history from before this moment.
    pub expired_before: Option<Timestamp>,
    /// As much of the oldest automatic history as it takes to get well under these.
    pub crowded: Option<Quotas>,
    pub automatic: bool,
}

pub struct Selection<'a> {
    pub checkpoints: BTreeSet<CheckpointId>,
    pub steps: BTreeSet<StepId>,
    /// Each takes the place of its turn's steps.
    pub collapsed: Vec<Step>,
    /// Agents' Runs that have nothing left.
    pub runs: Vec<RunId>,
    /// Knows the objects that stay.
    pub marker: Marker<'a>,
}

/// The whole ledger. Lists are newest first.
pub struct History {
    checkpoints: BTreeMap<CheckpointId, Checkpoint>,
    steps: Vec<Step>,
    runs: Vec<Run>,
    own_runs: BTreeSet<RunId>,
    pinned: BTreeSet<CheckpointId>,
    heads: Vec<CheckpointId>,
    cursors: Vec<(RunId, CheckpointId)>,
    journals: Vec<(StepId, Unfinished)>,
    /// What drafts need beyond their checkpoints.
    draft_trees: Vec<TreeId>,
}

/// What stays so far, and what that counts against the quotas.
#[derive(Clone)]
struct Kept<'a> {
    history: &'a History,
    checkpoints: BTreeSet<CheckpointId>,
    steps: BTreeSet<StepId>,
    marker: Marker<'a>,
    usage: Usage,
}

/// History that goes or stays as one: a turn, a step outside any turn, or a checkpoint outside any step.
enum Unit<'a> {
    Steps(Vec<&'a Step>),
    Checkpoint(&'a Checkpoint),
}

impl History {
    pub fn load(ledger: Ledger<'_>) -> Result<Self> {
        Ok(Self {
            checkpoints: ledger
                .all_checkpoints()?
                .into_iter()
                .map(|checkpoint| (checkpoint.id, checkpoint))
                .collect(),
            steps: ledger.all_steps()?,
            runs: ledger.runs()?,
            own_runs: ledger.workspaces()?.iter().map(|workspace| workspace.own_run).collect(),
            pinned: ledger.pinned()?,
            heads: ledger.all_heads()?,
            cursors: ledger.all_cursors()?,
            journals: ledger.journals(None)?,
            draft_trees: ledger
                .drafts()?
                .iter()
                .flat_map(DraftRecord::trees)
                .chain(ledger.landings(None)?.iter().flat_map(|landing| [landing.from, landing.to]))
                .collect(),
        })
    }

    pub fn select<'a>(
        &'a self,
        rule: &Rule,
        objects: &'a Staging<'a>,
        inventory: &'a Inventory,
    ) -> Result<Selection<'a>> {
        let hosts: BTreeSet<_> =
            self.runs.iter().filter(|run| run.policy.is_some()).map(|run| run.id).collect();
        let is_expired = |moment| rule.expired_before.is_some_and(|limit| moment < limit);
        let runs = self.spent_runs(rule);
        let needed = self.needed(rule, &runs)?;

        let named_step = |step: &Step| {
            rule.steps.contains(&step.id())
                || rule.runs.contains(&step.transaction.run_id)
                || step.checkpoints().any(|id| rule.checkpoints.contains(&id))
        };
        let freed: BTreeSet<_> = self
            .steps
            .iter()
            .filter(|step| rule.steps.contains(&step.id()))
            .flat_map(Step::checkpoints)
            .collect();
        let named_checkpoint = |checkpoint: &Checkpoint| {
            rule.checkpoints.contains(&checkpoint.id) || rule.runs.contains(&checkpoint.run_id)
        };
        let is_held = |checkpoint: &Checkpoint| {
            checkpoint.title.is_some()
                || self.pinned.contains(&checkpoint.id)
                || (hosts.contains(&checkpoint.run_id) && !freed.contains(&checkpoint.id))
        };

        let mut kept = Kept::new(self, objects, inventory);
        let (mut units, mut turns) = (Vec::new(), BTreeMap::new());
        for step in &self.steps {
            let held = hosts.contains(&step.transaction.run_id)
                || step.checkpoints().all(|id| self.pinned.contains(&id));
            if self.is_unfinished(step) || (held && !named_step(step)) {
                kept.step(step)?;
            } else if !named_step(step) && !is_expired(step.transaction.updated_at) {
                let key = step
                    .transaction
                    .turn_id
                    .map(|turn| (turn, step.transaction.workspace_id))
                    .ok_or(step.id());
                turns.entry(key).or_insert_with(Vec::new).push(step);
            }
        }
        units.extend(turns.into_values().map(Unit::Steps));
        let in_steps: BTreeSet<_> = self.steps.iter().flat_map(Step::checkpoints).collect();
        for checkpoint in self.checkpoints.values() {
            if needed.contains(&checkpoint.id) || (is_held(checkpoint) && !named_checkpoint(checkpoint)) {
                kept.checkpoint(checkpoint.id)?;
                continue;
            }
            let goes = named_checkpoint(checkpoint)
                || freed.contains(&checkpoint.id)
                || is_expired(checkpoint.created_at);
            let goes_with_its_steps = rule.crowded.is_some() && in_steps.contains(&checkpoint.id);
            if !goes && !goes_with_its_steps {
                units.push(Unit::Checkpoint(checkpoint));
            }
        }
        for (_, unfinished) in &self.journals {
            unfinished.trees().into_iter().try_for_each(|tree| kept.tree(tree))?;
        }

        self.draft_trees.iter().try_for_each(|&tree| kept.tree(tree))?;
        units.sort_by_key(|unit| std::cmp::Reverse(unit.moment()));
        let (whole, collapsed) = match rule.crowded {
            Some(quotas) => fit(&kept, &units, quotas, objects)?,
            None => (units.iter().collect(), Vec::new()),
        };
        whole.into_iter().try_for_each(|unit| kept.unit(unit))?;
        // Without the undo that took it back, a step that stays would stand again.
        for step in self.steps.iter().rev().filter(|step| !named_step(step)) {
            if step.transaction.reverses.iter().chain(&step.resumes).any(|id| kept.steps.contains(id)) {
                kept.step(step)?;
            }
        }
        let steps = self.steps.iter().map(Step::id).filter(|id| !kept.steps.contains(id)).collect();
        collapsed.iter().try_for_each(|step| kept.step(step))?;
        let checkpoints =
            self.checkpoints.keys().copied().filter(|id| !kept.checkpoints.contains(id)).collect();
        Ok(Selection { checkpoints, steps, collapsed, runs, marker: kept.marker })
    }

    pub fn turns_of(&self, steps: &BTreeSet<StepId>) -> BTreeSet<TurnId> {
        self.steps
            .iter()
            .filter(|step| steps.contains(&step.id()))
            .filter_map(|step| step.transaction.turn_id)
            .collect()
    }

    /// Whether a checkpoint of `run` is left once `removed` are gone.
    pub fn has_work_of(&self, run: RunId, removed: &BTreeSet<CheckpointId>) -> bool {
        self.checkpoints
            .values()
            .any(|checkpoint| checkpoint.run_id == run && !removed.contains(&checkpoint.id))
    }

    fn is_unfinished(&self, step: &Step) -> bool {
        step.transaction.status.is_open() || self.journals.iter().any(|(id, _)| *id == step.id())
    }

    /// Agents' Runs whose last sign of life has expired, or that the rule names.
    fn spent_runs(&self, rule: &Rule) -> Vec<RunId> {
        let mut last_seen: BTreeMap<_, _> = self.runs.iter().map(|run| (run.id, run.created_at)).collect();
        let cursors =
            self.cursors.iter().filter_map(|(run, id)| Some((*run, self.checkpoints.get(id)?.created_at)));
        let steps = self.steps.iter().map(|step| (step.transaction.run_id, step.transaction.updated_at));
        for (run, moment) in cursors.chain(steps) {
            last_seen.entry(run).and_modify(|last| *last = moment.max(*last));
        }
        let is_spent = |run: &&Run| {
            let at_work =
                self.steps.iter().any(|step| step.transaction.run_id == run.id && self.is_unfinished(step));
            let expired = rule.expired_before.is_some_and(|limit| last_seen[&run.id] < limit);
            run.policy.is_none()
                && !self.own_runs.contains(&run.id)
                && (expired || rule.runs.contains(&run.id))
                && !at_work
        };
        self.runs.iter().filter(is_spent).map(|run| run.id).collect()
    }

    /// The checkpoints that nothing can remove: heads, cursors, and those of unfinished steps.
    fn needed(&self, rule: &Rule, spent: &[RunId]) -> Result<BTreeSet<CheckpointId>> {
        let cursors = self.cursors.iter().filter(|(run, _)| !spent.contains(run)).map(|&(_, id)| id);
        let unfinished =
            self.steps.iter().filter(|step| self.is_unfinished(step)).flat_map(Step::checkpoints);
        let needed: BTreeSet<_> = self.heads.iter().copied().chain(cursors).chain(unfinished).collect();
        match rule.checkpoints.iter().find(|id| needed.contains(id)) {
            None => Ok(needed),
            Some(id) => Err(Error::new(
                Code::FailedPrecondition,
                format!(
                    "checkpoint {} is where a workspace or a Run stands, or an open step began",
                    id.short()
                ),
                "take a newer checkpoint there first, or remove that Run with `backtrail run remove`",
            )),
        }
    }
}

/// The units that stay whole, and the collapsed turns. Older turns collapse before any unit goes.
fn fit<'u>(
    base: &Kept<'_>,
    units: &'u [Unit<'u>],
    quotas: Quotas,
    objects: &Staging<'_>,
) -> Result<(Vec<&'u Unit<'u>>, Vec<Step>)> {
    // What cannot go may fill most of a quota; history then gets half of the room that is left.
    let fits = |usage: Usage| {
        Quota::ALL.into_iter().all(|quota| {
            usage.of(quota) <= (quotas.of(quota) / 4 * 3).max(base.usage.of(quota).midpoint(quotas.of(quota)))
        })
    };
    let mut trial = base.clone();
    let mut staying = 0;
    for unit in units {
        // The newest unit is what `undo` is about to be asked for.
        if staying == 0 {
            trial.unit(unit)?
        } else {
            trial.ends(unit)?
        }
        if staying > 0 && !fits(trial.usage) {
            break;
        }
        staying += 1;
    }
    let (mut whole, mut collapsed, mut has_room) = (Vec::new(), Vec::new(), staying == units.len());
    for (position, unit) in units[..staying].iter().enumerate() {
        has_room = has_room && trial.unit(unit).map(|()| fits(trial.usage))?;
        match unit {
            Unit::Steps(steps) if steps.len() > 1 && position > 0 && !has_room => {
                collapsed.push(collapse(objects, steps)?)
            }
            _ => whole.push(unit),
        }
    }
    Ok((whole, collapsed))
}

impl Unit<'_> {
    fn moment(&self) -> Timestamp {
        match self {
            Self::Steps(steps) => steps[0].transaction.updated_at,
            Self::Checkpoint(checkpoint) => checkpoint.created_at,
        }
    }
}

impl<'a> Kept<'a> {
    fn new(history: &'a History, objects: &'a Staging<'a>, inventory: &'a Inventory) -> Self {
        Self {
            history,
            checkpoints: BTreeSet::new(),
            steps: BTreeSet::new(),
            marker: Marker::new(objects, inventory),
            usage: Usage::default(),
        }
    }

    fn tree(&mut self, tree: TreeId) -> Result<()> {
        let weight = self.marker.mark(tree)?;
        self.usage.blob_bytes += weight.bytes;
        self.usage.entry_count += weight.entries;
        Ok(())
    }

    fn checkpoint(&mut self, id: CheckpointId) -> Result<()> {
        self.usage.checkpoint_count += u64::from(self.checkpoints.insert(id));
        let trees = self
            .history
            .checkpoints
            .get(&id)
            .map(|checkpoint| [Some(checkpoint.tree), checkpoint.draft_base]);
        trees.into_iter().flatten().flatten().try_for_each(|tree| self.tree(tree))
    }

    fn step(&mut self, step: &Step) -> Result<()> {
        self.usage.transaction_count += u64::from(self.steps.insert(step.id()));
        step.checkpoints().try_for_each(|id| self.checkpoint(id))?;
        [step.after].into_iter().chain(step.draft_base).try_for_each(|tree| self.tree(tree))
    }

    fn unit(&mut self, unit: &Unit<'_>) -> Result<()> {
        match unit {
            Unit::Steps(steps) => steps.iter().try_for_each(|step| self.step(step)),
            Unit::Checkpoint(checkpoint) => self.checkpoint(checkpoint.id),
        }
    }

    /// Keeps what a unit would need once it is collapsed.
    fn ends(&mut self, unit: &Unit<'_>) -> Result<()> {
        let Unit::Steps(steps) = unit else { return self.unit(unit) };
        let [newest, .., oldest] = steps[..] else { return self.unit(unit) };
        self.usage.transaction_count += u64::from(self.steps.insert(newest.id()));
        [oldest.transaction.before_checkpoint_id]
            .into_iter()
            .chain(newest.transaction.after_checkpoint_id)
            .try_for_each(|id| self.checkpoint(id))
    }
}
