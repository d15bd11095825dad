//! The record that follows from an intent. Nothing here writes.

use std::io::Read;

use serde_json::json;

use crate::intent::{Action, EntryKind, LONGEST_LIST, Move, ProposedEntry, ProposedLink, Transition};
use crate::record::{Entry, EntryState, Link, NextAction, SCHEMA_VERSION};
use crate::text::first_line;
use crate::{
    Identifier, Intent, LARGEST_INPUT, Proof, Record, Refusal, RefusalCode, Result, Session, Site, Text,
    digest, read_text,
};

pub const GENESIS: &str = "genesis";
/// A malformed intent may have lists of any length, which would be slow to try on a record.
const LARGEST_TRIED: usize = 128 << 10;
const MOST_SESSIONS: usize = 16;
const KINDS: [(EntryKind, &str); 4] = [
    (EntryKind::Decision, "d"),
    (EntryKind::Question, "q"),
    (EntryKind::Blocker, "b"),
    (EntryKind::Directive, "v"),
];

/// The next record, which has yet to be given its revision's digest.
pub struct Advanced {
    pub record: Record,
    pub additions: Vec<Entry>,
    /// With each successor's real id.
    pub transitions: Vec<Transition>,
}

/// Gathers every reason why an intent does not fit its record.
struct Advance<'a> {
    intent: &'a Intent,
    record: Record,
    parent: &'a str,
    problems: Vec<String>,
}

impl Site<'_> {
    /// Like [`Intent::read`]. A refusal also lists what would not fit the record, so that one retry can mend it all.
    pub fn read_intent(&self, source: impl Read) -> Result<Intent> {
        let mut bytes = Vec::new();
        let unreadable =
            |error| Refusal::new(RefusalCode::InvalidJson, format!("cannot read the intent: {error}"));
        source.take(LARGEST_INPUT + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        Intent::read(&bytes[..], &self.more_moves).map_err(|refusal| {
            let misfit = || {
                let intent: Intent = serde_json::from_str(
                    &read_text(&bytes[..]).ok().filter(|text| text.len() <= LARGEST_TRIED)?,
                )
                .ok()?;
                let current = self
                    .corpus
                    .as_ref()
                    .map_or(Ok(None), |corpus| corpus.work(&intent.work_id).record())
                    .ok()?;
                self.fits(current.as_ref(), &intent, None).err()
            };
            let more = (refusal.code == RefusalCode::InvalidIntent).then(misfit).flatten();
            more.map_or_else(|| refusal.clone(), |more| refusal.joined(&more))
        })
    }

    /// Whether `intent` could follow the `current` record, or be the first.
    pub fn fits(&self, current: Option<&Record>, intent: &Intent, proof: Option<&Proof>) -> Result<()> {
        self.advance(current, intent, proof, intent.work_id.clone(), &Session::default()).map(drop)
    }

    pub(crate) fn advance(
        &self,
        current: Option<&Record>,
        intent: &Intent,
        proof: Option<&Proof>,
        revision_id: Identifier,
        session: &Session,
    ) -> Result<Advanced> {
        let record = match current {
            Some(current) => {
                Record { revision_id, revision_number: current.revision_number + 1, ..current.clone() }
            }
            None => self.first_record(intent, revision_id, session),
        };
        let mut advance = Advance {
            intent,
            record,
            parent: current.map_or(GENESIS, |current| &current.revision_id),
            problems: Vec::new(),
        };
        match current {
            Some(current) => proof.into_iter().for_each(|proof| advance.check_proof(proof, current)),
            None => advance.check_first(proof.is_some()),
        }
        advance.carry(session);
        let mut additions = advance.add_entries();
        let transitions = advance.make_transitions(&additions, current);
        advance.link(self);
        advance.check_result();
        additions.sort_by_key(|entry| entry.kind as u8);
        match advance {
            Advance { problems, record, .. } if problems.is_empty() => {
                Ok(Advanced { record, additions, transitions })
            }
            Advance { problems, .. }
                if current.is_none() && (intent.orientation.is_none() || intent.next.is_none()) =>
            {
                Err(Refusal::of_problems(RefusalCode::InvalidIntent, problems))
            }
            Advance { problems, .. } => Err(Refusal::of_problems(RefusalCode::CommitRefused, problems)),
        }
    }

    /// What the intent lacks is left empty, so that its other problems are found too.
    fn first_record(&self, intent: &Intent, revision_id: Identifier, session: &Session) -> Record {
        let orientation = &intent.orientation.clone().unwrap_or(Text(String::new()));
        Record {
            schema_version: SCHEMA_VERSION,
            work_id: intent.work_id.clone(),
            slug: intent.work_id.clone(),
            title: first_line(orientation).trim().into(),
            created: session.captured_at.clone().unwrap_or_else(|| Text(crate::text::now())),
            project_key: self.project_key.clone(),
            revision_id,
            revision_number: 1,
            revision_digest: String::new(),
            orientation: orientation.clone(),
            working_context: Vec::new(),
            next_action: NextAction {
                r#move: intent.next.clone().unwrap_or(Move(String::new())),
                orientation: orientation.clone(),
                artifact: None,
                tasks: Vec::new(),
                parallel: None,
            },
            decisions: Vec::new(),
            questions: Vec::new(),
            blockers: Vec::new(),
            directives: Vec::new(),
            artifact_links: Vec::new(),
            decision_dossier: Vec::new(),
            notes: None,
            session_ids: Vec::new(),
        }
    }
}

/// Tasks are content, and bring their own context.
fn first_problems(intent: &Intent) -> impl Iterator<Item = String> {
    let has_tasks = intent.tasks.iter().flatten().next().is_some();
    let problems = [
        (
            intent.working_context.is_none(),
            "CheckpointIntent.working_context: a first checkpoint needs it, if only as []",
        ),
        (
            intent.notes.is_none() && intent.entries.iter().flatten().next().is_none(),
            "CheckpointIntent.notes: a first checkpoint needs notes or an entry",
        ),
    ];
    problems.into_iter().filter(move |problem| problem.0 && !has_tasks).map(|problem| problem.1.into())
}

impl Advance<'_> {
    fn refuse_if(&mut self, applies: bool, problem: impl std::fmt::Display) {
        self.problems.extend(applies.then(|| problem.to_string()));
    }

    fn check_first(&mut self, has_proof: bool) {
        self.refuse_if(
            self.intent.orientation.is_none(),
            "CheckpointIntent.orientation: a first checkpoint needs it",
        );
        self.refuse_if(self.intent.next.is_none(), "CheckpointIntent.next: a first checkpoint needs it");
        self.problems.extend(first_problems(self.intent));
        self.refuse_if(has_proof, "CompactionRecord: there is no record yet that could have been read again");
    }

    fn check_proof(&mut self, proof: &Proof, current: &Record) {
        let again = "run `show`, and prove what it gives";
        self.refuse_if(
            proof.rehydrated_from_revision_id != current.revision_id,
            format_args!(
                "CompactionRecord.rehydrated_from_revision_id: is not the current revision; {again}"
            ),
        );
        self.refuse_if(
            *proof.rehydrated_record_digest != current.digest(),
            format_args!("CompactionRecord.rehydrated_record_digest: is not the record's; {again}"),
        );
        self.refuse_if(
            proof.prior_compaction_revision_id.is_some(),
            "CompactionRecord.prior_compaction_revision_id: is derived; leave it out",
        );
        let reconciled: std::collections::BTreeSet<_> = proof.reconciled_entry_ids.iter().collect();
        let missed: Vec<_> = current
            .entries()
            .filter(|entry| !reconciled.contains(&entry.entry_id))
            .map(|entry| &*entry.entry_id)
            .collect();
        self.refuse_if(
            !missed.is_empty(),
            format_args!("CompactionRecord.reconciled_entry_ids: lacks {}", missed.join(", ")),
        );
    }

    fn carry(&mut self, session: &Session) {
        let (intent, record) = (self.intent.clone(), &mut self.record);
        record.orientation = intent.orientation.unwrap_or_else(|| record.orientation.clone());
        record.working_context = intent.working_context.unwrap_or_else(|| record.working_context.clone());
        record.decision_dossier = intent.decision_dossier.unwrap_or_else(|| record.decision_dossier.clone());
        record.notes = intent.notes.or(record.notes.take());
        let orientation = record.orientation.clone();
        record.next_action = match intent.next {
            Some(r#move) => NextAction {
                r#move,
                orientation,
                artifact: intent.artifact,
                tasks: intent.tasks.unwrap_or_default(),
                parallel: intent.parallel,
            },
            None => NextAction { orientation, ..record.next_action.clone() },
        };
        if let Some(id) = &session.session_id {
            record.session_ids.retain(|earlier| earlier != id);
            record.session_ids.insert(0, id.clone());
            record.session_ids.truncate(MOST_SESSIONS);
        }
    }

    /// Returns them in the intent's order.
    fn add_entries(&mut self) -> Vec<Entry> {
        let mut added: Vec<Entry> = Vec::new();
        for ProposedEntry { kind, summary, rationale, quote, blocks_continuation } in
            self.intent.entries.clone().into_iter().flatten()
        {
            let index = added.iter().filter(|earlier| earlier.kind == kind).count();
            let seed = json!({
                "work_id": self.record.work_id, "parent": self.parent, "kind": kind, "summary": summary,
                "blocks_continuation": blocks_continuation, "index": index,
            });
            let entry_id = digest::id(KINDS[kind as usize].1, &seed);
            let entry = Entry {
                entry_id,
                kind,
                summary,
                state: EntryState::Active,
                blocks_continuation,
                rationale,
                superseded_by: None,
                quote,
            };
            self.record.list_mut(kind).push(entry.clone());
            added.push(entry);
        }
        added
    }

    fn make_transitions(&mut self, added: &[Entry], current: Option<&Record>) -> Vec<Transition> {
        let mut transitions = self.intent.transitions.clone().unwrap_or_default();
        for (transition, number) in transitions.iter_mut().zip(1..) {
            transition.target_entry_id =
                transition.target_entry_id.take().map(|target| real_id(target, added));
            let earlier = current
                .and_then(|current| current.entries().find(|entry| entry.entry_id == transition.entry_id));
            let Some(kind) = earlier.filter(|entry| entry.is_active()).map(|entry| entry.kind) else {
                self.refuse_if(
                    true,
                    format_args!(
                        "CheckpointIntent.transitions[{number}].entry_id: {} is not an active entry",
                        transition.entry_id
                    ),
                );
                continue;
            };
            for entry in
                self.record.list_mut(kind).iter_mut().filter(|entry| entry.entry_id == transition.entry_id)
            {
                entry.state = match transition.action {
                    Action::Resolve => EntryState::Resolved,
                    Action::Supersede => EntryState::Superseded,
                    Action::Withdraw => EntryState::Withdrawn,
                };
                (entry.rationale, entry.superseded_by) =
                    (Some(transition.rationale.clone()), transition.target_entry_id.clone());
            }
        }
        for (target, number) in transitions
            .iter()
            .zip(1..)
            .filter_map(|(transition, number)| Some((transition.target_entry_id.as_ref()?, number)))
        {
            let is_active = self.record.entries().any(|entry| entry.entry_id == *target && entry.is_active());
            self.refuse_if(
                !is_active,
                format_args!(
                    "CheckpointIntent.transitions[{number}].target_entry_id: {target} is not an active entry"
                ),
            );
        }
        transitions
    }

    fn link(&mut self, site: &Site<'_>) {
        for (path, number) in self.intent.remove_artifact_links.iter().flatten().zip(1..) {
            let removed =
                self.record.artifact_links.extract_if(.., |link| is_same_path(&link.path, path)).count();
            self.refuse_if(
                removed == 0,
                format_args!("CheckpointIntent.remove_artifact_links[{number}]: is not linked"),
            );
        }
        for (ProposedLink { path, covers_entry_ids }, number) in
            self.intent.artifact_links.iter().flatten().zip(1..)
        {
            let field = format!("CheckpointIntent.artifact_links[{number}]");
            let is_known = |id: &Identifier| self.record.entries().any(|entry| entry.entry_id == *id);
            self.refuse_if(
                !covers_entry_ids.iter().all(is_known),
                format_args!("{field}.covers_entry_ids: names an unknown entry"),
            );
            match site.digest_of(path) {
                Ok(digest) => {
                    let link = Link {
                        path: path.clone(),
                        digest,
                        revision_id: self.record.revision_id.clone(),
                        covers_entry_ids: covers_entry_ids.clone(),
                    };
                    self.record.artifact_links.retain(|earlier| !is_same_path(&earlier.path, path));
                    self.record.artifact_links.push(link);
                }
                Err(problem) => self.refuse_if(true, format_args!("{field}.path: {problem}")),
            }
        }
    }

    fn check_result(&mut self) {
        let is_uncovered = self.record.gates().next().is_some() && self.record.decision_dossier.is_empty();
        self.refuse_if(
            is_uncovered,
            "CheckpointIntent.decision_dossier: needs a fork with its options while an entry blocks",
        );
        self.refuse_if(
            self.record.artifact_links.len() > LONGEST_LIST,
            format_args!("CheckpointIntent.artifact_links: a record has at most {LONGEST_LIST}; remove some"),
        );
        for (kind, _) in KINDS {
            let active = self.record.list_mut(kind).iter().filter(|entry| entry.is_active()).count();
            self.refuse_if(active > LONGEST_LIST, format_args!("CheckpointIntent.entries: a record has at most {LONGEST_LIST} active entries of the kind {kind}; settle some"));
        }
    }
}

/// `new-2` stands for the second of the `added`.
fn real_id(id: Identifier, added: &[Entry]) -> Identifier {
    let position = id.strip_prefix("new-").and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
    position.and_then(|position| added.get(position)).map_or(id, |entry| entry.entry_id.clone())
}

pub fn as_path(text: &str) -> &std::path::Path {
    text.trim_start_matches("./").as_ref()
}

pub fn is_same_path(a: &str, b: &str) -> bool {
    as_path(a) == as_path(b)
}
