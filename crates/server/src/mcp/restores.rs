//! The preview, and the tools that change files. Each of those takes the digest of a preview, and does only that.

use backtrail_core::{Code, Error, Preview, Restore, Result, Reviewed, Target, Workspace};
use schemars::JsonSchema;
use serde::Deserialize;

use super::text;
use super::tool::{Call, Effect, Tool, in_workspace};

pub fn tools(may_write: bool) -> Vec<Tool> {
    let mut tools = vec![Tool::new(
        "preview",
        Effect::Reads,
        "Show which files an undo, a rewind or a draft's apply would change, and any conflicts. It changes nothing.",
        preview,
    )];
    if may_write {
        tools.extend([
            Tool::new("undo", Effect::ChangesFiles, "Take back a turn or a step, keeping the user's own edits. Call `preview` first. This too can be undone.", undo),
            Tool::new("rewind", Effect::ChangesFiles, "Make the files as they were at a checkpoint, the user's later edits included. Call `preview` first. This can be undone.", rewind),
            Tool::new("apply_draft", Effect::ChangesFiles, "Merge a draft's changes into the user's folder, uncommitted. Call `preview` first. This can be undone.", apply),
        ]);
    }
    tools
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Undo,
    Rewind,
    ApplyDraft,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PreviewArguments {
    action: Action,
    /// For undo, a step or a turn (by default the latest); for rewind, a checkpoint; for apply_draft, its label.
    target: Option<String>,
    /// Only these files or folders.
    #[serde(default)]
    paths: Vec<String>,
}

fn request(
    workspace: &Workspace,
    action: Action,
    target: Option<String>,
    paths: &[String],
) -> Result<Restore> {
    let target = match (action, target) {
        (Action::Undo, id) => Target::Undo(id),
        (Action::Rewind, Some(checkpoint)) => Target::Rewind(checkpoint),
        (Action::ApplyDraft, Some(draft)) => Target::Apply { draft, discard_unsaved: false },
        (_, None) => {
            return Err(Error::new(
                Code::InvalidArgument,
                "`target` is missing",
                "name the checkpoint or the draft",
            ));
        }
    };
    Ok(Restore { paths: in_workspace(workspace, paths)?, ..Restore::new(target) })
}

fn preview(call: &Call<'_>, PreviewArguments { action, target, paths }: PreviewArguments) -> Result<String> {
    let workspace = call.workspace()?;
    let request = request(&workspace, action, target, &paths)?;
    let preview = workspace.plan(&request)?.preview;
    let next = match preview.refusal(&request) {
        Some(refusal) => format!("This would be refused. On the command line: {}", refusal.hint),
        None if call.service.may_write() => format!("plan: {}", preview.reviewed()),
        None => "This server changes no files; the user can do this with `backtrail`.".into(),
    };
    Ok(format!("Would {}\n{next}\n{}", preview.title, described(&preview)))
}

fn described(preview: &Preview) -> String {
    let mut parts =
        vec![text::conflicts(&preview.conflicts), text::list("Changes", &preview.changes, text::change)];
    parts.extend(
        preview
            .other_roots
            .iter()
            .map(|root| text::list(&format!("In the root {}", root.id), &root.changes, text::change)),
    );
    parts.extend(preview.index_changed.then(|| "The Git index is reset.\n".into()));
    parts.extend(preview.is_empty().then(|| "No file changes.\n".into()));
    parts.push(text::list("Left alone", &preview.left_alone, |left| {
        format!("{}: {}", left.path, left.reason)
    }));
    parts.concat()
}

fn carry_out(
    call: &Call<'_>,
    action: Action,
    target: Option<String>,
    paths: &[String],
    plan: Reviewed,
) -> Result<String> {
    let workspace = call.workspace()?;
    let request = Restore { reviewed: Some(plan), ..request(&workspace, action, target, paths)? };
    let restored = call.service.restore(&workspace, request, false)?;
    let way_back = restored.transaction.map(|step| {
        format!("Undoing {} reverses this. Read these files again before editing them.\n", step.id)
    });
    Ok(format!(
        "Done: {}\n{}{}",
        restored.preview.title,
        way_back.unwrap_or_default(),
        described(&restored.preview)
    ))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UndoArguments {
    /// A step (s7) or a turn (t2); by default the latest.
    target: Option<String>,
    /// Only these files or folders, as in the preview.
    #[serde(default)]
    paths: Vec<String>,
    /// The preview's `plan`.
    plan: Reviewed,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct NamedArguments {
    /// The checkpoint or the draft, as in the preview.
    target: String,
    /// Only these files or folders, as in the preview.
    #[serde(default)]
    paths: Vec<String>,
    /// The preview's `plan`.
    plan: Reviewed,
}

fn undo(call: &Call<'_>, UndoArguments { target, paths, plan }: UndoArguments) -> Result<String> {
    carry_out(call, Action::Undo, target, &paths, plan)
}

fn rewind(call: &Call<'_>, NamedArguments { target, paths, plan }: NamedArguments) -> Result<String> {
    carry_out(call, Action::Rewind, Some(target), &paths, plan)
}

fn apply(call: &Call<'_>, NamedArguments { target, paths, plan }: NamedArguments) -> Result<String> {
    carry_out(call, Action::ApplyDraft, Some(target), &paths, plan)
}
