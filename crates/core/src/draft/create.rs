//! Makes a draft. Until its last commit, a draft is only something to be cleared away.

use std::path::Path;
use std::sync::Arc;

use backtrail_snapshot::git::DOT_GIT;
use backtrail_snapshot::os::{self, Stat};
use backtrail_snapshot::tree::{Entry, Node};
use backtrail_snapshot::{RelPath, printable};
use backtrail_store::{Commit, FileLock, LockMode, ObjectId, Staging};
use schemars::JsonSchema;
use serde::Serialize;

use super::copying::{CopiedRoot, Copying, copy_plainly};
use super::{Backend, Capability, Draft, DraftEvent, DraftSeed, DraftState, lock_name, pointers};
use crate::error::IoContext;
use crate::ledger::{DraftRecord, DraftRoot, Folders, Role, RootWorkspaces};
use crate::operation::{Earlier, Operation};
use crate::provenance::Provenance;
use crate::settings::ExtraRoot;
use crate::{Checkpoint, Code, Error, Phase, Result, Timestamp, Trigger, Workspace, WorkspaceId};

const MOST_LEFT_OUT: usize = 100;
const FIRST_PORT: u16 = 20_000;
const PORT_BLOCKS: u16 = 1000;
const PORTS_PER_BLOCK: u16 = 10;

/// A request for a draft.
#[derive(Clone, Debug, Default)]
pub struct NewDraft {
    /// What to call it.
    pub label: Option<String>,
    /// What it starts from.
    pub seed: DraftSeed,
    /// The draft to copy instead of trunk. The new one lands in trunk all the same.
    pub from: Option<String>,
    /// Brings generated trees along even if that means copying them.
    pub with_generated: bool,
    /// Uses this backend or none.
    pub backend: Option<String>,
    /// What the backend must be good for, beyond what every draft needs.
    pub required: Vec<Capability>,
    /// Lets the set-up command write to this process's standard error.
    pub show_setup: bool,
    /// Makes a retry return the first draft.
    pub operation_key: Option<String>,
}

/// A draft that has just been made.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CreatedDraft {
    /// The draft.
    pub draft: Draft,
    /// Its first checkpoint.
    pub checkpoint: Checkpoint,
    /// What in it still leads to trunk, which roots are withheld, and a set-up command that failed.
    pub warnings: Vec<String>,
}

/// A root that is ready to be recorded.
pub(super) struct Ready {
    pub checkpoint: Checkpoint,
    pub copied: CopiedRoot,
}

impl Workspace {
    /// Makes a draft of trunk. A named Run moves into it; otherwise it gets a Run of its own.
    pub fn create_draft(&self, request: &NewDraft) -> Result<CreatedDraft> {
        let asked =
            ("draft", &request.label, request.seed, &request.from, request.with_generated, &request.backend);
        let Some(operation) = Operation::new(self, request.operation_key.as_deref(), &asked)? else {
            return self.create_new_draft(request);
        };
        let _one_at_a_time = self.project.lock("keyed-drafts", LockMode::Exclusive)?;
        if let Some(Earlier { checkpoint: Some(first), made: Some(id), .. }) =
            operation.earlier(self.ledger())?
        {
            return Ok(CreatedDraft {
                draft: self.draft(&WorkspaceId(id).to_string())?,
                checkpoint: self.ledger().checkpoint(first)?,
                warnings: Vec::new(),
            });
        }
        let created = self.create_new_draft(request)?;
        self.project
            .write(|ledger| operation.record_made(ledger, Some(created.checkpoint.id), created.draft.id.0))?;
        Ok(created)
    }

    fn create_new_draft(&self, request: &NewDraft) -> Result<CreatedDraft> {
        self.home().refuse_inside_draft("make a draft")?;
        self.clear_half_made_drafts()?;
        self.check_label(request.label.as_deref(), None)?;
        let parent = request.from.as_deref().map(|name| self.lock_draft(name)).transpose()?;
        let parent_record = parent.as_ref().map(|parent| &parent.0);
        let trunk = self.trunk()?;
        trunk.check_seed(request, parent_record)?;
        let run = self.run_to_pin(parent_record.map(|parent| parent.id))?;
        let _objects_stay = self.project.hold_objects()?;
        let source = parent_record.map_or_else(|| trunk.root().to_owned(), |parent| parent.roots[0].copy());
        let place = trunk.make_draft_place(trunk.root())?;
        let backend =
            self.home().select_backend(&source, &place, &request.required, request.backend.as_deref())?;
        let (mut record, own) = trunk.begin_draft(request, parent_record, &place, &*backend)?;
        record.holder = run.or(record.holder);
        let made = trunk.make_draft(&mut record, parent_record);
        drop((own, parent));
        let (checkpoint, mut warnings) = made.inspect_err(|_| drop(self.clear_half_made_drafts_quietly()))?;
        warnings.extend(self.run_setup(&record, request.show_setup, warnings.is_empty()));
        let draft = self.describe_draft(&record)?;
        self.home().tell(&DraftEvent::Spawned(draft.clone()));
        Ok(CreatedDraft { draft, checkpoint, warnings })
    }

    /// Whether the workspace is a repository with a commit, which a clean draft needs.
    pub fn has_commit(&self) -> Result<bool> {
        let objects = Staging::scratch(self.project.store());
        let top = Node::load(&objects, self.lock()?.look(&objects)?.tree)?;
        Ok(top.get(DOT_GIT).and_then(Entry::as_repository).is_some_and(|state| state.head.commit.is_some()))
    }

    fn check_seed(&self, request: &NewDraft, parent: Option<&DraftRecord>) -> Result<()> {
        parent.map_or(Ok(()), DraftRecord::ensure_usable)?;
        match request.seed {
            DraftSeed::Clean | DraftSeed::Fresh if parent.is_some() => Err(Error::new(
                Code::InvalidArgument,
                "a draft of a draft starts from that draft's files",
                "leave out --clean and --fresh, or --from",
            )),
            DraftSeed::Clean if !self.has_commit()? => Err(Error::new(
                Code::FailedPrecondition,
                "a clean draft starts from a commit, and this folder has none",
                "commit first, or leave out --clean",
            )),
            _ => Ok(()),
        }
    }

    /// Records what is about to be made, so that it can be cleared away.
    fn begin_draft(
        &self,
        request: &NewDraft,
        parent: Option<&DraftRecord>,
        place: &Path,
        backend: &dyn Backend,
    ) -> Result<(DraftRecord, FileLock)> {
        let mut extras = self.extra_roots()?;
        extras.retain(|extra| extra.settings.draft.is_copied());
        let places =
            extras.iter().map(|extra| self.make_draft_place(&extra.path)).collect::<Result<Vec<_>>>()?;
        self.project.write(|ledger| {
            self.check_label(request.label.as_deref(), None)?;
            let (id, now) = (ledger.next_workspace_id()?, Timestamp::now());
            let own = self.project.lock(&lock_name(id), LockMode::Exclusive)?;
            let stem = format!("{}-{id}", folder_name(request.label.as_deref().unwrap_or("draft")));
            let root =
                |name: &str, original: &Path, copy: &Path, backend: &str, from: Option<WorkspaceId>| {
                    let workspace =
                        from.map(|_| ledger.add_workspace(name, copy, Role::Draft)).transpose()?;
                    Ok::<_, Error>(DraftRoot {
                        name: name.to_owned(),
                        original: RelPath::from_top(original),
                        copy: RelPath::from_top(copy),
                        backend: backend.to_owned(),
                        mechanism: String::new(),
                        identity: None,
                        made_at: 0,
                        bundled_at: 0,
                        workspaces: from
                            .zip(workspace)
                            .map(|(original, copy)| RootWorkspaces { original, copy: copy.id }),
                        first_base: None,
                        forks: Vec::new(),

                        finished_as: None,
                        bundles: Vec::new(),
                    })
                };
            let mut roots = vec![root("", self.root(), &place.join(&stem), backend.id(), Some(self.id()))?];
            for (position, (extra, place)) in extras.iter().zip(&places).enumerate() {
                let copy = place.join(format!("{stem}.{}-{}", position + 1, folder_name(&extra.name)));
                let backend = self.home().select_backend(&extra.path, place, &[], None);
                let backend = backend.as_ref().map_or("", |backend| backend.id());
                roots.push(root(&extra.name, &extra.path, &copy, backend, self.workspace_of(extra)?)?);
            }
            let record = DraftRecord {
                id,
                label: request.label.clone(),
                trunk: self.id(),
                parent: parent.map(|parent| parent.id),
                seed: parent.map_or(request.seed, |parent| parent.seed),
                with_generated: request.with_generated || parent.is_some_and(|parent| parent.with_generated),
                synced: parent.is_some_and(|parent| parent.synced),
                state: DraftState::Active,
                folders: Folders::Making,
                holder: Some(ledger.workspace(id)?.own_run),
                port: self.free_port(id)?,
                created_at: now,
                focused_at: now,
                finished_at: None,
                reason: None,
                left_out: Vec::new(),
                roots,
            };
            ledger.put_draft(&record).map(|()| (record, own))
        })
    }

    /// The workspace through which an extra root is written, if it lands.
    fn workspace_of(&self, extra: &ExtraRoot) -> Result<Option<WorkspaceId>> {
        let (ledger, workspaces) = (self.ledger(), self.ledger().workspaces()?);
        let known =
            workspaces.into_iter().find(|known| known.role == Role::ExtraRoot && known.root() == extra.path);
        let found =
            || known.map_or_else(|| ledger.add_workspace(&extra.name, &extra.path, Role::ExtraRoot), Ok);
        Ok(extra.lands().then(found).transpose()?.map(|workspace| workspace.id))
    }

    /// Spread by the project's name, so that drafts of different projects seldom meet either.
    pub(super) fn free_port(&self, id: WorkspaceId) -> Result<u16> {
        let digest = ObjectId::of(format!("{}/{id}", self.project.name()).as_bytes());
        let first = u16::from_le_bytes([digest.as_bytes()[0], digest.as_bytes()[1]]) % PORT_BLOCKS;
        let taken: Vec<_> = self
            .ledger()
            .drafts()?
            .iter()
            .filter(|draft| draft.is_active() && draft.id != id)
            .map(|draft| draft.port)
            .collect();
        let mut ports =
            (first..first + PORT_BLOCKS).map(|block| FIRST_PORT + block % PORT_BLOCKS * PORTS_PER_BLOCK);
        ports.find(|port| !taken.contains(port)).ok_or_else(|| {
            Error::new(
                Code::ResourceExhausted,
                format!("a project can have {PORT_BLOCKS} open drafts"),
                "apply or abandon some",
            )
        })
    }

    fn make_draft(
        &self,
        record: &mut DraftRecord,
        parent: Option<&DraftRecord>,
    ) -> Result<(Checkpoint, Vec<String>)> {
        let objects = Staging::new(self.project.store(), self.project.settings().quotas());
        let (mut ready, mut warnings) = (Vec::new(), Vec::new());
        for position in 0..record.roots.len() {
            let root = &record.roots[position];
            let inherited = parent
                .and_then(|parent| parent.roots.iter().find(|own| own.name == root.name && own.exists()));
            match self.make_root(&objects, record, root, inherited) {
                Ok(made) => {
                    record.roots[position].first_base =
                        made.as_ref().and_then(|made| made.checkpoint.draft_base);
                    if let Some(((parent, inherited), made)) = parent.zip(inherited).zip(made.as_ref()) {
                        let fork = self.fork_point(&objects, parent, record.id, &made.checkpoint)?;
                        let root = &mut record.roots[position];
                        root.first_base = inherited.first_base;
                        root.forks = [&inherited.forks[..], &[fork]].concat();
                        let landings = self.ledger().landings(Some(made.copied.origin.workspace_id))?;
                        self.project.write_unsynced(|ledger| {
                            landings.iter().try_for_each(|landing| {
                                ledger.add_landing(made.checkpoint.workspace_id, landing)
                            })
                        })?;
                    }
                    record.roots[position].note_made(made.as_ref())?;
                    ready.extend(made);
                }
                Err(error) if position == 0 || error.code == Code::ResourceExhausted => return Err(error),
                Err(error) => {
                    warnings.push(format!(
                        "the root {} is withheld, because it could not be copied: {error}",
                        printable(&root.name)
                    ));
                    self.discard(root, &root.copy())?;
                    self.unregister(root)?;
                }
            }
        }
        let first = &ready[0];
        record.left_out = first.copied.left_out.iter().take(MOST_LEFT_OUT).cloned().collect();
        warnings.extend(pointers::to_trunk(&objects, self, &record.roots[0].copy(), first)?);
        self.record_draft(&objects, record, &ready)?;
        Ok((ready.swap_remove(0).checkpoint, warnings))
    }

    /// Copies one root, from the parent's copy if there is one. A root that never lands gets no checkpoint.
    fn make_root(
        &self,
        objects: &Staging<'_>,
        record: &DraftRecord,
        root: &DraftRoot,
        parent: Option<&DraftRoot>,
    ) -> Result<Option<Ready>> {
        let backend = self.backend_of(root)?;
        let Some(RootWorkspaces { original, copy }) = root.workspaces else {
            return copy_plainly(
                self.home(),
                &*backend,
                &parent.map_or_else(|| root.original(), DraftRoot::copy),
                &root.copy(),
            )
            .map(|()| None);
        };
        let parent = parent.and_then(|parent| parent.workspaces).map(|workspaces| workspaces.copy);
        let (source, copy) = (self.sibling(parent.unwrap_or(original))?, self.sibling(copy)?);
        let seed = if parent.is_none() && root.name.is_empty() { record.seed } else { DraftSeed::Copy };
        let with_generated = record.with_generated || parent.is_some();
        let copied =
            Copying { source: &source, copy: &copy, objects, backend: &*backend, seed, with_generated }
                .run()?;
        let base = match copied.origin.draft_base.filter(|_| parent.is_some()) {
            Some(inherited) => inherited,
            None if seed == DraftSeed::Fresh => copied.origin.tree,
            None => copied.scanned.tree.id,
        };
        let provenance = Provenance {
            draft_base: Some(base),
            ..Provenance::new(copy.run().id, Trigger::Fork, Phase::After)
        };
        let checkpoint = provenance.describe(objects, copy.id(), copy.root(), copied.scanned.tree, None)?;
        Ok(Some(Ready {
            checkpoint: Checkpoint { parent_checkpoint_id: Some(copied.origin.id), ..checkpoint },
            copied,
        }))
    }

    pub(super) fn backend_of(&self, root: &DraftRoot) -> Result<Arc<dyn Backend>> {
        self.home().backend(&root.backend).ok_or_else(|| {
            Error::new(
                Code::Unavailable,
                format!("the backend \"{}\" is not registered", printable(&root.backend)),
                "use the program that made the draft",
            )
        })
    }

    /// The commit that makes a draft's folders count.
    pub(super) fn record_draft(
        &self,
        objects: &Staging<'_>,
        record: &mut DraftRecord,
        ready: &[Ready],
    ) -> Result<()> {
        self.register_draft(record)?;
        record.folders = Folders::Present;
        let ledger = self.ledger();
        objects.commit(Commit::durable(self.project.settings().quotas()), || {
            for Ready { checkpoint, copied } in ready {
                let Checkpoint { id, run_id, workspace_id, .. } = *checkpoint;
                ledger.add_checkpoint(checkpoint)?;
                ledger.set_head(workspace_id, id)?;
                ledger.move_cursor(run_id, workspace_id, ledger.cursor(run_id, workspace_id)?, id)?;
                self.sibling(workspace_id)?.cache().edit(&copied.scanned.cache_edits)?;
            }
            self.pin_holder(record)
        })
    }
}

impl DraftRoot {
    pub(super) fn note_made(&mut self, made: Option<&Ready>) -> Result<()> {
        let copy = self.copy();
        self.identity = Some(Stat::of_path(&copy).doing("read", &copy)?.identity());
        self.mechanism = made.map(|made| made.copied.mechanism.clone()).unwrap_or_default();
        self.made_at = os::now();
        Ok(())
    }
}

/// A label as part of a path that no shell or build tool stumbles over.
fn folder_name(label: &str) -> String {
    let name: String = label
        .chars()
        .map(|character| if character.is_ascii_alphanumeric() { character } else { '-' })
        .take(40)
        .collect();
    Some(name.trim_matches('-')).filter(|name| !name.is_empty()).unwrap_or("draft").to_owned()
}
