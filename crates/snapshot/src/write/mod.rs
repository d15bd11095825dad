//! The writer: turns a folder that holds one tree into one that holds another, or leaves it as it was.
//!
//! 1. [`Writer::check`] proves that the disk holds what the plan saw, and that the store can give it back.
//! 2. The caller commits the [`Journal`], durably.
//! 3. [`Writer::apply`] builds the new content in temporary siblings, syncs it, swaps it in, and checks what
//!    it displaced. Any failure swaps everything back.
//! 4. The caller commits the result, or calls [`Writer::roll_back`].
//! 5. [`Writer::sweep`] removes the siblings, and saves any bytes in them that the store does not hold.
//!
//! After a crash, the journal alone is enough to sweep.

mod build;
mod donor;
mod index;
mod inspect;
mod new_folder;
mod swap;
mod sweep;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use backtrail_store::Staging;

pub use self::donor::Donor;
use self::index::IndexSwap;
use self::inspect::Inspector;
pub use self::new_folder::{Filled, NewFolder};
pub use self::sweep::Swept;
use crate::diff::{Difference, differences};
use crate::error::IoContext;
use crate::os::Dir;
use crate::tree::{Entry, TreeId};
use crate::{PathSet, Progress, RelPath, Result, parallel, printable_path};

const TEMPORARY_PREFIX: &str = ".backtrail-";
const TEMPORARY_SUFFIX: &str = ".tmp";
/// Fewer swaps than this are made by one thread.
const MANY_SWAPS: usize = 4;

/// All that has to be remembered of a write to clear up after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Journal {
    /// What the folder held.
    pub live: TreeId,
    /// What it should hold.
    pub target: TreeId,
    /// Makes this write's temporary names its own.
    pub nonce: u64,
}

/// One write to one workspace.
pub struct Writer<'a> {
    root: Dir,
    objects: &'a Staging<'a>,
    progress: &'a Progress,
    inspector: Inspector<'a>,
    groups: Vec<Group>,
    /// Folders that stay and change their mode, parents first.
    modes: Vec<ModeChange>,
    indexes: Vec<IndexSwap>,
}

/// The swaps within one folder that exists before and after.
struct Group {
    folder: RelPath,
    swaps: Vec<Swap>,
}

/// One name that changes what it stands for. A folder comes or goes whole.
struct Swap {
    path: RelPath,
    names: Names,
    old: Option<Entry>,
    new: Option<Entry>,
}

struct ModeChange {
    path: RelPath,
    old: u16,
    new: u16,
}

/// A name with its temporary siblings.
struct Names {
    lasting: Vec<u8>,
    /// Holds the new content before the swap, and the old after it.
    temporary: Vec<u8>,
    spare: Vec<u8>,
    swapped: AtomicBool,
}

impl Names {
    fn new(lasting: &[u8], nonce: u64, number: usize) -> Self {
        let [temporary, spare] = [2 * number, 2 * number + 1]
            .map(|number| format!("{TEMPORARY_PREFIX}{nonce:016x}-{number}{TEMPORARY_SUFFIX}").into_bytes());
        Self { lasting: lasting.to_vec(), temporary, spare, swapped: AtomicBool::new(false) }
    }
}

/// Whether a writer made up this name.
pub(crate) fn is_temporary_name(name: &[u8]) -> bool {
    let middle = name
        .strip_prefix(TEMPORARY_PREFIX.as_bytes())
        .and_then(|rest| rest.strip_suffix(TEMPORARY_SUFFIX.as_bytes()));
    matches!(middle.and_then(|middle| middle.split_at_checked(16)), Some((nonce, [b'-', number @ ..]))
        if nonce.iter().all(u8::is_ascii_hexdigit) && number.iter().all(u8::is_ascii_digit))
}

impl<'a> Writer<'a> {
    /// Works out the swaps. Nothing is touched yet.
    pub fn new(
        root: &Path,
        objects: &'a Staging<'a>,
        journal: Journal,
        progress: &'a Progress,
    ) -> Result<Self> {
        let mut groups: BTreeMap<RelPath, Vec<Swap>> = BTreeMap::new();
        let (mut modes, mut indexes) = (Vec::new(), Vec::new());
        let found = differences(objects, journal.live, journal.target, PathSet::everything())?;
        for (number, Difference { path, old, new }) in found.into_iter().enumerate() {
            let (folder, name) = path.split().expect("the root is never a difference");
            match (old, new) {
                (Some(Entry::Folder(old)), Some(Entry::Folder(new))) => {
                    modes.push(ModeChange { path, old: old.mode, new: new.mode })
                }
                (Some(Entry::Repository(old)), Some(Entry::Repository(new))) => {
                    let names = Names::new(b"index", journal.nonce, number);
                    indexes.push(IndexSwap { top: folder.under(root), folder, names, old: *old, new: *new });
                }
                (old, new) => {
                    let names = Names::new(name, journal.nonce, number);
                    groups.entry(folder).or_default().push(Swap { path, names, old, new });
                }
            }
        }
        Ok(Self {
            root: Dir::open(root).doing("open", printable_path(root))?,
            objects,
            progress,
            inspector: Inspector::new(objects),
            groups: groups.into_iter().map(|(folder, swaps)| Group { folder, swaps }).collect(),
            modes,
            indexes,
        })
    }

    /// Whether an index is replaced.
    pub fn changes_index(&self) -> bool {
        !self.indexes.is_empty()
    }

    /// The paths whose content is written or removed.
    pub fn swapped_paths(&self) -> impl Iterator<Item = &RelPath> {
        self.groups.iter().flat_map(|group| &group.swaps).map(|swap| &swap.path)
    }

    /// Paths that lead a narrow scan to everything that the write touches.
    pub fn touched(&self) -> PathSet {
        // Naming a folder would name all that is in it; naming something inside it only leads there.
        let inside = self.modes.iter().map(|change| change.path.join(crate::git::DOT_GIT));
        self.swapped_paths().cloned().chain(inside).collect()
    }

    /// Starts, in the background, the threads that [`Writer::apply`] will have waiting for the disk.
    pub fn get_ready(&self) {
        if self.is_large() {
            parallel::expect_waiting();
        }
    }

    fn is_large(&self) -> bool {
        self.swapped_paths().nth(MANY_SWAPS).is_some()
    }

    /// Runs `work` on each swap that `wanted` accepts, with its open folder.
    fn each_swap<T: Send>(
        &self,
        wanted: impl Fn(&Swap) -> bool + Sync,
        work: impl Fn(&Dir, &Swap) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let large = self.is_large();
        let results = parallel::map(large, &self.groups, |group| {
            let swaps: Vec<_> = group.swaps.iter().filter(|swap| wanted(swap)).collect();
            if swaps.is_empty() {
                return Ok(Vec::new());
            }
            let dir = self.root.descend(&group.folder).doing("open", &group.folder)?;
            parallel::map(large, &swaps, |swap| work(&dir, swap))
        })?;
        Ok(results.into_iter().flatten().collect())
    }
}
