//! Drafts: the list, and the review of one.

use backtrail_core::{Abandon, Draft, DraftState, Result};
use maud::{Html, html};
use serde::Deserialize;

use super::files::{self, Source};
use super::layout::empty;
use super::plan;
use super::visit::{Answer, Section, Visit};
use super::words::moment;
use crate::service::Scope;

const MOST_LISTED: usize = 200;

pub fn list(visit: &Visit<'_>) -> Result<Answer> {
    let drafts = visit.workspace.drafts()?;
    let pane = html! {
        h1 { (visit.say("Drafts", "草稿")) }
        @if drafts.is_empty() {
            (empty(visit.say("No drafts yet", "还没有草稿"), visit.say(
                "`backtrail draft new LABEL` makes a private copy for an agent to work in. Review it here, and apply it when it is good.",
                "`backtrail draft new LABEL` 会为智能体创建私有副本。可在此审阅，满意后再应用。",
            )))
        }
        ul .list {
            @for draft in drafts.iter().take(MOST_LISTED) {
                li {
                    a .name href=(visit.url(&format!("/drafts/{}", draft.id))) { (draft.label) }
                    (state(visit, draft))
                    span .muted { (visit.veil.text(draft.reason.as_deref().unwrap_or_default())) }
                    (moment(draft.finished_at.unwrap_or(draft.focused_at)))
                }
            }
            (visit.and_more(drafts.len(), MOST_LISTED))
        }
    };
    Ok(Answer::Page(Section::Drafts, pane))
}

fn state(visit: &Visit<'_>, draft: &Draft) -> Html {
    let (class, name) = match draft.state {
        DraftState::Active if !draft.exists => ("bad", visit.say("vanished", "文件夹已丢失")),
        DraftState::Active if draft.run_id.is_none() => ("warn", visit.say("stashed", "已搁置")),
        DraftState::Active => ("live", visit.say("open", "进行中")),
        DraftState::Applied => ("good", visit.say("applied", "已应用")),
        DraftState::Abandoned => ("", visit.say("abandoned", "已放弃")),
    };
    html! { span .tag.(class) { (name) } }
}

pub fn review(visit: &Visit<'_>) -> Result<Answer> {
    #[derive(Deserialize)]
    struct Query {
        #[serde(default)]
        skip: usize,
        #[serde(default)]
        root: String,
    }
    let Query { skip, root } = visit.input()?;
    let status = visit.workspace.draft_status(visit.name)?;
    let (draft, id) = (&status.draft, status.draft.id.to_string());
    let comparison = visit.workspace.draft_diff(&id, Some(&root), &[])?;
    let pane = html! {
        p .crumbs {
            span .id { (id) } (state(visit, draft)) span { (draft.mechanism) } (moment(draft.created_at))
            @if draft.exists { a href=(visit.url_in(Scope::Workspace(draft.id), "")) { (visit.say("Its checkpoints", "查看其检查点")) } }
        }
        h1 { (draft.label) }
        @if !status.unresolved.is_empty() {
            p .banner.bad { (visit.say("Conflict markers are left in:", "以下文件仍有冲突标记：")) @for path in status.unresolved.iter().take(20) { " " code { (path) } } }
        }
        @if draft.state == DraftState::Active {
            (plan::choices(visit, &[(format!("apply:{id}"), visit.say("Preview apply", "预览应用"))], &html! {
                button #abandon type="button" popovertarget="giving-up" { (visit.say("Abandon…", "放弃…")) }
            }))
            form #giving-up .fields popover method="post" action=(visit.url(&format!("/drafts/{id}/abandon"))) {
                (visit.token())
                p { (visit.say("Its files stay in the history, and it can be reopened.", "其文件会保留在历史中，之后可以重新打开。")) }
                label { (visit.say("Reason (optional)", "原因（可选）")) input name="reason" maxlength="500" autofocus; }
                button .primary { (visit.say("Abandon", "放弃")) }
            }
        }
        @if !status.other_roots.is_empty() {
            p .crumbs {
                @let trunk = (&String::new(), visit.say("Trunk", "主干"), &status.changes);
                @for (id, name, changes) in [trunk].into_iter().chain(status.other_roots.iter().map(|other| (&other.id, &*other.id, &other.changes))) {
                    a .tag.live[*id == root] href=(visit.link(&format!("/drafts/{}", draft.id), &[("root", id)])) { (name) ": " (visit.files(changes.len() as u64)) }
                }
            }
        }
        (files::list(visit, comparison, &Source::Draft(id.clone(), root.clone()), skip)?)
        (plan::left_alone(visit, visit.say("Changed, but will not land", "有改动，但不会被应用"), &status.left_alone))
    };
    Ok(Answer::Page(Section::Drafts, pane))
}

pub fn abandon(visit: &Visit<'_>) -> Result<Answer> {
    #[derive(Deserialize)]
    struct Form {
        #[serde(default)]
        reason: String,
    }
    let reason = Some(visit.input::<Form>()?.reason).filter(|reason| !reason.trim().is_empty());
    visit.workspace.abandon_draft(visit.name, &Abandon { reason, ..Abandon::default() })?;
    visit.service.clear_drafts_later(&visit.workspace);
    Ok(Answer::Redirect(visit.url_in(Scope::Workspace(visit.workspace.trunk()?.id()), "/drafts")))
}
