//! Apply and sync: the same write, in opposite directions.

use backtrail_snapshot::diff::changed_paths;
use backtrail_snapshot::plan::{Move, Style};
use backtrail_snapshot::tree::{Lookup, Node, TreeId, graft, lookup};
use backtrail_snapshot::{PathSet, printable};
use backtrail_store::{Commit, FileLock, Quotas, Staging};
use serde::Serialize;

use super::base::{changed_files, recorded_base, unresolved};
use super::{DraftEvent, DraftSeed, DraftState};
use crate::ledger::{DraftRecord, DraftRoot, Landing, RootWorkspaces};
use crate::locked::Sight;
use crate::provenance::Provenance;
use crate::restore::{Intent, named_although_ignored};
use crate::{
    Checkpoint, Code, Conflict, Error, Phase, Restore, Restored, Result, Target, TransactionKind, Trigger,
    Workspace, WorkspaceId,
};

/// A build can leave thousands of ignored files, and nobody reads such a list.
pub const MOST_LEFT_ALONE: usize = 100;

/// Whose version a sync keeps where lines cannot be merged or marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// The draft's.
    Ours,
    /// Trunk's.
    Theirs,
}

/// An apply or a sync, during which nobody else changes the draft's record.
pub struct Transfer {
    record: DraftRecord,
    request: Restore,
    /// The workspace that the first root is written to, as the Run that asked.
    pub destination: Workspace,
    own: FileLock,
}

/// One root's part of a transfer.
pub struct Crossing {
    pub into: Workspace,
    /// The other side, as it is.
    from: Checkpoint,
    draft: WorkspaceId,
    title: String,
    style: Style,
    /// Whether the draft can hold conflict markers.
    synced: bool,
    root: DraftRoot,
    trunk: Workspace,
}

impl Transfer {
    /// `None` unless `request` is an apply or a sync.
    pub fn begin(caller: &Workspace, request: &Restore) -> Result<Option<Self>> {
        let (Target::Apply { draft, .. } | Target::Sync { draft, .. }) = &request.target else {
            return Ok(None);
        };
        caller.home().refuse_inside_draft("apply or sync a draft")?;
        let (record, own) = caller.lock_draft(draft)?;
        let destination = caller.sibling(if matches!(request.target, Target::Apply { .. }) {
            record.trunk
        } else {
            record.id
        })?;
        let is_hosts = caller.span().run.is_some() && caller.run().policy.is_some();
        let destination = if is_hosts { destination.acting_as(caller.run().clone()) } else { destination };
        Ok(Some(Self { record, request: request.clone(), destination, own }))
    }

    fn is_apply(&self) -> bool {
        matches!(self.request.target, Target::Apply { .. })
    }

    fn is_whole(&self) -> bool {
        self.request.narrowed_to().is_empty()
    }

    /// Refuses what cannot be done at all.
    fn check(&self) -> Result<()> {
        self.record.ensure_usable()?;
        if !self.is_apply() && self.record.seed == DraftSeed::Fresh {
            let message = format!("the draft {} began empty, so it does not sync", self.record.name());
            return Err(Error::new(
                Code::FailedPrecondition,
                message,
                "apply it with `--overwrite` or `--skip-conflicts`",
            ));
        }
        if self.is_apply() && self.is_whole() {
            self.destination.refuse_while_in_use(&self.record)
        } else {
            Ok(())
        }
    }

    /// Looks at the side that is read from, root by root. If the write is `for_real`, that is recorded.
    pub fn crossings(&mut self, objects: &Staging<'_>, for_real: bool) -> Result<Vec<Crossing>> {
        self.check()?;
        let synced = self.record.synced;
        if for_real && !self.is_apply() && !synced {
            self.record.synced = true;
            self.destination.project.write_unsynced(|ledger| ledger.put_draft(&self.record))?;
        }
        let roots: Vec<_> = self.destination.landing_roots(&self.record)?.into_iter().cloned().collect();
        let mut crossings = Vec::new();
        for root in roots.into_iter().take(if self.is_whole() { usize::MAX } else { 1 }) {
            let [trunk, copy] = self.destination.workspaces_of(&root)?;
            let (source, into) = if self.is_apply() { (&copy, &trunk) } else { (&trunk, &copy) };
            let mut from = self.read(objects, source, for_real)?;
            let secrets = self.named_secrets(objects, &from)?;
            if !secrets.is_empty() {
                self.protect(&secrets, for_real)?;
                from = self.read(objects, &source.protecting(&secrets), for_real)?;
            }
            let (verb, style) =
                if self.is_apply() { ("apply", self.record.style()) } else { ("sync", Style::Syncing) };
            let into = if crossings.is_empty() { &self.destination } else { into }.clone();
            crossings.push(Crossing {
                into,
                from,
                draft: self.record.id,
                title: format!("{verb} draft {}", self.record.name()),
                style,
                synced,
                root,
                trunk,
            });
        }
        Ok(crossings)
    }

    fn read(&self, objects: &Staging<'_>, source: &Workspace, for_real: bool) -> Result<Checkpoint> {
        let locked = source.lock()?;
        let finishes = self.is_apply() && self.is_whole();
        if finishes {
            locked.refuse_while_others_work()?;
        }
        let provenance = Provenance::new(source.run().id, Trigger::AgentMerge, Phase::Preflight);
        let present =
            locked.observe(objects, if finishes { Sight::Everything } else { Sight::Watched }, provenance)?;
        let (now, base) = (&present.checkpoint, recorded_base(&present.checkpoint));
        let is_emptied = now.entry_count == 0 && Node::load(objects, base)?.totals().files > 0;
        if self.is_apply() && is_emptied && self.record.seed != DraftSeed::Fresh && !self.request.force {
            let message = format!(
                "a folder of the draft {} holds no files any more; trunk was not touched",
                self.record.name()
            );
            let hint = "`backtrail rewind` in it brings them back; to delete them all in trunk too, add `--overwrite`";
            return Err(Error::new(Code::FailedPrecondition, message, hint));
        }
        if for_real {
            locked.commit(objects, &present, Quotas::WAIVED)?;
        }
        Ok(present.checkpoint)
    }

    /// The patterns for the secrets that the request names, which cannot be written unless they are stored.
    fn named_secrets(&self, objects: &Staging<'_>, from: &Checkpoint) -> Result<Vec<String>> {
        let mut patterns = Vec::new();
        for path in self.request.narrowed_to() {
            if matches!(lookup(objects, from.tree, path)?, Lookup::Unknown(at, excluded) if at == *path && excluded.cause.is_secret())
            {
                patterns.push(path.to_pattern());
            }
        }
        Ok(patterns)
    }

    fn protect(&mut self, patterns: &[String], for_real: bool) -> Result<()> {
        if for_real {
            self.destination.project.settings_file().protect(patterns, true)?;
        }
        let tense = if for_real { "is" } else { "would be" };
        let notice = format!(
            "{} {tense} stored from now on, as by `backtrail protect`, so that this can be undone",
            printable(&patterns.join(", "))
        );
        self.destination.home().notify(notice);
        self.destination = self.destination.protecting(patterns);
        Ok(())
    }

    /// Notes what has landed, or finishes the draft if all of it has.
    pub fn conclude(
        mut self,
        objects: &Staging<'_>,
        crossings: &[Crossing],
        mut restored: Restored,
    ) -> Result<Restored> {
        let (workspace, mut events) = (self.destination.clone(), Vec::new());
        if let Target::Apply { discard_unsaved, .. } = self.request.target
            && restored.confirmed
            && self.record.is_active()
        {
            let finishes = self.is_whole() && restored.preview.conflicts.is_empty();
            let concluded = match crossings {
                [] => self.catch_up(&restored, finishes, discard_unsaved),
                _ => self.note_landings(objects, crossings, &restored, finishes).and_then(|()| {
                    let recorded: Vec<_> = crossings.iter().map(|crossing| crossing.from.clone()).collect();
                    if finishes {
                        workspace.finish_draft(
                            objects,
                            &mut self.record,
                            DraftState::Applied,
                            &recorded,
                            discard_unsaved,
                        )
                    } else {
                        Ok(())
                    }
                }),
            };
            if let Err(error) = concluded {
                workspace.home().notify(format!("the files have landed, but the draft stays open: {error}"));
                self.record = workspace.draft_record(&self.record.id.to_string()).unwrap_or(self.record);
            }
            events.extend((!restored.replayed).then_some(DraftEvent::Applied as fn(_) -> _));
            events.extend((!self.record.is_active()).then_some(DraftEvent::Discarded as fn(_) -> _));
        }
        restored.draft = workspace.describe_draft(&self.record).ok();
        drop(self.own);
        restored
            .draft
            .iter()
            .for_each(|draft| events.iter().for_each(|event| workspace.home().tell(&event(draft.clone()))));
        Ok(restored)
    }

    /// Finishes a draft whose apply was made by an earlier attempt, unless either side has moved on.
    fn catch_up(&mut self, restored: &Restored, finishes: bool, discard_unsaved: bool) -> Result<()> {
        let workspace = &self.destination;
        let newest = workspace.ledger().last_finished_step(workspace.id())?.map(|step| step.id());
        if !finishes || newest != restored.transaction.as_ref().map(|step| step.id) {
            return Ok(());
        }
        let objects = Staging::scratch(workspace.project.store());
        let recorded = workspace.record_draft_roots(&self.record)?;
        let is_as_applied =
            workspace.last_checkpoint(&self.record.roots[0])?.id == restored.preview.target_checkpoint_id;
        if is_as_applied {
            workspace.finish_draft(
                &objects,
                &mut self.record,
                DraftState::Applied,
                &recorded,
                discard_unsaved,
            )
        } else {
            Ok(())
        }
    }

    /// For the draft, unless that is `finished`, and for its open relatives, which share some of its changes.
    fn note_landings(
        &mut self,
        objects: &Staging<'_>,
        crossings: &[Crossing],
        restored: &Restored,
        finished: bool,
    ) -> Result<()> {
        let (ledger, step) = (self.destination.ledger(), restored.transaction.as_ref().map(|step| step.id));
        let skipped: PathSet = restored.preview.conflicts.iter().map(|conflict| &conflict.path).collect();
        let (paths, mut noted) = (PathSet::filter(self.request.narrowed_to()), Vec::new());
        for crossing in crossings {
            if !finished {
                let live = ledger.head(crossing.into.id())?.map_or_else(TreeId::empty, |head| head.tree);
                let (landing, _) = crossing.landing(objects, &self.request, live)?;
                noted.push((
                    crossing.from.workspace_id,
                    landing.base,
                    crossing.trunk.landable(objects, &landing)?.target,
                    Vec::new(),
                ));
            }
            for other in
                ledger.drafts()?.iter().filter(|other| other.is_active() && other.id != self.record.id)
            {
                let root = other.roots.iter().find(|root| root.name == crossing.root.name);
                let shared = root.and_then(|root| {
                    root.workspaces.zip(root.shared_with(other.id, (&crossing.root, self.record.id)))
                });
                if let Some((workspaces, fork)) = shared {
                    let revised = changed_files(objects, fork.to, crossing.from.tree)?
                        .intersection(&changed_files(objects, fork.from, fork.to)?);
                    noted.push((workspaces.copy, fork.from, fork.to, revised.paths()));
                }
            }
        }
        let mut landings = Vec::new();
        for (copy, from, all, revised) in noted {
            let (to, base) = (
                graft(objects, from, all, &paths, &skipped)?,
                ledger.head(copy)?.and_then(|head| head.draft_base),
            );
            landings.extend(
                base.filter(|_| to != from)
                    .map(|base| (copy, Landing { step, undone: false, base, from, to, revised })),
            );
        }
        if !landings.is_empty() {
            objects.commit(Commit::durable(Quotas::WAIVED), || {
                landings.iter().try_for_each(|(copy, landing)| ledger.add_landing(*copy, landing))
            })?;
        }
        Ok(())
    }
}

impl Crossing {
    /// What to do to the receiving side, which is taken to be as in `start`.
    pub fn intent(&self, objects: &Staging<'_>, request: &Restore, start: &Checkpoint) -> Result<Intent> {
        let kind = if self.style == Style::Syncing { TransactionKind::Sync } else { TransactionKind::Apply };
        let mut intent =
            Intent { draft: Some(self.draft), ..Intent::new(kind, self.title.clone(), self.from.clone()) };
        if kind == TransactionKind::Sync {
            let base = self.trunk.effective_base(objects, start, self.from.tree)?;
            let carrying = self.carrying(objects, request, base)?;
            intent.conflicts = self.unresolved(
                objects,
                base,
                start.tree,
                &changed_paths(objects, base, self.from.tree)?.intersection(&carrying.paths),
            )?;
            intent.moves.push(Move {
                except: intent.conflicts.iter().map(|conflict| &conflict.path).collect(),
                ..carrying
            });
            intent.base_sources = vec![
                (base, PathSet::everything().clone()),
                (self.from.tree, PathSet::filter(request.narrowed_to())),
            ];
        } else {
            let (landing, conflicts) = self.landing(objects, request, start.tree)?;
            self.warn_of_lost_sync(objects, &landing)?;
            (intent.moves, intent.conflicts) = (vec![landing], conflicts);
        }
        Ok(intent)
    }

    fn landing(
        &self,
        objects: &Staging<'_>,
        request: &Restore,
        live: TreeId,
    ) -> Result<(Move, Vec<Conflict>)> {
        let base = self.trunk.effective_base(objects, &self.from, live)?;
        let landing = self.carrying(objects, request, base)?;
        let conflicts = self.unresolved(objects, base, self.from.tree, &landing.paths)?;
        Ok((Move { except: conflicts.iter().map(|conflict| &conflict.path).collect(), ..landing }, conflicts))
    }

    fn unresolved(
        &self,
        objects: &Staging<'_>,
        base: TreeId,
        draft: TreeId,
        paths: &PathSet,
    ) -> Result<Vec<Conflict>> {
        if self.synced { unresolved(objects, base, draft, paths) } else { Ok(Vec::new()) }
    }

    /// To the draft's Git, what a sync brought is uncommitted, so a `git reset --hard` or a stash takes it away.
    fn warn_of_lost_sync(&self, objects: &Staging<'_>, landing: &Move) -> Result<()> {
        let Some(first) = self.root.first_base.filter(|_| self.synced) else { return Ok(()) };
        let (brought, own) = (
            changed_files(objects, first, recorded_base(&self.from))?,
            changed_files(objects, first, self.from.tree)?,
        );
        let changed = changed_files(objects, landing.base, self.trunk.landable(objects, landing)?.target)?;
        let reverted: Vec<_> = changed
            .intersection(&brought)
            .paths()
            .into_iter()
            .filter(|path| !own.covers(path.as_bytes()))
            .collect();
        if let [path, others @ ..] = &reverted[..] {
            let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
            self.trunk.home().notify(format!("in {path}{more}, the draft takes back what a sync had brought from trunk, perhaps by a `git reset` or a stash"));
        }
        Ok(())
    }

    fn carrying(&self, objects: &Staging<'_>, request: &Restore, base: TreeId) -> Result<Move> {
        for path in request.narrowed_to() {
            match [lookup(objects, base, path)?, lookup(objects, self.from.tree, path)?] {
                [Lookup::Absent, Lookup::Absent] => {
                    return Err(Error::new(
                        Code::NotFound,
                        format!("{path} is not in the draft, and never was"),
                        "`backtrail draft status` lists its changes",
                    ));
                }
                [_, Lookup::Unknown(at, excluded)] | [Lookup::Unknown(at, excluded), Lookup::Absent] => {
                    let message = format!(
                        "{at} is not stored ({}), so a change to it could not be undone",
                        excluded.cause.reason()
                    );
                    return Err(Error::new(
                        Code::FailedPrecondition,
                        message,
                        "make the change by hand, or have it stored with `backtrail protect` or a higher max_file_size",
                    ));
                }
                _ => {}
            }
        }
        let named = named_although_ignored(objects, request, self.from.tree)?;
        Ok(Move {
            paths: PathSet::filter(request.narrowed_to()),
            named,
            ..Move::whole(base, self.from.tree, self.style)
        })
    }
}

impl Workspace {
    /// The draft's roots that land by today's settings, its own first. One whose copy is missing is withheld.
    pub(super) fn landing_roots<'a>(&self, record: &'a DraftRecord) -> Result<Vec<&'a DraftRoot>> {
        let extras =
            if record.roots.len() > 1 { self.sibling(record.trunk)?.extra_roots()? } else { Vec::new() };
        let lands = |root: &&DraftRoot| {
            let is_wanted = extras.iter().any(|extra| extra.lands() && extra.path == root.original());
            let problem = if is_wanted {
                "is withheld, because its copy is missing"
            } else {
                "does not land, because the settings no longer say so"
            };
            if root.workspaces.is_some() && !(is_wanted && root.exists()) && record.has(&record.roots[0]) {
                self.home().notify(format!("the root {} {problem}", printable(&root.name)));
            }
            root.workspaces.is_some() && is_wanted && root.exists()
        };
        Ok([&record.roots[0]].into_iter().chain(record.roots[1..].iter().filter(lands)).collect())
    }

    /// The workspaces of a root that lands: the original's, and the copy's.
    pub(super) fn workspaces_of(&self, root: &DraftRoot) -> Result<[Self; 2]> {
        let RootWorkspaces { original, copy } = root.workspaces.expect("a root that lands has workspaces");
        Ok([self.sibling(original)?, self.sibling(copy)?])
    }

    /// The newest checkpoint of the very folder that was made, whatever has been put at its path since.
    pub(super) fn last_checkpoint(&self, root: &DraftRoot) -> Result<Checkpoint> {
        let ([_, copy], fingerprint) =
            (self.workspaces_of(root)?, root.identity.map(|identity| identity.to_string()));
        self.ledger().last_checkpoint_of_folder(copy.id(), &fingerprint.unwrap_or_default())?.ok_or_else(
            || Error::new(Code::NotFound, "the draft's checkpoints have been pruned", "make a new draft"),
        )
    }
}
