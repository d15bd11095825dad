//! Checks a record against its history, its projection and the workspace.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::FindingCode::*;
use crate::chain::history_findings;
use crate::corpus::{Unreadable, Work};
use crate::record::Durability;
use crate::rules::{is_pull_request, is_url};
use crate::site::file_in;
use crate::{Ancestry, Finding, Projection, Record, Revision, Site, digest};

/// What is wrong with a projection, and with the record that it describes.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Linted {
    /// The file, as it was named.
    pub path: String,
    /// Whether there is no finding.
    pub clean: bool,
    /// The findings.
    pub findings: Vec<Finding>,
    /// What the file says.
    pub projection: Option<Projection>,
}

/// One work, as it has been found.
#[derive(Default)]
pub(crate) struct Examined {
    pub record: Option<Record>,
    pub revision: Option<Revision>,
    pub projection: Option<Projection>,
    pub findings: Vec<Finding>,
    /// Why the record could not be parsed.
    pub damage: Option<String>,
}

impl Work {
    /// The record's revision, provided that each has the digest that the other names.
    pub fn vouching_revision(&self, record: &Record) -> Result<Revision, String> {
        match self.revision(record.revision_number, &record.revision_id) {
            Ok(Some(revision))
                if record.work_id == self.id
                    && revision.record_digest == record.digest()
                    && digest::of_value(&revision) == record.revision_digest =>
            {
                Ok(revision)
            }
            Ok(Some(_)) => Err(format!("the record and its revision {} do not agree", record.revision_id)),
            Ok(None) => Err(format!("the record's revision {} is missing", record.revision_id)),
            Err(error) => {
                Err(format!("the record's revision {} cannot be read: {error}", record.revision_id))
            }
        }
    }
}

impl Site<'_> {
    /// Checks the projection at `path`, and if it is whole, compares it with the record.
    pub fn lint(&self, path: &Path) -> Linted {
        let (findings, projection) = match Projection::read(path) {
            Err(finding) => (vec![finding], None),
            Ok((projection, Some(finding))) => (vec![finding], Some(projection)),
            Ok((projection, None)) => (self.examine_for(&projection).findings, Some(projection)),
        };
        Linted { path: path.display().to_string(), clean: findings.is_empty(), findings, projection }
    }

    /// The work that `claimed` describes, and whether it describes it as it is.
    pub(crate) fn examine_for(&self, claimed: &Projection) -> Examined {
        let mut examined = self.work(&claimed.work_id).map(|work| self.examine(&work)).unwrap_or_default();
        match &examined.record {
            Some(record) => examined.findings.extend(mismatch(claimed, record, examined.revision.as_ref())),
            None if examined.findings.is_empty() => examined
                .findings
                .push(Finding::new(RecordMissing, format!("this store has no record {}", claimed.work_id))),
            None => {}
        }
        Examined { projection: Some(claimed.clone()), ..examined }
    }

    pub(crate) fn examine(&self, work: &Work) -> Examined {
        let record = match work.record() {
            Ok(Some(record)) => record,
            Ok(None) => return Examined::default(),
            Err(error) => {
                let (detail, is_newer) = (
                    format!("cannot read {}: {error}", work.record_path().display()),
                    matches!(error, Unreadable::Newer(_)),
                );
                let findings =
                    vec![Finding::new(if is_newer { RuntimeBehind } else { StoreInconsistent }, &detail)];
                return Examined { findings, damage: (!is_newer).then_some(detail), ..Examined::default() };
            }
        };
        let mut findings = Vec::from_iter(
            work.vouching_revision(&record).err().map(|problem| Finding::new(StoreInconsistent, problem)),
        );
        let revision = work.revision(record.revision_number, &record.revision_id).ok().flatten();
        let projection =
            match Projection::read(&work.projection_path(record.revision_number, &record.revision_id)) {
                Ok((projection, finding)) => {
                    findings.extend(finding.or_else(|| mismatch(&projection, &record, revision.as_ref())));
                    Some(projection)
                }
                Err(finding) => {
                    findings.push(finding);
                    None
                }
            };
        findings.extend(revision.iter().flat_map(|revision| history_findings(work, &record, revision)));
        findings.extend(self.workspace_findings(work, &record, revision.as_ref()));
        if record.status() == "gated"
            && projection
                .as_ref()
                .is_some_and(|projection| projection.durability == Durability::CanonicalLocal)
        {
            findings.push(Finding::new(
                DurabilityLocalOnly,
                "the gates are only in this user's store, with no note in the repository",
            ));
        }
        Examined { record: Some(record), revision, projection, findings, damage: None }
    }

    pub(crate) fn workspace_findings(
        &self,
        work: &Work,
        record: &Record,
        revision: Option<&Revision>,
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut note = |code, detail: String| findings.push(Finding::new(code, detail));
        if record.project_key != self.project_key {
            note(ProjectMismatch, format!("the record belongs to the project {}", record.project_key));
        }
        if let Some(commit) = revision.and_then(|revision| revision.repository.commit.as_ref()) {
            match self.history.map_or(Ancestry::Unknown, |history| history.ancestry(commit)) {
                Ancestry::Ancestor => {}
                Ancestry::Diverged => {
                    note(StaleCommit, format!("the commit {commit} is not an ancestor of HEAD"))
                }
                Ancestry::Unknown => {
                    note(GitObjectMissing, format!("this repository does not have the commit {commit}"))
                }
            }
        }
        for link in &record.artifact_links {
            let problem = self
                .digest_of(&link.path)
                .map_or_else(Some, |digest| (digest != link.digest).then(|| "has changed".into()));
            let is_covering = link
                .covers_entry_ids
                .iter()
                .all(|id| problem.is_none() && record.entries().any(|entry| entry.entry_id == *id));
            problem.into_iter().for_each(|problem| {
                note(StaleArtifactLink, format!("{} {problem}; link it again, or remove the link", link.path))
            });
            if !is_covering {
                note(
                    ArtifactCoverageInvalid,
                    format!("{} no longer vouches for the entries that it covers", link.path),
                );
            }
        }
        for pointer in
            record.working_context.iter().filter(|pointer| !is_pull_request(pointer) && !is_url(pointer))
        {
            file_in(&self.root, split_range(pointer).0)
                .err()
                .into_iter()
                .for_each(|problem| note(GroundedPathMissing, format!("{pointer} {problem}")));
        }
        findings.extend(self.orphaned_artifact(work, Some(record)));
        findings
    }
}

/// A pointer's path, and the lines after its last `#`.
pub(crate) fn split_range(pointer: &str) -> (&str, Option<(u64, u64)>) {
    let ranged = pointer.rsplit_once('#').and_then(|(path, range)| {
        let (start, end) = range.split_once('-')?;
        Some((path, Some((start.parse().ok()?, end.parse().ok()?))))
    });
    ranged.unwrap_or((pointer, None))
}

fn mismatch(projection: &Projection, record: &Record, revision: Option<&Revision>) -> Option<Finding> {
    let agrees = (&projection.work_id, &projection.revision_id, &projection.record_digest)
        == (&record.work_id, &record.revision_id, &record.digest())
        && revision.is_none_or(|revision| revision.projection_digest == projection.projection_digest);
    (!agrees).then(|| {
        Finding::new(
            ProjectionRecordMismatch,
            format!(
                "the projection of {} is not that of the current record, {}",
                projection.revision_id, record.revision_id
            ),
        )
    })
}
