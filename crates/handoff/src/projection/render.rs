use serde::Serialize;

use super::{KEYS, TITLE, status_line};
use crate::intent::Fork;
use crate::record::{Durability, Entry, Link, NextAction};
use crate::text::one_line;
use crate::{Record, digest};

/// The Markdown, and its digest.
pub fn render(record: &Record, durability: Durability) -> (String, String) {
    let next = &record.next_action;
    let gates: Vec<_> = record.gates().map(|entry| entry.entry_id.clone()).collect();
    let mode = if next.tasks.is_empty() { "" } else { "mode: parallel\n" };
    let artifact = one_line(next.artifact.as_deref().unwrap_or_default());
    let preamble = format!(
        "{}\nnext: {}\n{mode}artifact: {artifact}\n{}\n",
        status_line(&gates),
        next.r#move.0,
        lines(next.orientation.trim()).join("\n")
    );
    let (record_digest, body) = (record.digest(), body(record));
    let with_digest = |own: &str| {
        let values = [
            &record.work_id,
            &*record.revision_id,
            &record_digest,
            own,
            &durability.to_string(),
            &record.schema_version.to_string(),
        ];
        let keyed: String = KEYS
            .iter()
            .zip(values)
            .map(|(key, value)| format!("{key}: {value}").trim_end().to_owned() + "\n")
            .collect();
        format!("{preamble}\n{keyed}\n{TITLE}{} @ {}\n{body}", record.work_id, record.revision_id)
    };
    let own = digest::of_text(&with_digest(""));
    (with_digest(&own), own)
}

fn body(record: &Record) -> String {
    let active = |entries: &[Entry], detail: fn(&Entry) -> Vec<String>| {
        entries
            .iter()
            .filter(|entry| entry.is_active())
            .flat_map(|entry| [vec![entry_line(entry)], detail(entry)].concat())
            .collect()
    };
    let escaped = |line: &str| if line.starts_with('#') { format!("\\{line}") } else { line.to_owned() };
    let sections: [(&str, Vec<String>); 8] = [
        (
            "Gates",
            record
                .gates()
                .map(|entry| format!("- {} — {}", entry.entry_id, one_line(&entry.summary)))
                .collect(),
        ),
        ("Open entries", record.open_entries().map(entry_line).collect()),
        (
            "Decisions",
            active(&record.decisions, |entry| {
                Vec::from_iter(entry.rationale.as_ref().map(|why| format!("  rationale: {}", one_line(why))))
            }),
        ),
        (
            "Directives",
            active(&record.directives, |entry| {
                entry.quote.iter().flat_map(|quote| lines(quote)).map(|line| format!("  > {line}")).collect()
            }),
        ),
        ("Notes", record.notes.iter().flat_map(|notes| lines(notes)).map(escaped).collect()),
        (
            "Context",
            record.working_context.iter().map(|pointer| format!("- {}", one_line(pointer))).collect(),
        ),
        ("Artifacts", record.artifact_links.iter().map(link_line).collect()),
        (
            "Decision dossier",
            record
                .decision_dossier
                .iter()
                .enumerate()
                .flat_map(|(position, fork)| fork_lines(fork, position == 0))
                .collect(),
        ),
    ];
    let tasks = Some(("Tasks", task_lines(&record.next_action))).filter(|section| !section.1.is_empty());
    let section = |(heading, lines): (_, Vec<_>)| {
        format!("\n## {heading}\n\n{}\n", if lines.is_empty() { "none".into() } else { lines.join("\n") })
    };
    sections.into_iter().chain(tasks).map(section).collect()
}

/// With no carriage return left, since a reader takes those for an editor's.
fn lines(text: &str) -> Vec<&str> {
    text.lines().flat_map(|line| line.split('\r')).collect()
}

fn entry_line(entry: &Entry) -> String {
    format!("- {} ({}) — {}", entry.entry_id, entry.kind, one_line(&entry.summary))
}

fn link_line(link: &Link) -> String {
    let covered: Vec<_> = link.covers_entry_ids.iter().map(|id| &**id).collect();
    let covers = if covered.is_empty() { String::new() } else { format!(", covers: {}", covered.join(", ")) };
    format!("- {} (digest: {}, revision: {}{covers})", one_line(&link.path), link.digest, link.revision_id)
}

fn fork_lines(fork: &Fork, is_first: bool) -> Vec<String> {
    let mut lines = Vec::from_iter((!is_first).then(String::new));
    lines.extend([format!("### Fork: {}", one_line(&fork.fork)), String::new()]);
    lines.extend(fork.prior_leaning.as_ref().map(|leaning| format!("Prior leaning: {}", one_line(leaning))));
    for option in &fork.options {
        lines.push(format!("- Option: {}", one_line(&option.option)));
        lines.extend(option.evidence.iter().map(|evidence| format!("  Evidence: {}", one_line(evidence))));
        lines.push(format!("  Breaks: {}", one_line(&option.breaks)));
    }
    lines
}

fn task_lines(next: &NextAction) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(parallel) = &next.parallel {
        lines.push("parallel:".into());
        lines.extend(fields(parallel).into_iter().map(|field| format!("  {field}")));
    }
    lines.extend((!next.tasks.is_empty()).then(|| "tasks:".into()));
    for task in &next.tasks {
        lines.extend(
            fields(task)
                .iter()
                .enumerate()
                .map(|(position, field)| format!("  {} {field}", if position == 0 { '-' } else { ' ' })),
        );
    }
    lines
}

/// `key: value` for each field that is set, in the type's order.
fn fields(value: &impl Serialize) -> Vec<String> {
    let value = digest::to_value(value);
    value
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(key, field)| Some(format!("{key}: {}", one_line(field.as_str()?))))
        .collect()
}
