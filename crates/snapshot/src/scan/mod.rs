//! The scanner: reads a folder into a tree, in parallel, reading only the files whose stat has changed.
//!
//! The result depends on the folder, the policy and the previous tree. The cache only saves work.

mod cache;
mod file;
mod folder;
mod frame;
mod limits;
mod repository;
mod rows;
mod secrets;
mod seed;
mod zone;

use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use backtrail_store::{CacheEdit, FolderCache, Staging};
use parking_lot::Mutex;
use xxhash_rust::xxh3::xxh3_64;

pub(crate) use self::cache::Row;
use self::frame::Focus;
pub use self::limits::Excess;
use self::limits::Tally;
use self::rows::{Cached, Rows};
use self::secrets::KnownSecrets;
pub use self::seed::Seed;
pub use self::zone::is_small_enough;
use crate::error::IoContext;
use crate::git::UserConfig;
use crate::os::{self, Dir};
use crate::policy::{Patterns, Policy};
use crate::tree::{Tree, TreeId};
use crate::{Activity, Environment, PathSet, Progress, RelPath, Result, parallel, printable_path};

/// Folders deeper than this are left out, because a walk holds one descriptor for each level.
pub const DEEPEST_FOLDER: usize = 200;

/// So many changed paths are not worth threads.
const FEW_CHANGES: usize = 2;

/// Raised when files are classified differently, so that cached verdicts are reached again.
const RULES_VERSION: u32 = 1;

/// Which paths may have changed since the previous tree.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Any.
    Everything,
    /// Only these, as a watcher saw.
    Changed(&'a PathSet),
    /// Only these, which a restore has just written. What the tree that it aimed for holds there is stored
    /// again, whatever the policy now says.
    Written(&'a PathSet, TreeId),
    /// Any, in a folder that has just been made from the previous tree. A file that has the size it has there,
    /// and was not modified after `stamped_by`, is not read.
    Copied {
        /// The latest modification time that the copy gave any file.
        stamped_by: i64,
        /// Takes the place of the stat cache, for the folders that it describes as the previous tree has them. The
        /// stats that it holds are not taken again.
        seed: &'a Seed,
    },
}

/// One scan of one workspace.
#[derive(Clone, Copy)]
pub struct Scan<'a> {
    /// The workspace's folder.
    pub root: &'a Path,
    /// Receives the contents and the nodes.
    pub objects: &'a Staging<'a>,
    /// The stat cache that belongs to `previous`.
    pub cache: Option<FolderCache<'a>>,
    /// The workspace's last tree. What it stored stays stored.
    pub previous: Option<TreeId>,
    /// What to leave out.
    pub policy: &'a Policy,
    /// Where to look.
    pub scope: Scope<'a>,
    /// The moment by which a file must have held still to be trusted from now on. At the latest, the present.
    pub settled_by: i64,
    /// Leads to the user's Git settings.
    pub environment: &'a Environment,
    /// Counts the files read.
    pub progress: &'a Progress,
}

/// The result of a scan.
pub struct Scanned {
    /// The folder as it is.
    pub tree: Tree,
    /// To be committed together with the tree's objects, or not at all.
    pub cache_edits: Vec<CacheEdit>,
    /// What it looked at that may have been different at `settled_by`.
    pub unsettled: Vec<RelPath>,
    /// Whether it walked a folder that a watcher which began before may have skipped.
    pub entered_unwatched: bool,
}

/// What the threads of one scan share.
struct Scanner<'a> {
    scan: Scan<'a>,
    rows: Rows<'a>,
    protect: Patterns,
    known_secrets: OnceLock<KnownSecrets>,
    user_config: OnceLock<UserConfig>,
    trusts_listings: bool,
    /// Whether it was known from the start to be worth threads.
    is_large: bool,
    cache_edits: Mutex<Vec<CacheEdit>>,
    unsettled: Mutex<Vec<RelPath>>,
    tally: Tally,
    /// A file has gained a second name, so its other names may have changed unnoticed.
    met_new_hard_link: AtomicBool,
    /// An ignore file, when read, did not hold what its stat had promised.
    met_passing_rules: AtomicBool,
    entered_unwatched: AtomicBool,
    /// Held while a huge file is in memory.
    huge_file_turn: Mutex<()>,
}

impl Scan<'_> {
    /// Reads the folder. Nothing is written in it.
    pub fn run(self) -> Result<Scanned> {
        let _reading = self.progress.begin(Activity::Reading);
        let dir = Dir::open(self.root).doing("open", printable_path(self.root))?;
        let root = self.cache.map(|cache| cache.get(b"")).transpose()?.flatten();
        let root_row = root.as_deref().map(Row::decode);
        let describes_previous = |row: &Option<Row<'_>>| row.as_ref().map(|row| row.tree.id) == self.previous;
        let cache = self
            .cache
            .filter(|_| self.previous.is_some() && root_row.as_ref().is_none_or(describes_previous));
        let focus = match self.scope {
            Scope::Changed(paths) | Scope::Written(paths, _) => Focus { paths, all: paths.is_everything() },
            Scope::Everything | Scope::Copied { .. } => Focus::all(),
        };
        let is_large = root_row.flatten().is_some_and(|row| {
            if focus.all {
                row.has_many_files()
            } else {
                focus.paths.count() > FEW_CHANGES && !row.is_small()
            }
        });
        let rows = match (self.scope, cache) {
            (Scope::Copied { seed, .. }, _) => Rows::Seeded(seed),
            (_, Some(cache)) => Rows::Cached(Cached::new(cache, self.objects, root.as_deref(), focus)),
            (_, None) => Rows::None,
        };
        let mut scanner = Scanner { is_large, ..Scanner::new(self, rows, dir.is_local()) };
        scanner.cache_edits.get_mut().extend(cache.is_none().then(|| CacheEdit::Forget(Vec::new())));
        let tree =
            parallel::both(is_large, || scanner.rows.load(), || folder::scan_root(&scanner, dir, focus)).1?;
        if matches!(self.scope, Scope::Changed(_)) && scanner.met_new_hard_link.load(Relaxed) {
            return Self { scope: Scope::Everything, ..self }.run();
        }
        Ok(Scanned {
            tree,
            cache_edits: scanner.cache_edits.into_inner(),
            unsettled: scanner.unsettled.into_inner(),
            entered_unwatched: scanner.entered_unwatched.into_inner(),
        })
    }
}

impl<'a> Scanner<'a> {
    fn new(scan: Scan<'a>, rows: Rows<'a>, trusts_listings: bool) -> Self {
        Self {
            scan,
            rows,
            protect: Patterns::parse(scan.policy.protect.join("\n").as_bytes()),
            known_secrets: OnceLock::new(),
            user_config: OnceLock::new(),
            trusts_listings,
            is_large: false,
            cache_edits: Mutex::default(),
            unsettled: Mutex::default(),
            tally: Tally::default(),
            met_new_hard_link: AtomicBool::new(false),
            met_passing_rules: AtomicBool::new(false),
            // Without the previous tree, there is no telling which folders were skipped before.
            entered_unwatched: AtomicBool::new(scan.previous.is_none()),
            huge_file_turn: Mutex::new(()),
        }
    }

    fn is_of_a_copy(&self) -> bool {
        matches!(self.scan.scope, Scope::Copied { .. })
    }

    fn user_config(&self) -> &UserConfig {
        self.user_config.get_or_init(|| UserConfig::read(self.scan.environment))
    }

    /// A digest of the rules that hold for the whole workspace.
    fn policy_digest(&self) -> u64 {
        let Policy { max_file_size, protect, own_store } = self.scan.policy;
        digest(&(RULES_VERSION, max_file_size, protect, own_store.as_ref().map(RelPath::as_bytes)))
    }

    fn known_secrets(&self) -> Result<&KnownSecrets> {
        if let Some(known) = self.known_secrets.get() {
            return Ok(known);
        }
        let known = KnownSecrets::of(self.scan.objects, self.scan.previous.unwrap_or_else(TreeId::empty))?;
        Ok(self.known_secrets.get_or_init(|| known))
    }

    /// The fingerprint to cache for `stat`: zero, which never matches, if it is too recent to trust.
    fn settled_fingerprint(&self, stat: &os::Stat) -> u64 {
        if stat.is_settled_at(self.scan.settled_by) { stat.fingerprint() } else { 0 }
    }
}

/// A short digest of any value. Never zero.
fn digest(value: &impl serde::Serialize) -> u64 {
    let mut bytes = Vec::with_capacity(96);
    postcard::to_extend(value, &mut bytes).expect("every part has a known length");
    xxh3_64(&bytes) | 1
}
