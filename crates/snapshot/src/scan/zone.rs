//! Whether a folder is walked at all, and what its standing means for the names in it.

use serde::{Deserialize, Serialize};

use super::DEEPEST_FOLDER;
use super::cache::Marks;
use super::frame::Frame;
use crate::git::{DOT_GIT, Layout};
use crate::os::{Dir, Kind};
use crate::policy::{self, GENERATED_MARKERS, MOST_IGNORED_BYTES, MOST_IGNORED_FILES};
use crate::tree::{Cause, Entry, Excluded};
use crate::{RelPath, Result};

/// What a walked folder passes on to everything in it.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Zone {
    /// The ignore rules match it or a folder above it.
    pub ignored: bool,
    /// Git tracks something in it. Known only where it matters.
    pub tracked: bool,
    /// It is generated, and is walked only for what is tracked or was stored before.
    pub generated: bool,
    /// It is, or lies in, a folder of credentials.
    pub secret: bool,
    /// A `protect` pattern matches it or a folder above it.
    pub protected: bool,
}

impl Zone {
    pub fn uses_index(self) -> bool {
        self.ignored || self.generated
    }
}

impl Frame<'_> {
    /// Decides whether this folder, which lies in `parent`, is walked.
    pub fn admit(&self, parent: &Frame<'_>, written: bool) -> Result<std::result::Result<Zone, Excluded>> {
        let left_out = |cause| Ok(Err(Excluded { cause, folder: true, stamp: None }));
        if self.stat.is_mount_point_in(&parent.stat) {
            return left_out(Cause::MountPoint);
        }
        if self.depth > DEEPEST_FOLDER {
            return left_out(Cause::TooDeep);
        }
        if self.scanner.scan.policy.own_store.as_ref() == Some(&self.path) {
            return left_out(Cause::OwnStore);
        }
        if parent
            .lineage()
            .filter_map(|frame| frame.repository.as_ref())
            .any(|outer| outer.own_folders.contains(&self.path))
        {
            return left_out(Cause::GitFolder);
        }
        if let Some(row) = self.row_with_same_names.filter(|row| row.rules.inherited == self.rules.inherited)
            && !(self.tracking_changed && row.rules.zone.uses_index())
        {
            return Ok(Ok(row.rules.zone));
        }

        let holds = |name: &[u8]| matches!(self.dir.stat(name), Ok(Some(_)));
        let above = parent.rules.zone;
        let mut zone = Zone {
            ignored: parent.ignores(&self.path, true),
            secret: above.secret || policy::is_secret_folder(self.name()),
            protected: parent.protects(&self.path, true),
            ..Zone::default()
        };
        let previous = parent.previous()?.get(self.name());
        let stored_before = written || previous.is_some_and(|entry| entry.as_folder().is_some());
        if !above.generated
            && holds(DOT_GIT)
            && Layout::of(&self.path.under(self.scanner.scan.root)).is_some()
        {
            if zone.ignored && !zone.protected && is_worktree_of(parent, &self.path) {
                return left_out(Cause::OtherWorktree);
            }
            // A repository is judged by its own ignore rules alone.
            return Ok(Ok(Zone { ignored: false, ..zone }));
        }
        zone.generated = !zone.protected
            && (above.generated
                || policy::is_generated_folder(parent.name(), self.name(), zone.ignored)
                || GENERATED_MARKERS.into_iter().any(holds));
        zone.tracked = zone.uses_index() && parent.tracks(&self.path, true, &mut Marks::default());

        if zone.tracked || zone.protected || stored_before {
            return Ok(Ok(zone));
        }
        if zone.generated {
            return left_out(Cause::Generated);
        }
        let too_large = Excluded { cause: Cause::LargeIgnoredFolder, folder: true, stamp: None };
        if above.ignored && parent.leaves_out_as_too_many(previous) {
            return Ok(Err(too_large));
        }
        // The stamp spares later captures the count, until names come or go at the folder's top.
        let stamped = Excluded { stamp: Some((0, self.stat.modified)), ..too_large };
        if zone.ignored
            && !above.ignored
            && (previous == Some(&Entry::Excluded(stamped)) || self.is_over_budget())
        {
            return Ok(Err(stamped));
        }
        Ok(Ok(zone))
    }

    /// Whether a new ignored name in this folder is left out because its ignored folder has grown too large.
    pub fn leaves_out_as_too_many(&self, previous: Option<&Entry>) -> bool {
        let top = self.lineage().take_while(|frame| frame.rules.zone.ignored).last();
        let left_out_before =
            previous.and_then(Entry::as_excluded).is_some_and(|was| was.cause == Cause::LargeIgnoredFolder);
        top.is_some_and(|top| left_out_before || top.is_over_budget())
    }

    fn is_over_budget(&self) -> bool {
        *self.over_budget.get_or_init(|| !is_small_enough(&self.dir, self.name(), self.depth))
    }
}

fn is_worktree_of(parent: &Frame<'_>, path: &RelPath) -> bool {
    let inner = Layout::of(&path.under(parent.scanner.scan.root));
    parent
        .nearest_repository()
        .zip(inner)
        .is_some_and(|((_, outer), inner)| outer.layout.common_dir == inner.common_dir)
}

/// Whether the ignored folder `dir`, at this depth, is one that would be kept as a safety net.
pub fn is_small_enough(dir: &Dir, name: &[u8], depth: usize) -> bool {
    Budget { files: MOST_IGNORED_FILES, folders: MOST_IGNORED_FILES, bytes: MOST_IGNORED_BYTES }
        .spend(dir, name, depth)
        .is_some()
}

/// What an ignored folder may still hold.
struct Budget {
    files: u64,
    folders: u64,
    bytes: u64,
}

impl Budget {
    /// Counts a folder against the budget; `None` as soon as it runs out.
    fn spend(&mut self, dir: &Dir, own_name: &[u8], depth: usize) -> Option<()> {
        for name in dir.names().into_iter().flatten().map_while(|name| name.ok()) {
            let Ok(Some(stat)) = dir.stat(&name) else { continue };
            if stat.kind != Kind::Folder {
                self.files = self.files.checked_sub(1)?;
                self.bytes = self.bytes.checked_sub(stat.size)?;
            } else if name != DOT_GIT
                && depth < DEEPEST_FOLDER
                && !policy::is_generated_folder(own_name, &name, true)
            {
                self.folders = self.folders.checked_sub(1)?;
                if let Ok(inner) = dir.folder(&name) {
                    self.spend(&inner, &name, depth + 1)?;
                }
            }
        }
        Some(())
    }
}
