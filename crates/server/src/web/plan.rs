//! Undo, redo, rewind and apply: the preview, and the confirming of exactly what it showed.

use backtrail_core::{
    Change, Code, Conflict, Error, LeftAlone, Patch, Permission, Preview, RelPath, Restore, Restored, Result,
    Reviewed, Target, printable,
};
use maud::{Html, html};
use serde::Deserialize;
use serde_json::json;

use super::files::{LARGEST_WITH_PAGE, Ticked};
use super::highlight::Highlighter;
use super::layout::{problem, sentence};
use super::visit::{Answer, Visit};
use super::{patch, words};
use crate::secret::random_name;

const LONGEST_LIST: usize = 500;
const MOST_PATCHES: usize = 20;
const MOST_LINES: usize = 100;

#[derive(Deserialize)]
struct Form {
    /// `undo:`, `undo:s7`, `redo:`, `rewind:CHECKPOINT` or `apply:DRAFT`.
    plan: String,
    #[serde(default)]
    file: Vec<Ticked>,
    #[serde(default)]
    option: Vec<Switch>,
    reviewed: Option<Reviewed>,
    key: Option<String>,
}

#[derive(Clone, Copy, PartialEq, serde::Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Switch {
    SkipConflicts,
    Force,
    All,
    FilesOnly,
    ConfirmFull,
}

impl Switch {
    fn word(self) -> String {
        json!(self).as_str().unwrap_or_default().into()
    }
}

impl Form {
    fn request(&self) -> Result<Restore> {
        let target = match self.plan.split_once(':') {
            Some(("undo", id)) => Target::Undo((!id.is_empty()).then(|| id.into())),
            Some(("redo", _)) => Target::Redo,
            Some(("rewind", name)) => Target::Rewind(name.into()),
            Some(("apply", draft)) => Target::Apply { draft: draft.into(), discard_unsaved: false },
            _ => return Err(Error::new(Code::InvalidArgument, "the form names no plan", "reload the page")),
        };
        let [skip_conflicts, force, all, files_only] =
            [Switch::SkipConflicts, Switch::Force, Switch::All, Switch::FilesOnly]
                .map(|switch| self.option.contains(&switch));
        let paths = self.file.iter().flat_map(|ticked| ticked.0.clone()).collect();
        Ok(Restore { paths, skip_conflicts, force, all, files_only, ..Restore::new(target) })
    }

    fn hidden(&self) -> Html {
        html! {
            input type="hidden" name="plan" value=(self.plan);
            @for Ticked(paths) in &self.file { input type="hidden" name="file" value=(json!(paths)); }
        }
    }

    /// The timeline's entry that it is about.
    fn selected(&self) -> String {
        self.plan.rsplit(':').next().unwrap_or_default().into()
    }
}

/// The buttons that lead to a preview. The ticked files of the page belong to this form.
pub fn choices(visit: &Visit<'_>, plans: &[(String, &str)], others: &Html) -> Html {
    html! {
        form #choices .actions action=(visit.url("/preview")) {
            @let main = plans.iter().position(|(plan, _)| !plan.starts_with("undo"));
            @for (position, (plan, label)) in plans.iter().enumerate() {
                button name="plan" value=(plan) data-key=[(Some(position) == main).then_some("p")] { (label) }
            }
            (others)
            button #confirm .primary disabled title=(visit.say("Preview first", "请先预览")) { (visit.say("Confirm", "确认")) }
        }
    }
}

pub fn preview(visit: &Visit<'_>) -> Result<Answer> {
    planned(visit, &visit.input()?, &html! {})
}

fn planned(visit: &Visit<'_>, form: &Form, news: &Html) -> Result<Answer> {
    let request = Restore {
        authority: visit.service.authority(form.option.contains(&Switch::ConfirmFull))?,
        ..form.request()?
    };
    let (Restored { preview, .. }, patches) =
        visit.workspace.plan_with_patches(&request, MOST_PATCHES, LARGEST_WITH_PAGE)?;
    let (barrier, has_conflicts) =
        (visit.workspace.ensure_may_restore(&request).err(), preview.refusal(&request).is_some());
    let can_confirm = barrier.is_none()
        && !has_conflicts
        && (!preview.is_empty()
            || (request.paths.is_empty() && !matches!(request.target, Target::Rewind(_))));
    let pane = html! {
        (news)
        p .crumbs { span .tag.live { (visit.say("Preview", "预览")) } span { (visit.say("Nothing has been changed yet.", "尚未改动任何文件。")) } (visit.grade(preview.recovery_level)) }
        h1 { (visit.veil.text(&preview.title)) }
        @if let Some(barrier) = &barrier { (problem(visit, barrier)) }
        (conflicts(visit, &preview.conflicts))
        (switches(visit, form, &preview))
        form .actions method="post" action=(visit.url("/confirm")) {
            (visit.token())
            (form.hidden())
            @for switch in &form.option { input type="hidden" name="option" value=(switch.word()); }
            input type="hidden" name="reviewed" value=(preview.reviewed());
            input type="hidden" name="key" value=(random_name());
            span .muted { (visit.say("The present is saved first, so this can be undone.", "会先保存当前状态，因此可以撤销。")) }
            a .button data-back href=(visit.url("")) { (visit.say("Cancel", "取消")) }
            button #confirm .primary disabled[!can_confirm] { (visit.say("Confirm", "确认")) }
        }
        (effects(visit, &preview, &patches))
    };
    Ok(Answer::History(form.selected(), pane))
}

/// Only those that could make a difference to this plan.
fn switches(visit: &Visit<'_>, form: &Form, preview: &Preview) -> Html {
    let can_be_skipped = preview.conflicts.iter().any(|conflict| conflict.kind.can_be_skipped());
    let switches = [
        (
            Switch::SkipConflicts,
            can_be_skipped,
            visit.say("Leave the conflicted files, and do the rest", "跳过冲突文件，处理其余文件"),
        ),
        (Switch::Force, can_be_skipped, visit.say("Overwrite the conflicting changes", "覆盖冲突的改动")),
        (
            Switch::All,
            preview.left_alone.iter().any(|left| left.kind.yields_to_all())
                && !form.plan.starts_with("apply"),
            visit.say("Include ignored and uncertain files", "包括被忽略和归属不明的文件"),
        ),
        (
            Switch::FilesOnly,
            preview.index_changed || preview.conflicts.iter().any(|conflict| !conflict.kind.is_of_a_file()),
            visit.say("Leave the Git index alone", "不改动 Git 暂存区"),
        ),
        (
            Switch::ConfirmFull,
            visit.workspace.run().policy.is_some_and(|policy| policy.permission == Permission::Full),
            visit.say("Activate full permission for this", "为此操作启用完全权限"),
        ),
    ];
    let offered: Vec<_> = switches
        .into_iter()
        .filter(|(switch, matters, _)| *matters || form.option.contains(switch))
        .collect();
    html! {
        @if !offered.is_empty() {
            form #switches action=(visit.url("/preview")) {
                (form.hidden())
                @for (switch, _, label) in offered {
                    label { input type="checkbox" name="option" value=(switch.word()) checked[form.option.contains(&switch)]; " " (label) }
                }
                noscript { button { (visit.say("Preview again", "重新预览")) } }
            }
        }
    }
}

pub fn confirm(visit: &Visit<'_>) -> Result<Answer> {
    let form: Form = visit.input()?;
    let unreviewed = || Error::new(Code::InvalidArgument, "no preview was shown", "preview it first");
    let request = Restore {
        reviewed: Some(form.reviewed.ok_or_else(unreviewed)?),
        operation_key: form.key.clone(),
        ..form.request()?
    };
    let restored =
        match visit.service.restore(&visit.workspace, request, form.option.contains(&Switch::ConfirmFull)) {
            Err(error) if error.code == Code::Conflict => {
                let news = visit.say(
                "Files changed after the preview, so nothing was changed. This is the plan as it stands now.",
                "预览之后文件发生了变化，因此未做任何改动。以下是最新的计划。",
            );
                return planned(visit, &form, &html! { p .banner.bad role="alert" { (news) } });
            }
            outcome => outcome?,
        };
    let step = restored.transaction.map(|step| step.id.to_string());
    let pane = html! {
        p #done .banner.good role="status" data-url=(visit.link("", &[("at", step.as_deref().unwrap_or_default())])) { (visit.say("Done.", "已完成。")) }
        h1 { (visit.veil.text(&restored.preview.title)) }
        @if let Some(step) = &step { (choices(visit, &[(format!("undo:{step}"), visit.say("Preview taking this back", "预览撤销此操作"))], &html! {})) }
        (conflicts(visit, &restored.preview.conflicts))
        (effects(visit, &restored.preview, &[]))
    };
    Ok(Answer::History(step.unwrap_or_default(), pane))
}

fn effects(visit: &Visit<'_>, preview: &Preview, patches: &[Patch]) -> Html {
    let highlighter = Highlighter::new();
    let rows = |changes: &[Change], merged: &[RelPath], patches: &[Patch]| {
        html! {
            @for (position, change) in changes.iter().take(LONGEST_LIST).enumerate() {
                li {
                    (visit.verb(change.kind)) span .path { (change.place()) }
                    @if merged.binary_search(&change.path).is_ok() { span .tag.good { (visit.say("other edits are kept", "保留其他编辑")) } }
                @if let Some(patch) = patches.get(position) {
                    span .count { (words::lines(patch.line_count())) }
                    .patch { (patch::lines(visit, patch, MOST_LINES, &highlighter)) @if patch.lines().nth(MOST_LINES).is_some() { p .note { "…" } } }
                }
                }
            }
            (visit.and_more(changes.len(), LONGEST_LIST))
        }
    };
    html! {
        h2 { @if preview.is_empty() { (visit.say("Nothing to change", "无需改动")) } @else { (visit.files(preview.changes.len() as u64)) } }
        ul #changes .list {
            (rows(&preview.changes, &preview.merged, patches))
            @if preview.index_changed { li { span .verb.modify { (visit.say("reset", "重置")) } span { (visit.say("the Git index", "Git 暂存区")) } } }
        }
        @for root in &preview.other_roots { h2 { (root.id) } ul .list { (rows(&root.changes, &[], &[])) } }
        (left_alone(visit, visit.say("Left alone", "保持不变"), &preview.left_alone))
    }
}

pub fn left_alone(visit: &Visit<'_>, heading: &str, left: &[LeftAlone]) -> Html {
    html! {
        @if !left.is_empty() {
            h2 { (heading) }
            ul .list {
                @for item in left.iter().take(LONGEST_LIST) {
                    li {
                        @if !item.path.is_root() { span .path { (item.path) } }
                        span .muted { (sentence(visit, &item.reason)) @if let Some(command) = &item.command { (visit.say("; to discard that too, run ", "；若也要丢弃它，请运行 ")) code { (visit.veil.text(command)) } } }
                    }
                }
                (visit.and_more(left.len(), LONGEST_LIST))
            }
        }
    }
}

pub fn conflicts(visit: &Visit<'_>, conflicts: &[Conflict]) -> Html {
    html! {
        @if !conflicts.is_empty() {
            h2 .removed { (visit.say("Conflicts", "冲突")) }
            ul #conflicts .list {
                @for conflict in conflicts.iter().take(LONGEST_LIST) {
                    li {
                        span .path { (conflict.path) }
                        span .muted { (sentence(visit, &conflict.reason)) @if let Some(command) = &conflict.command { " " code { (visit.veil.text(command)) } } }
                        @for clash in &conflict.clashes {
                            .patch { table {
                                @for (class, label, lines) in [("minus", visit.say("now", "当前"), &clash.current), ("plus", visit.say("wanted", "目标"), &clash.wanted)] {
                                    @for (number, line) in (clash.line..).zip(lines) { tr .(class) { th { (label) } th { (number) } td { (printable(line).with_tabs()) } } }
                                }
                            } }
                        }
                    }
                }
                (visit.and_more(conflicts.len(), LONGEST_LIST))
            }
        }
    }
}
