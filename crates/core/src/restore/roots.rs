//! Plans a request for its workspace, and for the extra roots that are written together with it.

use backtrail_store::{CacheEdit, Quotas, Staging};

use super::planning::Planned;
use super::write::carry_out;
use super::{Intent, Preview, Restore, Target};
use crate::draft::Crossing;
use crate::ledger::Step;
use crate::locked::{Locked, Sight};
use crate::provenance::Provenance;
use crate::{Phase, Result, Status, StepId, Trigger, Workspace};

/// Where one root's intent comes from.
enum Aim<'a> {
    Asked,
    /// An attempt that did not complete.
    Resume(Box<Step>),
    Cross(&'a Crossing),
}

impl Locked<'_> {
    /// Hands `then` the plans, this workspace's first, while every root is locked.
    pub(super) fn with_plans<T>(
        &self,
        objects: &Staging<'_>,
        request: &Restore,
        earlier: Option<Step>,
        crossings: &[Crossing],
        then: impl FnOnce(&[Planned<'_>]) -> Result<T>,
    ) -> Result<T> {
        let aim = earlier
            .map(|step| Aim::Resume(step.into()))
            .or(crossings.first().map(Aim::Cross))
            .unwrap_or(Aim::Asked);
        let own = self.plan_restore(objects, request, &aim)?;
        let leader = match &aim {
            Aim::Resume(step) => Some(step.id()),
            Aim::Asked | Aim::Cross(_) => {
                own.intent.reverses.first().copied().filter(|_| request.narrowed_to().is_empty())
            }
        };
        let siblings = leader
            .map(|id| self.ledger().step(id))
            .transpose()?
            .map(|step| step.siblings)
            .unwrap_or_default();
        let beside = Restore { expected_current: None, ..request.clone() };
        let mut others: Vec<(Workspace, _, _)> = crossings
            .iter()
            .skip(1)
            .map(|crossing| (crossing.into.clone(), beside.clone(), Aim::Cross(crossing)))
            .collect();
        for step in siblings.into_iter().filter_map(|id| self.ledger().find_step(id).transpose()) {
            let step = step?;
            let root = self.sibling(step.transaction.workspace_id)?;
            if matches!(aim, Aim::Resume(_)) {
                others.push((root, beside.clone(), Aim::Resume(step.into())));
            } else if step.transaction.status != Status::Failed {
                others.push((
                    root,
                    Restore { target: Target::Undo(Some(step.id().to_string())), ..beside.clone() },
                    Aim::Asked,
                ));
            }
        }
        // One order for all, so that two writes cannot wait for each other.
        others.sort_by_key(|other| other.0.id());
        let locks = others.iter().map(|other| other.0.lock()).collect::<Result<Vec<_>>>()?;
        let plans = locks
            .iter()
            .zip(&others)
            .map(|(locked, (_, request, aim))| locked.plan_restore(objects, request, aim));
        then(&[Ok(own)].into_iter().chain(plans).collect::<Result<Vec<_>>>()?)
    }

    /// Takes back what an interrupted step had written in this root, keeping any edit made since.
    pub(crate) fn take_back(&self, step: StepId) -> Result<()> {
        let objects = Staging::new(self.project.store(), Quotas::WAIVED);
        let request = Restore { skip_conflicts: true, ..Restore::new(Target::Undo(Some(step.to_string()))) };
        let mut plans = [self.plan_restore(&objects, &request, &Aim::Asked)?];
        plans[0].intent.automatic = true;
        carry_out(&objects, &plans, Preview::of(&objects, &plans, true)?, None).map(drop)
    }

    /// Scans, plans and checks the plan against the disk.
    fn plan_restore<'a>(
        &'a self,
        objects: &'a Staging<'a>,
        request: &Restore,
        aim: &Aim<'_>,
    ) -> Result<Planned<'a>> {
        // A retry goes on from what its first attempt saw, wherever that attempt left the cursor.
        let expected = request.expected_current.as_deref().filter(|_| !matches!(aim, Aim::Resume(_)));
        let reviewed = expected.map(|name| self.reviewed(name)).transpose()?;
        let attempt = |sight| {
            let provenance = Provenance::new(self.run().id, Trigger::RewindPreflight, Phase::Preflight);
            let present = self.observe(
                objects,
                sight,
                Provenance { origin: request.authority.origin(), ..provenance },
            )?;
            let start = reviewed.as_ref().unwrap_or(&present.checkpoint);
            let intent = match aim {
                Aim::Asked => Intent::of(self, objects, request, start.tree)?,
                Aim::Resume(step) => Intent::resuming(self, step)?,
                Aim::Cross(crossing) => crossing.intent(objects, request, start)?,
            };
            Planned::new(self, objects, request, intent, present, reviewed.as_ref())
        };
        let planned = attempt(Sight::Watched)?;
        if planned.obstacles.is_empty() {
            return Ok(planned);
        }
        // The disk is not what the scan said: a writer is racing us, or changed a file without changing its stat.
        let folders = planned.obstacles.iter().filter_map(|path| path.split());
        let distrusted: Vec<_> =
            folders.map(|(folder, _)| CacheEdit::Distrust(folder.as_bytes().to_vec())).collect();
        self.project.write_unsynced(|_| Ok(self.cache().edit(&distrusted)?))?;
        attempt(Sight::Everything)
    }
}
