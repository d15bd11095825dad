//! Which folders a Run may use, and where a path that it names really leads.

use std::path::{Component, Path, PathBuf};

use backtrail_snapshot::printable_path;
use serde::Serialize;

use crate::ledger::DraftRecord;
use crate::settings::ExtraRoot;
use crate::{Code, Error, Result, RootAccess, RootPolicy, Workspace, serialize_path};

/// The kernel's own limit.
const MOST_LINKS: usize = 40;

/// The folders that one workspace's tools may use.
#[derive(Clone, Debug, Serialize)]
pub struct Access {
    /// The workspace's own, then the extra roots, outer ones first.
    pub roots: Vec<Root>,
}

/// One folder, as a workspace gets it.
#[derive(Clone, Debug, Serialize)]
pub struct Root {
    /// Its name in the settings; empty for the workspace's own.
    pub id: String,
    /// What it is for.
    pub description: String,
    /// The real folder.
    #[serde(serialize_with = "serialize_path")]
    pub trunk: PathBuf,
    /// Where its files are to be read and written: a draft's copy, or the real folder.
    #[serde(serialize_with = "serialize_path")]
    pub working: PathBuf,
    /// What a draft gets of it.
    pub policy: RootPolicy,
    /// Whether it may not be written.
    pub read_only: bool,
    /// Whether a search that names no path should look in it.
    pub search: bool,
    /// Whether it is withheld, by its policy or because its copy is missing.
    pub denied: bool,
}

impl Access {
    fn usable(&self) -> impl Iterator<Item = &Root> {
        self.roots.iter().filter(|root| !root.denied)
    }

    /// The folders that may be worked in, the workspace's own first.
    pub fn allowed_roots(&self) -> Vec<&Path> {
        self.usable().map(|root| root.working.as_path()).collect()
    }

    /// The real folders that may not be touched at all.
    pub fn denied_roots(&self) -> Vec<&Path> {
        self.roots.iter().filter(|root| root.denied).map(|root| root.trunk.as_path()).collect()
    }

    /// The allowed folders that a search should pass over unless it names them.
    pub fn no_search_roots(&self) -> Vec<&Path> {
        self.usable().filter(|root| !root.search).map(|root| root.working.as_path()).collect()
    }

    /// Each real folder that has a copy, with that copy.
    pub fn mappings(&self) -> Vec<(&Path, &Path)> {
        self.usable()
            .filter(|root| root.trunk != root.working)
            .map(|root| (root.trunk.as_path(), root.working.as_path()))
            .collect()
    }

    /// The file to open for `path`, which may be relative to the workspace, or name trunk or the draft.
    ///
    /// Links and `..` are followed as if each copy stood at its real folder's path, and the result is refused
    /// unless it lies in an allowed root. A process that changes links meanwhile can still mislead the caller.
    pub fn resolve(&self, path: &Path, writing: bool) -> Result<PathBuf> {
        let refuse = |why: &str| {
            Error::new(
                Code::PolicyDenied,
                format!("{} {why}", printable_path(path)),
                "stay in the workspace, or change the roots in the settings",
            )
        };
        let (mut here, mut rest, mut links) = (self.roots[0].trunk.clone(), path.to_owned(), 0);
        loop {
            let mut components = rest.components();
            let Some(next) = components.next() else { break };
            let mut after = components.as_path().to_owned();
            match next {
                Component::Normal(name) => here.push(name),
                Component::ParentDir => drop(here.pop()),
                Component::RootDir => here = "/".into(),
                Component::CurDir | Component::Prefix(_) => {}
            }
            if let Some(root) = self.usable().find(|root| root.working == here) {
                here.clone_from(&root.trunk);
            } else if let Ok(target) = self.locate(&here).1.read_link() {
                here.pop();
                (after, links) = (target.join(after), links + 1);
            }
            if links > MOST_LINKS {
                return Err(refuse("leads through too many links"));
            }
            rest = after;
        }
        match self.locate(&here) {
            (None, _) => Err(refuse("lies outside every allowed root")),
            (Some(root), _) if root.denied => Err(refuse("lies in a root that is withheld from this draft")),
            (Some(root), _) if root.read_only && writing => Err(refuse("lies in a read-only root")),
            (Some(_), real) => Ok(real),
        }
    }

    /// The root that decides on `path`, which has no links, and where that path really is.
    fn locate(&self, path: &Path) -> (Option<&Root>, PathBuf) {
        let holders =
            || self.roots.iter().filter_map(|root| Some((root, path.strip_prefix(&root.trunk).ok()?)));
        let innermost = |found: &(&Root, &Path)| found.0.trunk.as_os_str().len();
        let copied = holders().filter(|(root, _)| root.trunk != root.working).max_by_key(innermost);
        let real = copied.map_or_else(
            || path.to_owned(),
            |(root, inner)| root.working.components().chain(inner.components()).collect(),
        );
        let decider = holders().max_by_key(|found| (found.0.denied, innermost(found)));
        (decider.map(|found| found.0), real)
    }
}

impl Workspace {
    /// The folders that this workspace's tools may use, by the settings as they were when it was opened.
    pub fn access(&self) -> Result<Access> {
        self.trunk()?.access_of(self.ledger().find_draft(self.id())?.as_ref())
    }

    /// For a draft of this trunk, or for the trunk itself.
    pub(super) fn access_of(&self, draft: Option<&DraftRecord>) -> Result<Access> {
        let own = Root {
            id: String::new(),
            description: String::new(),
            trunk: self.root().to_owned(),
            working: draft.map_or_else(|| self.root().to_owned(), |draft| draft.roots[0].copy()),
            policy: RootPolicy::CopyAndApply,
            read_only: false,
            search: true,
            denied: false,
        };
        let extra = |ExtraRoot { name, path, settings }| {
            let copy = draft
                .and_then(|draft| draft.roots.iter().find(|root| root.original() == path && root.exists()));
            let copy = copy.filter(|_| settings.draft.is_copied()).map(|root| root.copy());
            Root {
                id: name,
                denied: draft.is_some() && settings.draft != RootPolicy::Shared && copy.is_none(),
                working: copy.unwrap_or_else(|| path.clone()),
                trunk: path,
                policy: settings.draft,
                read_only: settings.access == RootAccess::ReadOnly,
                search: settings.search,
                description: settings.description,
            }
        };
        Ok(Access { roots: [own].into_iter().chain(self.extra_roots()?.into_iter().map(extra)).collect() })
    }

    pub(super) fn extra_roots(&self) -> Result<Vec<ExtraRoot>> {
        self.project.settings().extra_roots(self.home(), self.root(), &self.draft_place(self.root())?)
    }
}
