//! The end of a phase: its artifact is written, and then one revision that links it.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::advance::GENESIS;
use crate::corpus::{PRIVATE, Work, remove_file, replace_file};
use crate::examine::split_range;
use crate::refusal::Storage;
use crate::site::file_in;
use crate::text::read_file;
use crate::{
    Commit, Committed, Finding, FindingCode, Identifier, Intent, Mirror, Moment, Preamble, Record, Refusal,
    RefusalCode, Session, Site, credentials,
};

const MOST_GROUNDED: usize = 16;
/// Begins the blocker and the fork by which a phase that did not end well gates.
const STOPPED: &str = "A phase stopped: ";

/// A phase of the workflow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
#[expect(missing_docs, reason = "named after the phases")]
pub enum Phase {
    Mold,
    Cook,
    Press,
    Age,
    Cure,
}

/// What a phase hands on.
pub struct PhaseWrite {
    /// The work, in kebab-case.
    pub slug: String,
    /// The phase that ends. `mold` makes no revision.
    pub phase: Phase,
    /// The artifact's first lines.
    pub preamble: Preamble,
    /// Its report.
    pub body: String,
    /// The files to read first, as `path` or `path#10-20`. With none, the earlier ones are carried.
    pub grounded: Vec<String>,
    /// Who writes.
    pub session: Session,
}

/// A phase's artifact and revision.
pub struct PhaseWritten {
    /// The artifact.
    pub path: PathBuf,
    /// The revision, and whether it took a second try.
    pub committed: Option<(Committed, bool)>,
}

/// Why a phase could not be handed on.
#[derive(Debug)]
pub enum PhaseFailure {
    /// The request is malformed. Nothing was written.
    Usage(String),
    /// Its status or its move is not allowed. Nothing was written.
    Contract(String),
    /// The store could not take it. Nothing was written.
    Store(Refusal),
    /// This artifact was written, but no revision links it. Resolving the work gates until one does.
    Orphaned(PathBuf, Refusal),
}

impl Phase {
    pub(crate) const LATEST_FIRST: [Self; 4] = [Self::Cure, Self::Age, Self::Press, Self::Cook];

    fn successors(self) -> &'static [&'static str] {
        match self {
            Self::Mold => &["cook", "done"],
            Self::Cook => &["press", "age", "mold", "done"],
            Self::Press | Self::Cure => &["age", "done"],
            Self::Age => &["cure", "done"],
        }
    }
}

pub fn is_kebab_case(slug: &str) -> bool {
    slug.len() <= 64
        && slug.split('-').all(|word| {
            !word.is_empty() && word.chars().all(|next| next.is_ascii_lowercase() || next.is_ascii_digit())
        })
}

impl Site<'_> {
    pub(crate) fn artifact_path(&self, phase: Phase, slug: &str) -> String {
        format!("{}/{phase}/{slug}.md", self.folder)
    }

    /// Writes the artifact, then commits. `tell` hears of a retry after another writer came between.
    pub fn write_phase(
        &self,
        request: &PhaseWrite,
        moment: &dyn Fn() -> Moment,
        tell: &mut dyn FnMut(String),
    ) -> Result<PhaseWritten, PhaseFailure> {
        let id = self.check_phase(request)?;
        let relative = self.artifact_path(request.phase, &id);
        let (path, body) = (self.root.join(&relative), request.body.trim());
        let text = if body.is_empty() {
            request.preamble.to_string()
        } else {
            format!("{}\n{body}\n", request.preamble)
        };
        let write = || {
            self.make_folder(path.parent().unwrap_or(&path))
                .and_then(|()| replace_file(&path, &text, 0o666))
                .storing(&path)
        };
        if request.phase == Phase::Mold {
            return write().map(|()| PhaseWritten { path, committed: None }).map_err(PhaseFailure::Store);
        }
        let work = self.work(&id).map_err(PhaseFailure::Store)?;
        let parent = work.readable_record().map_err(PhaseFailure::Store)?;
        if parent.is_none() && request.grounded.is_empty() {
            return Err(PhaseFailure::Usage("a first revision needs at least one --grounded file".into()));
        }
        let commit = self
            .phase_commit(request, parent.as_ref())
            .map_err(|refusal| PhaseFailure::Usage(refusal.message))?;
        let mark = unlinked_mark(&work, request.phase);
        let marked = work.lock().and_then(|_lock| {
            parent.iter().try_for_each(|record| self.sound_revision(&work, record).map(drop))?;
            replace_file(&mark, &relative, PRIVATE).storing(&mark)?;
            write().inspect_err(|_| drop(remove_file(&mark)))
        });
        marked.map_err(PhaseFailure::Store)?;

        let committed = match self.commit(&commit, moment) {
            Err(refusal)
                if matches!(refusal.code, RefusalCode::StaleParent | RefusalCode::GenesisConflict) =>
            {
                let retried = work.readable_record().and_then(|now| {
                    let [stale, refreshed] = [&parent, &now]
                        .map(|record| record.as_ref().map_or(GENESIS, |record| &record.revision_id));
                    tell(format!(
                        "retry work_id={id} phase={} stale_parent={stale} refreshed_parent={refreshed}",
                        request.phase
                    ));
                    self.commit(&self.phase_commit(request, now.as_ref())?, moment)
                });
                tell(format!("retry outcome={}", if retried.is_ok() { "committed" } else { "failed" }));
                retried.map(|committed| (committed, true))
            }
            outcome => outcome.map(|committed| (committed, false)),
        };
        let committed = committed.map_err(|refusal| PhaseFailure::Orphaned(path.clone(), refusal))?;
        // A mark that stays is harmless, now that the record links the artifact.
        remove_file(&mark).ok();
        Ok(PhaseWritten { path, committed: Some(committed) })
    }

    fn check_phase(&self, request: &PhaseWrite) -> Result<Identifier, PhaseFailure> {
        let PhaseWrite { slug, phase, preamble, body, grounded, .. } = request;
        let usage = |problem: String| Err(PhaseFailure::Usage(problem));
        let Some(id) = Identifier::parse(slug).filter(|id| is_kebab_case(id)) else {
            return usage("--slug must be 1 to 64 of a-z and 0-9, with single hyphens between".into());
        };
        if !phase.successors().contains(&&*preamble.next) {
            return Err(PhaseFailure::Contract(format!(
                "after {phase}, next must be one of {}",
                phase.successors().join(", ")
            )));
        }
        if grounded.len() > MOST_GROUNDED || (*phase == Phase::Mold && !grounded.is_empty()) {
            return usage(format!("--grounded is given at most {MOST_GROUNDED} times, and never for mold"));
        }
        for (field, text) in [
            ("the preamble", &preamble.to_string()),
            ("--body-file", body),
            ("--grounded", &grounded.join("\n")),
        ] {
            if let Some(kind) = credentials::kind_in(text) {
                return usage(format!("{field} holds what looks like {kind}"));
            }
        }
        for pointer in grounded {
            match split_range(pointer) {
                (_, Some((start, end))) if start == 0 || start > end => {
                    return usage(format!(
                        "--grounded {pointer}: lines count from 1, and the start comes first"
                    ));
                }
                (path, _) => file_in(&self.root, path)
                    .map(drop)
                    .or_else(|problem| usage(format!("--grounded {pointer} {problem}")).map(drop))?,
            }
        }
        Ok(id)
    }

    /// A phase that stops raises a gate, which that phase settles by being written again.
    fn phase_commit(&self, request: &PhaseWrite, parent: Option<&Record>) -> crate::Result<Commit> {
        let PhaseWrite { slug, phase, preamble, grounded, session, .. } = request;
        let artifact = self.artifact_path(*phase, slug);
        let stopped = format!("{STOPPED}{phase} says ");
        let earlier_stops =
            parent.iter().flat_map(|record| record.gates()).filter(|gate| gate.summary.starts_with(&stopped));
        let settled: Vec<_> = earlier_stops.map(|gate| json!({ "entry_id": gate.entry_id, "action": "resolve", "rationale": format!("The {phase} phase has been written since.") })).collect();
        let forks = parent
            .iter()
            .flat_map(|record| &record.decision_dossier)
            .filter(|fork| !fork.fork.starts_with(&stopped));
        let (mut dossier, mut entries): (Vec<Value>, Vec<Value>) =
            (forks.map(|fork| json!(fork)).collect(), Vec::new());
        if !preamble.status.proceeds() {
            let summary = format!("{stopped}{}", preamble.status.with(preamble.reason.as_deref()));
            entries.push(json!({ "kind": "blocker", "summary": summary, "blocks_continuation": true }));
            dossier.push(json!({ "fork": summary, "options": [{ "option": format!("Mend the cause, then run {phase} again"), "evidence": [artifact], "breaks": "nothing" }] }));
        }
        let keeps_dossier =
            dossier.is_empty() && parent.is_some_and(|record| record.gates().count() > settled.len());
        let intent = json!({
            "work_id": slug,
            "base_revision_id": parent.map_or(GENESIS, |record| &record.revision_id),
            "orientation": preamble.orientation,
            "next": preamble.next,
            "artifact": artifact,
            "artifact_links": [{ "path": artifact }],
            "working_context": (!grounded.is_empty()).then_some(grounded),
            "notes": parent.is_none().then(|| format!("{phase} phase handoff")),
            "entries": entries,
            "transitions": settled,
            "decision_dossier": (!keeps_dossier).then_some(dossier),
            "session": session,
        });
        Ok(Commit {
            intent: Intent::read(intent.to_string().as_bytes(), &[])?,
            proof: None,
            mirror: Mirror::None,
        })
    }

    /// An artifact that was written for `work`, and that `record` has never linked.
    pub(crate) fn orphaned_artifact(&self, work: &Work, record: Option<&Record>) -> Option<Finding> {
        Phase::LATEST_FIRST.into_iter().find_map(|phase| self.orphan_of(phase, work, record))
    }

    fn orphan_of(&self, phase: Phase, work: &Work, record: Option<&Record>) -> Option<Finding> {
        let path =
            read_file(&unlinked_mark(work, phase)).ok().filter(|path| file_in(&self.root, path).is_ok())?;
        let is_linked =
            record.is_some_and(|record| record.artifact_links.iter().any(|link| *link.path == path));
        (!is_linked).then(|| {
            Finding::new(
                FindingCode::StaleArtifactLink,
                format!("{path} was written, but its revision was not; write the phase again"),
            )
        })
    }
}

fn unlinked_mark(work: &Work, phase: Phase) -> PathBuf {
    work.folder.join(format!("unlinked-{phase}"))
}
