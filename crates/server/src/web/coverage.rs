//! What is protected, what is not, and how full the store is.

use backtrail_core::{Quota, Result, StoragePolicy};
use maud::html;

use super::layout::{sentence, with_code};
use super::visit::{Answer, Section, Visit};
use super::words::{moment, size};

pub fn page(visit: &Visit<'_>) -> Result<Answer> {
    let status = visit.workspace.status()?;
    let coverage = &status.coverage;
    let pane = html! {
        h1 { (visit.say("Coverage and disk use", "保护范围与磁盘占用")) }
        @if let Some(gap) = status.gaps.last() {
            p .banner.bad { (visit.say("A hook missed a checkpoint:", "钩子漏掉了一个检查点：")) " " (sentence(visit, &gap.reason)) " " (moment(gap.at)) }
        }
        dl .facts.large {
            div { dt { (visit.say("Protected", "受保护")) } dd { (visit.files(coverage.files)) } }
            div { dt { (visit.say("Their size", "大小")) } dd { (size(coverage.bytes)) } }
            div { dt { (visit.say("Git repositories", "Git 仓库")) } dd { (coverage.repositories.len()) } }
            div { dt { (visit.say("In no checkpoint yet", "尚未保存")) } dd { (visit.files(status.unsaved.files)) } }
        }
        h2 { (visit.say("Not protected", "未受保护")) }
        ul .list {
            @if coverage.excluded.is_empty() { li { (visit.say("Nothing is left out.", "没有遗漏任何文件。")) } }
            @for group in &coverage.excluded {
                li {
                    span .tag.warn[group.policy != StoragePolicy::ExcludedGenerated] { (group.count) } strong { (group.reason) }
                    p .prose { @for path in &group.paths { code { (path) } " " } @if group.count > group.paths.len() as u64 { "…" } }
                    @if let Some(hint) = group.hint { p .prose.muted { (with_code(hint)) } }
                }
            }
        }
        h2 { (visit.say("The store", "存储")) " " small { (with_code(visit.say("`backtrail prune` gives space back", "`backtrail prune` 可释放空间"))) } }
        ul .list {
            @for quota in Quota::ALL {
                @let (used, most) = (status.storage_usage.of(quota), status.quotas.of(quota));
                @let amount = |number: u64| if quota == Quota::Bytes { size(number) } else { number.to_string() };
                li .usage {
                    span { (match quota {
                        Quota::Bytes => visit.say("Disk", "磁盘"),
                        Quota::Checkpoints => visit.say("Checkpoints", "检查点"),
                        Quota::Entries => visit.say("Folder entries", "目录项"),
                        Quota::Transactions => visit.say("Steps", "步骤"),
                    }) }
                    progress value=(used) max=(most) {}
                    span .muted { (amount(used)) " / " (amount(most)) }
                }
            }
        }
    };
    Ok(Answer::Page(Section::Coverage, pane))
}
