//! Reads an intent or a proof, and finds all that is wrong with it that needs no store.

use std::collections::BTreeSet;
use std::io::Read;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::advance::as_path;
use crate::intent::{LONGEST_LIST, READING_MOVES};
use crate::schema::{self, MOST_PROBLEMS, shown_key};
use crate::text::{LONGEST_TEXT, shortened};
use crate::{Dispatch, Intent, Proof, Refusal, RefusalCode, Result, credentials, read_text};

const MOST_VALUES: usize = 100_000;
const DERIVED_KEYS: [&str; 3] = ["compacted", "compaction", "expected_revision_id"];

impl Intent {
    /// Reads an intent to be committed. The refusal lists every problem, under the code of the gravest.
    pub fn read(source: impl Read, more_moves: &[String]) -> Result<Self> {
        let (text, mut value) = read_json(source, RefusalCode::InvalidJson, "the intent")?;
        let derived = DERIVED_KEYS
            .iter()
            .filter(|key| value.as_object_mut().and_then(|fields| fields.remove(**key)).is_some());
        let derived = derived
            .map(|key| {
                format!(
                    "CheckpointIntent.{key}: is derived; use base_revision_id, or --compacted with a proof"
                )
            })
            .collect();
        let mut malformed = schema::problems::<Self>(&value, more_moves);
        malformed.extend(entry_problems(&value));
        let found: [(_, Vec<_>); 4] = [
            (RefusalCode::CommitOnlyField, derived),
            (RefusalCode::InvalidIntent, malformed),
            (RefusalCode::SecretPattern, secrets(&value)),
            (RefusalCode::InvalidIntent, move_problems(&value)),
        ];
        match found.iter().find(|(_, problems)| !problems.is_empty()).map(|found| found.0) {
            Some(code) => Err(Refusal::of_problems(
                code,
                found.into_iter().flat_map(|found| found.1).take(MOST_PROBLEMS).collect(),
            )),
            None => typed(&text, RefusalCode::InvalidIntent),
        }
    }

    /// Like [`Intent::read`], but every problem is an `invalid-intent`.
    pub fn validate(source: impl Read, more_moves: &[String]) -> Result<Self> {
        Self::read(source, more_moves).map_err(|refusal| match refusal.code {
            RefusalCode::InvalidJson => refusal,
            _ => Refusal { code: RefusalCode::InvalidIntent, ..refusal },
        })
    }
}

impl Proof {
    /// Reads a proof, or reports why it could not be opened.
    pub fn read(source: std::io::Result<impl Read>) -> Result<Self> {
        let code = RefusalCode::CompactionProofUnreadable;
        let (text, value) = read_json(
            source.map_err(|error| Refusal::new(code, format!("cannot read the proof: {error}")))?,
            code,
            "the proof",
        )?;
        match schema::problems::<Self>(&value, &[]) {
            problems if problems.is_empty() => typed(&text, RefusalCode::InvalidCompactionProof),
            problems => Err(Refusal::of_problems(RefusalCode::InvalidCompactionProof, problems)),
        }
    }
}

fn read_json(source: impl Read, code: RefusalCode, what: &str) -> Result<(String, Value)> {
    let text =
        read_text(source).map_err(|error| Refusal::new(code, format!("cannot read {what}: {error}")))?;
    if count_values(&text) > MOST_VALUES {
        return Err(Refusal::new(code, format!("{what} has more than {MOST_VALUES} values")));
    }
    let value = serde_json::from_str(&text).map_err(|error| {
        Refusal::new(code, format!("{what} is not one JSON value of at most 127 levels: {error}"))
    })?;
    Ok((text, value))
}

/// Without building them, which takes a hundred times the room of their text.
fn count_values(json: &str) -> usize {
    let (mut count, mut in_string, mut escaped) = (1, false, false);
    for byte in json.bytes() {
        count += usize::from(!in_string && byte == b',');
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
    }
    count
}

/// From the text, since only that shows a key that is given twice.
fn typed<T: DeserializeOwned>(text: &str, code: RefusalCode) -> Result<T> {
    let twice = |error: serde_json::Error| match error.to_string() {
        named if named.starts_with("duplicate field") => named,
        // Any other message could quote the first of the two values, which no check has seen.
        _ => format!("a key is given twice, near line {} column {}", error.line(), error.column()),
    };
    serde_json::from_str(text).map_err(|error| Refusal::of_problems(code, vec![twice(error)]))
}

/// Each field that holds a credential, with indexes from zero.
pub fn secrets(value: &Value) -> Vec<String> {
    fn visit(value: &Value, path: &str, found: &mut Vec<String>) {
        match value {
            Value::String(text) => {
                let kind = credentials::kind_in(&shortened(text, 2 * LONGEST_TEXT));
                found.extend(kind.map(|kind| {
                    format!(
                        "{}: looks like {kind}; leave it out, and say where it is kept",
                        path.trim_start_matches('.')
                    )
                }));
            }
            Value::Array(items) => items
                .iter()
                .take(LONGEST_LIST)
                .enumerate()
                .for_each(|(index, item)| visit(item, &format!("{path}[{index}]"), found)),
            Value::Object(fields) => fields
                .iter()
                .take(LONGEST_LIST)
                .for_each(|(key, field)| visit(field, &format!("{path}.{}", shown_key(key)), found)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    let mut found = Vec::new();
    visit(value, "", &mut found);
    found
}

/// The items of a list, each with its path.
fn items<'a>(intent: &'a Value, list: &'a str) -> impl Iterator<Item = (String, &'a Value)> {
    let items = intent[list].as_array().into_iter().flatten().take(LONGEST_LIST).zip(1..);
    items.map(move |(item, number)| (format!("CheckpointIntent.{list}[{number}]"), item))
}

// These rules look at the JSON, so that they are reported together with whatever keeps it from being an intent.
fn entry_problems(intent: &Value) -> Vec<String> {
    let mut problems = Vec::new();
    let mut note = |applies: bool, path: &str, problem: &str| {
        problems.extend(applies.then(|| format!("{path}.{problem}")))
    };
    for (path, entry) in items(intent, "entries") {
        note(
            entry["kind"] == "directive" && entry["quote"].is_null(),
            &path,
            "quote: a directive needs the user's own words",
        );
        let may_block = entry["kind"] != "decision" && entry["kind"] != "directive";
        note(
            entry["blocks_continuation"] == true && !may_block,
            &path,
            "blocks_continuation: only a question or a blocker can block",
        );
    }
    let mut moved = BTreeSet::new();
    for (path, transition) in items(intent, "transitions") {
        let (id, target) = (transition["entry_id"].as_str(), transition["target_entry_id"].as_str());
        note(
            (transition["action"] == "supersede") != target.is_some(),
            &path,
            "target_entry_id: is needed by supersede, and by no other action",
        );
        note(id.is_some() && id == target, &path, "target_entry_id: an entry cannot supersede itself");
        note(id.is_some_and(|id| !moved.insert(id)), &path, "entry_id: has a transition already");
    }
    let mut linked: BTreeSet<_> =
        items(intent, "remove_artifact_links").filter_map(|(_, path)| path.as_str()).map(as_path).collect();
    for (path, link) in items(intent, "artifact_links") {
        note(
            link["path"].as_str().is_some_and(|path| !linked.insert(as_path(path))),
            &path,
            "path: is also linked or removed elsewhere in this intent",
        );
    }
    problems
}

fn move_problems(intent: &Value) -> Vec<String> {
    let mut problems = Vec::new();
    let mut note = |applies: bool, path: &str, problem: &str| {
        problems.extend(applies.then(|| format!("{path}.{problem}")))
    };
    let (root, next, artifact) = ("CheckpointIntent", &intent["next"], intent["artifact"].as_str());
    let (has_tasks, parallel) = (items(intent, "tasks").next().is_some(), &intent["parallel"]);
    for field in ["artifact", "tasks", "parallel"] {
        note(
            next.is_null() && !intent[field].is_null(),
            root,
            &format!("{field}: needs next in the same intent"),
        );
    }
    note(
        (next == "cook" || next == "cut") && artifact.is_none(),
        root,
        "artifact: cook and cut need the path of what they work on",
    );
    note(
        next == "affinage" && !artifact.is_some_and(is_pull_request),
        root,
        "artifact: affinage needs PR#<n> or a pull request's URL",
    );
    note(
        !next.is_null() && (next == "tasks") != has_tasks,
        root,
        "tasks: must hold at least one task when next is tasks, and none otherwise",
    );
    note(!next.is_null() && !parallel.is_null() && !has_tasks, root, "parallel: needs tasks");
    note(
        parallel["worktree_strategy"] == "create" && parallel["worktree_root"].is_null(),
        root,
        "parallel.worktree_root: the strategy create needs it",
    );

    let (mut slugs, mut branches, mut checkouts) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for (path, task) in items(intent, "tasks") {
        let [slug, purpose, repo, worktree, branch, command] =
            ["slug", "intent", "repo", "worktree", "branch", "command"].map(|field| task[field].as_str());
        note(
            command.is_some_and(|command| Dispatch::parse(command).is_err()),
            &path,
            "command: must name a skill, as in /cook spec.md",
        );
        note(slug.is_some() && !slugs.insert(slug), &path, "slug: another task has it");
        if purpose.is_some_and(|purpose| !READING_MOVES.contains(&purpose)) {
            let (strategy, checkout) =
                (parallel["worktree_strategy"].as_str(), worktree.or(repo).map(std::path::Path::new));
            note(!branches.insert((repo, branch)), &path, "branch: another task writes to it");
            note(
                strategy == Some("existing") && worktree.is_none(),
                &path,
                "worktree: the strategy existing needs one for each task that writes",
            );
            note(
                matches!(strategy, None | Some("existing")) && !checkouts.insert(checkout),
                &path,
                "worktree: another task writes in this checkout; give each its own, or set parallel",
            );
        }
    }
    problems
}

pub fn is_pull_request(artifact: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|digit| digit.is_ascii_digit());
    let in_url =
        || match artifact.strip_prefix("https://github.com/")?.split(['/', '#', '?']).collect::<Vec<_>>()[..]
        {
            [owner, repository, "pull", number, ..] if !owner.is_empty() && !repository.is_empty() => {
                Some(number)
            }
            _ => None,
        };
    artifact.strip_prefix("PR#").or_else(in_url).is_some_and(is_number)
}

pub fn is_url(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}
