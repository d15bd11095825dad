//! The repository that starts at a scanned folder.

use std::sync::OnceLock;

use super::digest;
use super::frame::Frame;
use crate::error::IoContext;
use crate::git::{Config, DOT_GIT, Git, Head, Index, IndexFiles, Layout, Operation, Repository, StoredIndex};
use crate::os::Stat;
use crate::policy::Patterns;
use crate::{RelPath, Result, printable_path};

pub struct LiveRepository {
    pub layout: Layout,
    /// Where its own files lie, if that is in the workspace and not in a `.git`.
    pub own_folders: Vec<RelPath>,
    pub config: Config,
    pub state: Repository,
    /// Of every file that `state` was read from.
    pub fingerprint: u64,
    pub index_fingerprint: u64,
    /// Whether the set of tracked paths differs from the previous tree's.
    pub tracking_changed: bool,
    index: OnceLock<Option<Index>>,
    excludes: OnceLock<[Patterns; 2]>,
}

impl LiveRepository {
    /// Reads the repository at `frame`, as far as it has changed; `None` if its `.git` leads to none.
    pub fn read(frame: &Frame<'_>) -> Result<Option<Self>> {
        let scan = frame.scanner.scan;
        let folder = frame.path.under(scan.root);
        let Some((layout, own_stat)) = Layout::with_stat(&folder) else { return Ok(None) };
        let git = Git::new(scan.environment, &folder);
        let config = Config::read(frame.scanner.user_config(), &folder, &layout, git);
        let previous = frame.previous_repository()?;

        // An absent file counts as 1: unlike zero, that matches itself.
        let fingerprint_of =
            |path| Stat::of_path(path).map_or(1, |stat| frame.scanner.settled_fingerprint(&stat));
        let index_path = layout.git_dir.join("index");
        let index_fingerprint = fingerprint_of(&index_path);
        let fingerprint_at = |head: &Head| {
            let files =
                head.files(&layout, config.reftable).into_iter().map(|path| Stat::of_path(&path).ok());
            let mut parts: Vec<_> =
                files.map(|stat| stat.map_or(1, |stat| frame.scanner.settled_fingerprint(&stat))).collect();
            parts.extend([index_fingerprint, frame.scanner.settled_fingerprint(&own_stat)]);
            if parts.contains(&0) { 0 } else { digest(&parts) }
        };
        let cached = frame
            .row
            .and_then(|row| row.seen(DOT_GIT))
            .map(|seen| seen.fingerprint)
            .filter(|&cached| cached != 0);

        let index = OnceLock::new();
        let (state, fingerprint) = match previous.zip(cached) {
            Some((previous, cached)) if fingerprint_at(&previous.head) == cached => {
                (previous.clone(), cached)
            }
            _ => {
                let same_file =
                    index_fingerprint != 0 && frame.row.is_some_and(|row| row.index == index_fingerprint);
                let stored = match previous.filter(|_| same_file) {
                    Some(previous) => previous.index.clone(),
                    None => store_index(frame, &layout, &config, previous, &index)?,
                };
                let head = if config.reftable { Head::from_git(git) } else { Head::from_files(&layout) };
                let fingerprint = fingerprint_at(&head);
                let operation = Operation::under_way(&layout);
                (
                    Repository {
                        identity: own_stat.identity(),
                        hash: config.hash,
                        head,
                        operation,
                        index: stored,
                    },
                    fingerprint,
                )
            }
        };
        let tracked_paths = |repository: &Repository| repository.index.as_ref().map(|index| index.paths);
        let tracking_changed = previous.map(tracked_paths) != Some(tracked_paths(&state));
        let excludes = OnceLock::new();
        let own_folders = [&layout.git_dir, &layout.common_dir]
            .into_iter()
            // Settles the usual case without parsing a path.
            .filter(|folder| !folder.ends_with(".git"))
            .filter_map(|folder| RelPath::parse(folder.strip_prefix(scan.root).ok()?))
            .filter(|path| path.names().all(|name| name != DOT_GIT))
            .collect();
        Ok(Some(Self {
            layout,
            own_folders,
            config,
            state,
            fingerprint,
            index_fingerprint,
            tracking_changed,
            index,
            excludes,
        }))
    }

    /// The index, parsed when first needed; `None` if it is absent or unreadable.
    pub fn index(&self) -> Option<&Index> {
        self.index.get_or_init(|| IndexFiles::read(&self.layout.git_dir, self.config.hash).ok()??.1).as_ref()
    }

    /// The patterns that hold throughout the repository, weakest first.
    pub fn excludes(&self) -> &[Patterns; 2] {
        self.excludes.get_or_init(|| self.config.excludes.each_ref().map(|text| Patterns::parse(text)))
    }

    pub fn rules_digest(&self) -> u64 {
        digest(&(self.config.ignore_case, &self.config.excludes, &self.own_folders))
    }
}

/// Stores the index, unless it has the entries that the previous tree recorded.
fn store_index(
    frame: &Frame<'_>,
    layout: &Layout,
    config: &Config,
    previous: Option<&Repository>,
    parsed: &OnceLock<Option<Index>>,
) -> Result<Option<StoredIndex>> {
    let read = IndexFiles::read(&layout.git_dir, config.hash);
    let Some((files, index)) = read.doing("read the Git index in", printable_path(&layout.git_dir))? else {
        return Ok(None);
    };
    let index = parsed.get_or_init(|| index).as_ref();
    let Some(entries) = files.staged(index) else { return Ok(None) };
    match previous.filter(|previous| previous.staged() == Some(entries)) {
        Some(previous) => Ok(previous.index.clone()),
        None => files.store(frame.scanner.scan.objects, index, entries).map(Some),
    }
}
