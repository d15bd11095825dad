//! The user's projects as a whole: listing, relinking and removing them.

use std::fs;
use std::path::{Path, PathBuf};

use backtrail_snapshot::{printable, printable_path};
use backtrail_store::{FileLock, LockMode, Usage};
use serde::Serialize;

use crate::error::IoContext;
use crate::home::{Registration, real_path};
use crate::ledger::Role;
use crate::text::serialize_path;
use crate::{Code, Error, Home, Project, Result, WorkspaceId};

/// One store.
#[derive(Clone, Debug, Serialize)]
pub struct ProjectInfo {
    /// Its name.
    pub name: String,
    /// Its folder.
    #[serde(serialize_with = "serialize_path")]
    pub store: PathBuf,
    /// The size of its files.
    pub disk_bytes: u64,
    /// Its workspaces, oldest first.
    pub workspaces: Vec<WorkspaceInfo>,
    /// What it holds; absent if it cannot be opened.
    pub storage_usage: Option<Usage>,
    /// Why it cannot be opened.
    pub problem: Option<String>,
}

/// One root folder of a project.
#[derive(Clone, Debug, Serialize)]
pub struct WorkspaceInfo {
    /// Its id.
    pub id: WorkspaceId,
    /// Where it was last seen.
    #[serde(serialize_with = "serialize_path")]
    pub root: PathBuf,
    /// Whether there is no folder there any more.
    pub missing: bool,
}

impl Home {
    /// Every project, by name. One that is damaged is listed with its problem.
    pub fn projects(&self) -> Vec<ProjectInfo> {
        let registered = self.registry().all();
        let describe = |store: PathBuf| {
            let name = store.file_name()?.to_str()?.to_owned();
            let opened = Project::open(self, &name)
                .and_then(|project| Ok((project.store().usage()?, project.ledger().workspaces()?)));
            let roots: Vec<_> = match &opened {
                Ok((_, records)) => records
                    .iter()
                    .filter(|record| record.role == Role::Ordinary)
                    .map(|record| (record.id, record.root()))
                    .collect(),
                Err(_) => registered
                    .iter()
                    .filter(|found| found.project == name)
                    .map(|found| (found.workspace, found.root()))
                    .collect(),
            };
            Some(ProjectInfo {
                disk_bytes: fs::read_dir(&store)
                    .ok()?
                    .filter_map(|file| file.ok()?.metadata().ok())
                    .map(|file| file.len())
                    .sum(),
                workspaces: roots
                    .into_iter()
                    .map(|(id, root)| WorkspaceInfo { id, missing: !root.is_dir(), root })
                    .collect(),
                storage_usage: opened.as_ref().ok().map(|opened| opened.0),
                problem: opened.err().map(|error| error.message),
                name,
                store,
            })
        };
        let folders = fs::read_dir(self.projects_folder()).into_iter().flatten().flatten();
        let mut projects: Vec<_> = folders.filter_map(|folder| describe(folder.path())).collect();
        projects.sort_by(|a, b| a.name.cmp(&b.name));
        projects
    }

    /// The project with this name, or with a workspace that was last seen at this path; and that workspace.
    pub fn project(&self, name_or_root: &Path) -> Result<(ProjectInfo, Option<WorkspaceId>)> {
        let root = real_path(name_or_root).doing("find", name_or_root)?;
        let at_root = |project: &ProjectInfo| {
            project.workspaces.iter().rfind(|workspace| workspace.root == root).map(|workspace| workspace.id)
        };
        let mut found = self.projects();
        found.retain(|project| name_or_root == Path::new(&project.name) || at_root(project).is_some());
        let shown = printable_path(name_or_root);
        match &found[..] {
            [only] => Ok((only.clone(), at_root(only))),
            [] => Err(Error::new(
                Code::NotFound,
                format!("there is no project {shown}"),
                "`backtrail projects` lists them",
            )),
            _ => Err(Error::new(
                Code::InvalidArgument,
                format!("several projects have been at {shown}"),
                "name one as `backtrail projects` lists it",
            )),
        }
    }

    /// Says that a workspace of `project` (by default its first) now lies at `root`, as after a copy to another disk.
    pub fn relink(&self, project: &str, workspace: Option<WorkspaceId>, root: &Path) -> Result<()> {
        let root = root.join(".").canonicalize().doing("open the folder", root)?;
        self.ensure_can_be_root(&root, true)?;
        let _registering = self.lock_registry()?;
        let project = Project::open(self, project)?;
        let id = workspace.unwrap_or(WorkspaceId(1));
        let is_other =
            |found: &Registration| (found.project.as_str(), found.workspace) != (project.name(), id);
        if let Some(other) = self
            .registry()
            .by_path(&root)?
            .filter(|found| is_other(found) && self.projects_folder().join(&found.project).is_dir())
        {
            let message =
                format!("{} is already a workspace of {}", printable_path(&root), printable(&other.project));
            return Err(Error::new(
                Code::Conflict,
                message,
                format!("if its history can go, run `backtrail projects remove {}` first", other.project),
            ));
        }
        project.move_workspace(id, &root, true).map(drop)
    }

    /// Forgets one workspace of `project`. Its folder is not touched, and its history expires like any other.
    pub fn forget_workspace(&self, project: &str, workspace: WorkspaceId) -> Result<()> {
        let project = Project::open(self, project)?;
        project.refuse_while_drafts_exist(Some(workspace))?;
        let (record, _alone) =
            (project.ledger().workspace(workspace)?, project.lock("objects", LockMode::Exclusive)?);
        let _registering = self.lock_registry()?;
        self.registry().remove(project.name(), workspace, &record.root())?;
        project.write(|ledger| ledger.retire_workspace(&record))
    }

    /// Deletes a project's store, and with it all its history. No workspace is touched.
    pub fn remove_project(&self, project: &ProjectInfo) -> Result<()> {
        if let Ok(opened) = Project::open(self, &project.name) {
            opened.refuse_while_drafts_exist(None)?;
        }
        let _alone = FileLock::acquire(&project.store.join("objects.lock"), LockMode::Exclusive)?;
        let _registering = self.lock_registry()?;
        let registry = self.registry();
        for found in registry.all().iter().filter(|found| found.project == project.name) {
            registry.remove(&project.name, found.workspace, &found.root())?;
        }
        fs::remove_dir_all(&project.store).doing("remove", &project.store)
    }
}
