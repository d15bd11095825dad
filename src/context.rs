use std::env;
use std::path::{Path, PathBuf};

use backtrail_agents::Setup;
use backtrail_core::{Error, Home, Place, RelPath, RunId, Workspace};

use crate::cli::Global;
use crate::failure::Result;

/// Where and as whom a command runs.
pub struct Context {
    pub home: Home,
    pub place: Place,
    pub run: Option<RunId>,
}

impl Context {
    pub fn new(global: Global) -> Result<Self> {
        if let Some(directory) = &global.directory {
            env::set_current_dir(directory).map_err(|error| Error::io("enter", directory, &error))?;
        }
        Ok(Self {
            home: Home::of_user(env::vars_os().collect())?,
            place: global.root.map_or_else(|| Place::Near(".".into()), Place::Root),
            run: global.run.map(|id| id.parse()).transpose()?,
        })
    }

    /// The workspace, which must be protected already.
    pub fn workspace(&self) -> Result<Workspace> {
        self.as_run(left_open(self.home.open(&self.place)?))
    }

    /// The workspace, which gets a store if it has none.
    pub fn workspace_or_new(&self) -> Result<Workspace> {
        if self.run.is_some() {
            self.workspace()
        } else {
            Ok(left_open(self.home.open_or_create(&self.place)?))
        }
    }

    /// This program, as agents are to call it.
    pub fn setup(&self) -> Result<Setup<'_>> {
        let program = env::current_exe().and_then(|program| program.canonicalize());
        Ok(Setup::new(
            &self.home,
            &program.map_err(|error| Error::io("find", "this program".as_ref(), &error))?,
        ))
    }

    pub fn as_run(&self, workspace: Workspace) -> Result<Workspace> {
        Ok(match self.run {
            Some(run) => workspace.as_run(run)?,
            None => workspace,
        })
    }
}

/// Every commit is complete when it returns, and ending the process is quicker than closing the store.
fn left_open(workspace: Workspace) -> Workspace {
    std::mem::forget(workspace.project().clone());
    workspace
}

/// Paths as typed, as paths in the workspace.
pub fn in_workspace(workspace: &Workspace, paths: &[PathBuf]) -> Result<Vec<RelPath>> {
    paths.iter().map(|path| Ok(workspace.relative(Path::new("."), path)?)).collect()
}
