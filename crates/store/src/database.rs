use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, OptionalExtension, Params, Row};

use crate::{Error, Quotas, Result};

/// The store format that this version writes. A newer one is refused untouched.
pub const FORMAT_VERSION: u32 = 1;

/// "BTRL", so that `file` and we can tell this database from any other.
pub(crate) const APPLICATION_ID: u32 = 0x4254_524c;
pub(crate) const PAGE_SIZE: u32 = 8192;
/// Long enough to outlast any one commit of another process.
const PATIENCE: Duration = Duration::from_secs(120);

/// How a transaction commits.
#[derive(Clone, Copy, Debug)]
pub struct Commit {
    durable: bool,
    quotas: Quotas,
}

impl Commit {
    /// On disk before the call returns, together with every commit before it.
    pub fn durable(quotas: Quotas) -> Self {
        Self { durable: true, quotas }
    }

    /// Atomic and safe from a crash of the process, but a power cut may take it back.
    pub fn unsynced(quotas: Quotas) -> Self {
        Self { durable: false, quotas }
    }
}

/// A connection to one project's database, which threads take in turn.
///
/// The thread inside [`Store::write`] may call any other method; it must not wait for other threads that do.
pub struct Store {
    connection: ReentrantMutex<Connection>,
    path: PathBuf,
    pub(crate) log_is_left_to_others: AtomicBool,
}

impl Store {
    /// Makes a new, empty database at `path`.
    pub fn create(path: &Path) -> Result<Self> {
        let store = Self::connect(path, OpenFlags::SQLITE_OPEN_CREATE)?;
        store.batch(&format!(
            "PRAGMA page_size = {PAGE_SIZE};
             PRAGMA auto_vacuum = INCREMENTAL;
             BEGIN;
             PRAGMA application_id = {APPLICATION_ID};
             PRAGMA user_version = {FORMAT_VERSION};
             {}
             COMMIT;
             PRAGMA journal_mode = WAL;",
            include_str!("schema.sql")
        ))?;
        Ok(store)
    }

    /// A private database that vanishes when it is dropped.
    pub(crate) fn temporary() -> Result<Self> {
        Self::create(Path::new(""))
    }

    /// Opens the database at `path`, which must exist.
    pub fn open(path: &Path) -> Result<Self> {
        let store = Self::connect(path, OpenFlags::empty())?;
        let application: u32 = store.one("PRAGMA application_id", (), |row| row.get(0))?;
        let found: u32 = store.one("PRAGMA user_version", (), |row| row.get(0))?;
        if application != APPLICATION_ID {
            return Err(Error::Damaged { path: store.path, detail: "it is not a Backtrail store".into() });
        }
        if found > FORMAT_VERSION {
            return Err(Error::NewerFormat { path: store.path, found });
        }
        store.keep_few_pages().map(|()| store)
    }

    /// Holds until the next write. Reading into memory that is in use beats reading into new memory.
    pub(crate) fn keep_few_pages(&self) -> Result<()> {
        self.batch("PRAGMA cache_size = 24")
    }

    fn connect(path: &Path, flags: OpenFlags) -> Result<Self> {
        let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let configured = Connection::open_with_flags(path, flags).and_then(|connection| {
            connection.busy_timeout(PATIENCE)?;
            connection.set_prepared_statement_cache_capacity(64);
            // Closing would otherwise sync twice, even after a command that wrote nothing.
            connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            connection.execute_batch("PRAGMA wal_autocheckpoint = 0; PRAGMA fullfsync = ON")?;
            Ok(connection)
        });
        let connection = configured.map_err(|source| Error::from_sqlite(path, source))?;
        Ok(Self {
            connection: ReentrantMutex::new(connection),
            path: path.to_owned(),
            log_is_left_to_others: false.into(),
        })
    }

    /// The database file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Random bytes that never leave the store, for digests by which a secret must not be guessed.
    pub fn salt(&self) -> Result<crate::ObjectId> {
        self.one("SELECT salt FROM usage", (), |row| row.get(0))
    }

    /// A number that changes whenever another connection commits.
    pub fn version(&self) -> Result<i64> {
        self.one("PRAGMA data_version", (), |row| row.get(0))
    }

    /// Runs `body` as one transaction, which is rolled back if it fails.
    pub fn write<T, E: From<Error>>(
        &self,
        commit: Commit,
        body: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let _turn = self.take_turn();
        let synchronous = if commit.durable { "FULL" } else { "NORMAL" };
        self.batch(&format!(
            "PRAGMA synchronous = {synchronous}; PRAGMA cache_size = -24000; PRAGMA secure_delete = FAST"
        ))?;
        let value = self.transaction("BEGIN IMMEDIATE", || {
            self.enforce(commit.quotas)?;
            body()
        })?;
        // The commit stands whether or not the log could be shortened; the next one tries again.
        self.shorten_log().ok();
        Ok(value)
    }

    /// Runs `body` on one unchanging view of the database.
    pub fn read<T, E: From<Error>>(
        &self,
        body: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let connection = self.take_turn();
        if connection.is_autocommit() { self.transaction("BEGIN", body) } else { body() }
    }

    pub(crate) fn transaction<T, E: From<Error>>(
        &self,
        begin: &str,
        body: impl FnOnce() -> std::result::Result<T, E>,
    ) -> std::result::Result<T, E> {
        let _turn = self.take_turn();
        self.execute(begin, ())?;
        let _open = RollbackUnlessCommitted(self);
        let value = body()?;
        self.execute("COMMIT", ())?;
        Ok(value)
    }

    /// Runs one statement and returns the number of rows that it changed.
    pub fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.with(|connection| connection.prepare_cached(sql)?.execute(params))
    }

    /// Runs an `INSERT` and returns the new row's id.
    pub fn insert(&self, sql: &str, params: impl Params) -> Result<i64> {
        self.with(|connection| connection.prepare_cached(sql)?.insert(params))
    }

    /// Reads a row that must exist.
    pub fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<T> {
        self.with(|connection| connection.prepare_cached(sql)?.query_row(params, read))
    }

    /// Reads the first row, if there is one.
    pub fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.with(|connection| connection.prepare_cached(sql)?.query_row(params, read).optional())
    }

    /// Reads every row.
    pub fn all<T, C: FromIterator<T>>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<C> {
        self.with(|connection| connection.prepare_cached(sql)?.query_map(params, read)?.collect())
    }

    pub(crate) fn batch(&self, sql: &str) -> Result<()> {
        self.with(|connection| connection.execute_batch(sql))
    }

    pub(crate) fn take_turn(&self) -> ReentrantMutexGuard<'_, Connection> {
        self.connection.lock()
    }

    pub(crate) fn try_take_turn(&self) -> Option<ReentrantMutexGuard<'_, Connection>> {
        self.connection.try_lock()
    }

    fn with<T>(&self, call: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T> {
        call(&self.take_turn()).map_err(|source| Error::from_sqlite(&self.path, source))
    }
}

struct RollbackUnlessCommitted<'a>(&'a Store);

impl Drop for RollbackUnlessCommitted<'_> {
    fn drop(&mut self) {
        if !self.0.take_turn().is_autocommit() {
            // The error that got us here matters more; an uncommitted log tail is ignored anyway.
            self.0.batch("ROLLBACK").ok();
        }
    }
}
