//! The names by which people and programs refer to checkpoints, steps and turns.

use backtrail_snapshot::printable;

use crate::ledger::Step;
use crate::{Checkpoint, CheckpointId, Code, Error, Result, Timestamp, Turn, Workspace};

const SHORTEST_PREFIX: usize = 4;
const HINT: &str = "`backtrail timeline` lists checkpoints; name one by id, title, `@~2`, `before:s7` or \"10 min ago\", and put paths after `--`";

/// What a name stands for.
#[expect(clippy::large_enum_variant, reason = "there is only ever one")]
pub(crate) enum Named {
    Checkpoint(Checkpoint),
    Step(Step),
    /// With its steps in this workspace, newest first.
    Turn(Turn, Vec<Step>),
}

impl Named {
    /// The checkpoint itself, or those on either side of the steps.
    pub fn checkpoints(&self) -> Vec<CheckpointId> {
        match self {
            Self::Checkpoint(checkpoint) => vec![checkpoint.id],
            Self::Step(step) => step.checkpoints().collect(),
            Self::Turn(_, steps) => steps.iter().flat_map(Step::checkpoints).collect(),
        }
    }
}

impl Workspace {
    /// The checkpoint that `name` stands for. A step or a turn stands for the state after it.
    pub fn checkpoint(&self, name: &str) -> Result<Checkpoint> {
        let newest = match self.resolve(name)? {
            Named::Checkpoint(checkpoint) => return Ok(checkpoint),
            Named::Step(step) => Some(step),
            Named::Turn(_, steps) => steps.into_iter().find(|step| !step.transaction.status.is_open()),
        };
        let after = newest.and_then(|step| step.transaction.after_checkpoint_id);
        self.ledger().checkpoint(after.ok_or_else(|| not_found(name, "has no checkpoint after it"))?)
    }

    pub(crate) fn resolve(&self, name: &str) -> Result<Named> {
        let named = self.resolve_in_project(name)?;
        let maker = match &named {
            Named::Checkpoint(checkpoint) => checkpoint.run_id,
            Named::Step(step) => step.transaction.run_id,
            Named::Turn(turn, _) => turn.run_id,
        };
        if self.run().policy.is_some() && maker != self.run().id {
            return Err(not_found(name, &format!("does not belong to Run {}", self.run().id)));
        }
        Ok(named)
    }

    /// Like [`Workspace::resolve`], but even a host's Run sees what other Runs made.
    pub(crate) fn resolve_in_project(&self, name: &str) -> Result<Named> {
        let ledger = self.ledger();
        let name = name.trim();
        if name == "@" {
            return self
                .current()?
                .map(Named::Checkpoint)
                .ok_or_else(|| not_found(name, "is nothing yet: there is no checkpoint"));
        }
        if let Some(checkpoint) =
            name.parse().ok().map(|id| ledger.find_checkpoint(id)).transpose()?.flatten()
        {
            return Ok(Named::Checkpoint(checkpoint));
        }
        match (self.step_or_turn(name), ledger.checkpoint_titled(self.span(), name)?) {
            (Ok(Some(named)), _) => Ok(named),
            (_, Some(titled)) => Ok(Named::Checkpoint(titled)),
            (Err(error), None) => Err(error),
            (Ok(None), None) => self.derived(name).map(Named::Checkpoint),
        }
    }

    /// The step or turn whose id is `name`; `None` if that does not look like such an id.
    pub(crate) fn step_or_turn(&self, name: &str) -> Result<Option<Named>> {
        let ledger = self.ledger();
        Ok(match (name.parse(), name.parse()) {
            (Ok(step), _) => Some(Named::Step(ledger.step(step)?)),
            (_, Ok(turn)) => Some(Named::Turn(ledger.turn(turn)?, ledger.steps_of_turn(self.id(), turn)?)),
            _ => None,
        })
    }

    fn derived(&self, name: &str) -> Result<Checkpoint> {
        let ledger = self.ledger();
        if let Some(found) = self.handoff_checkpoint(name) {
            return found;
        }
        if let Some(of) = name.strip_prefix("before:") {
            let oldest = match self.step_or_turn(of)? {
                Some(Named::Step(step)) => Some(step),
                Some(Named::Turn(_, mut steps)) => steps.pop(),
                _ => None,
            };
            return ledger.checkpoint(
                oldest
                    .ok_or_else(|| not_found(of, "is not a step or a turn with steps"))?
                    .transaction
                    .before_checkpoint_id,
            );
        }
        if let Some((from, count)) = name.rsplit_once('~').filter(|(from, _)| !from.contains('~'))
            && let Ok(count) = if count.is_empty() { Ok(1) } else { count.parse::<u32>() }
        {
            let from = self.checkpoint(from)?;
            let found = if count == 0 {
                Some(from)
            } else {
                ledger.checkpoint_before(self.span(), from.id, count)?
            };
            return found.ok_or_else(|| not_found(name, "lies before the first checkpoint"));
        }
        if name.len() >= SHORTEST_PREFIX && name.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            return match &ledger.checkpoints_beginning(&name.to_ascii_lowercase(), 2)?[..] {
                [] => Err(not_found(name, "is not a checkpoint of this project")),
                [only] => Ok(only.clone()),
                [a, b, ..] => Err(Error::new(
                    Code::InvalidArgument,
                    format!("{name} could be {} or {}", a.id, b.id),
                    "give more of the id",
                )),
            };
        }
        match Timestamp::parse_moment(name) {
            Some(moment) => ledger
                .checkpoint_at(self.span(), moment)?
                .ok_or_else(|| not_found(name, "is before the first checkpoint")),
            None => Err(not_found(name, "is not a checkpoint of this workspace")),
        }
    }
}

fn not_found(name: &str, why: &str) -> Error {
    Error::new(Code::NotFound, format!("\"{}\" {why}", printable(name)), HINT)
}
