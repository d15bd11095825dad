//! Ends a draft, keeping all its work: files in a checkpoint, commits in a bundle, and the rest in its folder.

use std::fs::File;
use std::path::Path;

use backtrail_snapshot::copy::has_changed_since;
use backtrail_snapshot::git::Offshoot;
use backtrail_snapshot::tree::{Lookup, lookup};
use backtrail_snapshot::{os, printable, printable_path};
use backtrail_store::{Quotas, Staging};

use super::base::recorded_base;
use super::copying::Landmarks;
use super::{Draft, DraftEvent, DraftState};
use crate::error::IoContext;
use crate::home::{create_private_folder, sync_folder};
use crate::ledger::{DraftRecord, DraftRoot, Folders};
use crate::locked::Sight;
use crate::provenance::Provenance;
use crate::text::{checked_title, count};
use crate::{Checkpoint, Phase, Result, RunId, Timestamp, Trigger, Workspace, WorkspaceId, ids};

const MOST_PATHS_TOLD: usize = 5;

/// A request to give a draft up.
#[derive(Clone, Debug, Default)]
pub struct Abandon {
    /// Why.
    pub reason: Option<String>,
    /// Also gives up the open drafts that it descends from.
    pub lineage: bool,
    /// Removes its folder even if that holds work which could not be stored.
    pub discard_unsaved: bool,
}

impl Workspace {
    /// Gives a draft up, and returns it, followed by any others of its lineage.
    ///
    /// Its folder is set aside at once; [`Workspace::clear_finished_drafts`] removes it.
    pub fn abandon_draft(&self, name: &str, request: &Abandon) -> Result<Vec<Draft>> {
        self.home().refuse_inside_draft("abandon a draft")?;
        let reason = request.reason.as_deref().map(checked_title).transpose()?;
        let mut line = vec![self.draft_record(name)?];
        while let Some(parent) = line.last().and_then(|child| child.parent).filter(|_| request.lineage) {
            let Some(parent) = self.ledger().find_draft(parent)? else { break };
            line.push(parent);
        }
        let first = line[0].id;
        line.retain(|record| record.id == first || record.is_active());
        line.iter().try_for_each(|record| self.refuse_while_in_use(record))?;
        line.iter()
            .map(|record| self.abandon_one(record.id, reason.as_ref(), request.discard_unsaved))
            .collect()
    }

    fn abandon_one(&self, id: WorkspaceId, reason: Option<&String>, discard_unsaved: bool) -> Result<Draft> {
        let (mut record, own) = self.lock_draft(&id.to_string())?;
        // A finished draft whose folder was kept can be abandoned again, to be rid of that.
        if record.folders != Folders::Present {
            record.ensure_active()?;
        }
        self.refuse_while_in_use(&record)?;
        let (recorded, was_active) = (self.record_draft_roots(&record)?, record.is_active());
        let state = if was_active { DraftState::Abandoned } else { record.state };
        record.reason = reason.cloned().or(record.reason);
        self.finish_draft(
            &Staging::scratch(self.project.store()),
            &mut record,
            state,
            &recorded,
            discard_unsaved,
        )?;
        let draft = self.describe_draft(&record)?;
        drop(own);
        if was_active {
            self.home().tell(&DraftEvent::Discarded(draft.clone()));
        }
        Ok(draft)
    }

    /// Gives up the draft that `run` holds, with its lineage, and says whether there was one.
    pub(crate) fn release_drafts_of(&self, run: RunId) -> Result<bool> {
        let held =
            self.ledger().drafts()?.into_iter().find(|draft| draft.is_active() && draft.holder == Some(run));
        let mut next = held.as_ref().map(|draft| draft.id);
        let reason = format!("Run {run} was removed");
        // An ancestor that another Run holds is not this one's to release.
        while let Some(draft) = next
            .map(|id| self.ledger().find_draft(id))
            .transpose()?
            .flatten()
            .filter(|draft| draft.holder.is_none_or(|holder| holder == run))
        {
            self.home().refuse_inside_draft("abandon a draft")?;
            draft.is_active().then(|| self.abandon_one(draft.id, Some(&reason), false)).transpose()?;
            next = draft.parent;
        }
        Ok(held.is_some())
    }

    /// Takes a checkpoint of each of the draft's folders that is there.
    pub(super) fn record_draft_roots(&self, record: &DraftRecord) -> Result<Vec<Checkpoint>> {
        let present = record.roots.iter().filter(|root| record.has(root)).filter_map(|root| root.workspaces);
        present.map(|workspaces| self.sibling(workspaces.copy)?.record_everything()).collect()
    }

    /// A checkpoint that no quota refuses, since the folder is about to go.
    pub(super) fn record_everything(&self) -> Result<Checkpoint> {
        let (locked, objects) = (self.lock()?, Staging::new(self.project.store(), Quotas::WAIVED));
        locked.refuse_while_others_work()?;
        let present = locked.observe(
            &objects,
            Sight::Everything,
            Provenance::new(self.run().id, Trigger::Manual, Phase::Preflight),
        )?;
        locked.commit(&objects, &present, Quotas::WAIVED).map(|()| present.checkpoint)
    }

    /// Closes a draft whose folders have just been `recorded`.
    pub(super) fn finish_draft(
        &self,
        objects: &Staging<'_>,
        record: &mut DraftRecord,
        state: DraftState,
        recorded: &[Checkpoint],
        discard_unsaved: bool,
    ) -> Result<()> {
        let mut unsaved = Vec::new();
        let (id, is_present) = (record.id, record.folders == Folders::Present);
        for root in record.roots.iter_mut().filter(|root| is_present && root.exists()) {
            if root.workspaces.is_none() {
                if has_changed_since(&root.copy(), root.made_at) {
                    self.home().notify(format!(
                        "what the draft changed in the copy-only root {} goes with its folder",
                        printable(&root.name)
                    ));
                }
                continue;
            }
            let [_, copy] = self.workspaces_of(root)?;
            let last = recorded
                .iter()
                .find(|known| known.workspace_id == copy.id())
                .cloned()
                .map_or_else(|| copy.record_everything(), Ok)?;
            root.finished_as = Some(last.tree);
            unsaved.extend(self.keep_work(objects, id, root, &root.copy(), &last)?);
            copy.stop_watcher()?;
        }
        (record.state, record.finished_at) = (state, Some(Timestamp::now()));
        if is_present && (unsaved.is_empty() || discard_unsaved) {
            record.folders = if discard_unsaved { Folders::DoomedByForce } else { Folders::Doomed };
        }
        self.project.write(|ledger| {
            let own = ledger.workspace(record.id)?.own_run;
            let guests =
                ledger.runs()?.into_iter().filter(|run| run.workspace_id == record.id && run.id != own);
            guests.into_iter().try_for_each(|run| self.move_run(run.id, record.trunk))?;
            self.release_holder(record)
        })?;
        if record.folders == Folders::Present {
            let more = if unsaved.len() > MOST_PATHS_TOLD { ", and more" } else { "" };
            unsaved.truncate(MOST_PATHS_TOLD);
            self.home().notify(format!(
                "{} is kept, because it holds work that is stored nowhere else: {}{more}; copy that out, then `backtrail draft abandon {} --force` removes the folder",
                printable_path(&record.roots[0].copy()), unsaved.join(", "), record.id
            ));
        } else if let Err(error) = self.set_aside(record) {
            self.home().notify(format!("the draft's folder is left until the next command: {error}"));
        }
        Ok(())
    }

    /// Bundles the commits of the copy at `folder`, whose checkpoint is `last`, and names what is then still unsaved.
    pub(super) fn keep_work(
        &self,
        objects: &Staging<'_>,
        draft: WorkspaceId,
        root: &mut DraftRoot,
        folder: &Path,
        last: &Checkpoint,
    ) -> Result<Vec<String>> {
        let (Landmarks { repositories, exclusions }, [original, _]) =
            (Landmarks::of(objects, last.tree)?, self.workspaces_of(root)?);
        let mut unsaved = Vec::new();
        for (path, excluded) in exclusions.iter().filter(|(_, excluded)| excluded.cause.may_be_work()) {
            // Moving a folder in does not touch the times of what it holds, so the base must know it too.
            let was_copied =
                lookup(objects, recorded_base(last), path)? == Lookup::Unknown(path.clone(), *excluded);
            unsaved.extend(
                (!was_copied || has_changed_since(&path.under(folder), root.made_at))
                    .then(|| path.to_string()),
            );
        }
        let looked_at = os::now();
        for (top, _) in &repositories {
            let offshoot = Offshoot {
                environment: self.home().environment(),
                top: &top.under(folder),
                origin: &top.under(original.root()),
            };
            match offshoot
                .has_moved_since(root.bundled_at.max(root.made_at))
                .then(|| self.bundle(draft, &offshoot))
            {
                Some(Err(error)) => {
                    return Ok(
                        [unsaved, vec![format!("commits that could not be bundled ({error})")]].concat()
                    );
                }
                Some(Ok(name)) => root.bundles.extend(name.map(|name| (top.clone(), name))),
                None => {}
            }
            let has_commits = root.bundles.iter().any(|bundle| bundle.0 == *top);
            unsaved.extend(
                (has_commits && offshoot.has_large_files_since(root.made_at))
                    .then(|| top.join(b".git/lfs").to_string()),
            );
        }
        root.bundled_at = looked_at;
        Ok(unsaved)
    }

    /// Returns the bundle's name, if there was anything to put in one.
    fn bundle(&self, draft: WorkspaceId, offshoot: &Offshoot<'_>) -> Result<Option<String>> {
        let (keepsakes, name) = (self.draft_keepsakes(draft), format!("{:08x}.bundle", ids::random() as u32));
        let file = keepsakes.join(&name);
        create_private_folder(&keepsakes)?;
        let commits = offshoot.bundle(&file)?;
        if commits > 0 {
            File::open(&file).and_then(|bundle| bundle.sync_all()).doing("sync", &file)?;
            sync_folder(&keepsakes)?;
            let commits = count(commits as usize, "commit");
            self.home().notify(format!(
                "commits never land; {} keeps the draft's {commits}, for `git fetch`",
                printable_path(&file)
            ));
        }
        Ok((commits > 0).then_some(name))
    }
}
