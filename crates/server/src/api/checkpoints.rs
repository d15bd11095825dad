//! The timeline, captures, restores and forks.

use axum::http::Method;
use backtrail_core::{
    Capture, Checkpoint, CheckpointId, Fork, Forked, Origin, RelPath, Restore, Restored, Target, Timeline,
    TimelinePage, TimelineQuery,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::endpoint::{Call, Confirm, Endpoint, Nothing, Outcome, Reply};
use super::paging::{LONGEST_LIST, Limit};
use crate::http::event_stream;

pub fn endpoints() -> Vec<Endpoint> {
    let at = |tail: &str| format!("/runs/{{run_id}}/workspace-checkpoints{tail}");
    let follow = |call: &Call<'_>| {
        let Nothing {} = call.input()?;
        Ok(Reply::Stream(event_stream(call.workspace.clone(), &call.head.headers)?))
    };
    vec![
        Endpoint::new(Method::GET, at(""), "List checkpoints, steps and turns, newest first", list),
        Endpoint::new(Method::POST, at(""), "Take a checkpoint", capture).creating(),
        Endpoint::new(Method::POST, at("/preview"), "Plan a rewind", preview),
        Endpoint::new(Method::POST, at("/rewind"), "Go back to a checkpoint", rewind),
        Endpoint::new(Method::POST, at("/undo/preview"), "Plan an undo", preview_undo),
        Endpoint::new(Method::POST, at("/undo"), "Take back a turn or a step", undo),
        Endpoint::new(Method::POST, at("/redo/preview"), "Plan a redo", preview_redo),
        Endpoint::new(Method::POST, at("/redo"), "Take back the latest undo", redo),
        Endpoint::new(Method::POST, at("/fork"), "Start a new workspace and Run from a checkpoint", fork)
            .creating(),
        Endpoint::reading::<Nothing>(
            Method::GET,
            "/runs/{run_id}/events",
            "Follow the timeline's new events",
            None,
            Box::new(follow),
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListQuery {
    #[serde(default)]
    limit: Limit,
    /// The `next_page` of the page before.
    page: Option<TimelinePage>,
    /// Lists only what changed one of these paths.
    #[serde(default)]
    path: Vec<RelPath>,
    /// Lists only what has each of these words in its prompt, its title or a changed path.
    #[serde(default)]
    search: String,
}

fn list(call: &Call<'_>, ListQuery { limit, page, path, search }: ListQuery) -> Outcome<Timeline> {
    Ok(call.workspace.timeline(&TimelineQuery {
        limit: limit.0,
        paths: path,
        search,
        page: page.unwrap_or_default(),
    })?)
}

/// A host's own account of why a checkpoint is made. It is kept for audits, and grants nothing.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Account {
    /// The host's attempt that it belongs to.
    attempt_id: Option<String>,
    /// The generation of the host's capabilities at the time.
    capability_generation: Option<u64>,
    /// The host's name for the event that caused it.
    trigger_receipt_id: Option<String>,
    /// Who asked for it.
    requested_by: Option<String>,
}

impl From<Account> for Origin {
    fn from(
        Account { attempt_id, capability_generation, trigger_receipt_id, requested_by }: Account,
    ) -> Self {
        Self { attempt_id, capability_generation, trigger_receipt_id, requested_by }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CaptureBody {
    /// Makes a retry replay the first result. It may be sent as the Idempotency-Key header instead.
    operation_key: Option<String>,
    /// A name to find it by. A titled checkpoint is made even if nothing has changed, and never expires.
    title: Option<String>,
    #[serde(default)]
    origin: Account,
}

fn capture(call: &Call<'_>, body: CaptureBody) -> Outcome<Checkpoint> {
    let request = Capture {
        title: body.title,
        origin: body.origin.into(),
        operation_key: call.operation_key(body.operation_key)?,
    };
    Ok(call.workspace.capture(&request)?.checkpoint)
}

/// Narrows or widens a plan.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Options {
    /// Changes only these paths, even if Git ignores them.
    paths: Vec<RelPath>,
    /// Leaves conflicted paths as they are, and does the rest.
    skip_conflicts: bool,
    /// Overwrites conflicting changes. This too can be undone.
    force: bool,
    /// Leaves Git's index alone.
    files_only: bool,
    /// Also changes ignored files, and takes back changes that may be somebody else's.
    all: bool,
}

impl Options {
    pub fn request(self, target: Target, expected: Option<CheckpointId>) -> Restore {
        let Self { paths, skip_conflicts, force, files_only, all } = self;
        Restore {
            expected_current: expected.map(|id| id.to_string()),
            paths,
            skip_conflicts,
            force,
            files_only,
            all,
            ..Restore::new(target)
        }
    }
}

impl Call<'_> {
    fn plan(&self, request: &Restore) -> Outcome<Restored> {
        Ok(shortened(self.workspace.preview(request)?))
    }

    pub fn restore(
        &self,
        request: Restore,
        key: Option<String>,
        _: Confirm,
        confirm_full: bool,
    ) -> Outcome<Restored> {
        let request = Restore { operation_key: self.operation_key(key)?, ..request };
        Ok(shortened(self.service.restore(&self.workspace, request, confirm_full)?))
    }
}

pub fn shortened(mut restored: Restored) -> Restored {
    restored.preview.shorten(LONGEST_LIST);
    restored
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PreviewBody {
    /// The checkpoint to go to.
    target_checkpoint_id: String,
    /// The cursor at the time of the review. Only an id will do, since a name such as `@` would always match.
    expected_current_checkpoint_id: CheckpointId,
    #[serde(default)]
    options: Options,
}

fn preview(call: &Call<'_>, body: PreviewBody) -> Outcome<Restored> {
    call.plan(
        &body
            .options
            .request(Target::Rewind(body.target_checkpoint_id), Some(body.expected_current_checkpoint_id)),
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RewindBody {
    /// The checkpoint to go to.
    target_checkpoint_id: String,
    /// The cursor at the time of the review. Only an id will do, since a name such as `@` would always match.
    expected_current_checkpoint_id: CheckpointId,
    /// Makes a retry replay the first result. It may be sent as the Idempotency-Key header instead.
    operation_key: Option<String>,
    confirm: Confirm,
    /// Also needed for a Run whose permission is `full`.
    #[serde(default)]
    confirm_full: bool,
    #[serde(default)]
    options: Options,
}

fn rewind(call: &Call<'_>, body: RewindBody) -> Outcome<Restored> {
    let request = body
        .options
        .request(Target::Rewind(body.target_checkpoint_id), Some(body.expected_current_checkpoint_id));
    call.restore(request, body.operation_key, body.confirm, body.confirm_full)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UndoPreviewBody {
    /// A step or a turn; by default the latest.
    id: Option<String>,
    /// The cursor at the time of the review. Only an id will do, since a name such as `@` would always match.
    expected_current_checkpoint_id: CheckpointId,
    #[serde(default)]
    options: Options,
}

fn preview_undo(call: &Call<'_>, body: UndoPreviewBody) -> Outcome<Restored> {
    call.plan(&body.options.request(Target::Undo(body.id), Some(body.expected_current_checkpoint_id)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UndoBody {
    /// A step or a turn; by default the latest.
    id: Option<String>,
    /// The cursor at the time of the review. Only an id will do, since a name such as `@` would always match.
    expected_current_checkpoint_id: CheckpointId,
    /// Makes a retry replay the first result. It may be sent as the Idempotency-Key header instead.
    operation_key: Option<String>,
    confirm: Confirm,
    /// Also needed for a Run whose permission is `full`.
    #[serde(default)]
    confirm_full: bool,
    #[serde(default)]
    options: Options,
}

fn undo(call: &Call<'_>, body: UndoBody) -> Outcome<Restored> {
    let request = body.options.request(Target::Undo(body.id), Some(body.expected_current_checkpoint_id));
    call.restore(request, body.operation_key, body.confirm, body.confirm_full)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RedoPreviewBody {
    /// The cursor at the time of the review. Only an id will do, since a name such as `@` would always match.
    expected_current_checkpoint_id: CheckpointId,
    #[serde(default)]
    options: Options,
}

fn preview_redo(call: &Call<'_>, body: RedoPreviewBody) -> Outcome<Restored> {
    call.plan(&body.options.request(Target::Redo, Some(body.expected_current_checkpoint_id)))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RedoBody {
    /// The cursor at the time of the review. Only an id will do, since a name such as `@` would always match.
    expected_current_checkpoint_id: CheckpointId,
    /// Makes a retry replay the first result. It may be sent as the Idempotency-Key header instead.
    operation_key: Option<String>,
    confirm: Confirm,
    /// Also needed for a Run whose permission is `full`.
    #[serde(default)]
    confirm_full: bool,
    #[serde(default)]
    options: Options,
}

fn redo(call: &Call<'_>, body: RedoBody) -> Outcome<Restored> {
    let request = body.options.request(Target::Redo, Some(body.expected_current_checkpoint_id));
    call.restore(request, body.operation_key, body.confirm, body.confirm_full)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ForkBody {
    /// The checkpoint to go to.
    target_checkpoint_id: String,
    /// The cursor at the time of the review. Only an id will do, since a name such as `@` would always match.
    expected_current_checkpoint_id: CheckpointId,
    /// Makes a retry replay the first result. It may be sent as the Idempotency-Key header instead.
    operation_key: Option<String>,
    confirm: Confirm,
    /// Also needed for a Run whose permission is `full`.
    #[serde(default)]
    confirm_full: bool,
    /// The new workspace's name. Its folder is made beside the source, and named after the request's digest.
    workspace_name: Option<String>,
    /// The new branch. A fork of a plain folder takes none.
    branch: Option<String>,
    /// What the new Run is for.
    goal: Option<String>,
}

fn fork(call: &Call<'_>, body: ForkBody) -> Outcome<Forked> {
    let Confirm = body.confirm;
    let mut forked = call.workspace.fork(&Fork {
        checkpoint: body.target_checkpoint_id,
        root: None,
        name: body.workspace_name,
        branch: body.branch,
        goal: body.goal,
        expected_current: Some(body.expected_current_checkpoint_id.to_string()),
        operation_key: call.operation_key(body.operation_key)?,
        authority: call.service.authority(body.confirm_full)?,
    })?;
    forked.left_out.truncate(LONGEST_LIST);
    Ok(forked)
}
