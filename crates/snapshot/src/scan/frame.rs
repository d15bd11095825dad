//! One open folder of a walk, and the questions about its names that are answered only when asked.

use std::iter::successors;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use super::cache::{Marks, Row, Rules};
use super::repository::LiveRepository;
use super::{Scanner, Scope};
use crate::git::{DOT_GIT, Index, Repository};
use crate::os::{Dir, Kind, Stat};
use crate::policy::Patterns;
use crate::tree::{Entry, Node};
use crate::{PathSet, RelPath, Result};

pub const IGNORE_FILE: &[u8] = b".gitignore";
/// Git's own limit.
const LARGEST_IGNORE_FILE: u64 = 100 << 20;

/// Which names of a folder to look at.
#[derive(Clone, Copy)]
pub struct Focus<'a> {
    pub paths: &'a PathSet,
    pub all: bool,
}

impl Focus<'_> {
    pub fn all() -> Self {
        Self { paths: PathSet::nothing(), all: true }
    }
}

pub struct Frame<'a> {
    pub scanner: &'a Scanner<'a>,
    pub parent: Option<&'a Frame<'a>>,
    pub path: RelPath,
    pub depth: usize,
    pub dir: Dir,
    pub stat: Stat,
    pub row: Option<&'a Row<'a>>,
    /// The row, if the folder still has the names that it lists.
    pub row_with_same_names: Option<&'a Row<'a>>,
    /// Whether that follows from the scan's focus alone.
    pub names_are_inferred: bool,
    pub rules: Rules,
    /// The repository that starts here.
    pub repository: Option<Box<LiveRepository>>,
    /// Whether the set of tracked paths differs from the last scan's.
    pub tracking_changed: bool,
    pub over_budget: OnceLock<bool>,
    previous: OnceLock<Node>,
    written: OnceLock<Node>,
    ignore_patterns: OnceLock<Patterns>,
}

impl<'a> Frame<'a> {
    pub fn new(
        scanner: &'a Scanner<'a>,
        parent: Option<&'a Self>,
        path: RelPath,
        (dir, stat): (Dir, Stat),
        row: Option<&'a Row<'a>>,
        focus: Focus<'_>,
    ) -> Self {
        let is_listed = |row: &Row<'_>| scanner.trusts_listings && row.listing == stat.fingerprint();
        // Replacing a file stamps its folder. If no name in focus has come or gone, no name has.
        let stays = |row: &Row<'_>, name| {
            name != DOT_GIT && dir.stat(name).is_ok_and(|found| found.is_some() == row.seen(name).is_some())
        };
        let names_are_inferred = !focus.all
            && !focus.paths.is_empty()
            && row.is_some_and(|row| !is_listed(row) && focus.paths.names().all(|name| stays(row, name)));
        let inherited = parent.map_or_else(|| scanner.policy_digest(), |parent| parent.rules.inside);
        Self {
            scanner,
            parent,
            path,
            depth: parent.map_or(0, |parent| parent.depth + 1),
            row,
            row_with_same_names: row.filter(|row| names_are_inferred || is_listed(row)),
            names_are_inferred,
            dir,
            stat,
            rules: Rules { inherited, ..Rules::default() },
            repository: None,
            tracking_changed: parent.is_some_and(|parent| parent.tracking_changed),
            over_budget: OnceLock::new(),
            previous: OnceLock::new(),
            written: OnceLock::new(),
            ignore_patterns: OnceLock::new(),
        }
    }

    /// This folder, then each one above it.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        successors(Some(self), |frame| frame.parent)
    }

    /// The folder's last name; empty for the root.
    pub fn name(&self) -> &[u8] {
        self.path.as_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }

    /// This folder's node in the previous tree.
    pub fn previous(&self) -> Result<&Node> {
        if let Some(node) = self.previous.get() {
            return Ok(node);
        }
        let objects = self.scanner.scan.objects;
        let node = match (self.row, self.parent) {
            (Some(row), _) => Node::load(objects, row.tree.id),
            (None, Some(parent)) => Node::inside(objects, parent.previous()?.get(self.name())),
            (None, None) => {
                self.scanner.scan.previous.map_or(Ok(Node::default()), |id| Node::load(objects, id))
            }
        };
        let node = node.map_err(|error| error.at(&self.path))?;
        Ok(self.previous.get_or_init(|| node))
    }

    /// The repository that started here in the previous tree.
    pub fn previous_repository(&self) -> Result<Option<&Repository>> {
        match self.row {
            Some(row) => Ok(row.repository.as_deref()),
            None => Ok(self.previous()?.get(DOT_GIT).and_then(Entry::as_repository)),
        }
    }

    /// This folder's node in the tree that a restore has just written; otherwise an empty one.
    pub fn written(&self) -> Result<&Node> {
        if let Some(node) = self.written.get() {
            return Ok(node);
        }
        let objects = self.scanner.scan.objects;
        let node = match (self.scanner.scan.scope, self.parent) {
            (Scope::Written(..), Some(parent)) => Node::inside(objects, parent.written()?.get(self.name()))?,
            (Scope::Written(_, tree), None) => Node::load(objects, tree)?,
            _ => Node::default(),
        };
        Ok(self.written.get_or_init(|| node))
    }

    /// The repository that this folder belongs to, with its top folder.
    pub fn nearest_repository(&self) -> Option<(&RelPath, &LiveRepository)> {
        self.lineage().find_map(|frame| Some((&frame.path, frame.repository.as_deref()?)))
    }

    /// Whether the ignore rules match `path`, which lies directly in this folder.
    pub fn ignores(&self, path: &RelPath, folder: bool) -> bool {
        if self.rules.zone.ignored {
            return true;
        }
        let ignore_case =
            self.nearest_repository().is_some_and(|(_, repository)| repository.config.ignore_case);
        for frame in self.lineage() {
            let relative = path.below(&frame.path).unwrap_or_default();
            let standing = frame.repository.iter().flat_map(|repository| repository.excludes().iter().rev());
            let mut lists = frame.ignore_patterns().into_iter().chain(standing);
            let verdict = lists.find_map(|patterns| patterns.verdict(relative, folder, ignore_case));
            if verdict.is_some() || frame.repository.is_some() {
                return verdict == Some(true);
            }
        }
        false
    }

    /// Whether the user's `protect` patterns match `path`, which lies directly in this folder.
    pub fn protects(&self, path: &RelPath, folder: bool) -> bool {
        self.scanner.protect.verdict(path.as_bytes(), folder, false).unwrap_or(self.rules.zone.protected)
    }

    /// Whether Git tracks the file `path`, or anything under the folder `path`.
    pub fn tracks(&self, path: &RelPath, folder: bool, marks: &mut Marks) -> bool {
        marks.uses_index = true;
        let ask = if folder { Index::tracks_under } else { Index::tracks };
        self.nearest_repository().is_some_and(|(top, repository)| {
            repository.index().is_some_and(|index| ask(index, path.below(top).unwrap_or_default()))
        })
    }

    /// Notes the folder's `.gitignore` in its rules, reading it only if its stat has changed.
    pub fn note_ignore_file(&mut self) {
        let Ok(Some(stat)) = self.dir.stat(IGNORE_FILE) else { return };
        self.rules.ignore_file = match self.row.map(|row| row.rules.ignore_file) {
            Some(cached) if cached.0 == stat.fingerprint() => cached,
            _ => {
                let bytes = self.read_ignore_file();
                let fingerprint = bytes.as_ref().map_or(0, |_| self.scanner.settled_fingerprint(&stat));
                let bytes = bytes.unwrap_or_default();
                self.ignore_patterns = Patterns::parse(&bytes).into();
                (fingerprint, ignore_digest(&bytes))
            }
        };
    }

    fn ignore_patterns(&self) -> Option<&Patterns> {
        let read = || {
            let bytes = self.read_ignore_file().unwrap_or_default();
            self.scanner
                .met_passing_rules
                .fetch_or(ignore_digest(&bytes) != self.rules.ignore_file.1, Relaxed);
            Patterns::parse(&bytes)
        };
        (self.rules.ignore_file.1 != 0).then(|| self.ignore_patterns.get_or_init(read))
    }

    /// Like Git, this does without a `.gitignore` that is a link or cannot be read.
    fn read_ignore_file(&self) -> Option<Vec<u8>> {
        let stat = self.dir.stat(IGNORE_FILE).ok()??;
        let usable = stat.kind == Kind::File && stat.size <= LARGEST_IGNORE_FILE;
        usable.then(|| self.dir.read_file(IGNORE_FILE, &stat).ok())??
    }
}

/// Never zero, which stands for no file.
fn ignore_digest(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes) | 1
}
