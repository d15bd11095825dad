//! Commits an intent: the revision, its projection and the note first, and last the record, which decides.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use crate::advance::{Advanced, GENESIS, is_same_path};
use crate::corpus::{PRIVATE, Work, projection_name, replace_file};
use crate::mirror::{Pending, write_mirror};
use crate::record::{Durability, Repository, SCHEMA_VERSION};
use crate::refusal::Storage;
use crate::text::{now, read_file};
use crate::{
    Identifier, Intent, LARGEST_INPUT, Projection, Proof, Record, Refusal, RefusalCode, Result, Revision,
    Session, Site, Text, digest, projection,
};

/// A request to commit.
pub struct Commit {
    /// The change.
    pub intent: Intent,
    /// Given after a compaction.
    pub proof: Option<Proof>,
    /// Where its note goes.
    pub mirror: Mirror,
}

/// Where a projection is copied to.
#[derive(Clone, Debug)]
pub enum Mirror {
    /// The notes folder, if the workspace is a repository.
    Usual,
    /// This folder.
    In(PathBuf),
    /// Nowhere.
    None,
}

/// The circumstances of a commit. They are no part of the request, so a repeat replays whatever they are.
#[derive(Clone, Debug, Default)]
pub struct Moment {
    /// The branch.
    pub branch: Option<String>,
    /// The commit.
    pub commit: Option<String>,
    /// The checkpoint that holds the files.
    pub checkpoint_id: Option<String>,
    /// The session that is known to be writing, for an intent that names none.
    pub session: Session,
}

/// A revision that has been committed, now or earlier.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "the fields of `Revision`")]
pub struct Committed {
    /// The note, if one was written.
    pub note_path: Option<String>,
    /// Whether an earlier request made it.
    pub replayed: bool,
    pub work_id: Identifier,
    pub revision_id: Identifier,
    pub revision_number: u64,
    pub parent_revision_id: Option<Identifier>,
    /// Of the current record.
    pub status: &'static str,
    pub durability: Durability,
    pub projection_path: String,
    /// The current record.
    pub record: Record,
    pub revision: Revision,
    /// The revision's projection.
    pub markdown: String,
}

impl Site<'_> {
    /// Commits `request`. `moment` is called once it is known that a revision will be made.
    pub fn commit(&self, request: &Commit, moment: &dyn Fn() -> Moment) -> Result<Committed> {
        let Commit { intent, proof, mirror } = request;
        let work = self.work(&intent.work_id)?;
        let request_digest = digest::of_value(
            &json!({ "intent": Intent { base_revision_id: None, ..intent.clone() }, "compaction": proof }),
        );
        let id_after = |parent: &str| {
            digest::id("rev", &json!({ "work_id": work.id, "parent": parent, "request": request_digest }))
        };
        if !work.folder.is_dir() {
            // A first intent that is refused leaves not even a folder.
            check_base(&work, None, intent).and_then(|()| self.fits(None, intent, proof.as_ref()))?;
            self.prepare_mirror(&work, mirror)?;
        }
        let _lock = work.lock()?;
        let current = work.readable_record()?;
        work.settle(current.as_ref())?;
        let parent = current.as_ref().map(|record| self.sound_revision(&work, record)).transpose()?;
        if let Some((record, parent)) = current.as_ref().zip(parent.as_ref()) {
            let earlier = match &intent.base_revision_id {
                Some(base) if *base != record.revision_id => work.committed(record, &id_after(base)),
                Some(_) => None,
                None => (parent.request_digest == request_digest && self.links_hold(intent, record))
                    .then(|| parent.clone()),
            };
            if let Some(revision) = earlier {
                return self.replay(&work, record.clone(), revision, mirror);
            }
        }
        check_base(&work, current.as_ref(), intent)?;
        self.fits(current.as_ref(), intent, proof.as_ref())?;
        let note = self.prepare_mirror(&work, mirror)?;

        let moment = moment();
        let session = provenance(intent, &moment, current.is_none());
        let revision_id = id_after(current.as_ref().map_or(GENESIS, |record| &record.revision_id));
        let Advanced { mut record, additions, transitions } =
            self.advance(current.as_ref(), intent, proof.as_ref(), revision_id, &session)?;
        let durability = if note.is_some() { Durability::RepoSnapshot } else { Durability::CanonicalLocal };
        let (markdown, projection_digest) = projection::render(&record, durability);
        let is_preserved =
            |id: &&Identifier| !transitions.iter().any(|transition| transition.entry_id == **id);
        let revision = Revision {
            schema_version: SCHEMA_VERSION,
            work_id: work.id.clone(),
            revision_id: record.revision_id.clone(),
            revision_number: record.revision_number,
            parent_revision_id: current.as_ref().map(|parent| parent.revision_id.clone()),
            parent_revision_digest: current.as_ref().map(|parent| parent.revision_digest.clone()),
            request_digest,
            record_digest: record.digest(),
            projection_path: projection_name(record.revision_number, &record.revision_id),
            projection_digest,
            preserved_entry_ids: current
                .iter()
                .flat_map(Record::entries)
                .map(|entry| &entry.entry_id)
                .filter(is_preserved)
                .cloned()
                .collect(),
            applied_additions: additions,
            applied_transitions: transitions,
            repository: Repository { branch: moment.branch, commit: moment.commit },
            checkpoint_id: moment.checkpoint_id,
            compaction: proof
                .clone()
                .map(|proof| Proof { prior_compaction_revision_id: last_compaction(&work, parent), ..proof }),
            session_provenance: session,
        };
        record.revision_digest = digest::of_value(&revision);
        let committed = Committed::new(record, revision, markdown, durability, note);
        store(&work, &committed).map(|()| committed)
    }

    pub(crate) fn work(&self, id: &Identifier) -> Result<Work> {
        let missing = || {
            Refusal::new(
                RefusalCode::RecordMissing,
                format!("there is no record {id}; `backtrail handoff template` prints a first intent"),
            )
        };
        self.corpus.as_ref().map(|corpus| corpus.work(id)).ok_or_else(missing)
    }

    /// The revision that made `record`. Building on a record that it does not vouch for would hide the damage.
    pub(crate) fn sound_revision(&self, work: &Work, record: &Record) -> Result<Revision> {
        if record.project_key != self.project_key {
            return Err(Refusal::new(
                RefusalCode::CommitRefused,
                format!("the record {} belongs to the project {}", work.id, record.project_key),
            ));
        }
        work.vouching_revision(record).map_err(|problem| {
            Refusal::new(
                RefusalCode::StoreInconsistent,
                format!(
                    "{problem}; put back the files of {}, or go on under another work_id",
                    work.folder.display()
                ),
            )
        })
    }

    /// Linking a file again after it has changed is no repeat.
    fn links_hold(&self, intent: &Intent, record: &Record) -> bool {
        intent.artifact_links.iter().flatten().all(|link| {
            record.artifact_links.iter().any(|known| {
                is_same_path(&known.path, &link.path)
                    && self.digest_of(&link.path).as_ref() == Ok(&known.digest)
            })
        })
    }

    fn replay(&self, work: &Work, record: Record, revision: Revision, mirror: &Mirror) -> Result<Committed> {
        let path = work.projection_path(revision.revision_number, &revision.revision_id);
        let markdown = read_file(&path).storing(&path)?;
        let durability = Projection::parse(&markdown)
            .map_or(Durability::CanonicalLocal, |projection| projection.durability);
        let note =
            if durability == Durability::CanonicalLocal { None } else { self.prepare_mirror(work, mirror)? };
        note.iter().try_for_each(|note| work.refresh_mirror(note, Some(&record)))?;
        Ok(Committed { replayed: true, ..Committed::new(record, revision, markdown, durability, note) })
    }
}

impl Committed {
    fn new(
        record: Record,
        revision: Revision,
        markdown: String,
        durability: Durability,
        note: Option<PathBuf>,
    ) -> Self {
        Self {
            note_path: note.map(|note| note.display().to_string()),
            replayed: false,
            work_id: revision.work_id.clone(),
            revision_id: revision.revision_id.clone(),
            revision_number: revision.revision_number,
            parent_revision_id: revision.parent_revision_id.clone(),
            status: record.status(),
            durability,
            projection_path: revision.projection_path.clone(),
            record,
            revision,
            markdown,
        }
    }
}

fn check_base(work: &Work, current: Option<&Record>, intent: &Intent) -> Result<()> {
    let (id, base) = (&work.id, intent.base_revision_id.as_deref());
    match (current, base) {
        (None, None | Some(GENESIS)) if work.numbered("revisions").is_empty() => Ok(()),
        (None, None | Some(GENESIS)) => Err(Refusal::new(
            RefusalCode::GenesisConflict,
            format!(
                "{id} has revisions but no record; put back {}, or choose another work_id",
                work.record_path().display()
            ),
        )),
        (None, Some(_)) => Err(Refusal::new(
            RefusalCode::CommitRefused,
            format!("there is no record {id}; leave out base_revision_id"),
        )),
        (Some(_), Some(GENESIS)) => Err(Refusal::new(
            RefusalCode::GenesisConflict,
            format!("the record {id} exists; build on it, or choose another work_id"),
        )),
        (Some(record), Some(base)) if *base != *record.revision_id => {
            let message = format!(
                "{id} has moved on to {}; run `backtrail handoff show --work-id {id}`, and write against that",
                record.revision_id
            );
            Err(Refusal::new(RefusalCode::StaleParent, message)
                .with("current_revision_id", &record.revision_id))
        }
        (Some(_), _) => Ok(()),
    }
}

fn provenance(intent: &Intent, moment: &Moment, is_first: bool) -> Session {
    let given = intent.session.clone().unwrap_or_default();
    let known = if given.session_id.is_some() { Session::default() } else { moment.session.clone() };
    let (harness, session_id) = (given.harness.or(known.harness), given.session_id.or(known.session_id));
    let is_dated = is_first || harness.is_some() || session_id.is_some();
    Session { harness, session_id, captured_at: given.captured_at.or_else(|| is_dated.then(|| Text(now()))) }
}

fn last_compaction(work: &Work, newest: Option<Revision>) -> Option<Identifier> {
    let parent_of = |child: &Revision| {
        work.revision(child.revision_number.checked_sub(1)?, child.parent_revision_id.as_ref()?).ok()?
    };
    std::iter::successors(newest, parent_of)
        .find(|revision| revision.compaction.is_some())
        .map(|revision| revision.revision_id)
}

fn store(work: &Work, Committed { record, revision, markdown, note_path, .. }: &Committed) -> Result<()> {
    let Revision { revision_id, revision_number, request_digest, .. } = revision.clone();
    let (record_text, revision_text) = (digest::canonical(record) + "\n", digest::canonical(revision) + "\n");
    if record_text.len().max(revision_text.len()).max(markdown.len()) as u64 > LARGEST_INPUT {
        return Err(Refusal::new(
            RefusalCode::CommitRefused,
            "the record or its revision would be over 16 MiB; send less, or go on under another work_id",
        ));
    }
    let put = |path: PathBuf, text: &str| replace_file(&path, text, PRIVATE).storing(&path);
    let write = || {
        work.begin(&Pending {
            revision_id: revision_id.clone(),
            revision_number,
            request_digest,
            note_path: note_path.clone(),
        })?;
        put(work.revision_path(revision_number, &revision_id), &revision_text)?;
        put(work.projection_path(revision_number, &revision_id), markdown)?;
        note_path.iter().try_for_each(|note| write_mirror(note.as_ref(), markdown))?;
        put(work.record_path(), &record_text)
    };
    let written = write();
    // Whatever cannot be settled now is settled by the next writer.
    work.readable_record().and_then(|now| work.settle(now.as_ref())).ok();
    written
}
