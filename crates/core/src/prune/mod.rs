//! Pins, the pruning of history, and the collection of what nothing needs any more.

mod collapse;
mod retention;
mod selection;

use std::collections::BTreeSet;
use std::time::Duration;

use backtrail_snapshot::Activity;
use backtrail_store::{FileLock, LockMode, Staging, Usage};
use schemars::JsonSchema;
use serde::Serialize;

use self::selection::{History, Rule, Selection};
use crate::names::Named;
use crate::{CheckpointId, Code, Error, Project, Pruning, Result, StepId, Timestamp, TurnId, Workspace};

/// The holder of the pins that users set.
const USER: &str = "user";

/// A request to remove history. With neither field set, it asks for the retention rule.
#[derive(Clone, Debug, Default)]
pub struct Prune {
    /// Checkpoints, steps, turns and Runs to remove, even if they are titled, pinned or a host's.
    pub names: Vec<String>,
    /// Removes automatic checkpoints and steps that are older than this.
    pub older_than: Option<Duration>,
    /// Refuses if any history would go that this plan did not show.
    pub reviewed: Option<Pruned>,
}

/// What a pruning removed, or would remove.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Pruned {
    /// Checkpoints.
    pub checkpoints: Vec<CheckpointId>,
    /// Steps, including those that collapse into their turn.
    pub steps: Vec<StepId>,
    /// The turns that become one step.
    pub collapsed_turns: Vec<TurnId>,
    /// The labels of finished drafts that go, with their Git bundles.
    pub drafts: Vec<String>,
    /// The stored bytes that nothing needs any more.
    pub bytes: u64,
    /// Whether it was carried out.
    pub confirmed: bool,
    /// What the project holds now.
    pub storage_usage: Usage,
}

impl Pruned {
    /// Whether any history goes, beyond objects that nothing names.
    pub fn removes_history(&self) -> bool {
        !self.checkpoints.is_empty() || !self.steps.is_empty() || !self.drafts.is_empty()
    }

    fn is_within(&self, other: &Self) -> bool {
        // Both lists are sorted.
        self.checkpoints.iter().all(|id| other.checkpoints.binary_search(id).is_ok())
            && self.steps.iter().all(|id| other.steps.binary_search(id).is_ok())
            && self.drafts.iter().all(|label| other.drafts.contains(label))
    }
}

impl Workspace {
    /// Keeps a checkpoint, step or turn from the retention rule, or stops doing so. Returns its checkpoints.
    pub fn pin(&self, name: &str, pinned: bool) -> Result<Vec<CheckpointId>> {
        let _objects_stay = self.begin_reading()?;
        let checkpoints: BTreeSet<_> = self.resolve(name)?.checkpoints().into_iter().collect();
        self.project.write(|ledger| checkpoints.iter().try_for_each(|&id| ledger.pin(id, USER, pinned)))?;
        Ok(checkpoints.into_iter().collect())
    }

    /// The project's pinned checkpoints.
    pub fn pins(&self) -> Result<Vec<CheckpointId>> {
        Ok(self.ledger().pinned()?.into_iter().collect())
    }

    /// What `request` would remove.
    pub fn plan_pruning(&self, request: &Prune) -> Result<Pruned> {
        let _objects_stay = self.begin_reading()?;
        self.project.prune(&self.rule(request)?, None)
    }

    /// Removes history from the whole project, and gives the disk space back. Other operations wait meanwhile.
    pub fn prune(&self, request: &Prune) -> Result<Pruned> {
        self.tidy()?;
        let alone = self.project.lock("objects", LockMode::Exclusive)?;
        let rule = self.rule(request)?;
        if let Some(reviewed) = &request.reviewed
            && !self.project.prune(&rule, None)?.is_within(reviewed)
        {
            let message = "the history changed while the plan was shown; nothing was removed";
            return Err(Error::new(Code::Conflict, message, "run the command again to see the new plan"));
        }
        self.project.prune(&rule, Some(&alone))
    }

    fn rule(&self, request: &Prune) -> Result<Rule> {
        let mut rule = match request {
            Prune { older_than: None, names, .. } if names.is_empty() => self.project.retention_rule(),
            Prune { older_than, .. } => {
                Rule { expired_before: older_than.map(|age| Timestamp::now() - age), ..Rule::default() }
            }
        };
        for name in &request.names {
            match name.parse().ok().map(|run| self.ledger().find_run(run)).transpose()?.flatten() {
                Some(run) => rule.runs.push(run.id),
                None => match self.resolve_in_project(name)? {
                    Named::Checkpoint(checkpoint) => rule.checkpoints.push(checkpoint.id),
                    Named::Step(step) => rule.steps.push(step.id()),
                    Named::Turn(_, steps) => rule.steps.extend(steps.iter().map(|step| step.id())),
                },
            }
        }
        Ok(rule)
    }
}

impl Project {
    /// Plans a pruning, and carries it out if the caller has the project to itself.
    fn prune(&self, rule: &Rule, alone: Option<&FileLock>) -> Result<Pruned> {
        let _checking = self.home().progress().begin(Activity::Checking);
        let (store, objects) = (self.store(), Staging::scratch(self.store()));
        let (history, inventory) =
            store.read(|| Ok::<_, Error>((History::load(self.ledger())?, store.inventory()?)))?;
        let selected = history.select(rule, &objects, &inventory)?;
        let Selection { checkpoints, steps, collapsed, runs, marker } = selected;
        let garbage: Vec<_> = inventory.ids().iter().copied().filter(|&id| !marker.needs(id)).collect();
        let drafts = rule.expired_before.map_or(Ok(Vec::new()), |moment| self.drafts_gone_before(moment))?;
        let mut pruned = Pruned {
            drafts: drafts.iter().map(|draft| draft.name()).collect(),
            checkpoints: checkpoints.iter().copied().collect(),
            steps: steps
                .iter()
                .copied()
                .filter(|id| !collapsed.iter().any(|step| step.id() == *id))
                .collect(),
            collapsed_turns: collapsed.iter().filter_map(|step| step.transaction.turn_id).collect(),
            bytes: garbage.iter().filter_map(|&id| inventory.weight(id)).map(|weight| weight.bytes).sum(),
            confirmed: alone.is_some(),
            storage_usage: store.usage()?,
        };
        if !pruned.confirmed {
            return Ok(pruned);
        }

        // The ledger goes first, and durably: a crash after that leaves only objects that nothing names.
        self.write(|ledger| {
            steps.iter().try_for_each(|&id| ledger.remove_step(id))?;
            collapsed.iter().try_for_each(|step| ledger.insert_step(step))?;
            for &id in &runs {
                // A Run that has only expired stays as the name on what is left of its work.
                if rule.runs.contains(&id) || !history.has_work_of(id, &checkpoints) {
                    ledger.remove_run(id)?;
                } else {
                    ledger.retire_run(id)?;
                }
            }
            ledger.remove_checkpoints(&checkpoints)?;
            ledger.remove_keys_without_steps()?;
            ledger.remove_turns(history.turns_of(&steps))?;
            let (checkpoints, steps) = (pruned.checkpoints.len() as u64, pruned.steps.len() as u64);
            let pruning = Pruning {
                at: Timestamp::now(),
                automatic: rule.automatic,
                checkpoints,
                steps,
                bytes: pruned.bytes,
            };
            if checkpoints + steps > 0 { ledger.add_pruning(&pruning) } else { Ok(()) }
        })?;
        store.remove_objects(&garbage, |id| marker.needs(id))?;
        self.write(|ledger| drafts.iter().try_for_each(|draft| ledger.remove_draft(draft)))?;
        store.shrink()?;
        pruned.storage_usage = store.usage()?;
        Ok(pruned)
    }
}
