//! Apply and sync: the same write, in opposite directions.

use backtrail_snapshot::plan::{Move, Style};
use backtrail_snapshot::tree::{Lookup, TreeId, graft, lookup};
use backtrail_snapshot::{PathSet, RelPath, printable};
use backtrail_store::{FileLock, Quotas, Staging};
use serde::Serialize;

use super::base::{recorded_base, unresolved};
use super::copying::Landmarks;
use super::{DraftEvent, DraftSeed, DraftState};
use crate::ledger::{DraftRecord, DraftRoot, Landing};
use crate::locked::Sight;
use crate::provenance::Provenance;
use crate::restore::{Intent, named_although_ignored};
use crate::{
    Checkpoint, Code, Error, Phase, Restore, Restored, Result, Target, TransactionKind, Trigger, Workspace,
    WorkspaceId,
};

/// A build can leave thousands of ignored files, and nobody reads such a list.
pub const MOST_LEFT_ALONE: usize = 100;

/// Whose version a sync keeps where lines cannot be merged or marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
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
    root: DraftRoot,
    trunk: Workspace,
}

impl Transfer {
    /// `None` unless `request` is an apply or a sync.
    pub fn begin(caller: &Workspace, request: &Restore) -> Result<Option<Self>> {
        let (name, verb) = match &request.target {
            Target::Apply { draft, .. } => (draft, "apply"),
            Target::Sync { draft, .. } => (draft, "sync"),
            _ => return Ok(None),
        };
        caller.home().refuse_inside_draft(&format!("{verb} a draft"))?;
        let (record, own) = caller.lock_draft(name)?;
        let destination = caller.sibling(if verb == "apply" { record.trunk } else { record.id })?;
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
                if self.is_apply() { ("apply", self.record.style(&root)) } else { ("sync", Style::Syncing) };
            let into = if crossings.is_empty() { &self.destination } else { into }.clone();
            crossings.push(Crossing {
                into,
                from,
                draft: self.record.id,
                title: format!("{verb} draft {}", self.record.name()),
                style,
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
        let is_emptied = now.entry_count == 0
            && base != now.tree
            && Landmarks::of(objects, now.tree)?.repositories.is_empty();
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
                _ if finishes => {
                    let trees: Vec<_> = crossings
                        .iter()
                        .map(|crossing| (crossing.from.workspace_id, crossing.from.tree))
                        .collect();
                    workspace.finish_draft(
                        objects,
                        &mut self.record,
                        DraftState::Applied,
                        &trees,
                        discard_unsaved,
                    )
                }
                _ => self.note_landings(objects, crossings, &restored),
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
        let trees = workspace.record_draft_roots(&self.record)?;
        let is_as_applied =
            workspace.last_checkpoint(&self.record.roots[0])?.id == restored.preview.target_checkpoint_id;
        if is_as_applied {
            workspace.finish_draft(&objects, &mut self.record, DraftState::Applied, &trees, discard_unsaved)
        } else {
            Ok(())
        }
    }

    fn note_landings(
        &mut self,
        objects: &Staging<'_>,
        crossings: &[Crossing],
        restored: &Restored,
    ) -> Result<()> {
        let skipped: PathSet = restored.preview.conflicts.iter().map(|conflict| &conflict.path).collect();
        for crossing in crossings {
            let live =
                crossing.into.ledger().head(crossing.into.id())?.map_or_else(TreeId::empty, |head| head.tree);
            let (landing, _) = crossing.landing(objects, &self.request, live)?;
            let landed = crossing.trunk.landable(objects, &landing)?.target;
            let to = graft(objects, landing.base, landed, PathSet::everything(), &skipped)?;
            let step = restored.transaction.as_ref().map(|step| step.id);
            let root = self
                .record
                .roots
                .iter_mut()
                .filter(|root| root.copy == crossing.root.copy && to != landing.base);
            root.for_each(|root| {
                root.landings.push(Landing {
                    step,
                    base: recorded_base(&crossing.from),
                    from: landing.base,
                    to,
                })
            });
        }
        objects.commit(backtrail_store::Commit::durable(Quotas::WAIVED), || {
            self.destination.ledger().put_draft(&self.record)
        })
    }
}

impl Crossing {
    /// What to do to the receiving side, which is taken to be as in `start`.
    pub fn intent(&self, objects: &Staging<'_>, request: &Restore, start: &Checkpoint) -> Result<Intent> {
        let kind = if self.style == Style::Syncing { TransactionKind::Sync } else { TransactionKind::Apply };
        let mut intent =
            Intent { draft: Some(self.draft), ..Intent::new(kind, self.title.clone(), self.from.clone()) };
        if kind == TransactionKind::Sync {
            let base = self.trunk.effective_base(objects, start, &self.root.landings, self.from.tree)?;
            intent.moves.push(self.carrying(objects, request, base)?);
            intent.base_sources = vec![
                (base, PathSet::everything().clone()),
                (self.from.tree, PathSet::filter(request.narrowed_to())),
            ];
        } else {
            let (landing, conflicts) = self.landing(objects, request, start.tree)?;
            (intent.moves, intent.conflicts) = (vec![landing], conflicts);
        }
        Ok(intent)
    }

    fn landing(
        &self,
        objects: &Staging<'_>,
        request: &Restore,
        live: TreeId,
    ) -> Result<(Move, Vec<crate::Conflict>)> {
        let base = self.trunk.effective_base(objects, &self.from, &self.root.landings, live)?;
        let landing = self.carrying(objects, request, base)?;
        let conflicts = unresolved(objects, base, self.from.tree, &landing.paths)?;
        Ok((Move { except: conflicts.iter().map(|conflict| &conflict.path).collect(), ..landing }, conflicts))
    }

    fn carrying(&self, objects: &Staging<'_>, request: &Restore, base: TreeId) -> Result<Move> {
        let is_absent = |path: &RelPath| {
            Ok::<_, Error>(
                [lookup(objects, base, path)?, lookup(objects, self.from.tree, path)?]
                    == [Lookup::Absent, Lookup::Absent],
            )
        };
        for path in request.narrowed_to() {
            if is_absent(path)? {
                return Err(Error::new(
                    Code::NotFound,
                    format!("{path} is not in the draft, and never was"),
                    "`backtrail draft status` lists its changes",
                ));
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
            let is_wanted = root.workspaces.is_some()
                && extras.iter().any(|extra| extra.lands() && extra.path == root.original());
            if is_wanted && !root.exists() && record.roots[0].exists() {
                self.home().notify(format!(
                    "the root {} is withheld, because its copy is missing",
                    printable(&root.name)
                ));
            }
            is_wanted && root.exists()
        };
        Ok([&record.roots[0]].into_iter().chain(record.roots[1..].iter().filter(lands)).collect())
    }

    /// The workspaces of a root that lands: the original's, and the copy's.
    pub(super) fn workspaces_of(&self, root: &DraftRoot) -> Result<[Self; 2]> {
        let [trunk, copy] = root.workspaces.expect("a root that lands has workspaces");
        Ok([self.sibling(trunk)?, self.sibling(copy)?])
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
