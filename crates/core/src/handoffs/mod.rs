//! Ties handoff records to a workspace: its store holds the corpus, and each revision names a checkpoint.

mod brief;
mod history;
mod moment;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use backtrail_handoff::{
    self as handoff, Commit, Committed, Corpus, PhaseFailure, PhaseWrite, PhaseWritten, Provenance, Refusal,
    Resolved, Revision, Site,
};
use backtrail_snapshot::git::Layout;
use schemars::JsonSchema;
use serde::Serialize;

use crate::settings::HandoffSettings;
use crate::{Change, Checkpoint, Code, Error, Home, Place, RelPath, Result, Settings, Workspace};

const CORPUS: &str = "handoffs";
const MOST_CHANGES: usize = 200;

/// One workspace's handoffs. What only reads records does not open the database.
pub struct Handoffs {
    home: Home,
    place: Place,
    root: PathBuf,
    layout: Option<Layout>,
    project: Option<String>,
    settings: HandoffSettings,
    corpus: Option<PathBuf>,
    workspace: OnceLock<Result<Workspace>>,
}

/// What a reference stands for, and what has happened to the files since.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Resumption {
    /// The verdict.
    #[serde(flatten)]
    pub resolved: Resolved,
    /// Null unless it is a revision whose checkpoint can be compared with the present.
    pub changed_since: Option<ChangedSince>,
}

/// The files that differ from a revision's checkpoint.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ChangedSince {
    /// How many.
    pub count: usize,
    /// The first two hundred.
    pub changes: Vec<Change>,
}

impl Home {
    /// The handoffs of the workspace at `place`, which need have no store yet.
    pub fn handoffs(&self, place: &Place) -> Result<Handoffs> {
        let (root, project) = self.root_and_project(place)?;
        let settings = Settings::load(self, project.as_deref())?.handoff;
        Ok(Handoffs {
            home: self.clone(),
            place: place.clone(),
            layout: Layout::of(&root),
            root,
            project,
            settings,
            corpus: None,
            workspace: OnceLock::new(),
        })
    }
}

impl Workspace {
    /// This workspace's handoffs.
    pub fn handoffs(&self) -> Handoffs {
        Handoffs {
            home: self.home().clone(),
            place: Place::Root(self.root().to_owned()),
            root: self.root().to_owned(),
            layout: Layout::of(self.root()),
            project: Some(self.project.name().into()),
            settings: self.project.settings().handoff.clone(),
            corpus: None,
            workspace: Ok(self.clone()).into(),
        }
    }

    /// The checkpoint of the revision `rev-…`, or of the current revision of `handoff:WORK`.
    pub(crate) fn handoff_checkpoint(&self, name: &str) -> Option<Result<Checkpoint>> {
        let corpus = Corpus(self.project.folder().join(CORPUS));
        let revision = match name.strip_prefix("handoff:") {
            Some(work) => corpus.current(&handoff::Identifier::parse(work)?)?.1,
            None => name.starts_with("rev-").then(|| corpus.find_revision(name))??,
        };
        let lost = || {
            Error::new(
                Code::NotFound,
                format!("the files of {} were not captured, or have been pruned", revision.revision_id),
                "`backtrail timeline` lists the checkpoints",
            )
        };
        let find = |id| self.ledger().find_checkpoint(id).and_then(|found| found.ok_or_else(lost));
        Some(revision.checkpoint_id.as_ref().and_then(|id| id.parse().ok()).ok_or_else(lost).and_then(find))
    }
}

impl Handoffs {
    /// The same, with the records in another folder.
    pub fn with_corpus(self, corpus: Option<PathBuf>) -> Self {
        Self { corpus, ..self }
    }

    /// For everything that needs no checkpoint.
    pub fn site(&self) -> Site<'_> {
        let usual = || Some(self.home.projects_folder().join(self.project.as_ref()?).join(CORPUS));
        Site {
            corpus: self.corpus.clone().or_else(usual).map(Corpus),
            project_key: self.project.clone().unwrap_or_default(),
            root: self.root.clone(),
            folder: self.settings.folder.clone(),
            more_moves: self.settings.moves.clone(),
            history: self.layout.as_ref().map(|_| self as _),
        }
    }

    fn workspace(&self) -> Option<&Workspace> {
        self.project
            .as_ref()
            .and_then(|_| self.workspace.get_or_init(|| self.home.open(&self.place)).as_ref().ok())
    }

    /// Makes a store if there is none. With a damaged database, records can still be written.
    fn with_store(mut self) -> handoff::Result<Self> {
        if self.project.is_none() {
            let workspace = self
                .home
                .open_or_create(&self.place)
                .map_err(|error| Refusal::storage(format_args!("{error}; {}", error.hint)))?;
            (self.project, self.workspace) = (Some(workspace.project.name().into()), Ok(workspace).into());
        }
        Ok(self)
    }

    /// Commits an intent, with a checkpoint of the files as they are.
    pub fn commit(self, request: &Commit) -> handoff::Result<Committed> {
        if self.project.is_none() && self.corpus.is_none() {
            // An intent that is refused leaves not even a store.
            self.site().fits(None, &request.intent, request.proof.as_ref())?;
        }
        let this = self.with_store()?;
        let work = &request.intent.work_id;
        this.site().commit(request, &|| this.moment(work)).inspect(|_| this.release_older(work))
    }

    /// Writes a phase's artifact and its revision.
    pub fn write_phase(
        self,
        request: &PhaseWrite,
        tell: &mut dyn FnMut(String),
    ) -> std::result::Result<PhaseWritten, PhaseFailure> {
        let this = self.with_store().map_err(PhaseFailure::Store)?;
        this.site()
            .write_phase(request, &|| this.moment(&request.slug), tell)
            .inspect(|_| this.release_older(&request.slug))
    }

    /// Judges whether work may resume from `reference`, as typed in the folder `here`.
    pub fn resolve(&self, reference: &str, here: &Path, only_notes: bool) -> Resumption {
        let here = here.canonicalize().unwrap_or_else(|_| self.root.clone());
        let resolved = self.site().resolve(reference, &here, self.home.environment().home(), only_notes);
        let changed_since = resolved.revision.as_ref().and_then(|revision| self.changed_since(revision));
        resolved.record.iter().for_each(|record| _ = self.note_resumption(&record.work_id));
        Resumption { resolved, changed_since }
    }

    fn changed_since(&self, revision: &Revision) -> Option<ChangedSince> {
        let workspace = self.workspace().and_then(|workspace| workspace.sibling(workspace.id()).ok())?;
        let mut changes = workspace.compare(Some(revision.checkpoint_id.as_ref()?), None, &[]).ok()?.changes;
        // The notes are written after the checkpoint, and are no news.
        let notes = RelPath::parse(Path::new(&self.settings.folder).join("notes"))?;
        changes.retain(|change| change.path.below(&notes).is_none() && notes.below(&change.path).is_none());
        let count = changes.len();
        changes.truncate(MOST_CHANGES);
        Some(ChangedSince { count, changes })
    }

    /// What a note that is made now says of where it was made.
    pub fn provenance(&self) -> Provenance {
        let (head, session) = (self.head(), self.writing_session(""));
        Provenance {
            git: head.branch().zip(head.short_commit()).map(|(branch, commit)| format!("{branch}@{commit}")),
            session: session.harness.zip(session.session_id).map(|(harness, id)| format!("{harness}:{id}")),
        }
    }
}
