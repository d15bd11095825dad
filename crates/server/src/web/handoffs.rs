//! Handoffs: the list of records, and one record with the files changed since.

use backtrail_core::handoff::{Entry, Outcome};
use backtrail_core::{Result, Resumption};
use maud::{Html, html};

use super::layout::{empty, sentence};
use super::visit::{Answer, Section, Visit};

pub fn list(visit: &Visit<'_>) -> Result<Answer> {
    let works = visit.workspace.handoffs().site().list().items;
    let pane = html! {
        h1 { (visit.say("Handoffs", "交接")) }
        @if works.is_empty() {
            (empty(visit.say("No handoffs yet", "还没有交接记录"), visit.say(
                "Ask your agent to save one, or start from `backtrail handoff template`. It keeps decisions and your rules across a loss of context.",
                "让智能体保存一份，或从 `backtrail handoff template` 开始。它能在上下文丢失后保留决定和你的规则。",
            )))
        }
        ul .list {
            @for work in &works {
                @let [id, status, orientation] = ["work_id", "status", "orientation"].map(|field| work[field].as_str().unwrap_or_default());
                li {
                    a .name href=(visit.url(&format!("/handoffs/{id}"))) { (id) }
                    span .tag.(if status == "ok" { "good" } else { "warn" }) { (status) }
                    span .muted { (visit.veil.text(orientation)) }
                }
            }
        }
    };
    Ok(Answer::Page(Section::Handoffs, pane))
}

pub fn record(visit: &Visit<'_>) -> Result<Answer> {
    let handoffs = visit.workspace.handoffs();
    let record = handoffs.site().show(visit.name)?.record;
    let Resumption { resolved, changed_since } =
        handoffs.resolve(&record.work_id, visit.workspace.root(), false);
    let pane = html! {
        p .crumbs {
            span .id { (record.work_id) } span { (visit.say("revision", "修订")) " " (record.revision_number) }
            span { (visit.say("next:", "下一步：")) " " code { (record.next_action.r#move.0) } }
            @if let Some(id) = resolved.revision.and_then(|revision| revision.checkpoint_id) {
                a href=(visit.link("", &[("at", &id)])) { (visit.say("Its checkpoint", "查看其检查点")) }
            }
        }
        h1 { (visit.veil.text(&record.title)) }
        @if resolved.outcome != Outcome::Authoritative { p .banner.bad { (sentence(visit, &resolved.detail.unwrap_or_default())) } }
        @let orientation = record.orientation.strip_prefix(&*record.title).unwrap_or(&record.orientation).trim();
        @for text in [orientation].into_iter().chain(record.notes.as_deref()) { p .prose { (visit.veil.text(text)) } }
        (entries(visit, visit.say("Your directives", "你的指示"), &record.directives))
        (entries(visit, visit.say("Blockers", "阻碍"), &record.blockers))
        (entries(visit, visit.say("Questions", "问题"), &record.questions))
        (entries(visit, visit.say("Decisions", "决定"), &record.decisions))
        @if !record.working_context.is_empty() {
            h2 { (visit.say("Read first", "先读这些")) }
            ul .list { @for place in &record.working_context { li { span .path { (visit.veil.text(place)) } } } }
        }
        @if let Some(changed) = changed_since.filter(|changed| changed.count > 0) {
            h2 { (visit.say("Changed since", "此后的改动")) }
            ul .list {
                @for change in &changed.changes { li { (visit.verb(change.kind)) span .path { (change.place()) } } }
                (visit.and_more(changed.count, changed.changes.len()))
            }
        }
    };
    Ok(Answer::Page(Section::Handoffs, pane))
}

fn entries(visit: &Visit<'_>, heading: &str, entries: &[Entry]) -> Html {
    html! {
        @if !entries.is_empty() {
            h2 { (heading) }
            ul .list {
                @for entry in entries {
                    li {
                        span .undone[!entry.is_active()] { (visit.veil.text(&entry.summary)) }
                        @if entry.is_active() && entry.blocks_continuation { span .tag.bad { (visit.say("stops the work", "阻止继续")) } }
                        span .id { (entry.entry_id) }
                        @if let Some(quote) = &entry.quote { blockquote .prose { (visit.veil.text(quote)) } }
                        @if let Some(rationale) = &entry.rationale { p .prose.muted { (visit.veil.text(rationale)) } }
                    }
                }
            }
        }
    }
}
