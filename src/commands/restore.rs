//! `preview`, `rewind`, `undo` and `redo`, which differ only in their target.

use std::io::Write;
use std::path::PathBuf;

use backtrail_core::{Restore, Target, Workspace};
use clap::Args;

use super::options::{AuthorityOptions, CheckpointName};
use crate::context::{Context, in_workspace};
use crate::failure::Result;
use crate::render::draft::with_paths;
use crate::render::plan;
use crate::ui::Ui;

#[derive(Args)]
pub struct Preview {
    #[command(flatten)]
    checkpoint: CheckpointName,
    #[command(flatten)]
    options: PlanOptions,
}

#[derive(Args)]
pub struct Rewind {
    #[command(flatten)]
    checkpoint: CheckpointName,
    #[command(flatten)]
    options: RestoreOptions,
}

#[derive(Args)]
pub struct Undo {
    /// A step (s7) or a turn (t2) [default: the latest]
    id: Option<String>,
    #[command(flatten)]
    options: RestoreOptions,
}

#[derive(Args)]
pub struct Redo {
    #[command(flatten)]
    options: RestoreOptions,
}

#[derive(Args)]
struct PlanOptions {
    /// Refuse unless this is still the current checkpoint, and plan from it
    #[arg(long, value_name = "CHECKPOINT")]
    expected_current: Option<String>,
    /// Leave conflicted paths as they are, and do the rest
    #[arg(long)]
    skip_conflicts: bool,
    /// Overwrite conflicting changes; this too can be undone
    #[arg(long)]
    force: bool,
    /// Leave the Git index alone, even on another branch or without the repository
    #[arg(long)]
    files_only: bool,
    /// Also change ignored files, and take back changes that may be somebody else's
    #[arg(long)]
    all: bool,
    /// Change only these paths, even if they are ignored
    #[arg(last = true)]
    paths: Vec<PathBuf>,
}

#[derive(Args)]
struct RestoreOptions {
    #[command(flatten)]
    plan: PlanOptions,
    #[command(flatten)]
    write: WriteOptions,
}

#[derive(Args)]
pub struct WriteOptions {
    /// Do it without asking
    #[arg(long, short = 'y')]
    confirm: bool,
    /// Only show the plan
    #[arg(long)]
    dry_run: bool,
    /// Make a retry with the same KEY replay the result, or finish it after a crash
    #[arg(long, value_name = "KEY")]
    operation_key: Option<String>,
    #[command(flatten)]
    authority: AuthorityOptions,
}

impl PlanOptions {
    fn request(self, workspace: &Workspace, target: Target) -> Result<Restore> {
        let Self { expected_current, skip_conflicts, force, files_only, all, paths } = self;
        let paths = in_workspace(workspace, &paths)?;
        Ok(Restore {
            expected_current,
            skip_conflicts,
            force,
            files_only,
            all,
            paths,
            ..Restore::new(target)
        })
    }
}

impl Preview {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace()?;
        let request = self.options.request(&workspace, Target::Rewind(self.checkpoint.into()))?;
        let planned = ui.working(|| workspace.preview(&request))?;
        ui.page();
        Ok(ui.report(&planned, |ui| {
            let preview = &planned.preview;
            plan::plan(ui, preview, false)?;
            let [target, current] = [preview.target_checkpoint_id, preview.expected_current_checkpoint_id].map(|id| id.short());
            match preview.refusal(&request) {
                Some(refusal) => writeln!(ui, "As it stands this would be refused: {}", refusal.hint),
                None => writeln!(ui, "`backtrail rewind {target} --expected-current {current}`, with the same options, does exactly this."),
            }
        })?)
    }
}

impl Rewind {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        self.options.run(Target::Rewind(self.checkpoint.into()), context, ui)
    }
}

impl Undo {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        self.options.run(Target::Undo(self.id), context, ui)
    }
}

impl Redo {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        self.options.run(Target::Redo, context, ui)
    }
}

impl RestoreOptions {
    fn run(self, target: Target, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace()?;
        self.write.run(&workspace, self.plan.request(&workspace, target)?, ui)
    }
}

impl WriteOptions {
    /// Shows the plan and asks, unless told not to, then writes.
    pub fn run(self, workspace: &Workspace, request: Restore, ui: &mut Ui) -> Result {
        let mut request =
            Restore { operation_key: self.operation_key, authority: self.authority.into(), ..request };
        if self.dry_run || !self.confirm {
            let planned = ui.working(|| workspace.plan(&request))?;
            let preview = &planned.preview;
            if planned.replayed {
                return Ok(ui.report(&planned, |ui| plan::outcome(ui, &planned, false))?);
            }
            if self.dry_run {
                ui.page();
                return Ok(ui.report(&planned, |ui| {
                    plan::plan(ui, preview, false)?;
                    preview.refusal(&request).map_or(Ok(()), |refusal| {
                        writeln!(ui, "As it stands this would be refused: {}", refusal.hint)
                    })
                })?);
            }
            workspace.ensure_may_restore(&request)?;
            if let Some(refusal) = preview.refusal(&request) {
                return Err(refusal.into());
            }
            if !ui.is_json() {
                plan::plan(ui, preview, true)?;
            }
            ui.consent(preview.is_empty())?;
            request.reviewed = Some(preview.reviewed());
        }
        let restored = ui.working(|| workspace.restore(&request))?;
        let for_people = |ui: &mut Ui| plan::outcome(ui, &restored, !self.confirm);
        Ok(match &restored.draft {
            Some(draft) if ui.is_json() => ui.json(&with_paths(draft, &restored)),
            _ => ui.report(&restored, for_people),
        }?)
    }
}
