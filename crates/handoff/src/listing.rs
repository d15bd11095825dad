//! `show`, `list` and `log`.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::corpus::Work;
use crate::text::first_line;
use crate::{Identifier, Record, Refusal, RefusalCode, Result, Revision, Site, row};

/// The current record of one work.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "the fields of `Record`")]
pub struct Shown {
    pub work_id: Identifier,
    pub status: &'static str,
    pub revision_id: Identifier,
    pub revision_number: u64,
    /// What a compaction proof must name.
    pub record_digest: String,
    pub record: Record,
}

/// Every work of a corpus.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Listing {
    /// The folder; null if there is no store yet.
    pub corpus_root: Option<String>,
    /// One object for each work, by its id.
    pub items: Vec<Value>,
    /// The same as tab-separated lines.
    pub lines: Vec<String>,
}

/// The revisions of one work.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Log {
    /// The work.
    pub work_id: Identifier,
    /// One object for each, oldest first.
    pub revisions: Vec<Value>,
    /// The same as tab-separated lines.
    pub lines: Vec<String>,
    /// The files that could not be read, with the reason.
    pub unreadable: Vec<Value>,
}

impl Site<'_> {
    fn recorded(&self, work_id: &str) -> Result<(Work, Record)> {
        let id = Identifier::parse(work_id).ok_or_else(|| {
            Refusal::new(RefusalCode::StorageError, "a work id is 1 to 64 of a-z, 0-9, '.', '_' and '-'")
        })?;
        let work = self.work(&id)?;
        let missing = || {
            Refusal::new(
                RefusalCode::RecordMissing,
                format!("there is no record {id}; `backtrail handoff list` lists them"),
            )
        };
        work.readable_record()?.map(|record| (work, record)).ok_or_else(missing)
    }

    /// The current record of `work_id`.
    pub fn show(&self, work_id: &str) -> Result<Shown> {
        let (work, record) = self.recorded(work_id)?;
        Ok(Shown {
            work_id: work.id,
            status: record.status(),
            revision_id: record.revision_id.clone(),
            revision_number: record.revision_number,
            record_digest: record.digest(),
            record,
        })
    }

    /// Every work, damaged ones included.
    pub fn list(&self) -> Listing {
        let describe = |work: Work| match work.record() {
            Ok(Some(record)) => json!({
                "work_id": work.id, "revision_number": record.revision_number, "status": record.status(),
                "next": record.next_action.r#move, "orientation": first_line(&record.orientation),
            }),
            Ok(None) => json!({ "work_id": work.id, "status": "no-record", "no_record": true }),
            Err(error) => {
                json!({ "work_id": work.id, "status": "unreadable", "unreadable": error.to_string(), "orientation": error.to_string() })
            }
        };
        let items: Vec<_> = self.corpus.iter().flat_map(|corpus| corpus.works()).map(describe).collect();
        let line = |item: &Value| {
            let cell = |key| {
                item.get(key).map_or("-".into(), |value: &Value| {
                    value.as_str().map_or_else(|| value.to_string(), Into::into)
                })
            };
            row(&["work_id", "revision_number", "status", "next", "orientation"]
                .map(cell)
                .each_ref()
                .map(String::as_str))
        };
        Listing {
            corpus_root: self.corpus.as_ref().map(|corpus| corpus.0.display().to_string()),
            lines: items.iter().map(line).collect(),
            items,
        }
    }

    /// The committed revisions of `work_id`.
    pub fn log(&self, work_id: &str) -> Result<Log> {
        let (work, record) = self.recorded(work_id)?;
        let mut log = Log {
            work_id: work.id.clone(),
            revisions: Vec::new(),
            lines: Vec::new(),
            unreadable: Vec::new(),
        };
        for (number, id) in
            work.numbered("revisions").into_iter().filter(|(number, _)| *number <= record.revision_number)
        {
            match work.revision(number, &id) {
                Ok(revision) => revision.iter().for_each(|revision| log.add(revision)),
                Err(error) => log.unreadable.push(json!({ "path": work.revision_path(number, &id).to_string_lossy(), "reason": error.to_string() })),
            }
        }
        if log.revisions.is_empty() {
            let message = format!(
                "none of the revisions in {} can be read; `backtrail handoff show` still gives the record",
                work.folder.display()
            );
            return Err(
                Refusal::new(RefusalCode::StoreInconsistent, message).with("unreadable", log.unreadable)
            );
        }
        Ok(log)
    }
}

impl Log {
    fn add(&mut self, revision: &Revision) {
        let Revision { revision_number: number, revision_id: id, checkpoint_id, .. } = revision;
        let (additions, transitions, compacted) = (
            revision.applied_additions.len(),
            revision.applied_transitions.len(),
            revision.compaction.is_some(),
        );
        let at = revision.session_provenance.captured_at.as_deref().unwrap_or("-");
        self.lines.push(row(&[
            &number.to_string(),
            id,
            at,
            &format!("+{additions}"),
            &format!("~{transitions}"),
            if compacted { "compacted" } else { "-" },
        ]));
        self.revisions.push(json!({
            "revision_number": number, "revision_id": id, "captured_at": at, "additions": additions, "transitions": transitions,
            "compacted": compacted, "checkpoint_id": checkpoint_id, "commit": revision.repository.commit,
        }));
    }
}
