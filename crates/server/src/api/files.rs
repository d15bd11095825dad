//! Differences, manifests, contents and coverage.

use axum::http::Method;
use backtrail_core::{
    Body, Checkpoint, CheckpointId, Comparison, FileText, Listed, Patch, RelPath, RepositoryChange, Shown,
    Transaction, Turn, WorkspaceStatus,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::endpoint::{Call, Endpoint, Nothing, Outcome};
use super::paging::{LONGEST_LIST, Limit, Page, PageQuery};

const LARGEST_COMPARED: u64 = 4 << 20;
/// A page ends early, after the file that takes it past this many bytes or lines.
const FULL_PAGE: usize = 4 << 20;
const MOST_LINES: usize = 20_000;

pub fn endpoints() -> Vec<Endpoint> {
    vec![
        Endpoint::new(
            Method::GET,
            "/runs/{run_id}/status",
            "Say what is protected, what is not, and why",
            status,
        ),
        Endpoint::new(
            Method::GET,
            "/runs/{run_id}/diff",
            "Compare two checkpoints, or one with the present",
            diff,
        ),
        Endpoint::new(
            Method::GET,
            "/runs/{run_id}/history/{id}",
            "Describe a step, a turn or a checkpoint, with what it changed",
            show,
        ),
        Endpoint::new(Method::GET, "/runs/{run_id}/files", "List what a checkpoint holds", list),
        Endpoint::new(Method::GET, "/runs/{run_id}/file", "Read a file as it was at a checkpoint", read),
    ]
}

fn status(call: &Call<'_>, _: Nothing) -> Outcome<WorkspaceStatus> {
    Ok(call.workspace.status()?)
}

/// The difference between two states.
#[derive(Serialize, JsonSchema)]
pub struct Diff {
    /// The older state; null for nothing, or for a draft's base.
    from_checkpoint_id: Option<CheckpointId>,
    /// The newer state; null for the workspace as it is now.
    to_checkpoint_id: Option<CheckpointId>,
    /// What happened to each repository.
    repositories: Vec<RepositoryChange>,
    /// What happened to each path.
    changes: Page<Patch>,
}

impl Diff {
    pub fn of(mut comparison: Comparison<'_>, query: &PageQuery) -> Outcome<Self> {
        let Page { items, total, .. } = query.of(std::mem::take(&mut comparison.changes));
        comparison.changes = items;
        let (mut patches, mut bytes, mut lines) = (Vec::new(), 0, 0);
        for patch in comparison.patches(LARGEST_COMPARED) {
            let mut patch = patch?;
            if patch.lines().count() > MOST_LINES {
                patch.body = Body::TooLarge;
            }
            lines += patch.lines().count();
            bytes += patch.lines().map(|line| line.text.len()).sum::<usize>();
            patches.push(patch);
            if bytes > FULL_PAGE || lines > MOST_LINES {
                break;
            }
        }
        let Comparison { from_checkpoint_id, to_checkpoint_id, repositories, .. } = comparison;
        Ok(Self {
            from_checkpoint_id,
            to_checkpoint_id,
            repositories,
            changes: query.holding(patches, total),
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct DiffQuery {
    /// The older checkpoint; by default the cursor.
    from: Option<String>,
    /// The newer checkpoint; by default the present.
    to: Option<String>,
    #[serde(default)]
    limit: Limit,
    /// The `next_page` of the page before.
    #[serde(default)]
    page: usize,
    /// Only these paths.
    #[serde(default)]
    path: Vec<RelPath>,
}

fn diff(call: &Call<'_>, DiffQuery { from, to, limit, page, path }: DiffQuery) -> Outcome<Diff> {
    Diff::of(call.workspace.compare(from.as_deref(), to.as_deref(), &path)?, &PageQuery { limit, page })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PathsQuery {
    #[serde(default)]
    limit: Limit,
    /// The `next_page` of the page before.
    #[serde(default)]
    page: usize,
    /// Only these paths.
    #[serde(default)]
    path: Vec<RelPath>,
}

/// A checkpoint, a step or a turn: who made it, why, and what it changed.
#[derive(Serialize, JsonSchema)]
struct Described {
    /// The name of the Run that made it.
    who: String,
    /// The checkpoint, if it is one.
    checkpoint: Option<Checkpoint>,
    /// The step, if it is one.
    transaction: Option<Transaction>,
    /// The turn, if it is one or the step is in one.
    turn: Option<Turn>,
    /// A turn's newest 2,000 steps.
    transactions: Vec<Transaction>,
    /// What it changed.
    diff: Diff,
}

fn show(call: &Call<'_>, PathsQuery { limit, page, path }: PathsQuery) -> Outcome<Described> {
    let Shown { who, checkpoint, transaction, turn, mut transactions, comparison } =
        call.workspace.show(call.named("id"), &path)?;
    transactions.truncate(LONGEST_LIST);
    Ok(Described {
        who,
        checkpoint,
        transaction,
        turn,
        transactions,
        diff: Diff::of(comparison, &PageQuery { limit, page })?,
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListQuery {
    /// The checkpoint.
    checkpoint: String,
    #[serde(default)]
    limit: Limit,
    /// The `next_page` of the page before.
    #[serde(default)]
    page: usize,
    /// Only these paths.
    #[serde(default)]
    path: Vec<RelPath>,
}

fn list(call: &Call<'_>, ListQuery { checkpoint, limit, page, path }: ListQuery) -> Outcome<Page<Listed>> {
    Ok(PageQuery { limit, page }.of(call.workspace.list(&checkpoint, &path)?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct FileQuery {
    /// The checkpoint.
    checkpoint: String,
    path: RelPath,
}

fn read(call: &Call<'_>, FileQuery { checkpoint, path }: FileQuery) -> Outcome<FileText> {
    Ok(call.workspace.read(&checkpoint, &path)?.unless_secret()?.into())
}
