//! The right-hand pane: one step, turn or checkpoint, and the ways back from it.

use backtrail_core::{Checkpoint, RecoveryLevel, Result, Shown, TimelineQuery};
use maud::{Html, html};
use serde::Deserialize;

use super::files::{self, Source};
use super::layout::{empty, sentence};
use super::visit::{Answer, Visit};
use super::words::{folder_of, moment, size};
use super::{plan, timeline};

/// Stands for the changes that are in no checkpoint yet.
pub const PRESENT: &str = "now";

#[derive(Deserialize)]
struct Query {
    at: Option<String>,
    #[serde(default)]
    skip: usize,
    news: Option<News>,
}

/// What the request that led here has done.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum News {
    Captured,
    Unchanged,
    Forked,
}

pub fn page(visit: &Visit<'_>) -> Result<Answer> {
    let Query { at, skip, news } = visit.input()?;
    let newest = || {
        Ok::<_, backtrail_core::Error>(
            visit.workspace.timeline(&TimelineQuery::newest(2))?.events.iter().find_map(timeline::name_of),
        )
    };
    let pane = match at.map_or_else(newest, |at| Ok(Some(at)))? {
        None => (
            String::new(),
            empty(
                visit.say("No checkpoint yet", "还没有检查点"),
                visit.say("Capture takes the first one.", "点击“创建检查点”即可开始。"),
            ),
        ),
        Some(name) if name == PRESENT => (name, present(visit, skip)?),
        Some(name) => (name.clone(), described(visit, &name, skip)?),
    };
    let news = news.map(|news| match news {
        News::Captured => visit.say("The checkpoint is stored.", "检查点已保存。").into(),
        News::Unchanged => {
            visit.say("Nothing has changed since this checkpoint.", "自此检查点以来没有改动。").into()
        }
        News::Forked => {
            let verified = visit.say(
                "The fork is verified, and this is its Run. Its folder lies beside the source's:",
                "分叉已通过校验，这是它的运行。其文件夹位于源文件夹旁：",
            );
            format!("{verified} {}", folder_of(&visit.workspace))
        }
    });
    Ok(Answer::History(
        pane.0,
        html! { @if let Some(news) = news { p .banner.good role="status" { (news) } } (pane.1) },
    ))
}

fn present(visit: &Visit<'_>, skip: usize) -> Result<Html> {
    let comparison = visit.workspace.compare(None, None, &[])?;
    if comparison.changes.is_empty() {
        return Ok(empty(
            visit.say("Everything is saved", "全部已保存"),
            visit.say("No file has changed since the last checkpoint.", "自上个检查点以来没有文件改动。"),
        ));
    }
    Ok(html! {
        h1 { (visit.say("Changes since the last checkpoint", "上个检查点之后的改动")) }
        (plan::choices(visit, &[("rewind:@".into(), visit.say("Preview rewind to the last checkpoint", "预览回退到上个检查点"))], &html! {}))
        (files::list(visit, comparison, &Source::At(PRESENT.into()), skip)?)
    })
}

fn described(visit: &Visit<'_>, name: &str, skip: usize) -> Result<Html> {
    let Shown { who, checkpoint, transaction, turn, transactions, comparison } =
        visit.workspace.show(name, &[])?;
    let step = transaction.as_ref().or(transactions.first());
    let state = step.map(|step| {
        visit.workspace.checkpoint(&step.after_checkpoint_id.unwrap_or(step.before_checkpoint_id).to_string())
    });
    let state = checkpoint.or(state.and_then(Result::ok));
    let (id, title, at) = match (&transaction, &turn, &state) {
        (Some(step), ..) => (step.id.to_string(), step.title.clone(), Some(step.updated_at)),
        (_, Some(turn), _) => (turn.id.to_string(), turn.title.clone(), Some(turn.created_at)),
        (.., state) => {
            let title = state
                .as_ref()
                .and_then(|state| state.title.clone())
                .unwrap_or(visit.say("Checkpoint", "检查点").into());
            (
                state.as_ref().map(|state| state.id.short()).unwrap_or_default(),
                title,
                state.as_ref().map(|state| state.created_at),
            )
        }
    };
    let steps = || transaction.iter().chain(&transactions);
    let grade = match steps().map(|step| step.recovery_level).max() {
        Some(level) => Some((level, steps().flat_map(|step| step.incomplete_reasons.clone()).collect())),
        None => state.as_ref().map(|state| (state.recovery_level, state.incomplete_reasons.clone())),
    };
    let ways = match (step, &state) {
        (Some(_), _) => vec![
            (format!("undo:{id}"), visit.say("Preview undo", "预览撤销")),
            (format!("rewind:before:{id}"), visit.say("Preview rewind to before", "预览回退到之前")),
            (format!("rewind:{id}"), visit.say("Preview rewind to after", "预览回退到之后")),
        ],
        (None, state) => state
            .iter()
            .map(|state| (format!("rewind:{}", state.id), visit.say("Preview rewind", "预览回退")))
            .collect(),
    };
    let fork = html! { @if let Some(state) = &state { a #fork .button href=(visit.link("/fork", &[("at", &state.id.to_string())])) { (visit.say("Fork…", "分叉…")) } } };
    let receipt = step.and_then(|step| step.trigger_receipt_id.clone());
    Ok(html! {
        p .crumbs {
            span .id { (id) } span { (who) } @if let Some(at) = at { (moment(at)) }
            @if let Some(step) = &transaction { span { (step.kind) } (visit.status(step.status)) }
        }
        h1 .command[transaction.is_some()] { (visit.veil.text(&title)) }
        @if let Some(turn) = turn.as_ref().filter(|_| transaction.is_some()) {
            p .within { a href=(visit.link("", &[("at", &turn.id.to_string())])) { (turn.id) } " " (visit.veil.text(&turn.title)) }
        }
        @if let Some((state, grade)) = state.as_ref().zip(grade) { (facts(visit, state, receipt, grade)) }
        (plan::choices(visit, &ways, &fork))
        (files::list(visit, comparison, &Source::At(name.into()), skip)?)
    })
}

fn facts(
    visit: &Visit<'_>,
    state: &Checkpoint,
    receipt: Option<String>,
    (level, reasons): (RecoveryLevel, Vec<String>),
) -> Html {
    let git = match &*state.base_commit {
        "non-git" => visit.say("plain folder", "普通文件夹").into(),
        commit => format!("{} {commit:.10}", state.branch),
    };
    let facts = [
        (visit.say("Checkpoint", "检查点"), Some(state.id.short())),
        ("Git", Some(git)),
        (
            visit.say("Stored", "已存储"),
            Some(format!("{}, {}", visit.files(state.entry_count), size(state.stored_bytes))),
        ),
        (visit.say("Trigger", "触发"), Some(state.trigger.to_string())),
        (visit.say("Receipt", "触发回执"), receipt.or(state.origin.trigger_receipt_id.clone())),
        (visit.say("Attempt", "尝试"), state.origin.attempt_id.clone()),
        (
            visit.say("Capability generation", "能力代次"),
            state.origin.capability_generation.map(|generation| generation.to_string()),
        ),
    ];
    html! {
        dl .facts {
            div { dt { (visit.say("Recovery", "恢复等级")) } dd { (visit.grade(level)) } }
            @for (name, value) in facts { div { dt { (name) } dd .muted[value.is_none()] { (value.as_deref().unwrap_or("—")) } } }
        }
        @if !reasons.is_empty() { ul .banner.reasons { @for reason in reasons.iter().take(20) { li { (sentence(visit, reason)) } } } }
    }
}
