//! Runs, their leases and their steps.

use std::time::Duration;

use axum::http::Method;
use backtrail_core::{
    Lease, LeaseClaim, Mode, NewRun, NewStep, Permission, RelPath, Run, RunChange, RunId, RunPhase,
    StepOutcome, Surface, Transaction, TransactionKind, WorkspaceId,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checkpoints::Account;
use super::endpoint::{Call, Confirm, Endpoint, Nothing, Outcome};
use super::paging::{Page, PageQuery};

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(Method::GET, "/workspace", "Name the workspace that is served", served),
        Endpoint::new(
            Method::GET,
            "/runs",
            "List the project's Runs, newest first",
            |call, page: PageQuery| -> Outcome<Page<Run>> { Ok(page.of(call.workspace.runs()?)) },
        ),
        Endpoint::new(Method::POST, "/runs", "Create a host's Run in the workspace that is served", create)
            .creating(),
        Endpoint::new(Method::GET, "/runs/{run_id}", "Describe a Run", |call, Nothing {}| {
            Ok(call.workspace.run().clone())
        }),
        Endpoint::new(
            Method::PATCH,
            "/runs/{run_id}",
            "Change a Run's state, mode or stored permission",
            |call, change: RunChange| Ok(call.workspace.change_run(change)?),
        ),
        Endpoint::new(
            Method::POST,
            "/runs/{run_id}/remove",
            "Remove a Run and abandon its draft; its history stays",
            remove,
        ),
        Endpoint::new(Method::POST, "/runs/{run_id}/start", "Make a Run running", |call, Nothing {}| {
            Ok(call.workspace.start()?)
        }),
        Endpoint::new(
            Method::POST,
            "/runs/{run_id}/pause",
            "Pause a Run, which a restore needs",
            |call, Nothing {}| Ok(call.workspace.pause()?),
        ),
        Endpoint::new(Method::POST, "/runs/{run_id}/lease", "Acquire a Run's lease", acquire).creating(),
        Endpoint::new(Method::POST, "/runs/{run_id}/lease/renew", "Extend a live lease", renew),
        Endpoint::new(
            Method::POST,
            "/runs/{run_id}/lease/release",
            "Give a lease up",
            |call, claim: LeaseClaim| Ok(call.workspace.release_lease(&claim)?),
        ),
        Endpoint::new(
            Method::POST,
            "/runs/{run_id}/steps",
            "Take the before checkpoint, and open a step",
            begin,
        )
        .creating(),
        Endpoint::new(
            Method::POST,
            "/runs/{run_id}/steps/{step_id}/end",
            "Take the after checkpoint, and close a step",
            end,
        ),
    ]
}

/// The workspace that is served.
#[derive(Serialize, JsonSchema)]
struct Served {
    /// Its id. In the place of a Run's, it stands for all its Runs.
    workspace_id: WorkspaceId,
    /// Its name.
    name: String,
    /// Its own Run.
    run_id: RunId,
    /// Whether the server restores, forks and applies.
    permission_control: bool,
}

fn served(Call { workspace, service, .. }: &Call<'_>, _: Nothing) -> Outcome<Served> {
    Ok(Served {
        workspace_id: workspace.id(),
        name: workspace.name().into(),
        run_id: workspace.run().id,
        permission_control: service.may_write(),
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CreateBody {
    /// Who works in it, as the timeline shows it.
    name: String,
    /// What it is for.
    goal: Option<String>,
    #[serde(default)]
    surface: Surface,
    #[serde(default)]
    phase: RunPhase,
    /// By default `ask`.
    permission: Option<Permission>,
    /// Makes a retry return the first result. It may be sent as the Idempotency-Key header instead.
    operation_key: Option<String>,
}

fn create(
    call: &Call<'_>,
    CreateBody { name, goal, surface, phase, permission, operation_key }: CreateBody,
) -> Outcome<Run> {
    let usual = NewRun::new(name);
    let request = NewRun {
        operation_key: call.optional_key(operation_key)?,
        goal,
        mode: Mode { surface, phase },
        permission: permission.unwrap_or(usual.permission),
        ..usual
    };
    Ok(call.workspace.create_run(&request)?.run().clone())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RemoveBody {
    confirm: Confirm,
}

fn remove(call: &Call<'_>, RemoveBody { confirm: Confirm }: RemoveBody) -> Outcome<Run> {
    let run = call.workspace.remove_run()?;
    call.service.clear_drafts_later(&call.workspace);
    Ok(run)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AcquireBody {
    /// The worker.
    owner: String,
    /// From 100 ms to 24 hours; by default 30 s.
    ttl_ms: Option<u64>,
}

fn acquire(call: &Call<'_>, body: AcquireBody) -> Outcome<Lease> {
    Ok(call.workspace.acquire_lease(&body.owner, body.ttl_ms.map_or(Lease::TERM, Duration::from_millis))?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RenewBody {
    /// The lease.
    id: String,
    /// Its generation.
    generation: u64,
    /// From 100 ms to 24 hours; by default 30 s.
    ttl_ms: Option<u64>,
}

fn renew(call: &Call<'_>, RenewBody { id, generation, ttl_ms }: RenewBody) -> Outcome<Lease> {
    Ok(call
        .workspace
        .renew_lease(&LeaseClaim { id, generation }, ttl_ms.map_or(Lease::TERM, Duration::from_millis))?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct StepBody {
    /// `file_tool`, `command_batch`, `git_mutation` or `agent_merge`.
    kind: TransactionKind,
    /// The command or the file, for the timeline.
    title: String,
    /// The paths that it names. A file tool is credited with these alone.
    #[serde(default)]
    paths: Vec<RelPath>,
    /// Beginning again with the open step's receipt returns that step.
    #[serde(default)]
    origin: Account,
    /// The lease that it works under.
    lease: Option<LeaseClaim>,
}

fn begin(call: &Call<'_>, StepBody { kind, title, paths, origin, lease }: StepBody) -> Outcome<Transaction> {
    Ok(call.workspace.begin_step(&NewStep { kind, title, paths, origin: origin.into(), lease })?)
}

fn end(call: &Call<'_>, _: Nothing) -> Outcome<StepOutcome> {
    Ok(call.workspace.end_step(Some(call.named("step_id").parse()?))?)
}
