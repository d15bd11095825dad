use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use backtrail_snapshot::os::Stat;
use backtrail_snapshot::plan::Planner;
use backtrail_snapshot::policy::Policy;
use backtrail_snapshot::scan::{Scan, Scope};
use backtrail_snapshot::{RelPath, os, printable_path};
use backtrail_store::Staging;

use crate::error::IoContext;
use crate::home::real_path;
use crate::ledger::{Ledger, Role, Span, WorkspaceRecord};
use crate::{Checkpoint, Code, Error, Home, Project, Result, Run, RunId, WorkspaceId};

/// One root folder, as one Run sees it. Every operation on files starts here.
#[derive(Clone)]
pub struct Workspace {
    pub(crate) project: Project,
    pub(crate) record: WorkspaceRecord,
    root: PathBuf,
    pub(crate) run: Run,
    /// Whether history is narrowed to the Run, because the caller named it.
    run_is_named: bool,
    /// Patterns that the settings have gained since they were read.
    also_protected: Vec<String>,
}

impl Workspace {
    pub(crate) fn new(project: Project, record: WorkspaceRecord, root: PathBuf) -> Result<Self> {
        let run = project.ledger().run(record.own_run)?;
        Ok(Self { project, record, root, run, run_is_named: false, also_protected: Vec::new() })
    }

    /// The workspace that the Run `id` of this project is pinned to, as that Run sees it.
    pub fn as_run(&self, id: RunId) -> Result<Self> {
        let run = self.ledger().run(id)?;
        Ok(Self { run_is_named: true, run: run.clone(), ..self.sibling(run.workspace_id)? })
    }

    /// The trunk, fork or draft `id` of this project, as its own Run sees it, with every Run's history in view.
    pub fn as_workspace(&self, id: WorkspaceId) -> Result<Self> {
        let is_it = |record: &WorkspaceRecord| record.id == id && record.role != Role::ExtraRoot;
        if self.ledger().workspaces()?.iter().any(is_it) {
            return self.sibling(id);
        }
        Err(Error::new(
            Code::NotFound,
            format!("there is no workspace {id}"),
            "`backtrail run list` names each Run's",
        ))
    }

    /// Every folder that the project knows of, each with a name for it: its workspaces, its settings' roots, and
    /// the folder that forks are made in.
    pub fn known_folders(&self) -> Result<Vec<(String, PathBuf)>> {
        let (settings, home) = (self.project.settings(), self.home());
        let mut folders: Vec<_> =
            self.ledger().workspaces()?.iter().map(|record| (record.id.to_string(), record.root())).collect();
        folders.extend(
            settings
                .roots
                .iter()
                .map(|root| (root.id.clone().unwrap_or("root".into()), home.expand(&root.path))),
        );
        folders.extend(
            (!settings.drafts.folder.is_empty())
                .then(|| ("drafts".into(), home.expand(&settings.drafts.folder))),
        );
        folders.extend(self.root.parent().map(|parent| ("beside".into(), parent.to_owned())));
        Ok(folders)
    }

    /// A workspace of the same project, as its own Run sees it.
    pub(crate) fn sibling(&self, id: WorkspaceId) -> Result<Self> {
        let record = self.ledger().workspace(id)?;
        let root = if id == self.id() { self.root.clone() } else { record.root() };
        Self::new(self.project.clone(), record, root)
    }

    /// The same workspace, whose folder has been renamed.
    pub(crate) fn moved_to(&self, root: &Path) -> Self {
        Self { root: root.to_owned(), ..self.clone() }
    }

    pub(crate) fn protecting(&self, patterns: &[String]) -> Self {
        Self { also_protected: patterns.to_vec(), ..self.clone() }
    }

    /// The same workspace, written to as `run`, with all of its history in view.
    pub(crate) fn acting_as(&self, run: Run) -> Self {
        Self { run, run_is_named: false, ..self.clone() }
    }

    /// Its name within the project.
    pub fn id(&self) -> WorkspaceId {
        self.record.id
    }

    /// What people call it.
    pub fn name(&self) -> &str {
        &self.record.name
    }

    /// Its folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The Run that operations are made as.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// The project that it belongs to.
    pub fn project(&self) -> &Project {
        &self.project
    }

    /// Where `path` lies in the workspace. A relative one starts from `from`, or from the root if that is outside.
    pub fn relative(&self, from: &Path, path: &Path) -> Result<RelPath> {
        let from = real_path(from).ok().filter(|from| from.starts_with(&self.root));
        let joined = from.as_deref().unwrap_or(&self.root).join(path);
        let inside = |path: &Path| {
            RelPath::parse(RelPath::from_top(path).under(Path::new("/")).strip_prefix(&self.root).ok()?)
        };
        // The last name may be a link, which stands for itself; links above the workspace are only a way in.
        let through_links = || inside(&real_path(joined.parent()?).ok()?.join(joined.file_name()?));
        inside(&joined).or_else(through_links).ok_or_else(|| {
            let message = format!("{} is outside the workspace", printable_path(path));
            Error::new(
                Code::InvalidArgument,
                message,
                format!("name a path under {}", printable_path(&self.root)),
            )
        })
    }

    /// Makes a folder for this workspace's files, which is no more open to others than the workspace is.
    pub(crate) fn create_folder_as_private(&self, path: &Path) -> Result<()> {
        let mode = Stat::of_path(self.root()).doing("read", self.root())?.mode | 0o700;
        DirBuilder::new().mode(mode.into()).create(path).doing("create", path)
    }

    pub(crate) fn home(&self) -> &Home {
        self.project.home()
    }

    pub(crate) fn ledger(&self) -> Ledger<'_> {
        self.project.ledger()
    }

    /// The history that `timeline`, `undo` and `@` range over.
    pub(crate) fn span(&self) -> Span {
        Span { workspace: self.id(), run: self.run_is_named.then_some(self.run.id) }
    }

    /// The history of every Run in the workspace.
    pub(crate) fn whole_span(&self) -> Span {
        Span { workspace: self.id(), run: None }
    }

    /// The checkpoint that `@` names.
    pub(crate) fn current(&self) -> Result<Option<Checkpoint>> {
        let ledger = self.ledger();
        match self.span().run {
            Some(run) => ledger.cursor(run, self.id())?.map(|id| ledger.checkpoint(id)).transpose(),
            None => ledger.head(self.id()),
        }
    }

    /// A scan of everything, with no cache and no past.
    pub(crate) fn plain_scan<'a>(&'a self, objects: &'a Staging<'a>, policy: &'a Policy) -> Scan<'a> {
        let (environment, progress) = (self.home().environment(), self.home().progress());
        Scan {
            root: self.root(),
            objects,
            cache: None,
            previous: None,
            policy,
            scope: Scope::Everything,
            settled_by: os::now(),
            environment,
            progress,
        }
    }

    /// A planner with every option off.
    pub(crate) fn planner<'a>(&'a self, objects: &'a Staging<'a>) -> Planner<'a> {
        Planner {
            objects,
            root: self.root(),
            environment: self.home().environment(),
            force: false,
            files_only: false,
            compare_identity: true,
        }
    }

    pub(crate) fn policy(&self) -> Policy {
        let settings = self.project.settings();
        Policy {
            max_file_size: settings.max_file_size.as_u64(),
            protect: [&settings.protect[..], &self.also_protected].concat(),
            own_store: self.home().folder().strip_prefix(&self.root).ok().and_then(RelPath::parse),
        }
    }
}
