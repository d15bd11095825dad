//! Numbers, times and the library's enums, in the visitor's language.

use backtrail_core::{
    ChangeKind, Event, EventKind, LineCount, RecoveryLevel, Status, Summary, Timestamp, Workspace,
    printable_path,
};
use maud::{Html, html};

use super::visit::Visit;

/// A draft is known by its label.
pub fn name_of(workspace: &Workspace) -> String {
    workspace.as_draft().ok().flatten().map_or_else(|| workspace.name().into(), |draft| draft.label)
}

pub fn folder_of(workspace: &Workspace) -> String {
    printable_path(workspace.root().file_name().unwrap_or_default().as_ref()).to_string()
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

/// The script keeps it fresh, and gives it the browser's time zone.
pub fn moment(at: Timestamp) -> Html {
    html! { time datetime=(at) { (jiff::Timestamp::from(at).strftime("%Y-%m-%d %H:%M UTC")) } }
}

pub fn lines(LineCount { added, removed }: LineCount) -> Html {
    html! { @if added > 0 { span .added { "+" (added) } " " } @if removed > 0 { span .removed { "−" (removed) } } }
}

impl Visit<'_> {
    pub fn files(&self, count: u64) -> String {
        format!("{count} {}", self.say(if count == 1 { "file" } else { "files" }, "个文件"))
    }

    pub fn summary(&self, summary: &Summary) -> Html {
        html! {
            span .what {
                @match (summary.files, summary.paths.first()) {
                    (0, _) if summary.git => (self.say("Git only", "仅 Git")),
                    (0, _) => (self.say("no change", "无改动")),
                    (1, Some(path)) => (path),
                    (files, _) => (self.files(files)),
                }
            }
            @if let Some(count) = summary.lines { span .count { (lines(count)) } }
        }
    }

    pub fn event_title(&self, event: &Event) -> String {
        match event.kind {
            EventKind::First => self.say("First checkpoint", "第一个检查点").into(),
            EventKind::Checkpoint => self.say("Checkpoint", "检查点").into(),
            EventKind::Outside => self.say("Changes outside any step", "步骤之外的改动").into(),
            EventKind::Pruning if self.is_chinese => "已清理历史".into(),
            EventKind::Step | EventKind::Titled | EventKind::Pruning => self.veil.text(&event.title),
        }
    }

    pub fn grade(&self, level: RecoveryLevel) -> Html {
        let (class, name) = match level {
            RecoveryLevel::Complete => ("good", self.say("complete", "完整")),
            RecoveryLevel::Partial => ("warn", self.say("partial", "部分")),
            RecoveryLevel::Unavailable => ("bad", self.say("unavailable", "不可恢复")),
        };
        html! { span .tag.(class) { (name) } }
    }

    /// Nothing for a step that is simply done.
    pub fn status(&self, status: Status) -> Html {
        match status {
            Status::Completed => html! {},
            Status::Prepared | Status::Applying => {
                html! { span .tag.live { (self.say("running", "进行中")) } }
            }
            Status::Failed => html! { span .tag.bad { (self.say("failed", "失败")) } },
            Status::Interrupted => html! { span .tag.warn { (self.say("interrupted", "已中断")) } },
        }
    }

    pub fn verb(&self, kind: ChangeKind) -> Html {
        let chinese = match kind {
            ChangeKind::Create => "新建",
            ChangeKind::Modify => "修改",
            ChangeKind::Delete => "删除",
            ChangeKind::Rename => "改名",
            ChangeKind::Metadata => "权限",
        };
        html! { span .verb.(kind) { (self.say(kind.verb(), chinese)) } }
    }

    pub fn and_more(&self, total: usize, shown: usize) -> Html {
        let more = total.saturating_sub(shown);
        html! { @if more > 0 { li .muted { (self.say(format!("and {more} more"), format!("另有 {more} 项"))) } } }
    }
}
