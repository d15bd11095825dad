//! Drafts: private copies of a workspace, which merge back onto whatever it has become.
//!
//! A draft is a workspace whose checkpoints each name a base. Its changes are the difference from that base.

mod access;
mod backend;
mod backends;
mod base;
mod clearing;
mod command;
mod copying;
mod create;
mod crossing;
mod events;
mod finish;
mod folders;
mod pinning;
mod place;
mod pointers;
mod revive;
mod status;

use std::cmp::Reverse;
use std::path::PathBuf;

use backtrail_snapshot::os::Stat;
use backtrail_snapshot::printable;
use backtrail_store::{FileLock, LockMode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::access::{Access, Root};
pub use self::backend::{Backend, BackendInfo, Capability, CopyRequest, Likeness, MadeCopy, Unavailable};
pub(crate) use self::backends::built_in_backends;
pub use self::command::DraftCommand;
pub use self::create::{CreatedDraft, NewDraft};
pub use self::crossing::Side;
pub(crate) use self::crossing::{Crossing, MOST_LEFT_ALONE, Transfer};
pub use self::events::DraftEvent;
pub(crate) use self::events::Listener;
pub use self::finish::Abandon;
pub use self::folders::{create_subfolder, subfolders};
pub use self::status::DraftStatus;
use crate::ledger::{DraftRecord, DraftRoot, Folders};
use crate::{Code, Error, LeftAlone, Result, RunId, Timestamp, Workspace, WorkspaceId, serialize_path};

const LONGEST_LABEL: usize = 64;

/// A private copy of a workspace.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Draft {
    /// Its workspace, which also names it.
    pub id: WorkspaceId,
    /// Its label; without one, its Run's goal, or its id.
    pub label: String,
    /// Whether it is still open.
    pub state: DraftState,
    /// What it started from.
    pub seed: DraftSeed,
    /// The workspace that it lands in.
    pub trunk_id: WorkspaceId,
    /// The draft that it was made from.
    pub parent_id: Option<WorkspaceId>,
    /// The Run that is pinned to it; null if it is stashed or finished.
    pub run_id: Option<RunId>,
    /// The backend that made it.
    pub backend: String,
    /// How its files were made.
    pub mechanism: String,
    /// Whether its folder is there.
    pub exists: bool,
    /// A port number that no other open draft of the project has, nor the nine after it.
    pub port: u16,
    /// When it was made.
    pub created_at: Timestamp,
    /// When it was last made, resumed or run in.
    pub focused_at: Timestamp,
    /// When it was applied or abandoned.
    pub finished_at: Option<Timestamp>,
    /// Why it was abandoned.
    pub reason: Option<String>,
    /// The first hundred of the things that it was made without.
    pub left_out: Vec<LeftAlone>,
    /// Where things lie, which no JSON of the library's holds.
    #[serde(skip)]
    pub paths: DraftPaths,
}

/// Where a draft's things lie.
#[derive(Clone, Debug, Default, Serialize)]
pub struct DraftPaths {
    /// Its folder.
    #[serde(serialize_with = "serialize_path")]
    pub root: PathBuf,
    /// The folder that it lands in.
    #[serde(serialize_with = "serialize_path")]
    pub trunk: PathBuf,
    /// The Git bundles that hold its own commits and stashes, once it is finished.
    pub bundles: Vec<String>,
}

/// Whether a draft is still open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum DraftState {
    Active,
    Applied,
    Abandoned,
}

/// What a draft starts from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DraftSeed {
    /// The files as they are.
    #[default]
    Copy,
    /// The last commit, and the ignored files.
    Clean,
    /// Nothing. Such a draft, and any made from it, never deletes in trunk and does not sync.
    Fresh,
}

impl DraftRoot {
    /// Whether the very folder that was made is still at its path.
    fn exists(&self) -> bool {
        Stat::of_path(&self.copy()).is_ok_and(|stat| Some(stat.identity()) == self.identity)
    }
}

impl DraftRecord {
    /// Whether `root`'s folder is there to be worked in.
    fn has(&self, root: &DraftRoot) -> bool {
        self.folders == Folders::Present && root.exists()
    }

    /// What commands call it.
    pub(crate) fn name(&self) -> String {
        self.label.clone().unwrap_or_else(|| self.id.to_string())
    }

    /// Its name as one word of a suggested command.
    fn word(&self) -> String {
        shlex::try_quote(&self.name()).map_or_else(|_| self.id.to_string(), Into::into)
    }

    fn is_called(&self, name: &str) -> bool {
        self.label.as_ref().is_some_and(|label| label.to_lowercase() == name.to_lowercase())
            || name.parse().is_ok_and(|id: WorkspaceId| id == self.id)
    }

    fn ensure_active(&self) -> Result<()> {
        let message = format!("the draft {} has been {}", self.name(), self.state);
        let hint = format!("`backtrail draft resume {} --reopen` opens it again", self.word());
        if self.is_active() { Ok(()) } else { Err(Error::new(Code::FailedPrecondition, message, hint)) }
    }

    /// Fails unless it is open and its folder is there.
    fn ensure_usable(&self) -> Result<()> {
        self.ensure_active()?;
        if self.has(&self.roots[0]) { Ok(()) } else { Err(self.vanished()) }
    }

    fn vanished(&self) -> Error {
        let hint = format!(
            "`backtrail draft resume {0}` makes it again from its last checkpoint, and `backtrail draft abandon {0}` gives it up",
            self.word()
        );
        Error::new(
            Code::FailedPrecondition,
            format!("the folder of the draft {} is gone; trunk was not touched", self.name()),
            hint,
        )
    }
}

impl Workspace {
    /// Every draft of this workspace's trunk: open ones by their last focus, then finished ones, newest first.
    pub fn drafts(&self) -> Result<Vec<Draft>> {
        self.trunk()?.tidy()?;
        self.draft_records()?.iter().map(|record| self.describe_draft(record)).collect()
    }

    /// The draft with this label or id. An open one goes before a finished one with the same label.
    pub fn draft(&self, name: &str) -> Result<Draft> {
        self.describe_draft(&self.draft_record(name)?)
    }

    /// The draft that this workspace is; `None` for a trunk.
    pub fn as_draft(&self) -> Result<Option<Draft>> {
        self.ledger().find_draft(self.id())?.map(|record| self.describe_draft(&record)).transpose()
    }

    /// The workspace that this one lands in if it is a draft; else this one.
    pub fn trunk(&self) -> Result<Self> {
        self.ledger()
            .find_draft(self.id())?
            .map_or_else(|| Ok(self.clone()), |draft| self.sibling(draft.trunk))
    }

    /// The workspace of the draft `name`, for checkpoints, steps and undo.
    pub fn enter_draft(&self, name: &str) -> Result<Self> {
        let record = self.draft_record(name)?;
        record.ensure_usable()?;
        self.sibling(record.id)
    }

    /// Gives a draft another label, or none.
    pub fn label_draft(&self, name: &str, label: Option<&str>) -> Result<Draft> {
        let (mut record, _own) = self.lock_draft(name)?;
        record.label = label.filter(|label| !label.trim().is_empty()).map(Into::into);
        self.project.write(|ledger| {
            self.check_label(record.label.as_deref(), Some(record.id))
                .and_then(|()| ledger.put_draft(&record))
        })?;
        self.describe_draft(&record)
    }

    /// Puts a draft first in the list.
    pub fn focus_draft(&self, name: &str) -> Result<Draft> {
        let (mut record, _own) = self.lock_draft(name)?;
        record.focused_at = Timestamp::now();
        self.project.write_unsynced(|ledger| ledger.put_draft(&record))?;
        self.describe_draft(&record)
    }

    fn draft_records(&self) -> Result<Vec<DraftRecord>> {
        let (trunk, mut records) = (self.trunk()?.id(), self.ledger().drafts()?);
        records.retain(|record| record.trunk == trunk && record.was_made());
        records.sort_by_key(|record| {
            Reverse((record.is_active(), record.finished_at.unwrap_or(record.focused_at)))
        });
        Ok(records)
    }

    fn draft_record(&self, name: &str) -> Result<DraftRecord> {
        self.clear_half_made_drafts()?;
        let found = self.draft_records()?.into_iter().find(|record| record.is_called(name.trim()));
        found.ok_or_else(|| {
            Error::new(
                Code::NotFound,
                format!("there is no draft \"{}\"", printable(name)),
                "`backtrail draft list` lists them",
            )
        })
    }

    /// The draft's record, which nobody else changes until the lock is dropped. Take it before any workspace's lock.
    fn lock_draft(&self, name: &str) -> Result<(DraftRecord, FileLock)> {
        let id = self.draft_record(name)?.id;
        let own = self.project.lock(&lock_name(id), LockMode::Exclusive)?;
        Ok((self.draft_record(&id.to_string())?, own))
    }

    /// Refuses a label that is malformed, or that an open draft other than `own` has.
    fn check_label(&self, label: Option<&str>, own: Option<WorkspaceId>) -> Result<()> {
        let Some(label) = label else { return Ok(()) };
        let is_plain =
            |character: char| character.is_alphanumeric() || matches!(character, '-' | '_' | '.' | ' ');
        let is_well_formed =
            label.starts_with(char::is_alphanumeric) && !label.ends_with(' ') && label.chars().all(is_plain);
        if !is_well_formed || label.chars().count() > LONGEST_LABEL || label.parse::<WorkspaceId>().is_ok() {
            let hint = format!(
                "use up to {LONGEST_LABEL} letters, digits, spaces, '-', '_' and '.', beginning with a letter or digit, and no id such as w3"
            );
            return Err(Error::new(
                Code::InvalidArgument,
                format!("\"{}\" cannot be a draft's label", printable(label)),
                hint,
            ));
        }
        let trunk = self.trunk()?.id();
        let has_it = |other: &DraftRecord| {
            other.trunk == trunk && other.is_active() && Some(other.id) != own && other.is_called(label)
        };
        if self.ledger().drafts()?.iter().any(has_it) {
            return Err(Error::new(
                Code::Conflict,
                format!("there is already a draft \"{label}\""),
                "choose another label, or apply or abandon that draft",
            ));
        }
        Ok(())
    }

    fn describe_draft(&self, record: &DraftRecord) -> Result<Draft> {
        let (ledger, root) = (self.ledger(), &record.roots[0]);
        let goal = || record.holder.and_then(|run| ledger.find_run(run).ok()??.goal);
        let bundles = record.roots.iter().flat_map(|root| &root.bundles);
        Ok(Draft {
            id: record.id,
            label: record.label.clone().or_else(goal).unwrap_or_else(|| record.id.to_string()),
            state: record.state,
            seed: record.seed,
            trunk_id: record.trunk,
            parent_id: record.parent,
            run_id: record.holder,
            backend: root.backend.clone(),
            mechanism: root.mechanism.clone(),
            exists: record.has(root),
            port: record.port,
            created_at: record.created_at,
            focused_at: record.focused_at,
            finished_at: record.finished_at,
            reason: record.reason.clone(),
            left_out: record.left_out.clone(),
            paths: DraftPaths {
                root: root.copy(),
                trunk: ledger.workspace(record.trunk)?.root(),
                bundles: bundles
                    .map(|(_, name)| self.draft_keepsakes(record.id).join(name).display().to_string())
                    .collect(),
            },
        })
    }

    /// The folder in the store for what a draft keeps outside the database.
    fn draft_keepsakes(&self, id: WorkspaceId) -> PathBuf {
        self.project.folder().join("drafts").join(id.to_string())
    }
}

fn lock_name(id: WorkspaceId) -> String {
    format!("draft-{id}")
}
