//! Turns a request into the moves that the planner makes.

use backtrail_snapshot::diff::{changed_paths, changes, differences};
use backtrail_snapshot::plan::{Conflict, LeftAlone, LeftAloneKind, Move, Style};
use backtrail_snapshot::tree::{Entry, Lookup, TreeId, lookup};
use backtrail_snapshot::{PathSet, RelPath, printable};
use backtrail_store::Staging;

use super::history::History;
use super::{Restore, Target};
use crate::ledger::Step;
use crate::names::Named;
use crate::text::title_from;
use crate::{
    Checkpoint, Code, Error, RecoveryLevel, Result, Status, StepId, TransactionKind, Workspace, WorkspaceId,
};

/// What a write sets out to do.
pub(crate) struct Intent {
    pub kind: TransactionKind,
    pub title: String,
    pub moves: Vec<Move>,
    /// The checkpoint that the last move aims for.
    pub target: Checkpoint,
    pub level: RecoveryLevel,
    pub reverses: Vec<StepId>,
    pub resumes: Vec<StepId>,
    /// What is known to stay before anything is planned.
    pub left_alone: Vec<LeftAlone>,
    /// And what is known to stand in the way.
    pub conflicts: Vec<Conflict>,
    /// Whether nobody asked for it.
    pub automatic: bool,
    /// The draft that is applied or synced.
    pub draft: Option<WorkspaceId>,
    /// In a draft, the trees from which its base takes these paths, in order.
    pub base_sources: Vec<(TreeId, PathSet)>,
}

impl Intent {
    /// With nothing to do yet.
    pub fn new(kind: TransactionKind, title: String, target: Checkpoint) -> Self {
        Self {
            kind,
            title,
            moves: Vec::new(),
            level: target.recovery_level,
            target,
            reverses: Vec::new(),
            resumes: Vec::new(),
            left_alone: Vec::new(),
            conflicts: Vec::new(),
            automatic: false,
            draft: None,
            base_sources: Vec::new(),
        }
    }

    /// For a workspace that is taken to hold `start`.
    pub fn of(
        workspace: &Workspace,
        objects: &Staging<'_>,
        request: &Restore,
        start: TreeId,
    ) -> Result<Self> {
        let paths = PathSet::filter(request.narrowed_to());
        let mut history = History::new(workspace, objects, request, &paths, start);
        let (steps, nothing) = match &request.target {
            Target::Rewind(name) => {
                let mut intent = Self::rewinding(objects, workspace.checkpoint(name)?, request, start)?;
                let base = intent.target.draft_base.filter(|_| intent.target.workspace_id == workspace.id());
                intent.base_sources.extend(base.map(|base| (base, paths.clone())));
                return Ok(intent);
            }
            Target::Apply { .. } | Target::Sync { .. } => unreachable!("a transfer has its own intent"),
            Target::Undo(None) if !paths.is_everything() => {
                (history.next_to_undo()?, "there is no step to undo at that path")
            }
            Target::Undo(None) => (history.next_to_undo()?, "there is no step to undo"),
            Target::Redo => {
                (history.next_to_redo()?, "there is no undo to redo, or a new step has been made since")
            }
            Target::Undo(Some(name)) => {
                (named_steps(workspace, &mut history, name)?, "it holds no finished step to undo")
            }
        };
        let (Some(newest), Some(oldest)) = (steps.first(), steps.last()) else {
            return Err(Error::new(
                Code::FailedPrecondition,
                nothing,
                way_without_steps(workspace, request, start)?,
            ));
        };

        let (gaps, mut outside) =
            (workspace.gaps(), changed_outside_steps(workspace, objects, start, &paths)?);
        let accounted_for = outside.is_empty()
            && workspace
                .ledger()
                .last_finished_step(workspace.id())?
                .is_some_and(|last| last.id() == newest.id());
        if !outside.is_empty() {
            // What has been put back by hand needs no taking back.
            let unlike = changed_paths(objects, oldest.before, start)?;
            outside.retain(|left| !unlike.at(&left.path).is_empty());
        }
        if let Some(gap) = gaps.iter().rfind(|gap| gap.at > newest.transaction.updated_at).filter(|_| {
            matches!(request.target, Target::Undo(None))
                && !newest.transaction.status.is_open()
                && !accounted_for
        }) {
            let message = format!(
                "a checkpoint was missed after step {} ({}), so that may not be the latest change",
                newest.id(),
                gap.reason
            );
            let before = workspace
                .ledger()
                .checkpoint_at(workspace.whole_span(), gap.at)?
                .map_or("@".into(), |checkpoint| checkpoint.id.short());
            let hint = format!(
                "`backtrail rewind {before}` goes back to before the gap, and `backtrail undo {}` takes back that step alone",
                newest.id()
            );
            return Err(Error::new(Code::FailedPrecondition, message, hint));
        }

        let redoes = newest.transaction.kind == TransactionKind::Undo
            && newest.transaction.status == Status::Completed;
        let kind = if redoes { TransactionKind::Redo } else { TransactionKind::Undo };
        let title = match newest.transaction.turn_id.filter(
            |_| !matches!(&request.target, Target::Undo(Some(name)) if name.parse::<StepId>().is_ok()),
        ) {
            Some(turn) => format!("{kind} {turn}: {}", workspace.ledger().turn(turn)?.title),
            None if redoes => format!("{kind} {}", newest.transaction.title.trim_start_matches("undo ")),
            None => format!("{kind} {}: {}", newest.id(), newest.transaction.title),
        };
        let mut intent = Self {
            level: steps
                .iter()
                .map(|step| step.transaction.recovery_level)
                .max()
                .unwrap_or(RecoveryLevel::Complete),
            reverses: steps.iter().map(Step::id).collect(),
            left_alone: outside,
            ..Self::new(
                kind,
                title_from(&title),
                workspace.ledger().checkpoint(oldest.transaction.before_checkpoint_id)?,
            )
        };
        let began = oldest.transaction.turn_id.map(|turn| workspace.ledger().turn(turn)).transpose()?;
        let began = began.map_or(intent.target.created_at, |turn| turn.created_at);
        let within = gaps.iter().find(|gap| (began..=newest.transaction.updated_at).contains(&gap.at));
        intent.left_alone.extend(within.map(|gap| {
            LeftAlone::new(
                LeftAloneKind::Uncertain,
                RelPath::root(),
                format!("a checkpoint was missed meanwhile ({}), so some changes may stay", gap.reason),
            )
        }));
        for step in &steps {
            intent.reverse(objects, step, request, history.taken_back(step.id())?)?;
            if let Some(moved_to) = step.draft_base
                && let Some(base) =
                    workspace.ledger().checkpoint(step.transaction.before_checkpoint_id)?.draft_base
            {
                intent
                    .base_sources
                    .push((base, changed_paths(objects, base, moved_to)?.intersection(&paths)));
            }
        }
        Ok(intent)
    }

    fn rewinding(
        objects: &Staging<'_>,
        target: Checkpoint,
        request: &Restore,
        start: TreeId,
    ) -> Result<Self> {
        if target.recovery_level == RecoveryLevel::Unavailable && !request.files_only {
            let message = format!(
                "checkpoint {} cannot be restored whole: {}",
                target.id.short(),
                target.incomplete_reasons.join("; ")
            );
            return Err(Error::new(Code::FailedPrecondition, message, "`--files-only` restores its files"));
        }
        for path in request.narrowed_to() {
            if [lookup(objects, start, path)?, lookup(objects, target.tree, path)?]
                == [Lookup::Absent, Lookup::Absent]
            {
                let message = format!("{path} is neither here nor in checkpoint {}", target.id.short());
                return Err(Error::new(
                    Code::NotFound,
                    message,
                    format!("`backtrail ls {}` lists what it holds", target.id.short()),
                ));
            }
        }
        let paths = PathSet::filter(request.narrowed_to());
        let title = title_from(&format!(
            "rewind to {} {}",
            target.id.short(),
            target.title.as_deref().unwrap_or_default()
        ));
        let named = named_although_ignored(objects, request, start)?;
        Ok(Self {
            moves: vec![Move { paths, named, ..Move::whole(start, target.tree, Style::Exact) }],
            ..Self::new(TransactionKind::Rewind, title, target)
        })
    }

    /// Finishes what `step` planned before it failed or was interrupted.
    pub fn resuming(workspace: &Workspace, step: &Step) -> Result<Self> {
        let transaction = &step.transaction;
        let target = transaction
            .target_checkpoint_id
            .map(|id| workspace.ledger().find_checkpoint(id))
            .transpose()?
            .flatten();
        let target =
            target.map_or_else(|| workspace.ledger().checkpoint(transaction.before_checkpoint_id), Ok)?;
        let interrupted = (transaction.status == Status::Interrupted).then_some(step.id());
        Ok(Self {
            moves: vec![Move::whole(step.before, step.after, Style::Exact)],
            reverses: transaction.reverses.clone(),
            resumes: interrupted.into_iter().chain(step.resumes.iter().copied()).collect(),
            draft: transaction.draft_id,
            base_sources: Vec::from_iter(step.draft_base.map(|base| (base, PathSet::everything().clone()))),
            ..Self::new(transaction.kind, transaction.title.clone(), target)
        })
    }

    /// Adds the move that takes back what is `step`'s own.
    fn reverse(
        &mut self,
        objects: &Staging<'_>,
        step: &Step,
        request: &Restore,
        except: PathSet,
    ) -> Result<()> {
        let (mut certain, mut named) =
            (named_by(request), named_although_ignored(objects, request, step.after)?);
        certain.extend(&step.credit.named);
        named.extend(&step.credit.named);
        self.left_alone.extend(changes_refs(&step.transaction.title).then(|| {
            LeftAlone::new(
                LeftAloneKind::Git,
                RelPath::root(),
                format!("what {} did to branches, tags, stashes or remotes stays", step.id()),
            )
        }));
        let mut paths = step.credit.paths().intersection(&PathSet::filter(request.narrowed_to()));
        if step.credit.uncertain {
            let doubtful = changes(objects, step.before, step.after, &paths)?
                .into_iter()
                .filter(|change| !certain.covers(change.path.as_bytes()));
            let reason = format!("changed during {}, perhaps by somebody else", step.id());
            self.left_alone.extend(
                doubtful.map(|change| LeftAlone::new(LeftAloneKind::Uncertain, change.path, &reason)),
            );
            paths = paths.intersection(&certain);
        }
        self.moves.push(Move {
            base: step.after,
            wanted: step.before,
            paths,
            except,
            named,
            style: Style::Merging,
        });
        Ok(())
    }
}

/// The paths that the request asks for by name.
fn named_by(request: &Restore) -> PathSet {
    if request.all { PathSet::everything().clone() } else { request.narrowed_to().iter().collect() }
}

/// Like [`named_by`], but naming a folder of source does not name the databases and logs in it.
pub fn named_although_ignored(objects: &Staging<'_>, request: &Restore, tree: TreeId) -> Result<PathSet> {
    let mut named = PathSet::default();
    for path in named_by(request).paths() {
        let is_source = !path.is_root()
            && matches!(lookup(objects, tree, &path)?, Lookup::Present(Entry::Folder(folder)) if !folder.ignored);
        named.extend((!is_source).then_some(path));
    }
    Ok(named)
}

/// Whether a step with this title seems to have changed parts of Git that no checkpoint holds.
fn changes_refs(title: &str) -> bool {
    ["git stash", "git branch -", "git tag ", "git push"].iter().any(|command| title.contains(command))
}

/// The finished steps that `name` stands for, newest first.
fn named_steps(workspace: &Workspace, history: &mut History<'_>, name: &str) -> Result<Vec<Step>> {
    let steps = match workspace.resolve(name)? {
        Named::Step(step) => history.with_resumed(step)?,
        Named::Turn(_, steps) => steps,
        Named::Checkpoint(checkpoint) => {
            let message =
                format!("\"{}\" is a checkpoint, and `undo` takes a step or a turn", printable(name));
            return Err(Error::new(
                Code::InvalidArgument,
                message,
                format!("`backtrail rewind {}` goes back to it", checkpoint.id.short()),
            ));
        }
    };
    history.takeable(steps)
}

/// The hint for when there is nothing to take back.
fn way_without_steps(workspace: &Workspace, request: &Restore, start: TreeId) -> Result<String> {
    let recent = workspace.ledger().checkpoints(workspace.whole_span(), None, 8)?;
    let last_step = workspace.ledger().last_finished_step(workspace.id())?;
    let all_accounted_for = last_step.is_some_and(|step| step.after == start);
    let earlier = recent
        .iter()
        .map(|(_, checkpoint)| checkpoint)
        .find(|checkpoint| checkpoint.tree != start)
        .filter(|_| !all_accounted_for);
    Ok(match (&request.target, earlier) {
        (Target::Undo(None), Some(earlier)) => {
            format!(
                "the changes since {0} belong to no step; `backtrail rewind {0}` takes them back",
                earlier.id.short()
            )
        }
        _ => "`backtrail timeline` shows what there is, and `backtrail rewind` goes to any checkpoint".into(),
    })
}

/// What has changed since the newest step ended, which is not `undo`'s to take back.
fn changed_outside_steps(
    workspace: &Workspace,
    objects: &Staging<'_>,
    start: TreeId,
    paths: &PathSet,
) -> Result<Vec<LeftAlone>> {
    let newest = workspace.ledger().last_finished_step(workspace.id())?;
    let Some(after) = newest.and_then(|step| step.transaction.after_checkpoint_id) else {
        return Ok(Vec::new());
    };
    let since = workspace.ledger().checkpoint(after)?.tree;
    let is_work = |entry: &Entry| {
        matches!(entry, Entry::File(_) | Entry::Link(_) | Entry::Folder(_)) && !entry.is_ignored()
    };
    let found =
        differences(objects, since, start, paths)?.into_iter().filter(|found| found.sides().any(is_work));
    let note = |path: RelPath| LeftAlone {
        command: Some(format!("backtrail rewind {} -- {}", after.short(), path.for_shell())),
        ..LeftAlone::new(LeftAloneKind::ChangedSince, path, "changed outside any step")
    };
    Ok(found.map(|found| note(found.path)).collect())
}
