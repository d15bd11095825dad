//! The tools for handoffs. They work from outside an agent's sandbox, which may keep the command line from the store.

use backtrail_core::Result;
use backtrail_core::handoff::{self, Commit, Identifier, Intent, Mirror, Outcome};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::text;
use super::tool::{Call, Effect, Tool};
use crate::Service;

const WRITING: &str = "Save decisions, the user's rules and the next move, so that they survive compaction or a new \
session. Keep one work_id for one piece of work. The first call needs orientation, working_context, next \
(usually \"continue\"), and notes or entries; later ones need only what is new. Put the user's exact words in a directive's quote.";

pub fn tools(service: &Service) -> Vec<Tool> {
    let moves = Call::new(service).handoffs().map(|handoffs| handoffs.site().more_moves).unwrap_or_default();
    // A tool's schema must be an object's, and not a reference to one.
    let mut whole = handoff::schema("checkpoint-intent", &moves).unwrap_or_default();
    let name = Intent::schema_name();
    let mut intent =
        whole["$defs"].as_object_mut().and_then(|parts| parts.remove(&*name)).unwrap_or_default();
    intent["$defs"] = whole["$defs"].take();
    vec![
        Tool::new(
            "handoff_read",
            Effect::Reads,
            "Get the saved state of a piece of work: what stops it, the user's rules, decisions, the next move, and the files changed since. Without work_id, list the records.",
            read,
        ),
        Tool::with_schema("handoff_write", Effect::Records, WRITING, intent, Box::new(write)),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadArguments {
    /// The work.
    work_id: Option<Identifier>,
}

fn read(call: &Call<'_>, ReadArguments { work_id }: ReadArguments) -> Result<String> {
    let handoffs = call.handoffs()?;
    let site = handoffs.site();
    let Some(work) = work_id else {
        let lines = site.list().lines;
        return Ok(if lines.is_empty() {
            "There are no records.".into()
        } else {
            text::list("Work, revision, status, next move, orientation", &lines, Clone::clone)
        });
    };
    let resolved = handoffs.resolve(&work, &site.root, false).resolved;
    let verdict = format!("Outcome: {} {}", json!(resolved.outcome), resolved.detail.unwrap_or_default());
    let brief = match resolved.outcome {
        Outcome::NotFound | Outcome::Legacy | Outcome::Ambiguous => None,
        _ if resolved.record.is_none() => None,
        Outcome::Authoritative | Outcome::Gated | Outcome::Error => handoffs.brief(Some(&work), None)?,
    };
    let note = resolved.legacy_note.map(|path| format!("Read the note at {path}"));
    Ok(format!("{}\n{}", verdict.trim_end(), brief.or(note).unwrap_or_default()))
}

fn write(call: &Call<'_>, arguments: Value) -> Result<String> {
    let handoffs = call.handoffs()?;
    let intent = handoffs.site().read_intent(arguments.to_string().as_bytes())?;
    let committed = handoffs.commit(&Commit { intent, proof: None, mirror: Mirror::Usual })?;
    let added = text::list("New entries", &committed.revision.applied_additions, |entry| {
        format!("{}: {}", entry.entry_id, entry.summary)
    });
    Ok(format!(
        "Saved {} as revision {} ({}); its status is {}.\n{added}",
        committed.work_id, committed.revision_number, committed.revision_id, committed.status
    ))
}
