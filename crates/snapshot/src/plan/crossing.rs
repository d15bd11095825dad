//! What does not cross between a draft and its trunk.

use super::merge::{Merger, Reach, Sides};
use super::{ConflictKind, LeftAloneKind, Style};
use crate::RelPath;
use crate::os::Stat;
use crate::tree::Entry;

impl Merger<'_> {
    /// Whether the change at `path` is not carried over. If that is worth knowing, the findings say why.
    pub(super) fn stays_behind(&mut self, path: &RelPath, sides: Sides<'_>, reach: Reach<'_>) -> bool {
        let [base, wanted, live] = sides;
        let is_folder = |side: &Entry| side.as_folder().is_some();
        match (base, wanted) {
            (_, None) if self.style == Style::Adding => {}
            (Some(Entry::Excluded(_)), None) if self.style == Style::Syncing || live.is_none() => {}
            (_, Some(Entry::Excluded(unknown))) | (Some(Entry::Excluded(unknown)), None) => {
                if unknown.cause.may_be_work() {
                    self.leave(
                        LeftAloneKind::Excluded,
                        path,
                        format!("is not stored: {}", unknown.cause.reason()),
                        live,
                    );
                }
            }
            _ if reach.named.is_empty() && base.into_iter().chain(wanted).all(is_unwanted) => {
                self.leave(LeftAloneKind::Ignored, path, "ignored by Git", live);
            }
            (_, Some(wanted))
                if self.style == Style::Adding
                    && live.is_some_and(|live| is_folder(live) != is_folder(wanted)) =>
            {
                self.conflict(
                    ConflictKind::ExternalChange,
                    path,
                    "a fresh draft cannot replace a folder by a file, or a file by a folder",
                    sides,
                );
            }
            _ => return false,
        }
        true
    }

    /// Whether a file that the base left out, and that is stored by now, has not changed since.
    pub(super) fn is_as_left_out(&self, path: &RelPath, base: Option<&Entry>) -> bool {
        let stamp = base
            .and_then(Entry::as_excluded)
            .and_then(|excluded| excluded.stamp)
            .filter(|_| self.style.crosses());
        stamp.is_some_and(|stamp| {
            Stat::of_path(&path.under(self.planner.root))
                .is_ok_and(|stat| (stat.size, stat.modified) == stamp)
        })
    }
}

fn is_unwanted(entry: &Entry) -> bool {
    entry.is_ignored() || entry.as_excluded().is_some()
}
