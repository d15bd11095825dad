//! Drafts.

use axum::http::Method;
use backtrail_core::{
    Abandon, CreatedDraft, Draft, DraftSeed, DraftStatus, NewDraft, RelPath, Restore, Restored, Reviewed,
    Side, Target,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::checkpoints::{Options, shortened};
use super::endpoint::{Call, Confirm, Endpoint, Nothing, Outcome};
use super::files::Diff;
use super::paging::{LONGEST_LIST, Limit, PageQuery};

pub fn endpoints() -> Vec<Endpoint> {
    let at = |tail: &str| format!("/runs/{{run_id}}/drafts{tail}");
    vec![
        Endpoint::new(
            Method::GET,
            at(""),
            "List the drafts: open ones by their last use, then finished ones",
            |call, page: PageQuery| Ok(page.of(call.workspace.drafts()?)),
        ),
        Endpoint::new(Method::POST, at(""), "Make a draft; a Run that is named moves into it", create)
            .creating(),
        Endpoint::new(Method::GET, at("/{draft}"), "Say what a draft has changed", status),
        Endpoint::new(Method::GET, at("/{draft}/diff"), "Show a draft's changes line by line", diff),
        Endpoint::new(Method::POST, at("/{draft}/preview"), "Plan an apply", preview),
        Endpoint::new(Method::POST, at("/{draft}/apply"), "Merge a draft's changes into trunk", apply),
        Endpoint::new(Method::POST, at("/{draft}/sync"), "Bring trunk's newer work into a draft", sync),
        Endpoint::new(
            Method::POST,
            at("/{draft}/abandon"),
            "Give a draft up; its files stay in the history",
            abandon,
        ),
        Endpoint::new(Method::POST, at("/{draft}/stash"), "Park a draft", |call, Nothing {}| {
            Ok(call.workspace.stash_draft(call.named("draft"))?)
        }),
        Endpoint::new(Method::POST, at("/{draft}/resume"), "Take up a parked draft", resume),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CreateBody {
    /// What to call it.
    label: Option<String>,
    #[serde(default)]
    seed: DraftSeed,
    /// The draft to copy instead of trunk.
    from: Option<String>,
    /// Brings dependencies and build output along, even if that means copying them.
    #[serde(default)]
    with_generated: bool,
    /// Makes a retry return the first result. It may be sent as the Idempotency-Key header instead.
    operation_key: Option<String>,
}

fn create(
    call: &Call<'_>,
    CreateBody { label, seed, from, with_generated, operation_key }: CreateBody,
) -> Outcome<CreatedDraft> {
    let operation_key = call.optional_key(operation_key)?;
    Ok(call.workspace.create_draft(&NewDraft {
        label,
        seed,
        from,
        with_generated,
        operation_key,
        ..NewDraft::default()
    })?)
}

fn status(call: &Call<'_>, _: Nothing) -> Outcome<DraftStatus> {
    let mut status = call.workspace.draft_status(call.named("draft"))?;
    for changes in status.other_roots.iter_mut().map(|root| &mut root.changes).chain([&mut status.changes]) {
        status.truncated |= changes.len() > LONGEST_LIST;
        changes.truncate(LONGEST_LIST);
    }
    Ok(status)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DiffQuery {
    /// The id of an extra root, to see its changes instead of trunk's.
    root: Option<String>,
    #[serde(default)]
    limit: Limit,
    /// The `next_page` of the page before.
    #[serde(default)]
    page: usize,
    /// Only these paths.
    #[serde(default)]
    path: Vec<RelPath>,
}

fn diff(call: &Call<'_>, DiffQuery { root, limit, page, path }: DiffQuery) -> Outcome<Diff> {
    Diff::of(
        call.workspace.draft_diff(call.named("draft"), root.as_deref(), &path)?,
        &PageQuery { limit, page },
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PreviewBody {
    #[serde(default)]
    options: Options,
}

/// The plan for an apply.
#[derive(Serialize, JsonSchema)]
struct DraftPlan {
    #[serde(flatten)]
    planned: Restored,
    /// Stands for this plan when it is confirmed.
    plan_digest: Reviewed,
}

fn landing(call: &Call<'_>, options: Options) -> Restore {
    options.request(Target::Apply { draft: call.named("draft").into(), discard_unsaved: false }, None)
}

fn preview(call: &Call<'_>, body: PreviewBody) -> Outcome<DraftPlan> {
    let planned = call.workspace.plan(&landing(call, body.options))?;
    Ok(DraftPlan { plan_digest: planned.preview.reviewed(), planned: shortened(planned) })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ApplyBody {
    /// The preview's. Trunk and the draft can both change after a review, so a cursor would not do.
    plan_digest: Reviewed,
    /// Makes a retry replay the first result. It may be sent as the Idempotency-Key header instead.
    operation_key: Option<String>,
    confirm: Confirm,
    /// Also needed for a Run whose permission is `full`.
    #[serde(default)]
    confirm_full: bool,
    #[serde(default)]
    options: Options,
}

fn apply(call: &Call<'_>, body: ApplyBody) -> Outcome<Restored> {
    let request = Restore { reviewed: Some(body.plan_digest), ..landing(call, body.options) };
    call.restore(request, body.operation_key, body.confirm, body.confirm_full)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SyncBody {
    /// Whose version to keep where markers cannot show a conflict.
    settle: Option<Side>,
    /// Makes a retry replay the first result. It may be sent as the Idempotency-Key header instead.
    operation_key: Option<String>,
    confirm: Confirm,
    /// Also needed for a Run whose permission is `full`.
    #[serde(default)]
    confirm_full: bool,
    #[serde(default)]
    options: Options,
}

fn sync(call: &Call<'_>, body: SyncBody) -> Outcome<Restored> {
    let request =
        body.options.request(Target::Sync { draft: call.named("draft").into(), settle: body.settle }, None);
    call.restore(request, body.operation_key, body.confirm, body.confirm_full)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AbandonBody {
    /// Why.
    reason: Option<String>,
    /// Also gives up the open drafts that it was made from.
    #[serde(default)]
    lineage: bool,
    confirm: Confirm,
}

fn abandon(
    call: &Call<'_>,
    AbandonBody { reason, lineage, confirm: Confirm }: AbandonBody,
) -> Outcome<Vec<Draft>> {
    let drafts = call
        .workspace
        .abandon_draft(call.named("draft"), &Abandon { reason, lineage, discard_unsaved: false })?;
    call.service.clear_drafts_later(&call.workspace);
    Ok(drafts)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ResumeBody {
    /// Even if it has been applied or abandoned.
    #[serde(default)]
    reopen: bool,
}

fn resume(call: &Call<'_>, body: ResumeBody) -> Outcome<Draft> {
    Ok(call.workspace.resume_draft(call.named("draft"), body.reopen)?)
}
