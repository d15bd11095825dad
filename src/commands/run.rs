use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use backtrail_core::{
    Lease, LeaseClaim, Mode, NewRun, NewStep, Permission, RunChange, RunPhase, RunState, Surface,
    TransactionKind, Workspace, printable,
};
use clap::{Args, Subcommand};
use serde_json::json;
use strum::VariantNames;

use super::options::{OriginOptions, duration, word};
use crate::context::{Context, in_workspace};
use crate::failure::Result;
use crate::render::words;
use crate::ui::Ui;

#[derive(Subcommand)]
pub enum Run {
    /// Create a Run with a state, a mode and a permission
    Create {
        /// Who works in it, as the timeline shows it
        #[arg(long, default_value = "host")]
        name: String,
        /// What it is for
        #[arg(long)]
        goal: Option<String>,
        #[command(flatten)]
        policy: PolicyOptions,
    },
    /// List the project's Runs
    List,
    /// Show a Run
    Show(Which),
    /// Make a Run running
    Start(Which),
    /// Pause a Run, which a restore needs
    Pause(Which),
    /// End a Run
    Finish {
        #[command(flatten)]
        which: Which,
        /// How it ended
        #[arg(long, default_value = "completed", value_parser = word::<RunState>(&["completed", "failed", "cancelled"]))]
        state: RunState,
    },
    /// Change a Run's state, mode, stored permission or folder
    Set {
        #[command(flatten)]
        which: Which,
        /// Its state
        #[arg(long, value_parser = word::<RunState>(RunState::VARIANTS))]
        state: Option<RunState>,
        /// Move it to another trunk, fork or worktree of the project; refused inside a draft
        #[arg(long, value_name = "DIR", conflicts_with_all = ["state", "surface", "phase", "permission"])]
        workspace_root: Option<PathBuf>,
        #[command(flatten)]
        policy: PolicyOptions,
    },
    /// Remove a Run and abandon its draft; its history then expires like any other
    Remove(Which),
    /// Acquire, renew or release a Run's lease
    #[command(subcommand)]
    Lease(LeaseCommand),
    /// Report the beginning or the end of a step
    #[command(subcommand)]
    Step(StepCommand),
}

#[derive(Args)]
pub struct Which {
    /// The Run [default: the one named by --run]
    id: Option<String>,
}

#[derive(Args)]
pub struct PolicyOptions {
    /// The field that it works in [for a new Run: code]
    #[arg(long, value_parser = word::<Surface>(Surface::VARIANTS))]
    surface: Option<Surface>,
    /// Whether it plans or delivers [for a new Run: deliver]
    #[arg(long, value_parser = word::<RunPhase>(RunPhase::VARIANTS))]
    phase: Option<RunPhase>,
    /// Its stored permission [for a new Run: ask]
    #[arg(long, value_parser = word::<Permission>(Permission::VARIANTS))]
    permission: Option<Permission>,
}

#[derive(Subcommand)]
pub enum LeaseCommand {
    /// Take the lease, unless another owner's is live
    Acquire {
        #[command(flatten)]
        which: Which,
        /// The worker
        #[arg(long)]
        owner: String,
        /// How long it lasts, from 100ms to 24h [default: 30s]
        #[arg(long, value_parser = duration)]
        ttl: Option<Duration>,
    },
    /// Extend a live lease
    #[command(mut_arg("lease", |lease| lease.required(true)))]
    Renew {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        claim: Claim,
        /// How long it lasts from now [default: 30s]
        #[arg(long, value_parser = duration)]
        ttl: Option<Duration>,
    },
    /// Give a lease up
    #[command(mut_arg("lease", |lease| lease.required(true)))]
    Release {
        #[command(flatten)]
        which: Which,
        #[command(flatten)]
        claim: Claim,
    },
}

#[derive(Args)]
pub struct Claim {
    /// The lease's id
    #[arg(long, value_name = "ID", requires = "generation")]
    lease: Option<String>,
    /// The lease's generation
    #[arg(long, value_name = "N", requires = "lease")]
    generation: Option<u64>,
}

#[derive(Subcommand)]
pub enum StepCommand {
    /// Take the before checkpoint, and open a step
    Begin {
        /// What sort of step
        #[arg(long, default_value = "command_batch", value_parser = word::<TransactionKind>(&TransactionKind::VARIANTS[..4]))]
        kind: TransactionKind,
        /// The command or the file, for the timeline
        #[arg(long, default_value = "a step")]
        title: String,
        #[command(flatten)]
        claim: Claim,
        /// The paths that it names; a file tool is credited with these alone
        #[arg(last = true)]
        paths: Vec<PathBuf>,
        #[command(flatten)]
        origin: OriginOptions,
    },
    /// Take the after checkpoint, and close the step
    End {
        /// The step [default: the Run's open one]
        step: Option<String>,
    },
}

impl Which {
    fn open(self, context: &Context) -> Result<Workspace> {
        let workspace = context.workspace()?;
        Ok(self.id.map_or(Ok(workspace.clone()), |id| workspace.as_run(id.parse()?))?)
    }
}

impl Claim {
    fn given(self) -> Option<LeaseClaim> {
        self.lease.zip(self.generation).map(|(id, generation)| LeaseClaim { id, generation })
    }

    fn required(self) -> LeaseClaim {
        self.given().expect("the arguments are required")
    }
}

impl Run {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let run = match self {
            Self::Create { name, goal, policy } => {
                let usual = NewRun::new(name);
                let mode = Mode {
                    surface: policy.surface.unwrap_or_default(),
                    phase: policy.phase.unwrap_or_default(),
                };
                let request =
                    NewRun { goal, mode, permission: policy.permission.unwrap_or(usual.permission), ..usual };
                context.workspace_or_new()?.create_run(&request)?.run().clone()
            }
            Self::Show(which) => which.open(context)?.run().clone(),
            Self::Start(which) => which.open(context)?.start()?,
            Self::Pause(which) => which.open(context)?.pause()?,
            Self::Finish { which, state } => {
                which.open(context)?.change_run(RunChange { state: Some(state), ..RunChange::default() })?
            }
            Self::Set { which, workspace_root: Some(root), .. } => {
                which.open(context)?.change_root(&root)?.run().clone()
            }
            Self::Set { which, state, policy: PolicyOptions { surface, phase, permission }, .. } => {
                which.open(context)?.change_run(RunChange { state, surface, phase, permission })?
            }
            Self::Remove(which) => {
                let workspace = which.open(context)?;
                let run = ui.working(|| workspace.remove_run())?;
                super::draft::clear_in_background(&workspace);
                return Ok(ui.report(&json!({ "run": run }), |ui| writeln!(ui, "Removed Run {}", run.id))?);
            }
            Self::List => {
                let runs = context.workspace()?.runs()?;
                return Ok(ui.report(&json!({ "runs": runs }), |ui| {
                    runs.iter().try_for_each(|run| describe(ui, run))
                })?);
            }
            Self::Lease(command) => return command.run(context, ui),
            Self::Step(command) => return command.run(context, ui),
        };
        Ok(ui.report(&json!({ "run": run }), |ui| describe(ui, &run))?)
    }
}

fn describe(ui: &mut Ui, run: &backtrail_core::Run) -> io::Result<()> {
    let policy = run.policy.map(|policy| {
        format!("{}, {}/{}, {}", policy.state, policy.mode.surface, policy.mode.phase, policy.permission)
    });
    let lease = run.live_lease().map(|lease| format!("leased to {}", printable(&lease.owner)));
    let details: Vec<_> = policy
        .into_iter()
        .chain(lease)
        .chain(run.goal.as_ref().map(|goal| printable(goal).to_string()))
        .collect();
    let line = format!(
        "{:5} {:4} {:10} {:12} {}",
        run.id,
        run.workspace_id,
        printable(&run.name).to_string(),
        words::ago(run.created_at),
        details.join("; ")
    );
    writeln!(ui, "{}", line.trim_end())
}

impl LeaseCommand {
    fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let lease = match self {
            Self::Acquire { which, owner, ttl } => {
                which.open(context)?.acquire_lease(&owner, ttl.unwrap_or(Lease::TERM))?
            }
            Self::Renew { which, claim, ttl } => {
                which.open(context)?.renew_lease(&claim.required(), ttl.unwrap_or(Lease::TERM))?
            }
            Self::Release { which, claim } => which.open(context)?.release_lease(&claim.required())?,
        };
        let state =
            if lease.is_live() { format!("live until {}", lease.expires_at) } else { "released".into() };
        Ok(ui.report(&json!({ "lease": lease }), |ui| {
            writeln!(ui, "Lease {}, generation {}, is {state}", lease.id, lease.generation)
        })?)
    }
}

impl StepCommand {
    fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace_or_new()?;
        match self {
            Self::Begin { kind, title, claim, paths, origin } => {
                let request = NewStep {
                    kind,
                    title,
                    paths: in_workspace(&workspace, &paths)?,
                    origin: origin.into(),
                    lease: claim.given(),
                };
                let step = ui.working(|| workspace.begin_step(&request))?;
                Ok(ui
                    .report(&json!({ "transaction": step }), |ui| writeln!(ui, "Step {} is open", step.id))?)
            }
            Self::End { step } => {
                let step = step.map(|step| step.parse()).transpose()?;
                let outcome = ui.working(|| workspace.end_step(step))?;
                Ok(ui.report(&outcome, |ui| match &outcome.transaction {
                    Some(step) => {
                        writeln!(ui, "Step {} changed {}", step.id, words::summary(&outcome.summary))
                    }
                    None => writeln!(ui, "The step changed nothing"),
                })?)
            }
        }
    }
}
