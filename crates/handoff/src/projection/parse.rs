use serde_json::{Map, Value};

use super::{KEYS, Projection, TITLE};
use crate::intent::{Fork, ForkOption, Move};
use crate::record::NextAction;
use crate::text::from_one_line;
use crate::{Identifier, Text};

impl Projection {
    /// What `text` says, if it is laid out as a projection. Its digest is not checked.
    pub fn parse(text: &str) -> Option<Self> {
        // Only the orientation may hold such a line too, and that comes first.
        let (head, body) = text.rsplit_once(&format!("\n\n{TITLE}"))?;
        let (preamble, keyed) = head.rsplit_once("\n\n")?;
        let values = keyed
            .lines()
            .zip(KEYS)
            .map(|(line, key)| line.strip_prefix(key)?.strip_prefix(": "))
            .collect::<Option<Vec<_>>>()?;
        let [work_id, revision_id, record_digest, projection_digest, durability, schema_version] = values[..]
        else {
            return None;
        };
        let section = |heading: &str| {
            Some(body.split_once(&format!("\n## {heading}\n"))?.1.split("\n## ").next()?.lines())
        };
        let gate = |line: &str| Identifier::parse(line.strip_prefix("- ")?.split(' ').next()?);
        Some(Self {
            schema_version: schema_version.parse().ok()?,
            work_id: Identifier::parse(work_id)?,
            revision_id: Identifier::parse(revision_id)?,
            record_digest: record_digest.into(),
            projection_digest: projection_digest.into(),
            next_action: next_action(preamble, section("Tasks").into_iter().flatten())?,
            gating_entry_ids: section("Gates")?.filter_map(gate).collect(),
            decision_dossier: dossier(section("Decision dossier")?)?,
            durability: durability.parse().ok()?,
        })
    }
}

fn next_action<'a>(preamble: &str, task_lines: impl Iterator<Item = &'a str>) -> Option<NextAction> {
    let (keyed, rest) = preamble.strip_prefix("status: ")?.split_once("\nartifact:")?;
    let (artifact, orientation) = rest.split_once('\n')?;
    let (mut parallel, mut tasks) = (Map::new(), Vec::new());
    for (key, value) in task_lines.filter_map(|line| line.trim_start().split_once(": ")) {
        tasks.extend(key.starts_with("- ").then(Map::new));
        tasks
            .last_mut()
            .unwrap_or(&mut parallel)
            .insert(key.trim_start_matches("- ").into(), from_one_line(value).0.into());
    }
    Some(NextAction {
        r#move: Move(keyed.lines().nth(1)?.strip_prefix("next: ")?.into()),
        orientation: orientation.into(),
        artifact: artifact.strip_prefix(' ').filter(|artifact| !artifact.is_empty()).map(from_one_line),
        tasks: serde_json::from_value(Value::from_iter(tasks)).ok()?,
        parallel: serde_json::from_value(parallel.into()).ok(),
    })
}

fn dossier<'a>(lines: impl Iterator<Item = &'a str>) -> Option<Vec<Fork>> {
    let mut forks: Vec<Fork> = Vec::new();
    for (label, text) in
        lines.filter_map(|line| line.split_once(": ")).map(|(label, text)| (label, from_one_line(text)))
    {
        match label {
            "### Fork" => forks.push(Fork { fork: text, options: Vec::new(), prior_leaning: None }),
            "Prior leaning" => forks.last_mut()?.prior_leaning = Some(text),
            "- Option" => forks.last_mut()?.options.push(ForkOption {
                option: text,
                evidence: Vec::new(),
                breaks: Text(String::new()),
            }),
            "  Evidence" => forks.last_mut()?.options.last_mut()?.evidence.push(text),
            "  Breaks" => forks.last_mut()?.options.last_mut()?.breaks = text,
            _ => {}
        }
    }
    Some(forks)
}
