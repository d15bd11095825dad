//! The left-hand column: history, grouped by Run and turn.

use backtrail_core::{Capture, CheckpointId, Event, RecoveryLevel, Result, TimelinePage, TimelineQuery};
use maud::{Html, html};
use serde::Deserialize;

use super::detail::PRESENT;
use super::layout::{empty, problem};
use super::visit::{Answer, Visit};
use super::words::moment;

const PAGE: usize = 50;
const LONGEST_PAGE: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Query {
    q: String,
    page: Option<TimelinePage>,
    /// The script asks for as many as it shows already.
    rows: usize,
}

/// What the detail pane knows an event by.
pub fn name_of(event: &Event) -> Option<String> {
    event.step_id.map(|id| id.to_string()).or(event.checkpoint_id.map(|id| id.to_string()))
}

pub fn column(visit: &Visit<'_>, selected: &str) -> Html {
    let query: Query = visit.input().unwrap_or_default();
    let search = visit.say("Search prompts and paths", "搜索提示词和路径");
    html! {
        aside {
            .tools {
                form .row method="post" action=(visit.url("/capture")) {
                    (visit.token())
                    input name="title" maxlength="500" autocomplete="off" placeholder=(visit.say("Title (optional)", "标题（可选）")) aria-label=(visit.say("Title", "标题"));
                    button #capture data-key="c" { (visit.say("Capture", "创建检查点")) }
                }
                .row {
                    form #search role="search" action=(visit.url("")) {
                        input type="search" name="q" value=(query.q) data-key="/" autocomplete="off" placeholder=(search) aria-label=(search);
                    }
                    form .row action=(visit.url("/preview")) {
                        button #undo name="plan" value="undo:" data-key="u" { (visit.say("Undo", "撤销")) }
                        button #redo name="plan" value="redo:" data-key="r" { (visit.say("Redo", "重做")) }
                    }
                }
            }
            nav #timeline aria-label=(visit.say("Timeline", "时间线")) data-source=(visit.url("/timeline")) data-events=(visit.url("/events")) {
                (entries(visit, &query, selected).unwrap_or_else(|error| problem(visit, &error)))
            }
        }
    }
}

pub fn part(visit: &Visit<'_>) -> Result<Answer> {
    entries(visit, &visit.input()?, "").map(Answer::Part)
}

fn entries(visit: &Visit<'_>, query: &Query, selected: &str) -> Result<Html> {
    let (search, page) = (query.q.clone(), query.page.unwrap_or_default());
    let timeline = visit.workspace.timeline(&TimelineQuery {
        search,
        page,
        ..TimelineQuery::newest(query.rows.clamp(PAGE, LONGEST_PAGE))
    })?;
    let mut current =
        timeline.current.as_ref().map(|cursor| cursor.current_checkpoint_id).filter(|_| query.page.is_none());
    let entry = |name: &str, class: &str, content: Html| {
        html! { a .entry.(class) href=(visit.link("", &[("at", name), ("q", &query.q)])) data-at=(name) aria-current=[(name == selected).then_some("true")] { (content) } }
    };
    Ok(html! {
        @if query.page.is_none() && query.q.is_empty() {
            (entry(PRESENT, "present", html! { span .title { (visit.say("Changes since the last checkpoint", "上个检查点之后的改动")) } }))
        }
        @for of_run in timeline.events.chunk_by(|a, b| (a.run_id, &a.who) == (b.run_id, &b.who)) {
            h3 .run { span .who { (visit.say(&*of_run[0].who, if of_run[0].who == "you" { "你" } else { &of_run[0].who })) } span .id { (of_run[0].run_id) } }
            @for of_turn in of_run.chunk_by(|a, b| a.turn_id == b.turn_id) {
                @let turn = timeline.turns.iter().find(|turn| Some(turn.id) == of_turn[0].turn_id);
                section .turn[turn.is_some()] {
                    @if let Some(turn) = turn {
                        (entry(&turn.id.to_string(), "prompt", html! { span .title { (visit.veil.text(&turn.title)) } span .id { (turn.id) } }))
                    }
                    @for event in of_turn {
                        @let content = row(visit, event, &mut current);
                        @match name_of(event) {
                            Some(name) => (entry(&name, if event.step_id.is_some() { "step" } else { "mark" }, content)),
                            None => p .entry.mark { (content) },
                        }
                    }
                }
            }
        }
        @if let Some(next) = timeline.next_page {
            @let query = [("page", &*next.to_string()), ("q", &query.q)];
            a .older href=(visit.link("", &query)) data-more=(visit.link("/timeline", &query)) { (visit.say("Older", "更早")) }
        } @else if timeline.events.is_empty() && !query.q.is_empty() {
            (empty(visit.say("Nothing matches", "没有匹配项"), visit.say("Try a word of a prompt, a command or a path.", "试试提示词、命令或路径中的一个词。")))
        } @else if timeline.transactions.is_empty() && query.q.is_empty() && query.page.is_none() {
            (empty(visit.say("No steps yet", "还没有步骤"), visit.say("Start an agent here, or run `backtrail exec -- COMMAND`. Its steps appear as they happen.", "在此启动智能体，或运行 `backtrail exec -- COMMAND`，步骤会实时出现。")))
        }
    })
}

fn row(visit: &Visit<'_>, event: &Event, current: &mut Option<CheckpointId>) -> Html {
    html! {
        span .title.undone[event.undone] { (visit.event_title(event)) }
        span .id { @if let Some(id) = event.step_id { (id) } @else if let Some(id) = event.checkpoint_id { (id.short()) } }
        span .meta {
            @if current.take_if(|current| event.checkpoint_id == Some(*current)).is_some() { span .tag.live { (visit.say("current", "当前")) } }
            @if event.undone { span .tag { (visit.say("undone", "已撤销")) } }
            @if let Some(status) = event.status { (visit.status(status)) }
            @if event.recovery_level != RecoveryLevel::Complete { (visit.grade(event.recovery_level)) }
            @if event.checkpoint_id.is_some() { (visit.summary(&event.summary)) }
        }
        (moment(event.at))
    }
}

pub fn capture(visit: &Visit<'_>) -> Result<Answer> {
    #[derive(Deserialize)]
    struct Form {
        #[serde(default)]
        title: String,
    }
    let title = Some(visit.input::<Form>()?.title).filter(|title| !title.trim().is_empty());
    let captured = visit.workspace.capture(&Capture { title, ..Capture::default() })?;
    let news = if captured.created { "captured" } else { "unchanged" };
    Ok(Answer::Redirect(visit.link("", &[("at", &captured.checkpoint.id.to_string()), ("news", news)])))
}
