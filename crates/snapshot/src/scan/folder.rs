//! The walk: one folder's names become its node and its row in the cache.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use backtrail_store::CacheEdit;
use bstr::ByteSlice;

use super::cache::{Marks, Row, Seen};
use super::file::{Candidate, excluded, unreadable};
use super::frame::{Focus, Frame, IGNORE_FILE};
use super::repository::LiveRepository;
use super::{Scanner, digest, limits};
use crate::error::IoContext;
use crate::git::DOT_GIT;
use crate::os::{self, Dir, Kind, Stat};
use crate::policy::is_never_watched;
use crate::tree::{Cause, Entry, Excluded, Folder, Node, StoragePolicy, Tree};
use crate::{Error, RelPath, Result, parallel, printable_path};

/// The pauses between tries at a file that changes while it is read.
const PAUSES_MS: [u64; 6] = [0, 0, 1, 2, 5, 12];

/// In one folder, more than these are shared among threads: names that only need a stat, and ones that need a look.
const MANY_NAMES: usize = 64;
const MANY_CHANGES: usize = 16;
/// Past this many edits to the cache, rows are written whole, which keeps the amendments on few pages.
const MOST_AMENDED_ROWS: usize = 64;

/// A name, with what the last scan saw of it.
type Listed<'a> = (&'a [u8], Option<&'a Seen<'a>>);

/// What became of one name.
struct Found {
    fingerprint: u64,
    marks: Marks,
    /// `None` if the previous node's entry still holds.
    entry: Option<Box<Entry>>,
}

impl Found {
    fn as_before(seen: &Seen<'_>) -> Self {
        Self { fingerprint: seen.fingerprint, marks: seen.marks, entry: None }
    }

    fn is_as(&self, seen: &Seen<'_>) -> bool {
        self.entry.is_none() && (self.fingerprint, self.marks) == (seen.fingerprint, seen.marks)
    }

    fn new(entry: Entry, fingerprint: u64, mut marks: Marks) -> Self {
        // Whether something can be read depends on more than its stat, so it is tried again each time.
        let retry =
            entry.as_excluded().is_some_and(|left_out| left_out.cause.policy() == StoragePolicy::Unreadable);
        marks.unwatchable |= retry;
        Self { fingerprint: if retry { 0 } else { fingerprint }, marks, entry: Some(Box::new(entry)) }
    }
}

pub fn scan_root(scanner: &Scanner<'_>, dir: Dir, focus: Focus<'_>) -> Result<Tree> {
    let place = printable_path(scanner.scan.root);
    let stat = dir.own_stat().doing("read", place)?;
    let bytes = scanner.rows.get(&RelPath::root())?;
    let row = bytes.as_deref().and_then(Row::decode);
    let frame = Frame::new(scanner, None, RelPath::root(), (dir, stat), row.as_ref(), focus);
    let listing = frame.fresh_listing().doing("list", place)?;
    Ok(frame.walk(listing.as_deref(), focus)?.0)
}

impl Frame<'_> {
    /// The folder's names, unless the cache has them.
    fn fresh_listing(&self) -> io::Result<Option<Vec<Vec<u8>>>> {
        self.row_with_same_names.is_none().then(|| limits::listing(&self.dir)).transpose()
    }

    /// Scans the folder, and returns its tree with the marks that pass up to its parent.
    fn walk(mut self, listing: Option<&[Vec<u8>]>, mut focus: Focus<'_>) -> Result<(Tree, Marks)> {
        let row = self.row;
        let names: Vec<Listed<'_>> = match listing {
            None => {
                row.iter().flat_map(|row| &row.names).map(|seen| (seen.name.as_bytes(), Some(seen))).collect()
            }
            Some(listing) => {
                let mut known = row.iter().flat_map(|row| &row.names).peekable();
                let with_seen = listing.iter().map(|name| {
                    while known.next_if(|seen| **seen.name < name[..]).is_some() {}
                    (&name[..], known.next_if(|seen| **seen.name == name[..]))
                });
                with_seen.collect()
            }
        };
        self.scanner.count(
            &self.path,
            names.len(),
            names.len().saturating_sub(row.map_or(0, |row| row.names.len())),
        )?;
        self.settle_rules(|_, wanted| names.binary_search_by_key(&wanted, |(name, _)| name).is_ok())?;
        let rules_changed = row.is_none_or(|row| row.rules.inside != self.rules.inside);
        focus.all |= rules_changed;

        // Such a verdict is reached again even if the stat holds.
        let is_stale = |seen: &Seen<'_>| rules_changed || (self.tracking_changed && seen.marks.uses_index);
        let is_due = |&(name, seen): &Listed<'_>| {
            focus.all
                || seen.is_none_or(|seen| is_stale(seen) || seen.marks.unwatchable)
                || !focus.paths.child(name).is_empty()
        };
        let mut due = Vec::with_capacity(names.len());
        due.extend((0..names.len()).filter(|&position| is_due(&names[position])));
        let changed =
            parallel::filter_map(self.is_worth_threads(&names, due.len(), focus), &due, |&position| {
                let (name, seen) = names[position];
                let current = seen.filter(|seen| !is_stale(seen));
                if current.is_some_and(|seen| self.is_untouched(seen)) {
                    return Ok::<_, Error>(None);
                }
                let paths = focus.paths.child(name);
                let focus = Focus { paths, all: focus.all || paths.is_everything() || seen.is_none() };
                let found = self.examine(name, seen, current.is_some(), focus)?;
                let is_as_before = seen.zip(found.as_ref()).is_some_and(|(seen, found)| found.is_as(seen));
                Ok((!is_as_before).then_some((position, found)))
            })?;
        if let Some(row) = row.filter(|_| self.names_are_inferred) {
            // These came and went, and so may have been there a moment ago.
            let passing = focus.paths.names().filter(|name| row.seen(name).is_none());
            self.scanner.unsettled.lock().extend(passing.map(|name| self.path.join(name)));
        }
        if let Some(row) = row.filter(|row| (row.rules, row.index) == (self.rules, self.index_fingerprint()))
            && listing.is_none()
            && changed.is_empty()
        {
            return Ok((row.tree, row.marks()));
        }
        let mut changed = changed.into_iter().peekable();
        let mut found = Vec::with_capacity(names.len());
        found.extend(names.into_iter().enumerate().filter_map(|(position, (name, seen))| {
            let fresh = changed.next_if(|next| next.0 == position);
            Some((name, fresh.map_or_else(|| seen.map(Found::as_before), |fresh| fresh.1)?))
        }));
        self.assemble(found)
    }

    /// Whether to share out the `due` ones among these `names`.
    fn is_worth_threads(&self, names: &[Listed<'_>], due: usize, focus: Focus<'_>) -> bool {
        let several = |test: fn(&&Listed<'_>) -> bool| names.iter().filter(test).nth(1).is_some();
        let is_small = self.row.is_some_and(Row::is_small) && !several(|(_, seen)| seen.is_none());
        if is_small && !self.scanner.is_large {
            false
        } else if focus.all {
            due > MANY_NAMES || several(|(_, seen)| seen.is_none_or(|seen| seen.marks.walked))
        } else {
            due > MANY_CHANGES || self.scanner.is_large
        }
    }

    /// Works out the rules that hold inside the folder.
    pub(super) fn settle_rules(&mut self, holds: impl Fn(&Self, &[u8]) -> bool) -> Result<()> {
        if holds(self, DOT_GIT) {
            self.repository = LiveRepository::read(self)?.map(Box::new);
        }
        if holds(self, IGNORE_FILE) && !self.rules.zone.ignored {
            self.note_ignore_file();
        }
        if let Some(repository) = &self.repository {
            self.tracking_changed = repository.tracking_changed;
        }
        let outer = match &self.repository {
            Some(repository) => (self.scanner.policy_digest(), repository.rules_digest()),
            None => (self.rules.inherited, 0),
        };
        self.rules.inside = digest(&(outer, self.rules.zone, self.rules.ignore_file.1));
        Ok(())
    }

    /// The one question that most names are ever asked.
    fn is_untouched(&self, seen: &Seen<'_>) -> bool {
        let was_just_seen = || self.scanner.is_of_a_copy() && seen.fingerprint != 0;
        !seen.marks.walked
            && seen.name != DOT_GIT
            && (was_just_seen() || self.dir.has_fingerprint(seen.name, seen.fingerprint))
    }

    /// Looks at one name; `None` if it is gone. With `same_rules`, it was `seen` under the rules that hold now.
    fn examine(
        &self,
        name: &[u8],
        seen: Option<&Seen<'_>>,
        same_rules: bool,
        focus: Focus<'_>,
    ) -> Result<Option<Found>> {
        if name == DOT_GIT {
            return self.examine_dot_git().map(Some);
        }
        if seen.is_some_and(|seen| seen.marks.walked)
            && let Ok(dir) = self.dir.folder(name)
        {
            return self.enter(name, dir, seen, focus);
        }
        let path = || self.path.join(name);
        let mut pauses = PAUSES_MS.into_iter();
        loop {
            let stat = match self.dir.stat(name) {
                Ok(Some(stat)) => stat,
                Ok(None) => return Ok(None),
                Err(error) => {
                    return Ok(Some(Found::new(
                        unreadable(error, &self.stat, &path())?,
                        0,
                        Marks::default(),
                    )));
                }
            };
            let unchanged = seen.is_some_and(|seen| seen.fingerprint == stat.fingerprint());
            let mut marks =
                Marks { unwatchable: stat.kind == Kind::File && stat.links > 1, ..Marks::default() };
            if marks.unwatchable && !seen.is_some_and(|seen| seen.marks.unwatchable) {
                self.scanner.met_new_hard_link.store(true, Relaxed);
            }
            let entry = match (stat.kind == Kind::Folder).then(|| self.dir.folder(name)) {
                Some(Ok(dir)) => return self.enter(name, dir, seen, Focus { all: true, ..focus }),
                Some(Err(error)) if os::is_gone(&error) => None,
                Some(Err(error)) => Some(unreadable(error, &stat, &path())?),
                None => {
                    let written = self.was_written(name, focus)?;
                    // Had the ignore rules matched it, the index would have been asked.
                    let was_unmatched = same_rules && seen.is_some_and(|seen| !seen.marks.uses_index);
                    Candidate { frame: self, name, stat, unchanged, written, was_unmatched }
                        .examine(&mut marks)?
                }
            };
            match (entry, pauses.next()) {
                (Some(entry), _) => {
                    return Ok(Some(Found::new(entry, self.scanner.settled_fingerprint(&stat), marks)));
                }
                (None, Some(pause)) => std::thread::sleep(Duration::from_millis(pause)),
                (None, None) => return Ok(Some(Found::new(excluded(Cause::Restless, &stat), 0, marks))),
            }
        }
    }

    fn was_unwatched(&self, name: &[u8]) -> Result<bool> {
        Ok(self.previous()?.get(name).and_then(Entry::as_excluded).is_some_and(|before| before.folder))
    }

    fn was_written(&self, name: &[u8], focus: Focus<'_>) -> Result<bool> {
        Ok(focus.paths.is_everything()
            && self.written()?.get(name).is_some_and(|entry| entry.as_excluded().is_none()))
    }

    fn examine_dot_git(&self) -> Result<Found> {
        let (entry, fingerprint) = match &self.repository {
            Some(live) if self.previous_repository()? == Some(&live.state) => (None, live.fingerprint),
            Some(live) => (Some(Box::new(Entry::Repository(Box::new(live.state.clone())))), live.fingerprint),
            None => {
                let broken =
                    Entry::Excluded(Excluded { cause: Cause::BrokenRepository, folder: true, stamp: None });
                ((self.previous()?.get(DOT_GIT) != Some(&broken)).then(|| Box::new(broken)), 0)
            }
        };
        Ok(Found { fingerprint, marks: Marks { unwatchable: true, ..Marks::default() }, entry })
    }

    fn enter(
        &self,
        name: &[u8],
        dir: Dir,
        seen: Option<&Seen<'_>>,
        focus: Focus<'_>,
    ) -> Result<Option<Found>> {
        let (path, focus) =
            (self.path.join(name), Focus { all: focus.all || is_never_watched(name), ..focus });
        let stat: Stat = dir.own_stat().doing("read", &path)?;
        let bytes = self.scanner.rows.get(&path)?;
        let mut row = bytes.as_deref().and_then(Row::decode);
        if self.scanner.is_of_a_copy() || !focus.all {
            // Such a row is believed without a stat. A copy's source may have moved on, or an amendment be lost.
            let before = self.previous()?.get(name).and_then(Entry::as_folder).map(|folder| folder.tree.id);
            row.take_if(|row| Some(row.tree.id) != before);
        }
        let mut frame = Frame::new(self.scanner, Some(self), path, (dir, stat), row.as_ref(), focus);
        let zone = match frame.admit(self, self.was_written(name, focus)?)? {
            Ok(zone) => zone,
            Err(left_out) => {
                // Unmounting is no change to the folder that was mounted, so that verdict is never cached.
                let mounted = left_out.cause == Cause::MountPoint;
                let fingerprint = if mounted { 0 } else { self.scanner.settled_fingerprint(&stat) };
                let marks = Marks { uses_index: true, unwatchable: true, ..Marks::default() };
                return Ok(Some(Found::new(Entry::Excluded(left_out), fingerprint, marks)));
            }
        };
        frame.rules.zone = zone;
        let listing = match frame.fresh_listing() {
            Ok(listing) => listing,
            Err(error) if os::is_gone(&error) => return Ok(None),
            Err(error) => {
                return Ok(Some(Found::new(unreadable(error, &stat, &frame.path)?, 0, Marks::default())));
            }
        };
        if seen.is_none_or(|seen| !seen.marks.walked) && self.was_unwatched(name)? {
            self.scanner.entered_unwatched.store(true, Relaxed);
        }
        let (tree, mut marks) = frame.walk(listing.as_deref(), focus)?;
        marks.unwatchable |= is_never_watched(name);
        marks.uses_index |= zone.uses_index();
        let folder = Folder { tree, mode: stat.mode, ignored: zone.ignored && !zone.tracked };
        let fingerprint = digest(&folder);
        let changed = seen.is_none_or(|seen| seen.fingerprint != fingerprint);
        Ok(Some(Found { fingerprint, marks, entry: changed.then(|| Box::new(Entry::Folder(folder))) }))
    }

    /// Makes the folder's node, unless the cached one holds, and its row.
    fn assemble(&self, found: Vec<(&[u8], Found)>) -> Result<(Tree, Marks)> {
        let names: Vec<_> = found
            .iter()
            .map(|(name, found)| Seen {
                name: name.as_bstr(),
                fingerprint: found.fingerprint,
                marks: found.marks,
            })
            .collect();
        let tree = match self.row {
            Some(row)
                if row.names.len() == found.len() && found.iter().all(|(_, found)| found.entry.is_none()) =>
            {
                row.tree
            }
            _ => self.build_node(found)?,
        };
        let index = self.index_fingerprint();
        let row = Row {
            tree,
            // Names that were only inferred do not vouch for the folder in later scans.
            listing: if self.names_are_inferred { 0 } else { self.scanner.settled_fingerprint(&self.stat) },
            rules: self.rules,
            index,
            repository: self.repository.as_ref().map(|repository| Box::new(repository.state.clone())),
            names,
            whole: self.row.map_or(&[], |row| row.whole),
        };
        self.scanner.unsettled.lock().extend(row.unsettled(&self.path));
        if self.row != Some(&row) || self.scanner.is_of_a_copy() {
            let walked_before =
                self.row.iter().flat_map(|before| &before.names).filter(|seen| seen.marks.walked);
            let dropped =
                walked_before.filter(|seen| row.seen(seen.name).is_none_or(|now| !now.marks.walked));
            let forget = dropped.map(|seen| CacheEdit::Forget(self.path.join(seen.name).as_bytes().to_vec()));
            let edit = self.edit_to(&row);
            self.scanner.cache_edits.lock().extend(forget.chain([edit]));
        }
        Ok((tree, row.marks()))
    }

    fn edit_to(&self, row: &Row<'_>) -> CacheEdit {
        let (path, tree) = (self.path.as_bytes().to_vec(), row.tree.id.0);
        let may_amend =
            !self.scanner.is_of_a_copy() && self.scanner.cache_edits.lock().len() < MOST_AMENDED_ROWS;
        match may_amend.then(|| row.amendment()).flatten() {
            Some(tail) => CacheEdit::Amend { path, tree, tail },
            None => CacheEdit::Put { path, tree, data: row.encode() },
        }
    }

    fn index_fingerprint(&self) -> u64 {
        self.repository.as_ref().map_or(0, |repository| repository.index_fingerprint)
    }

    fn build_node(&self, found: Vec<(&[u8], Found)>) -> Result<Tree> {
        let mut previous = self.previous()?.iter();
        let entries = found.into_iter().map(|(name, Found { entry, .. })| {
            let entry =
                entry.map(|entry| *entry).or_else(|| Some(previous.find(|(old, _)| *old == name)?.1.clone()));
            (name, entry.expect("a row lists exactly the names of the node that it describes"))
        });
        let node = Node::of_sorted(entries);
        // After a restore, that is nearly always the folder that it aimed for.
        let aimed_for = self.parent.map(Frame::written).transpose()?.and_then(|above| above.get(self.name()));
        match aimed_for.and_then(Entry::as_folder) {
            Some(folder) if node == *self.written()? => Ok(folder.tree),
            _ => node.save(self.scanner.scan.objects),
        }
    }
}
