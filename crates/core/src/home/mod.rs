//! One user's folder of projects, and the finding of a workspace in it.

mod files;
mod inside;
mod locate;
mod registry;

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use backtrail_snapshot::{Environment, Progress, printable_path};
use backtrail_store::{FileLock, LockMode};
use parking_lot::Mutex;

pub use self::files::replace_file;
pub(crate) use self::files::{create_private_folder, real_path, sync_folder};
use self::locate::Located;
pub use self::locate::Place;
pub(crate) use self::registry::{Registration, Registry};
use crate::draft::{Backend, Listener, built_in_backends};
use crate::error::IoContext;
use crate::ledger::Role;
use crate::{Code, Error, Project, Result, Workspace};

/// The folder that holds one user's stores and settings. Clones share progress and notices.
#[derive(Clone)]
pub struct Home(Arc<Shared>);

struct Shared {
    folder: PathBuf,
    environment: Environment,
    progress: Progress,
    notices: Mutex<Vec<String>>,
    backends: Mutex<Vec<Arc<dyn Backend>>>,
    listeners: Mutex<Vec<Listener>>,
    covered: OnceLock<inside::Covered>,
}

impl Home {
    /// The home at `folder`, which is made when it is first needed. `environment` leads to the user's Git
    /// settings, and is passed on to Git.
    pub fn at(folder: &Path, environment: Environment) -> Result<Self> {
        let folder = real_path(folder).doing("find", folder)?;
        Ok(Self(Arc::new(Shared {
            folder,
            environment,
            progress: Progress::default(),
            notices: Mutex::default(),
            backends: built_in_backends().into(),
            listeners: Mutex::default(),
            covered: OnceLock::new(),
        })))
    }

    /// The user's home: `BACKTRAIL_HOME`, else the platform's folder for application data.
    pub fn of_user(environment: Environment) -> Result<Self> {
        let default = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
        let chosen = environment.get("BACKTRAIL_HOME").map(PathBuf::from);
        let folder =
            chosen.or_else(|| Some(environment.base_folder("XDG_DATA_HOME", default)?.join("backtrail")));
        let folder = folder.ok_or_else(|| {
            Error::new(
                Code::FailedPrecondition,
                "there is no home folder to keep the store in",
                "set HOME or BACKTRAIL_HOME",
            )
        })?;
        Self::at(&folder, environment)
    }

    /// Where it lies.
    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    /// The environment that it was given.
    pub fn environment(&self) -> &Environment {
        &self.0.environment
    }

    /// How far the present operation has got.
    pub fn progress(&self) -> &Progress {
        &self.0.progress
    }

    /// What the user should be told beside any result: a recovery after a crash, a quota that is nearly full.
    pub fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.0.notices.lock())
    }

    pub(crate) fn notify(&self, notice: String) {
        let mut notices = self.0.notices.lock();
        if !notices.contains(&notice) {
            notices.push(notice);
        }
    }

    /// The workspace at `place`, if Backtrail protects it or another worktree of its repository.
    pub fn find(&self, place: &Place) -> Result<Option<Workspace>> {
        match self.locate(place)? {
            Located::New { project: None, .. } => Ok(None),
            located => self.enter(place, located).map(Some),
        }
    }

    /// The workspace at `place`, which must be protected already.
    pub fn open(&self, place: &Place) -> Result<Workspace> {
        match self.locate(place)? {
            Located::New { project: None, root } => {
                let message = format!("{} has no checkpoints yet", printable_path(&root));
                Err(Error::new(Code::FailedPrecondition, message, "run `backtrail init` there"))
            }
            located => self.enter(place, located),
        }
    }

    /// The workspace at `place`, which gets a store if it has none.
    pub fn open_or_create(&self, place: &Place) -> Result<Workspace> {
        self.enter(place, self.locate(place)?)
    }

    /// The folder that is, or would be, the workspace at `place`.
    pub fn root_of(&self, place: &Place) -> Result<PathBuf> {
        Ok(self.root_and_project(place)?.0)
    }

    /// Like [`Home::root_of`], but by the path that it has for every process.
    pub(crate) fn registered_root(&self, place: &Place) -> Result<PathBuf> {
        Ok(match self.locate(place)? {
            Located::Known { registration, .. } => registration.root(),
            Located::Moved { root, .. } | Located::New { root, .. } => root,
        })
    }

    /// The name of the project at `place`, without opening it.
    pub(crate) fn project_name(&self, place: &Place) -> Result<Option<String>> {
        Ok(self.root_and_project(place)?.1)
    }

    pub(crate) fn root_and_project(&self, place: &Place) -> Result<(PathBuf, Option<String>)> {
        Ok(match self.locate(place)? {
            Located::Known { root, registration } | Located::Moved { root, registration } => {
                (root, Some(registration.project))
            }
            Located::New { root, project } => (root, project),
        })
    }

    fn enter(&self, place: &Place, mut located: Located) -> Result<Workspace> {
        let mut _registering = None;
        if !matches!(located, Located::Known { .. }) {
            _registering = Some(self.lock_registry()?);
            // Another process may have done the same while we waited.
            located = self.locate(place)?;
        }
        match located {
            Located::Known { root, registration } => {
                let project = Project::open(self, &registration.project)?;
                let record = project.ledger().workspace(registration.workspace)?;
                Workspace::new(project, record, root)
            }
            Located::Moved { root, registration } => {
                let project = Project::open(self, &registration.project)?;
                let record = project.move_workspace(registration.workspace, &root, false)?;
                Workspace::new(project, record, root)
            }
            Located::New { root, project } => {
                self.refuse_if_covered(&root)?;
                let name = root.file_name().map_or("root".into(), |name| name.to_string_lossy());
                let project = project
                    .map_or_else(|| Project::create(self, &name), |known| Project::open(self, &known))?;
                let record = project.write(|ledger| ledger.add_workspace(&name, &root, Role::Ordinary))?;
                project.register(&record)?;
                Workspace::new(project, record, root)
            }
        }
    }

    pub(crate) fn backend_list(&self) -> &Mutex<Vec<Arc<dyn Backend>>> {
        &self.0.backends
    }

    pub(crate) fn listeners(&self) -> &Mutex<Vec<Listener>> {
        &self.0.listeners
    }

    pub(crate) fn registry(&self) -> Registry {
        Registry::new(self.folder().join("roots"))
    }

    pub(crate) fn projects_folder(&self) -> PathBuf {
        self.folder().join("projects")
    }

    /// Makes the home if need be, and keeps other processes from registering anything meanwhile.
    pub(crate) fn lock_registry(&self) -> Result<FileLock> {
        files::create_home(self.folder())?;
        create_private_folder(&self.projects_folder())?;
        create_private_folder(self.registry().folder())?;
        Ok(FileLock::acquire(&self.folder().join("registry.lock"), LockMode::Exclusive)?)
    }
}
