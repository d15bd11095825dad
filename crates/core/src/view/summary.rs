use backtrail_snapshot::diff::{Change, Difference, LineCount, changes, differences};
use backtrail_snapshot::tree::{Entry, Totals, TreeId};
use backtrail_snapshot::{PathSet, RelPath};
use backtrail_store::Staging;
use schemars::JsonSchema;
use serde::Serialize;

use crate::Result;

/// A summary reads the contents of at most this many files, and this many bytes.
const MOST_FILES_COMPARED: u64 = 200;
const MOST_BYTES_COMPARED: u64 = 4 << 20;
const MOST_PATHS: usize = 3;

/// The size of a change, at a glance.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Summary {
    /// The files that changed.
    pub files: u64,
    /// The first few changed paths. A folder that came or went whole stands for all in it.
    pub paths: Vec<RelPath>,
    /// The lines that changed; null if there was too much to compare quickly.
    pub lines: Option<LineCount>,
    /// Whether HEAD or an index changed.
    pub git: bool,
}

impl Summary {
    pub(crate) fn between(objects: &Staging<'_>, old: TreeId, new: TreeId, paths: &PathSet) -> Result<Self> {
        let (git, found): (Vec<_>, Vec<_>) =
            differences(objects, old, new, paths)?.into_iter().partition(Difference::is_repository);
        let mut summary = Self {
            files: found
                .iter()
                .map(|found| sides(found).iter().map(|side| side.files).fold(1, u64::max))
                .sum(),
            paths: found.iter().take(MOST_PATHS).map(|found| found.path.clone()).collect(),
            lines: None,
            git: !git.is_empty(),
        };
        if summary.files <= MOST_FILES_COMPARED {
            let changes = changes(objects, old, new, paths)?;
            summary.files = changes.len() as u64;
            summary.paths = changes.iter().take(MOST_PATHS).map(|change| change.path.clone()).collect();
            summary.lines = count_lines(objects, &changes);
        } else {
            // What came or went whole is counted from the totals, without being read.
            let (whole, edited): (Vec<_>, Vec<_>) =
                found.into_iter().partition(|found| found.old.is_none() || found.new.is_none());
            if edited.len() as u64 <= MOST_FILES_COMPARED {
                let edited = changes(
                    objects,
                    old,
                    new,
                    &edited.iter().filter(|found| !found.is_folder_mode()).map(|found| &found.path).collect(),
                )?;
                let whole = whole
                    .iter()
                    .map(sides)
                    .map(|[old, new]| LineCount { added: new.lines, removed: old.lines });
                summary.lines = count_lines(objects, &edited).map(|edited| whole.chain([edited]).sum());
            }
        }
        Ok(summary)
    }

    /// Whether nothing changed.
    pub fn is_empty(&self) -> bool {
        self.files == 0 && !self.git
    }
}

fn sides(found: &Difference) -> [Totals; 2] {
    [&found.old, &found.new]
        .map(|side| side.as_ref().filter(|_| !found.is_folder_mode()).map(Entry::totals).unwrap_or_default())
}

/// A damaged object costs only this count: `verify` is the place to hear of it.
fn count_lines(objects: &Staging<'_>, changes: &[Change]) -> Option<LineCount> {
    let affordable = changes.iter().map(Change::bytes_to_compare).sum::<u64>() <= MOST_BYTES_COMPARED;
    affordable.then(|| changes.iter().map(|change| change.line_count(objects).ok()).sum())?
}
