//! Numbers, sizes and times in words.

use backtrail_core::{Gap, LineCount, Summary, Timestamp};
use console::style;
use indicatif::HumanCount;
use jiff::tz::TimeZone;

pub fn number(value: u64) -> String {
    HumanCount(value).to_string()
}

/// "1 file", "2,000 files".
pub fn count(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).to_string()
}

pub fn ago(moment: Timestamp) -> String {
    match moment.age().as_secs() {
        0..5 => "just now".into(),
        seconds @ 5..60 => format!("{seconds} s ago"),
        seconds @ 60..3600 => format!("{} min ago", seconds / 60),
        seconds @ 3600..86_400 => format!("{} h ago", seconds / 3600),
        seconds => format!("{} ago", count(seconds / 86_400, "day")),
    }
}

pub fn date(moment: Timestamp) -> String {
    let local = jiff::Timestamp::from(moment).to_zoned_datetime(TimeZone::system());
    format!("{} ({})", local.strftime("%Y-%m-%d %H:%M:%S %Z"), ago(moment))
}

/// "+3 -1", without a side that is zero.
pub fn lines(lines: LineCount) -> String {
    let added = (lines.added > 0).then(|| style(format!("+{}", number(lines.added))).green().to_string());
    let removed = (lines.removed > 0).then(|| style(format!("-{}", number(lines.removed))).red().to_string());
    added.into_iter().chain(removed).collect::<Vec<_>>().join(" ")
}

/// "src/main.rs +3 -1", "12 files +40, Git".
pub fn summary(summary: &Summary) -> String {
    let files = match (summary.files, summary.paths.first()) {
        (0, _) => return if summary.git { "Git only" } else { "no change" }.into(),
        (1, Some(path)) => path.to_string(),
        (files, _) => count(files, "file"),
    };
    let text = format!("{files} {}", summary.lines.map(lines).unwrap_or_default());
    format!("{}{}", text.trim_end(), if summary.git { ", Git" } else { "" })
}

/// "3 checkpoints, the last 2 min ago: the disk was full".
pub fn missed(gaps: &[Gap]) -> Option<String> {
    gaps.last().map(|last| {
        format!("{}, the last {}: {}", count(gaps.len() as u64, "checkpoint"), ago(last.at), last.reason)
    })
}
