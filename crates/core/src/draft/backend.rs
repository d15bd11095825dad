//! What a way of making drafts must do, and the choice among those that are registered.

use std::cmp::Reverse;
use std::path::Path;
use std::sync::Arc;

use backtrail_snapshot::copy::{Copied, remove_all};
use backtrail_snapshot::{PathSet, Progress, printable, printable_path};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Code, Error, Home, Result, Workspace};

/// Something that a backend's copies are good for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Capability {
    /// Nothing done in a copy reaches its source.
    IsolatedFork,
    /// A copy is an ordinary folder, whose changes can be applied.
    MergeBack,
    /// A copy can be rewound.
    Rollback,
    /// A copy lasts until it is discarded.
    RetainedRevisions,
    /// Several copies can be made and used at once.
    ParallelSafe,
}

impl Capability {
    /// Every capability.
    pub const ALL: [Self; 5] =
        [Self::IsolatedFork, Self::MergeBack, Self::Rollback, Self::RetainedRevisions, Self::ParallelSafe];
    /// What every draft needs.
    pub const FOR_DRAFTS: [Self; 4] =
        [Self::IsolatedFork, Self::MergeBack, Self::Rollback, Self::RetainedRevisions];
}

/// How close a backend's copies are to their source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    /// Every byte is written again, so generated trees are left out unless they are asked for.
    Bytes,
    /// Files share their blocks.
    Blocks,
    /// The whole folder is taken at one instant, with every file's inode and times.
    Snapshot,
}

/// A way of making private copies. Backtrail gives each copy its own Git directories afterwards.
pub trait Backend: Send + Sync {
    /// Its name.
    fn id(&self) -> &str;
    /// Of the backends that can serve, the one with the highest is used.
    fn priority(&self) -> i32;
    /// What its copies are good for.
    fn capabilities(&self) -> &[Capability];
    /// Whether it can copy `source` into the existing folder `place`. It must write nothing in `source`.
    fn probe(&self, source: &Path, place: &Path) -> std::result::Result<(), Unavailable>;
    /// Makes a copy.
    fn fork(&self, request: &CopyRequest<'_>) -> Result<MadeCopy>;

    /// How close its copies are.
    fn likeness(&self) -> Likeness {
        Likeness::Bytes
    }

    /// Removes a copy, or whatever a failed [`Backend::fork`] left of one.
    fn discard(&self, root: &Path) -> Result<()> {
        Ok(remove_all(root)?)
    }

    /// Whether a copy may be renamed, so that it is gone at once and is discarded later.
    fn can_be_set_aside(&self) -> bool {
        false
    }
}

/// What a backend is to copy.
pub struct CopyRequest<'a> {
    /// The folder.
    pub source: &'a Path,
    /// The copy, which does not exist yet.
    pub destination: &'a Path,
    /// What need not be copied.
    pub except: &'a PathSet,
    /// For counting the files.
    pub progress: &'a Progress,
}

/// A copy that a backend has made.
pub struct MadeCopy {
    mechanism: String,
    pub(super) copied: Copied,
}

impl MadeCopy {
    /// `mechanism` says how the files were physically made.
    pub fn new(mechanism: impl Into<String>) -> Self {
        Self { mechanism: mechanism.into(), copied: Copied::default() }
    }

    pub(super) fn mechanism(&self) -> &str {
        &self.mechanism
    }
}

/// Why a backend cannot serve.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Unavailable {
    /// The cause.
    pub reason: String,
    /// What would let it serve.
    pub hint: String,
}

/// One row of the capability matrix.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BackendInfo {
    /// The backend.
    pub id: String,
    /// Its priority.
    pub priority: i32,
    /// What its copies are good for.
    pub capabilities: Vec<Capability>,
    /// Whether it can serve here.
    pub available: bool,
    /// Why not.
    #[serde(flatten)]
    pub unavailable: Option<Unavailable>,
}

impl Home {
    /// Adds a backend, or replaces the one with the same id.
    pub fn register_backend(&self, backend: Arc<dyn Backend>) {
        let mut backends = self.backend_list().lock();
        backends.retain(|known| known.id() != backend.id());
        backends.push(backend);
        backends.sort_by_key(|backend| Reverse(backend.priority()));
    }

    /// The registered backends, best first.
    pub fn backends(&self) -> Vec<Arc<dyn Backend>> {
        self.backend_list().lock().clone()
    }

    pub(super) fn backend(&self, id: &str) -> Option<Arc<dyn Backend>> {
        self.backends().into_iter().find(|backend| backend.id() == id)
    }

    /// Whether each backend can copy `source` into the existing folder `place`.
    pub fn capability_matrix(&self, source: &Path, place: &Path) -> Vec<BackendInfo> {
        let describe = |backend: &Arc<dyn Backend>| {
            let unavailable = backend.probe(source, place).err();
            BackendInfo {
                id: backend.id().into(),
                priority: backend.priority(),
                capabilities: backend.capabilities().into(),
                available: unavailable.is_none(),
                unavailable,
            }
        };
        self.backends().iter().map(describe).collect()
    }

    /// The best backend that can copy `source` into `place` and has what a draft needs, and `required` besides.
    /// With `only`, no other is tried. The error is one sentence on what to change.
    pub fn select_backend(
        &self,
        source: &Path,
        place: &Path,
        required: &[Capability],
        only: Option<&str>,
    ) -> Result<Arc<dyn Backend>> {
        let hint = "`backtrail draft backends` lists them";
        let mut refusal = Error::new(
            Code::NotFound,
            format!("there is no backend \"{}\"", printable(only.unwrap_or_default())),
            hint,
        );
        for backend in self.backends().into_iter().filter(|backend| only.is_none_or(|id| id == backend.id()))
        {
            let lacking = Capability::FOR_DRAFTS
                .iter()
                .chain(required)
                .find(|needed| !backend.capabilities().contains(needed));
            let Unavailable { reason, hint } = match lacking {
                Some(capability) => {
                    Unavailable { reason: format!("it lacks {capability}"), hint: hint.into() }
                }
                None => match backend.probe(source, place) {
                    Ok(()) => return Ok(backend),
                    Err(unavailable) => unavailable,
                },
            };
            let message = format!(
                "the backend {} cannot make a draft of {}: {reason}",
                backend.id(),
                printable_path(source)
            );
            refusal = Error::new(Code::Unavailable, message, hint);
        }
        Err(refusal)
    }
}

impl Workspace {
    /// Whether each backend can make drafts of this workspace's trunk, where they would really lie.
    pub fn draft_backends(&self) -> Result<Vec<BackendInfo>> {
        let trunk = self.trunk()?;
        Ok(self.home().capability_matrix(trunk.root(), &trunk.make_draft_place(trunk.root())?))
    }
}
