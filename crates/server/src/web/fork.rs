//! Forks: what one would be, and the switch to its Run once it is verified.

use backtrail_core::{Error, Fork, Permission, Result};
use maud::html;
use serde::Deserialize;

use super::layout::problem;
use super::visit::{Answer, Visit};
use super::words::{name_of, size};
use crate::secret::random_name;
use crate::service::Scope;

#[derive(Deserialize)]
struct Form {
    at: String,
    name: Option<String>,
    branch: Option<String>,
    goal: Option<String>,
    key: Option<String>,
    #[serde(default)]
    confirm_full: bool,
}

pub fn preview(visit: &Visit<'_>) -> Result<Answer> {
    planned(visit, visit.input()?, None)
}

fn planned(visit: &Visit<'_>, form: Form, refusal: Option<Error>) -> Result<Answer> {
    let target = visit.workspace.checkpoint(&form.at)?;
    let (short, what) =
        (target.id.short(), format!("{}, {}", visit.files(target.entry_count), size(target.stored_bytes)));
    let pane = html! {
        @if let Some(refusal) = &refusal { (problem(visit, refusal)) }
        p .crumbs { span .tag.live { (visit.say("Preview", "预览")) } (visit.grade(target.recovery_level)) }
        h1 { (visit.say("Fork", "分叉")) " " (short) }
        p { (visit.say(
            format!("Writes {what} into a new folder beside this workspace, with a Run of its own. Nothing here changes, and no permission is inherited."),
            format!("将 {what} 写入此工作区旁的新文件夹，并创建新的运行。此处不会改动，权限也不会被继承。"),
        )) }
        form .fields method="post" action=(visit.url("/fork")) {
            (visit.token())
            input type="hidden" name="at" value=(target.id);
            input type="hidden" name="key" value=(random_name());
            label { (visit.say("Name", "名称")) input name="name" required value=(form.name.unwrap_or(format!("{}-{short}", name_of(&visit.workspace)))); }
            @if target.base_commit != "non-git" { label { (visit.say("New branch", "新分支")) input name="branch" required value=(form.branch.unwrap_or(format!("fork/{short}"))); } }
            label { (visit.say("Goal (optional)", "目标（可选）")) input name="goal" maxlength="500" value=[form.goal]; }
            @if visit.workspace.run().policy.is_some_and(|policy| policy.permission == Permission::Full) {
                label { input type="checkbox" name="confirm_full" value="true"; (visit.say("Activate full permission for this", "为此操作启用完全权限")) }
            }
            .actions {
                a .button data-back href=(visit.url("")) { (visit.say("Cancel", "取消")) }
                button #confirm .primary { (visit.say("Confirm", "确认")) }
            }
        }
    };
    Ok(Answer::History(target.id.to_string(), pane))
}

pub fn confirm(visit: &Visit<'_>) -> Result<Answer> {
    let Form { at, name, branch, goal, key, confirm_full } = visit.input()?;
    let [name, branch, goal] = [name, branch, goal].map(|text| text.filter(|text| !text.trim().is_empty()));
    let authority = visit.service.authority(confirm_full)?;
    match visit.workspace.fork(&Fork {
        checkpoint: at,
        name,
        branch,
        goal,
        operation_key: key,
        authority,
        ..Fork::default()
    }) {
        Ok(forked) => Ok(Answer::Redirect(visit.url_in(Scope::Run(forked.run.id), "?news=forked"))),
        Err(refusal) => planned(visit, visit.input()?, Some(refusal)),
    }
}
