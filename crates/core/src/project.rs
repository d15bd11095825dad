use std::path::{Path, PathBuf};
use std::sync::Arc;

use backtrail_snapshot::Activity;
use backtrail_store::{Commit, FileLock, LockMode, Quotas, Store};

use crate::home::{create_private_folder, sync_folder};
use crate::ledger::{Ledger, Role, WorkspaceRecord};
use crate::{Home, Result, Settings, SettingsFile, Timestamp, WorkspaceId, ids};

const DATABASE: &str = "store.sqlite";
const LONGEST_NAME: usize = 32;

/// One store, which a folder shares with its drafts, its forks and its linked worktrees.
#[derive(Clone)]
pub struct Project(Arc<Shared>);

struct Shared {
    home: Home,
    name: String,
    folder: PathBuf,
    store: Store,
    settings: Settings,
}

/// Shows other processes that some work is alive, for as long as any process holds the lock.
pub(crate) struct Presence {
    pub name: String,
    pub lock: FileLock,
    path: PathBuf,
}

impl Drop for Presence {
    fn drop(&mut self) {
        // An empty file that stays behind does no harm.
        std::fs::remove_file(&self.path).ok();
    }
}

impl Project {
    pub(crate) fn open(home: &Home, name: &str) -> Result<Self> {
        let folder = home.projects_folder().join(name);
        let settings = Settings::load(home, Some(name))?;
        let store = Store::open(&folder.join(DATABASE))?;
        Ok(Self(Arc::new(Shared { home: home.clone(), name: name.to_owned(), folder, store, settings })))
    }

    /// Makes an empty store, named after the folder that it is for.
    pub(crate) fn create(home: &Home, folder_name: &str) -> Result<Self> {
        Settings::load(home, None)?;
        let plain = |character: &char| character.is_ascii_alphanumeric() || matches!(character, '-' | '_');
        let stem: String =
            folder_name.chars().filter(plain).skip_while(|&first| first == '-').take(LONGEST_NAME).collect();
        let name =
            format!("{}-{:08x}", if stem.is_empty() { "project" } else { &stem }, ids::random() as u32);
        let folder = home.projects_folder().join(&name);
        create_private_folder(&folder)?;
        if let Err(error) = Store::create(&folder.join(DATABASE)) {
            std::fs::remove_dir_all(&folder).ok();
            return Err(error.into());
        }
        sync_folder(&folder)?;
        Self::open(home, &name)
    }

    /// Its name among the user's projects.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The folder that holds its database and settings.
    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    /// The home that it belongs to.
    pub fn home(&self) -> &Home {
        &self.0.home
    }

    /// Its settings, as they were when it was opened.
    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    /// The file that holds its own settings. Changes apply when the project is next opened.
    pub fn settings_file(&self) -> SettingsFile {
        SettingsFile::new(self.home(), Some(self.name()))
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    pub(crate) fn ledger(&self) -> Ledger<'_> {
        Ledger(self.store())
    }

    /// Changes the ledger durably, adding nothing that counts against a quota.
    pub(crate) fn write<T>(&self, body: impl FnOnce(Ledger<'_>) -> Result<T>) -> Result<T> {
        self.store().write(Commit::durable(Quotas::WAIVED), || body(self.ledger()))
    }

    /// Like [`Project::write`], for what a power cut may take back without harm.
    pub(crate) fn write_unsynced<T>(&self, body: impl FnOnce(Ledger<'_>) -> Result<T>) -> Result<T> {
        self.store().write(Commit::unsynced(Quotas::WAIVED), || body(self.ledger()))
    }

    pub(crate) fn lock_path(&self, name: &str) -> PathBuf {
        self.folder().join(format!("{name}.lock"))
    }

    /// Takes one of the project's locks, showing any wait as progress.
    pub(crate) fn lock(&self, name: &str, mode: LockMode) -> Result<FileLock> {
        let _waiting = self.home().progress().begin(Activity::Waiting);
        Ok(FileLock::acquire(&self.lock_path(name), mode)?)
    }

    fn presence_path(&self, name: &str) -> PathBuf {
        self.lock_path(&format!("alive-{name}"))
    }

    pub(crate) fn announce(&self, name: String) -> Result<Presence> {
        let path = self.presence_path(&name);
        Ok(Presence { lock: FileLock::acquire(&path, LockMode::Exclusive)?, name, path })
    }

    /// For work of which there is only one at a time; `None` if another process is doing it.
    pub(crate) fn try_announce(&self, name: &str) -> Result<Option<FileLock>> {
        // Somebody who only asks whether it is present holds the lock for a moment too.
        let attempt = || FileLock::try_acquire(&self.presence_path(name), LockMode::Exclusive);
        Ok(match attempt()? {
            None if !self.is_present(name) => attempt()?,
            lock => lock,
        })
    }

    pub(crate) fn wait_until_absent(&self, name: &str) -> Result<()> {
        Ok(FileLock::acquire(&self.presence_path(name), LockMode::Shared).map(drop)?)
    }

    pub(crate) fn is_present(&self, name: &str) -> bool {
        let path = self.presence_path(name);
        path.exists() && !matches!(FileLock::try_acquire(&path, LockMode::Shared), Ok(Some(_)))
    }

    /// Removes what a dead process left of its presence.
    pub(crate) fn forget_presence(&self, name: &str) {
        std::fs::remove_file(self.presence_path(name)).ok();
    }

    /// Keeps collection from removing objects until the lock is dropped.
    pub(crate) fn hold_objects(&self) -> Result<FileLock> {
        self.lock("objects", LockMode::Shared)
    }

    /// Makes the folder now at the workspace's root lead to it.
    pub(crate) fn register(&self, record: &WorkspaceRecord) -> Result<()> {
        match record.role {
            Role::ExtraRoot => Ok(()),
            // A snapshot has its source's inode and birth time, so a draft is known by its path alone.
            role => {
                self.home().registry().add(self.name(), record.id, &record.root(), role == Role::Ordinary)
            }
        }
    }

    /// Notes that a workspace now lies at `root`. If it was `copied` there, its inodes are new.
    pub(crate) fn move_workspace(
        &self,
        id: WorkspaceId,
        root: &Path,
        copied: bool,
    ) -> Result<WorkspaceRecord> {
        let mut record = self.ledger().workspace(id)?;
        let old_root = record.root();
        record.set_root(root);
        if copied {
            record.relinked_at = Some(Timestamp::now());
        }
        self.write(|ledger| ledger.update_workspace(&record))?;
        self.register(&record)?;
        if old_root != root {
            self.home().registry().remove(self.name(), id, &old_root)?;
        }
        Ok(record)
    }
}
