//! Handoffs.

mod briefs;
mod committing;
mod intents;
mod notes;
mod phases;
mod resolving;
mod transcripts;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{Ran, Sandbox};

fn repository() -> Sandbox {
    Sandbox::repository(&[("src/a.txt", "alpha\n")])
}

/// A first intent for the work `w`, with `more` laid over it.
pub fn first(more: Value) -> Value {
    over(
        json!({ "work_id": "w", "orientation": "Title\nMore.", "working_context": ["src/a.txt"], "next": "continue", "notes": "Notes." }),
        more,
    )
}

fn later(more: Value) -> Value {
    over(json!({ "work_id": "w" }), more)
}

fn over(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

fn gate() -> Value {
    let fork = json!({ "fork": "Which port", "options": [{ "option": "80", "evidence": ["a\nb"], "breaks": "users" }], "prior_leaning": "80" });
    json!({ "entries": [{ "kind": "question", "summary": "Port?", "blocks_continuation": true }], "decision_dossier": [fork] })
}

impl Ran {
    /// The `error` of a handoff command that must have refused with `code`.
    #[track_caller]
    fn refusal(self, code: &str) -> Value {
        let reply = self.exits(if code == "usage" { 2 } else { 1 }).json();
        assert_eq!((&reply["ok"], reply["error"]["code"].as_str()), (&false.into(), Some(code)), "{reply}");
        reply["error"].clone()
    }
}

impl Sandbox {
    fn offer(&self, intent: &Value) -> Ran {
        self.feed("handoff checkpoint", intent.to_string())
    }

    #[track_caller]
    pub fn save(&self, intent: &Value) -> Value {
        self.offer(intent).ok().json()
    }

    #[track_caller]
    fn handoff(&self, line: &str) -> Value {
        self.ok(&format!("handoff {line}")).json()
    }

    /// The outcome, followed by the findings' codes.
    fn verdict(&self, reference: &str) -> String {
        let reply = self.run(&format!("handoff resolve --ref {reference}")).json();
        [vec![reply["outcome"].as_str().unwrap()], crate::support::strings(&reply["findings"], "code")]
            .concat()
            .join(" ")
    }

    fn work_folder(&self) -> PathBuf {
        self.store().join("handoffs/work/w")
    }
}
