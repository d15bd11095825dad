//! The tools for drafts. An agent works on the same machine, so it is told where a draft lies.

use backtrail_core::{Draft, NewDraft, Result, printable_path};
use schemars::JsonSchema;
use serde::Deserialize;

use super::text;
use super::tool::{Call, Effect, Tool};

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "drafts",
            Effect::Reads,
            "List the drafts (private copies of this folder), or with `draft`, what one has changed.",
            drafts,
        ),
        Tool::new(
            "create_draft",
            Effect::Records,
            "Make a private copy of this folder to try something in, and get its path. The user's files stay as they are until it is applied.",
            create,
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListArguments {
    /// A draft's label.
    draft: Option<String>,
}

fn line(draft: &Draft) -> String {
    let place =
        if draft.exists { format!(" at {}", printable_path(&draft.paths.root)) } else { String::new() };
    format!("{} ({}, {}){place}", draft.label, draft.id, draft.state)
}

fn drafts(call: &Call<'_>, ListArguments { draft }: ListArguments) -> Result<String> {
    let workspace = call.workspace()?;
    let Some(name) = draft else {
        let drafts = workspace.drafts()?;
        return Ok(if drafts.is_empty() {
            "There are no drafts.".into()
        } else {
            text::list("Drafts", &drafts, line)
        });
    };
    let status = workspace.draft_status(&name)?;
    Ok([
        format!("{}: {}\n", line(&status.draft), text::summary(&status.summary)),
        text::list("Changes", &status.changes, text::change),
        status
            .other_roots
            .iter()
            .map(|root| text::list(&format!("In the root {}", root.id), &root.changes, text::change))
            .collect(),
        text::list("Still with conflict markers", &status.unresolved, ToString::to_string),
        text::list("Changed, but would not land", &status.left_alone, |left| {
            format!("{}: {}", left.path, left.reason)
        }),
    ]
    .concat())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct CreateArguments {
    /// A short name, such as try-tokio.
    label: String,
}

fn create(call: &Call<'_>, CreateArguments { label }: CreateArguments) -> Result<String> {
    let created = call.workspace()?.create_draft(&NewDraft { label: Some(label), ..NewDraft::default() })?;
    Ok([
        format!("Made {}\n", line(&created.draft)),
        text::list("Left out", &created.draft.left_out, |left| format!("{}: {}", left.path, left.reason)),
        text::list("Warnings", &created.warnings, Clone::clone),
    ]
    .concat())
}
