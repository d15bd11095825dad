//! What is served, and with what authority.

use std::fmt;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use backtrail_core::{
    Authority, Code, Error, Home, Place, Restore, Restored, Result, RunId, Workspace, WorkspaceId,
};

/// One workspace's project, as a long-lived process offers it to others.
#[derive(Clone)]
pub struct Service {
    home: Home,
    place: Place,
    run: Option<RunId>,
    authority: Authority,
    /// While one connection stays open, the others need not read the database's log again.
    anchor: Arc<OnceLock<Workspace>>,
}

/// The history that a request ranges over: one Run's, or that of every Run in a workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    Run(RunId),
    Workspace(WorkspaceId),
}

impl Service {
    /// Serves the workspace at `place`, by default as `run`. Without `permission_control` in the `authority`,
    /// nothing is restored, forked or applied.
    pub fn new(home: Home, place: Place, run: Option<RunId>, authority: Authority) -> Self {
        Self { home, place, run, authority, anchor: Arc::default() }
    }

    /// A home for one request, so that its notices reach nobody else.
    pub(crate) fn fresh_home(&self) -> Result<Home> {
        Home::at(self.home.folder(), self.home.environment().clone())
    }

    pub(crate) fn home(&self) -> &Home {
        &self.home
    }

    pub(crate) fn place(&self) -> &Place {
        &self.place
    }

    /// Opens the store afresh, so that requests run side by side and see the settings as they are now.
    pub(crate) fn open(&self, scope: Option<Scope>) -> Result<Workspace> {
        let served = self.fresh_home()?.open(&self.place)?;
        self.anchor.get_or_init(|| served.clone());
        match scope.or(self.run.map(Scope::Run)) {
            None => Ok(served),
            Some(Scope::Run(id)) => served.as_run(id),
            Some(Scope::Workspace(id)) => served.as_workspace(id),
        }
    }

    /// The scope of a request that names none.
    pub(crate) fn usual_scope(&self, served: &Workspace) -> Scope {
        self.run.map_or(Scope::Workspace(served.id()), Scope::Run)
    }

    pub(crate) fn may_write(&self) -> bool {
        self.authority.permission_control
    }

    /// The authority for one write to files.
    pub(crate) fn authority(&self, confirm_full: bool) -> Result<Authority> {
        let off = || {
            Error::new(
                Code::PolicyDenied,
                "this server does not restore, fork or apply",
                "start it with --enable-permission-control",
            )
        };
        self.may_write().then(|| Authority { confirm_full, ..self.authority.clone() }).ok_or_else(off)
    }

    pub(crate) fn restore(
        &self,
        workspace: &Workspace,
        request: Restore,
        confirm_full: bool,
    ) -> Result<Restored> {
        let restored = workspace.restore(&Restore { authority: self.authority(confirm_full)?, ..request })?;
        restored.draft.iter().for_each(|_| self.clear_drafts_later(workspace));
        Ok(restored)
    }

    /// Removes finished drafts' folders while nobody waits. What this leaves, the next draft command clears.
    pub(crate) fn clear_drafts_later(&self, workspace: &Workspace) {
        let (service, scope) = (self.clone(), Scope::Workspace(workspace.id()));
        std::thread::spawn(move || service.open(Some(scope))?.trunk()?.clear_finished_drafts());
    }
}

/// Runs `work` where it may wait for locks and disks. It is finished even if its caller goes away.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let crashed = |_| {
        Error::new(
            Code::Internal,
            "the request met a fault in Backtrail",
            "run `backtrail verify`, then try again",
        )
    };
    tokio::task::spawn_blocking(work).await.map_err(crashed)
}

/// Runs a server to its end, and then waits for the writes that are under way.
pub(crate) fn run_to_end(server: impl Future<Output = Result<()>>) -> Result<()> {
    const MOST_AT_ONCE: usize = 64;
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(MOST_AT_ONCE).build();
    runtime
        .map_err(|error| {
            Error::new(Code::Unavailable, format!("cannot start the server: {error}"), "try again")
        })?
        .block_on(server)
}

impl FromStr for Scope {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse().map(Self::Workspace).or_else(|_: Error| text.parse().map(Self::Run))
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run(id) => id.fmt(f),
            Self::Workspace(id) => id.fmt(f),
        }
    }
}
