//! Checks every object, tree and link of the ledger, and mends what the workspaces still hold.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use backtrail_snapshot::scan::Scan;
use backtrail_snapshot::tree::Damage;
use backtrail_snapshot::{Activity, RelPath, parallel};
use backtrail_store::{Commit, LockMode, ObjectId, Quotas, Staging};
use schemars::JsonSchema;
use serde::Serialize;

use crate::home::{create_private_folder, replace_file};
use crate::text::count;
use crate::{CheckpointId, Code, Error, Project, Result, Status, Workspace};

/// What a check of the whole project found.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Verified {
    /// Whether every checkpoint can be restored, and the ledger is whole.
    pub clean: bool,
    /// The objects that were read.
    pub objects: u64,
    /// The checkpoints that were walked.
    pub checkpoints: u64,
    /// The paths that were damaged, and are whole again because a workspace still held their bytes.
    pub healed: Vec<RelPath>,
    /// The paths that cannot be restored.
    pub damaged: Vec<Damaged>,
    /// What is wrong with the database file or the ledger.
    pub problems: Vec<String>,
}

/// One path that some checkpoints cannot restore.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Damaged {
    /// The path. A folder stands for all that is in it.
    pub path: RelPath,
    /// The checkpoints, newest first.
    pub checkpoints: Vec<CheckpointId>,
}

impl Verified {
    /// The failure that this amounts to, unless it is clean.
    pub fn failure(&self) -> Option<Error> {
        let message = format!(
            "the store is damaged: {} cannot be restored, and it has {}",
            count(self.damaged.len(), "path"),
            count(self.problems.len(), "other problem")
        );
        let hint = "other paths and checkpoints are sound; put the lost files back and verify again, or `backtrail prune` the checkpoints by name";
        (!self.clean).then(|| Error::new(Code::FailedPrecondition, message, hint))
    }
}

impl Workspace {
    /// Checks the whole project. Other operations wait only while something is being mended.
    pub fn verify(&self) -> Result<Verified> {
        let objects_stay = self.begin_reading()?;
        let (found, broken) = self.project.examine()?;
        if found.damaged.is_empty() && broken.is_empty() {
            return Ok(found);
        }
        drop(objects_stay);
        let _alone = self.project.lock("objects", LockMode::Exclusive)?;
        self.project.set_aside(&broken)?;
        for record in self.ledger().workspaces()?.iter().filter(|record| record.root().is_dir()) {
            self.as_run(record.own_run)?.store_again()?;
        }
        let (mut after, _) = self.project.examine()?;
        let is_healed = |was: &Damaged| {
            after
                .damaged
                .iter()
                .all(|still| still.path != was.path || still.checkpoints.len() < was.checkpoints.len())
        };
        after.healed = found.damaged.into_iter().filter(is_healed).map(|was| was.path).collect();
        Ok(after)
    }

    /// Puts everything in the workspace into the store, without making a checkpoint.
    fn store_again(&self) -> Result<()> {
        let objects = Staging::new(self.project.store(), Quotas::WAIVED);
        let (policy, previous) = (self.policy(), self.ledger().head(self.id())?.map(|head| head.tree));
        let scan = Scan { previous, ..self.plain_scan(&objects, &policy) };
        // With the head, what it stored is stored again. Without it, so are the index and the nodes that it lost.
        scan.run().map(drop).or_else(|error| if error.is_lost_object() { Ok(()) } else { Err(error) })?;
        Scan { previous: None, ..scan }.run()?;
        objects.commit(Commit::durable(Quotas::WAIVED), || Ok(()))
    }
}

impl Project {
    /// What is wrong, and the objects that are in the store but do not read back.
    fn examine(&self) -> Result<(Verified, Vec<ObjectId>)> {
        let progress = self.home().progress();
        let _checking = progress.begin(Activity::Checking);
        let (store, objects) = (self.store(), Staging::scratch(self.store()));
        let mut problems = store.structural_problems()?;
        // A database whose structure is broken is not written to.
        if problems.is_empty() && store.restore_names()? {
            self.home().notify("the index of the store's objects had gaps, and is whole again".into());
        }
        let (inventory, checkpoints, steps) = store.read(|| {
            problems.extend(self.broken_links()?);
            Ok::<_, Error>((store.inventory()?, self.ledger().all_checkpoints()?, self.ledger().all_steps()?))
        })?;
        let verdicts = parallel::map(true, inventory.ids(), |&id| {
            progress.advance(inventory.weight(id).unwrap_or_default().bytes);
            objects
                .check(id)
                .map(|()| None)
                .or_else(|error| if error.is_lost_object() { Ok(Some(id)) } else { Err(error) })
        })?;
        let broken: BTreeSet<_> = verdicts.into_iter().flatten().collect();

        let is_sound = |id| inventory.weight(id).is_some() && !broken.contains(&id);
        let (mut damage, mut damaged) = (Damage::new(&objects, &is_sound), BTreeMap::<_, Vec<_>>::new());
        for checkpoint in &checkpoints {
            damage
                .paths(checkpoint.tree)?
                .iter()
                .for_each(|path| damaged.entry(path.clone()).or_default().push(checkpoint.id));
        }
        let trees: BTreeSet<_> = checkpoints.iter().map(|checkpoint| checkpoint.tree.0).collect();
        for step in steps
            .iter()
            .filter(|step| step.transaction.status != Status::Failed && !trees.contains(&step.after.0))
        {
            let lost = damage.paths(step.after)?.iter().find(|path| !damaged.contains_key(*path)).cloned();
            problems.extend(lost.map(|path| format!("what step {} planned for {path} is lost", step.id())));
        }
        for base in checkpoints.iter().filter_map(|checkpoint| checkpoint.draft_base).collect::<HashSet<_>>()
        {
            let lost = damage.paths(base)?.iter().find(|path| !damaged.contains_key(*path)).cloned();
            problems.extend(lost.map(|path| format!("what a draft's base holds for {path} is lost")));
        }
        if problems.is_empty() && store.recount()? {
            self.home()
                .notify("the counters of what the project holds were wrong, and are right again".into());
        }
        let verified = Verified {
            clean: damaged.is_empty() && problems.is_empty(),
            objects: inventory.ids().len() as u64,
            checkpoints: checkpoints.len() as u64,
            healed: Vec::new(),
            damaged: damaged.into_iter().map(|(path, checkpoints)| Damaged { path, checkpoints }).collect(),
            problems,
        };
        Ok((verified, broken.into_iter().collect()))
    }

    fn broken_links(&self) -> Result<Vec<String>> {
        let sql = "
            SELECT 'step s' || id, record ->> '$.transaction.before_checkpoint_id' AS checkpoint FROM transactions
            UNION ALL SELECT 'step s' || id, record ->> '$.transaction.after_checkpoint_id' FROM transactions
            UNION ALL SELECT 'the cursor of Run r' || run, checkpoint FROM cursors
            UNION ALL SELECT 'workspace w' || id, head FROM workspaces
            UNION ALL SELECT 'a pin', checkpoint FROM pins
            UNION ALL SELECT 'an operation key', checkpoint FROM operations";
        let sql = format!(
            "WITH links (holder, checkpoint) AS ({sql})
            SELECT holder || ' names the missing checkpoint ' || checkpoint FROM links
                WHERE checkpoint IS NOT NULL AND checkpoint NOT IN (SELECT id FROM checkpoints)
            UNION ALL SELECT 'step s' || id || ' names the missing turn t' || turn FROM transactions
                WHERE turn IS NOT NULL AND turn NOT IN (SELECT id FROM turns)
            UNION ALL SELECT 'checkpoint ' || id || ' names a missing workspace' FROM checkpoints
                WHERE workspace NOT IN (SELECT id FROM workspaces)
            UNION ALL SELECT 'a journal names the missing step s' || step FROM journal
                WHERE step NOT IN (SELECT id FROM transactions)
            LIMIT 100"
        );
        Ok(self.store().all(&sql, (), |row| row.get(0))?)
    }

    /// Moves damaged objects out of the database, where they would keep good copies from being stored.
    fn set_aside(&self, broken: &[ObjectId]) -> Result<()> {
        let folder = self.folder().join("damaged");
        for &id in broken {
            if let Ok(Some(remains)) = self.store().raw_object(id) {
                create_private_folder(&folder)?;
                replace_file(&folder.join(id.to_string()), &remains)?;
            }
        }
        // The stat cache vouches for objects, so all of it goes.
        Ok(self.store().remove_objects(broken, |_| false)?)
    }
}
