//! Finds what a reference names, and judges whether work may resume from it.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use crate::examine::Examined;
use crate::phase::{Phase, is_kebab_case};
use crate::text::read_file;
use crate::{Finding, Identifier, LegacyNote, Preamble, Projection, Record, Revision, Site};

/// What may be done with a reference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// Resume from the record.
    Authoritative,
    /// Start cold.
    #[default]
    NotFound,
    /// It is a note or a phase artifact: show it, and use it only as context.
    Legacy,
    /// Stop, for a person to decide.
    Gated,
    /// Stop: several things have this name.
    Ambiguous,
    /// Stop: the reference, or what it names, is broken.
    Error,
}

/// Where a reference was found, or last looked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Path,
    WorkId,
    #[default]
    Slug,
    PhaseArtifact,
    Legacy,
}

/// What a reference stands for.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Resolved {
    /// The reference.
    pub r#ref: String,
    /// The verdict.
    pub outcome: Outcome,
    /// True only for an authoritative record.
    pub dispatchable: bool,
    /// Where it was found.
    pub source: Source,
    /// The work.
    pub work_id: Option<Identifier>,
    /// Its record.
    pub record: Option<Record>,
    /// Its current revision.
    pub revision: Option<Revision>,
    /// What the projection says.
    pub projection: Option<Projection>,
    /// What is wrong, or worth knowing.
    pub findings: Vec<Finding>,
    /// The candidates for an ambiguous reference.
    pub matches: Vec<String>,
    /// The places that were tried.
    pub searched: Vec<String>,
    /// The note or phase artifact.
    pub legacy_note: Option<String>,
    /// That note's header.
    pub legacy_slug: Option<LegacyNote>,
    /// That artifact's preamble.
    pub phase_slug: Option<Preamble>,
    /// The reason for the verdict.
    pub detail: Option<String>,
}

impl Resolved {
    fn ending(self, outcome: Outcome, detail: impl Into<String>) -> Self {
        Self { outcome, detail: Some(detail.into()), ..self }
    }

    fn tries(&mut self, path: &Path) -> bool {
        self.searched.push(path.display().to_string());
        path.exists()
    }

    fn of_record(self, source: Source, work_id: Identifier, examined: Examined) -> Self {
        let Examined { record, revision, projection, findings, damage } = examined;
        let gates: Vec<_> = record.iter().flat_map(Record::gates).map(|entry| &*entry.entry_id).collect();
        let gating: Vec<_> = findings
            .iter()
            .filter(|finding| finding.gates())
            .map(|finding| finding.code.to_string())
            .collect();
        let (outcome, detail) = match damage {
            Some(damage) => (Outcome::Error, Some(damage)),
            None if !gating.is_empty() => {
                (Outcome::Gated, Some(format!("gating findings: {}", gating.join(", "))))
            }
            None if !gates.is_empty() => {
                (Outcome::Gated, Some(format!("open gating entries: {}", gates.join(", "))))
            }
            None => (Outcome::Authoritative, None),
        };
        Self {
            outcome,
            dispatchable: outcome == Outcome::Authoritative,
            source,
            work_id: Some(work_id),
            record,
            revision,
            projection,
            findings,
            detail,
            ..self
        }
    }
}

impl Site<'_> {
    /// Resolves a path, a work id or a slug. `here` is the current folder; with `only_notes`, no record is looked at.
    pub fn resolve(&self, reference: &str, here: &Path, home: Option<&Path>, only_notes: bool) -> Resolved {
        let mut resolved = Resolved { r#ref: reference.into(), ..Resolved::default() };
        if reference.contains('/') || reference.starts_with('~') {
            let from_home =
                Path::new(reference).strip_prefix("~").ok().zip(home).map(|(rest, home)| home.join(rest));
            return self.resolve_path(
                Resolved { source: Source::Path, ..resolved },
                &from_home.unwrap_or_else(|| here.join(reference)),
                only_notes,
            );
        }
        let Some(id) = Identifier::parse(reference) else {
            return resolved.ending(
                Outcome::Error,
                "a reference is a path, or an id of 1 to 64 of a-z, 0-9, '.', '_' and '-'",
            );
        };
        if only_notes {
            let above = here.ancestors().take_while(|folder| folder.starts_with(&self.root));
            return self.resolve_note(
                Resolved { source: Source::Legacy, ..resolved },
                &id,
                above.map(Path::to_owned).collect(),
            );
        }
        if let Some(corpus) = &self.corpus {
            let work = corpus.work(&id);
            if resolved.tries(&work.record_path()) {
                return resolved.of_record(Source::WorkId, id, self.examine(&work));
            }
            let mut works = corpus.works();
            works.retain(|work| work.record().ok().flatten().is_some_and(|record| record.slug == id));
            match &works[..] {
                [] => {}
                [work] => return resolved.of_record(Source::Slug, work.id.clone(), self.examine(work)),
                several => {
                    return Resolved {
                        matches: several.iter().map(|work| work.id.to_string()).collect(),
                        ..resolved
                    }
                    .ending(Outcome::Ambiguous, "several records have this slug");
                }
            }
        }
        self.resolve_artifact(resolved, &id)
    }

    fn resolve_path(&self, mut resolved: Resolved, path: &Path, only_notes: bool) -> Resolved {
        if !resolved.tries(path) {
            return resolved.ending(Outcome::NotFound, "there is no such file");
        }
        let real = path
            .parent()
            .and_then(|folder| Some(folder.canonicalize().ok()?.join(path.file_name()?)))
            .unwrap_or_else(|| path.into());
        let top = real.ancestors().skip(1).find(|top| Some(&*self.notes_in(top)) == real.parent());
        match (Projection::read(path), top) {
            (Ok((projection, finding)), _) if !only_notes => {
                let mut examined = self.examine_for(&projection);
                examined.findings.splice(
                    ..0,
                    finding
                        .filter(|finding| !examined.findings.contains(finding))
                        .into_iter()
                        .collect::<Vec<_>>(),
                );
                resolved.of_record(Source::Path, projection.work_id, examined)
            }
            (_, Some(top)) => self.judge_note(resolved, top, &real),
            (read, None) => resolved.ending(
                Outcome::Error,
                read.map_or_else(|finding| finding.detail, |_| "it is not in a folder of notes".into()),
            ),
        }
    }

    /// The first phase artifact that can be read, else a note.
    fn resolve_artifact(&self, mut resolved: Resolved, id: &Identifier) -> Resolved {
        let mut broken = None;
        for phase in Phase::LATEST_FIRST.iter().filter(|_| is_kebab_case(id)) {
            let path = self.root.join(self.artifact_path(*phase, id));
            if !resolved.tries(&path) {
                continue;
            }
            match read_file(&path).map_err(|error| error.to_string()).and_then(|text| Preamble::parse(&text))
            {
                Ok(preamble) => {
                    let findings = Vec::from_iter(
                        self.work(id).ok().and_then(|work| self.orphaned_artifact(&work, None)),
                    );
                    let outcome = if findings.is_empty() { Outcome::Legacy } else { Outcome::Gated };
                    let (legacy_note, phase_slug) = (Some(path.display().to_string()), Some(preamble));
                    return Resolved {
                        source: Source::PhaseArtifact,
                        legacy_note,
                        phase_slug,
                        findings,
                        ..resolved
                    }
                    .ending(outcome, "a phase artifact has no record behind it");
                }
                Err(problem) => _ = broken.get_or_insert(format!("{}: {problem}", path.display())),
            }
        }
        match (self.resolve_note(resolved, id, Vec::new()), broken) {
            (missed, Some(problem)) if missed.outcome == Outcome::NotFound => {
                Resolved { source: Source::PhaseArtifact, ..missed }.ending(Outcome::Error, problem)
            }
            (resolved, _) => resolved,
        }
    }

    /// The workspace and its repository's other worktrees.
    pub(crate) fn tops(&self) -> Vec<PathBuf> {
        let others =
            self.history.into_iter().flat_map(|history| history.worktrees()).filter(|top| *top != self.root);
        [self.root.clone()].into_iter().chain(others).collect()
    }

    fn resolve_note(&self, mut resolved: Resolved, id: &Identifier, mut tops: Vec<PathBuf>) -> Resolved {
        tops.retain(|top| *top != self.root);
        tops.extend(self.tops());
        let note_in = |top: &Path| self.notes_in(top).join(format!("{id}.md"));
        tops.retain(|top| resolved.tries(&note_in(top)));
        match &tops[..] {
            [] => resolved.ending(Outcome::NotFound, "no record, phase artifact or note has this name"),
            [top] => self.judge_note(resolved, top, &note_in(top)),
            several => {
                let matches = several.iter().map(|top| note_in(top).display().to_string()).collect();
                Resolved { source: Source::Legacy, matches, ..resolved }
                    .ending(Outcome::Ambiguous, "several notes have this name; give the path of one")
            }
        }
    }

    fn judge_note(&self, resolved: Resolved, top: &Path, path: &Path) -> Resolved {
        let resolved =
            Resolved { source: Source::Legacy, legacy_note: Some(path.display().to_string()), ..resolved };
        match LegacyNote::read(path) {
            Err(problem) => resolved.ending(Outcome::Error, problem),
            Ok(note) => {
                let stop = self.reason_to_stop(&note, top);
                let outcome = if stop.is_some() { Outcome::Gated } else { Outcome::Legacy };
                Resolved { legacy_slug: Some(note), ..resolved }.ending(
                    outcome,
                    stop.unwrap_or_else(|| "a note is context, and never authoritative".into()),
                )
            }
        }
    }
}
