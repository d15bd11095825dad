//! What an agent is told when it has lost its context. It is worded as facts, since orders look like injection.

use crate::record::Entry;
use crate::{Finding, FindingCode, Record, Site};

/// In bytes, and so also in characters. Agents put longer text from a hook into a file instead.
pub const LONGEST_BRIEF: usize = 7900;
/// An item is left out rather than cut shorter than this.
const SHORTEST_ITEM: usize = 160;
/// Kept for each of the sections that must not be crowded out.
const RESERVE: usize = 600;

/// What a brief is made from.
#[derive(Default)]
pub struct Brief {
    /// The record that the session wrote or resumed last.
    pub current: Option<Record>,
    /// Its other unfinished records. With no current one, those of the project, which are only named.
    pub others: Vec<Record>,
    /// The files that have changed since that; `None` if that is not known.
    pub changed_files: Option<Vec<String>>,
    /// The user's prompts, oldest first.
    pub prompts: Vec<String>,
    /// What each turn changed, oldest first.
    pub turns: Vec<String>,
}

struct Section {
    heading: &'static str,
    items: Vec<String>,
    reserve: usize,
}

impl Site<'_> {
    /// The text; `None` if there is nothing to tell.
    pub fn render_brief(&self, brief: Brief) -> Option<String> {
        let Brief { current, others, changed_files, prompts, turns } = brief;
        let section = |heading, items, reserve| Section { heading, items, reserve };
        let named = others.iter().map(|other| format!("{}: {}", other.work_id, other.title)).collect();
        let others_named =
            section("Other notes, which `backtrail handoff brief --work-id ID` gives", named, RESERVE / 2);
        let Some(record) = current else {
            let opening = "Backtrail recorded this of the session so far, which has saved no handoff note.\n";
            let sections = [
                section("The user's own prompts, oldest first", prompts, 0),
                section("What the turns changed", turns, 3 * RESERVE),
                others_named,
            ];
            return sections[..2]
                .iter()
                .any(|section| !section.items.is_empty())
                .then(|| fit(opening.into(), &sections));
        };
        let id = &record.work_id;
        let opening = format!(
            "Backtrail kept this from the handoff note \"{id}\" ({}). `backtrail handoff show --work-id {id}` gives all of it.\n",
            record.revision_id
        );
        let records = || [&record].into_iter().chain(&others);
        let gates = records().flat_map(Record::gates).map(describe);
        let directives = records().flat_map(|record| active(&record.directives));
        let next = &record.next_action;
        let moves = [
            format!("{} {}", next.r#move.0, next.artifact.as_deref().unwrap_or_default())
                .trim_end()
                .to_owned(),
            next.orientation.to_string(),
        ];
        let changed = changed_files.map_or_else(
            || vec!["not known".into()],
            |files| if files.is_empty() { vec!["none".into()] } else { files },
        );
        let sections = [
            section(
                "Work is stopped until the user settles these",
                self.stops(&record).into_iter().chain(gates).collect(),
                0,
            ),
            section("The user's directives", directives.collect(), 5 * RESERVE),
            section("Decisions", active(&record.decisions).collect(), RESERVE),
            section(
                "The next move, and where the work stood",
                moves
                    .into_iter()
                    .chain(next.tasks.iter().map(|task| format!("{}: {}", task.slug, task.command)))
                    .collect(),
                RESERVE,
            ),
            section("Files changed since the note", changed, RESERVE),
            section(
                "Open questions and blockers",
                record.open_entries().map(describe).collect(),
                RESERVE / 2,
            ),
            section("Notes", Vec::from_iter(record.notes.as_ref().map(ToString::to_string)), 0),
            section(
                "Files that the note points to",
                record.working_context.iter().map(ToString::to_string).collect(),
                0,
            ),
            others_named,
            section("The user's own prompts, oldest first", prompts, 2 * RESERVE),
        ];
        Some(fit(opening, &sections))
    }

    /// What gates `record` besides its entries.
    fn stops(&self, record: &Record) -> Vec<String> {
        let Ok(work) = self.work(&record.work_id) else { return Vec::new() };
        let vouching = work.vouching_revision(record);
        let damage = vouching.as_ref().err().map(|problem| {
            Finding::new(
                FindingCode::StoreInconsistent,
                format!("{problem}, so this note may not be as it was written"),
            )
        });
        let findings =
            damage.into_iter().chain(self.workspace_findings(&work, record, vouching.as_ref().ok()));
        findings.filter(Finding::gates).map(|Finding { code, detail }| format!("{code}: {detail}")).collect()
    }
}

fn active(entries: &[Entry]) -> impl Iterator<Item = String> {
    entries.iter().filter(|entry| entry.is_active()).map(describe)
}

fn describe(entry: &Entry) -> String {
    match (&entry.quote, &entry.rationale) {
        (Some(quote), _) => format!("\"{quote}\" ({}; {})", entry.summary, entry.entry_id),
        (_, Some(rationale)) => format!("{} ({}) Why: {rationale}", entry.summary, entry.entry_id),
        _ => format!("{} ({})", entry.summary, entry.entry_id),
    }
}

/// Each section takes what it needs of the room that the later ones' reserves leave.
fn fit(mut text: String, sections: &[Section]) -> String {
    for (position, section) in sections.iter().enumerate() {
        let reserved: usize =
            sections[position + 1..].iter().map(|later| later.within(later.reserve).len()).sum();
        text += &section.within(LONGEST_BRIEF.saturating_sub(text.len() + reserved));
    }
    text
}

impl Section {
    /// Long items are cut first. Then the middle ones go, since rules come early and the latest matters most.
    fn within(&self, room: usize) -> String {
        let count = self.items.len();
        let render = |kept: usize, longest: usize| {
            let line = |item: &String| {
                let item = item.trim().replace('\n', "\n  ");
                if item.len() > longest {
                    format!("- {}…\n", &item[..item.floor_char_boundary(longest)])
                } else {
                    format!("- {item}\n")
                }
            };
            let gap = (kept < count).then(|| format!("- ({} more are left out)\n", count - kept));
            let lines = self.items[..kept.div_ceil(2)]
                .iter()
                .map(line)
                .chain(gap)
                .chain(self.items[count - kept / 2..].iter().map(line));
            format!("\n{}:\n{}", self.heading, lines.collect::<String>())
        };
        let most = |limit: usize, fits: &dyn Fn(usize) -> bool| {
            (1..=limit).collect::<Vec<_>>().partition_point(|&tried| fits(tried))
        };
        match most(count.min(room), &|kept| render(kept, SHORTEST_ITEM).len() <= room) {
            0 => String::new(),
            kept => Some(render(kept, most(room, &|longest| render(kept, longest).len() <= room)))
                .filter(|text| text.len() <= room)
                .unwrap_or_default(),
        }
    }
}
