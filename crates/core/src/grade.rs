//! Recovery grades: an exclusion counts only when the excluded item changed.

use backtrail_snapshot::diff::{Difference, differences, unstored_differences};
use backtrail_snapshot::tree::{Entry, StoragePolicy, TreeId, walk};
use backtrail_snapshot::{PathSet, RelPath};
use backtrail_store::Staging;

use crate::{RecoveryLevel, Result};

const MOST_REASONS: usize = 20;

/// A level with its reasons.
pub(crate) struct Grade {
    pub level: RecoveryLevel,
    pub reasons: Vec<String>,
    /// Reasons that did not fit.
    further: usize,
}

impl Grade {
    /// Grades a checkpoint of `tree` that follows one of `parent`.
    pub fn of_checkpoint(objects: &Staging<'_>, parent: Option<TreeId>, tree: TreeId) -> Result<Self> {
        // Nothing has changed in a first checkpoint, but it should not pass for whole if something was unreadable.
        let counts = |policy| parent.is_some() || policy == StoragePolicy::Unreadable;
        let parent = parent.unwrap_or_else(TreeId::empty);
        Self::of(objects, unstored_differences(objects, parent, tree, PathSet::everything()), counts)
    }

    /// Grades the changes that a step made within `paths`.
    pub fn of_step(objects: &Staging<'_>, before: TreeId, after: TreeId, paths: &PathSet) -> Result<Self> {
        // All of them are read, because a node that is lost keeps the step from being undone.
        Self::of(objects, differences(objects, before, after, paths), |_| true)
    }

    fn of(
        objects: &Staging<'_>,
        found: backtrail_snapshot::Result<Vec<Difference>>,
        counts: impl Fn(StoragePolicy) -> bool,
    ) -> Result<Self> {
        let mut grade = Self { level: RecoveryLevel::Complete, reasons: Vec::new(), further: 0 };
        let mut judge = |path: &RelPath, entry: &Entry, is_new: bool| {
            match entry {
                Entry::Excluded(excluded) if counts(excluded.cause.policy()) => {
                    let tense = if is_new { "is not stored" } else { "was not stored before" };
                    grade.lower(
                        RecoveryLevel::Partial,
                        format!("{path} {tense}: {}", excluded.cause.reason()),
                    );
                }
                Entry::Repository(repository) if is_new && repository.has_unreadable_index() => {
                    grade.lower(RecoveryLevel::Unavailable, format!("{path}/index is damaged"));
                }
                _ => {}
            }
            !entry.totals().is_all_stored()
        };
        let judge_all = || {
            for difference in found? {
                let [old, new] = [&difference.old, &difference.new].map(Option::as_ref);
                // One reason for a path is enough.
                let old = old.filter(|old| old.as_excluded().and(new.and_then(Entry::as_excluded)).is_none());
                for (entry, is_new) in
                    new.map(|new| (new, true)).into_iter().chain(old.map(|old| (old, false)))
                {
                    if let (true, Entry::Folder(folder)) =
                        (judge(&difference.path, entry, is_new) && !difference.is_folder_mode(), entry)
                    {
                        walk(objects, folder.tree.id, &difference.path, &mut |path, entry| {
                            judge(path, entry, is_new)
                        })?;
                    }
                }
            }
            Ok::<_, backtrail_snapshot::Error>(())
        };
        match judge_all() {
            Err(error) if error.is_lost_object() => grade.lower(RecoveryLevel::Partial, error.to_string()),
            outcome => outcome?,
        }
        if grade.further > 0 {
            grade.reasons.push(format!("and {} more", grade.further));
        }
        Ok(grade)
    }

    fn lower(&mut self, level: RecoveryLevel, reason: String) {
        self.level = self.level.max(level);
        if self.reasons.len() == MOST_REASONS {
            self.further += 1;
        } else {
            self.reasons.push(reason);
        }
    }

    /// Notes that it is not certain who made the changes.
    pub fn doubt(&mut self, reason: &str) {
        self.level = self.level.max(RecoveryLevel::Partial);
        self.reasons.push(reason.to_owned());
    }
}
