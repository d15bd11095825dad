//! Runs a command in a draft.

use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use backtrail_snapshot::git::Layout;
use backtrail_snapshot::os::{self, Cover, Shows, SpawnError};
use backtrail_snapshot::printable;
use backtrail_store::{FileLock, LockMode};

use super::Root;
use crate::home::real_path;
use crate::ledger::DraftRecord;
use crate::{Code, Error, Result, Workspace};

/// Keeps a draft from being finished while a command runs in it.
pub struct DraftCommand {
    draft: Workspace,
    _in_use: FileLock,
}

impl DraftCommand {
    /// Records what the command has left.
    pub fn finish(self) -> Result<()> {
        self.draft.catch_up()
    }
}

impl Workspace {
    /// Starts `command` in the draft `name`, in the folder that matches `from`. The inner result is the
    /// program's own failure to start.
    ///
    /// If it is `confined`, each copy stands at its real folder's path, and withheld roots are empty. That guards
    /// against accidents, and is no sandbox for hostile code.
    pub fn start_in_draft(
        &self,
        name: &str,
        command: &mut Command,
        from: &Path,
        confined: bool,
    ) -> Result<(io::Result<Child>, DraftCommand)> {
        self.home().refuse_inside_draft("run in a draft")?;
        self.focus_draft(name)?;
        let (record, _own) = self.lock_draft(name)?;
        record.ensure_usable()?;
        let _in_use = self.project.lock(&use_lock(&record), LockMode::Shared)?;
        Ok((
            self.spawn(&record, command, from, confined)?,
            DraftCommand { draft: self.sibling(record.id)?, _in_use },
        ))
    }

    fn spawn(
        &self,
        record: &DraftRecord,
        command: &mut Command,
        from: &Path,
        confined: bool,
    ) -> Result<io::Result<Child>> {
        let mut roots = self.trunk()?.access_of(Some(record))?.roots;
        let (Root { trunk, working, .. }, from) = (&roots[0], real_path(from).unwrap_or_default());
        let inner = [trunk, working]
            .into_iter()
            .find_map(|root| from.strip_prefix(root).ok())
            .filter(|inner| working.join(inner).is_dir());
        let folder = inner
            .into_iter()
            .flatten()
            .fold(if confined { trunk } else { working }.clone(), |folder, name| folder.join(name));
        let port = record.port.to_string();
        command
            .envs([("BACKTRAIL_DRAFT", &record.name()), ("BACKTRAIL_PORT", &port), ("PORT", &port)])
            .env("PWD", &folder);
        // These would lead Git back to trunk.
        ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"]
            .iter()
            .for_each(|name| _ = command.env_remove(name));
        if !confined {
            return Ok(command.current_dir(folder).spawn());
        }
        roots.sort_by(|a, b| a.trunk.cmp(&b.trunk));
        let mut covers = covers_for(&roots);
        covers.extend(outer_repositories(&covers));
        covers.push(self.home().announce_covers(&covers, &self.draft_keepsakes(record.id).join("inside"))?);
        match os::spawn_covered(command, &covers, &folder) {
            Ok(child) => Ok(Ok(child)),
            Err(SpawnError::Starting(error)) => Ok(Err(error)),
            Err(SpawnError::Confining(error)) => Err(Error::new(
                Code::Unavailable,
                format!(
                    "cannot put the draft at trunk's path, which needs a private mount namespace: {error}"
                ),
                "allow unprivileged user namespaces, or add --unconfined to run in the draft's own folder, with trunk in reach",
            )),
        }
    }

    pub(super) fn refuse_while_in_use(&self, record: &DraftRecord) -> Result<()> {
        FileLock::try_acquire(&self.project.lock_path(&use_lock(record)), LockMode::Exclusive)?
            .map(drop)
            .ok_or_else(|| {
                let message = format!("the draft {} is in use by `backtrail draft run`", record.name());
                Error::new(Code::FailedPrecondition, message, "end that command or shell first")
            })
    }

    /// Runs the set-up command, if one is set, as the draft's first step. Returns a warning if it fails.
    ///
    /// Where it cannot be confined, it runs only if nothing in the draft is known to lead to trunk.
    pub(super) fn run_setup(
        &self,
        record: &DraftRecord,
        shown: bool,
        is_self_contained: bool,
    ) -> Option<String> {
        let line = Some(self.project.settings().drafts.setup.trim()).filter(|line| !line.is_empty())?;
        let run = || {
            let (draft, _in_use) =
                (self.sibling(record.id)?, self.project.lock(&use_lock(record), LockMode::Shared)?);
            let step = draft.begin_command(&["sh".into(), "-c".into(), line.into()])?;
            let spawn = |confined| {
                let (mut command, output) =
                    (Command::new("sh"), || if shown { io::stderr().into() } else { Stdio::null() });
                command
                    .args(["-c", line])
                    .env_clear()
                    .envs(self.home().environment().iter())
                    .envs([step.variable()]);
                self.spawn(
                    record,
                    command.stdin(Stdio::null()).stdout(output()).stderr(output()),
                    draft.root(),
                    confined,
                )
            };
            let status = spawn(true)
                .or_else(|error| if is_self_contained { spawn(false) } else { Err(error) })?
                .and_then(|mut child| child.wait());
            step.finish().map(|_| status)
        };
        let problem = match run() {
            Ok(Ok(status)) => (!status.success()).then(|| status.to_string())?,
            Ok(Err(error)) => error.to_string(),
            Err(error) => error.message,
        };
        Some(format!(
            "the set-up command `{}` failed ({problem}); the draft is kept as it left it",
            printable(line)
        ))
    }
}

/// For roots in the order of their paths. What lies in a withheld root, or is not in a copy, needs no cover.
fn covers_for(roots: &[Root]) -> Vec<Cover> {
    let cover = |(position, root): (usize, &Root)| {
        let outer = roots[..position].iter().filter(|outer| root.trunk.starts_with(&outer.trunk));
        let copied =
            outer.clone().rfind(|outer| outer.trunk != outer.working).filter(|_| root.trunk == root.working);
        let inner =
            copied.and_then(|outer| Some(outer.working.join(root.trunk.strip_prefix(&outer.trunk).ok()?)));
        let is_moot = outer.clone().any(|outer| outer.denied) || inner.is_some_and(|inner| !inner.is_dir());
        let shows = if root.denied {
            Shows::Nothing
        } else {
            Shows::Folder { path: root.working.clone(), read_only: root.read_only }
        };
        (!is_moot && (root.denied || root.read_only || root.trunk != root.working))
            .then(|| Cover { at: root.trunk.clone(), shows })
    };
    roots.iter().enumerate().filter_map(cover).collect()
}

/// Git would find the repository around a copied folder, and change that.
fn outer_repositories(covers: &[Cover]) -> Vec<Cover> {
    let copied =
        covers.iter().filter(|cover| matches!(&cover.shows, Shows::Folder { path, .. } if *path != cover.at));
    let mut folders: Vec<_> = copied
        .flat_map(|cover| cover.at.ancestors().filter_map(Layout::of))
        .map(|layout| layout.common_dir)
        .collect();
    folders.retain(|folder| {
        !covers.iter().any(|cover| folder.starts_with(&cover.at) || cover.at.starts_with(folder))
    });
    folders
        .into_iter()
        .map(|at| Cover { shows: Shows::Folder { path: at.clone(), read_only: true }, at })
        .collect()
}

fn use_lock(record: &DraftRecord) -> String {
    format!("used-{}", record.id)
}
