//! The frame around every page.

use axum::response::{self, IntoResponse, Redirect, Response};
use backtrail_core::{Error, Result};
use maud::{DOCTYPE, Html, html};

use super::session::cookies;
use super::visit::{Answer, Section, Visit};
use super::words::name_of;
use super::{plan, timeline};
use crate::http::Refusal;
use crate::service::Scope;

pub fn respond(visit: &Visit<'_>, answer: Result<Answer>) -> Response {
    let (status, answer) = match answer {
        Ok(answer) => (Default::default(), answer),
        Err(error) => {
            let pane = html! { (problem(visit, &error)) (plan::conflicts(visit, &error.conflicts)) };
            (Refusal::from(error).status, Answer::History(String::new(), pane))
        }
    };
    let page = match answer {
        Answer::Stream(response) => return response,
        Answer::Redirect(url) => return Redirect::to(&url).into_response(),
        Answer::Part(part) => part,
        Answer::Page(_, pane) | Answer::History(_, pane) if visit.wants_part() => {
            html! { (notices(visit)) (pane) }
        }
        Answer::Page(section, pane) => {
            frame(visit, section, &html! { main #pane .wide { (notices(visit)) (pane) } })
        }
        Answer::History(selected, pane) => {
            let column = timeline::column(visit, &selected);
            frame(
                visit,
                Section::History,
                &html! { .split { (column) main #pane tabindex="-1" { (notices(visit)) (pane) } } },
            )
        }
    };
    (status, response::Html(page.into_string())).into_response()
}

/// For somebody who is not let in, or a store that cannot be opened.
pub fn shut_out(Refusal { status, error, .. }: &Refusal) -> Response {
    let page = html! {
        (DOCTYPE) html lang="en" { (head("Backtrail")) body { main .wide { .empty { h1 { (error.message) } p { (with_code(&error.hint)) } } } } }
    };
    (*status, response::Html(page.into_string())).into_response()
}

fn head(title: &str) -> Html {
    html! {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (title) }
            link rel="icon" href="/icon.svg";
            link rel="stylesheet" href="/style.css";
            script src="/script.js" defer {}
        }
    }
}

fn frame(visit: &Visit<'_>, current: Section, content: &Html) -> Html {
    let sections = [
        (Section::History, "", visit.say("Checkpoints", "工作区检查点")),
        (Section::Drafts, "/drafts", visit.say("Drafts", "草稿")),
        (Section::Handoffs, "/handoffs", visit.say("Handoffs", "交接")),
        (Section::Coverage, "/coverage", visit.say("Coverage", "保护范围")),
    ];
    let (workspace, theme) = (&visit.workspace, cookies(visit.headers, "backtrail-theme").next());
    html! {
        (DOCTYPE)
        html lang=(visit.say("en", "zh-Hans")) data-theme=[theme] {
            (head(&format!("{} · Backtrail", name_of(workspace))))
            body data-posted[visit.was_posted] {
                header .top {
                    a .brand href=(visit.url("")) { img src="/icon.svg" alt="" width="22" height="22"; span { "Backtrail" } }
                    a #scope href=(visit.url("/runs")) title=(visit.say("Switch workspace or Run", "切换工作区或运行")) {
                        (name_of(workspace))
                        @if let Scope::Run(id) = visit.scope { span .muted { " / " (workspace.run().name) " " (id) } }
                    }
                    nav {
                        @for (key, (section, tail, name)) in (1..).zip(sections) {
                            a href=(visit.url(tail)) data-key=(key) aria-current=[(section == current).then_some("page")] { (name) }
                        }
                    }
                    .preferences {
                        button #language .quiet value=(visit.say("zh", "en")) { (visit.say("中文", "English")) }
                        button #theme .quiet data-key="t" aria-label=(visit.say("Light or dark", "浅色或深色")) { "◐" }
                        button .quiet data-key="?" popovertarget="keys" aria-label=(visit.say("Keys", "快捷键")) { "?" }
                    }
                }
                p #offline .banner.bad hidden { (with_code(visit.say("The server has stopped. Run `backtrail ui` again.", "服务器已停止。请重新运行 `backtrail ui`。"))) }
                (content)
                (keys(visit))
            }
        }
    }
}

fn keys(visit: &Visit<'_>) -> Html {
    let keys = [
        ("j k", visit.say("Older and newer entry", "上一条 / 下一条")),
        ("/", visit.say("Search", "搜索")),
        ("c", visit.say("Capture", "创建检查点")),
        ("u r", visit.say("Preview an undo or a redo", "预览撤销 / 重做")),
        ("p", visit.say("Preview a rewind or an apply", "预览回退或应用")),
        ("1 2 3 4", visit.say("Pages", "切换页面")),
        ("t", visit.say("Light or dark", "浅色或深色")),
    ];
    html! { dl #keys popover { @for (keys, what) in keys { dt { @for key in keys.split(' ') { kbd { (key) } } } dd { (what) } } } }
}

fn notices(visit: &Visit<'_>) -> Html {
    html! { @for notice in visit.workspace.project().home().take_notices() { p .banner { (sentence(visit, &notice)) } } }
}

pub fn problem(visit: &Visit<'_>, error: &Error) -> Html {
    html! { .banner.bad role="alert" { strong { (sentence(visit, &error.message)) } p { (sentence(visit, &error.hint)) } } }
}

/// One of the library's sentences.
pub fn sentence(visit: &Visit<'_>, text: &str) -> Html {
    with_code(&visit.veil.sentence(text))
}

/// Sets what stands between backticks as code.
pub fn with_code(text: &str) -> Html {
    html! { @for (position, piece) in text.split('`').enumerate() { @if position % 2 == 1 { code { (piece) } } @else { (piece) } } }
}

pub fn empty(title: &str, advice: &str) -> Html {
    html! { .empty { h2 { (title) } p { (with_code(advice)) } } }
}
