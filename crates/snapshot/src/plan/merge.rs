//! The three-way merge of trees. Sides always come in the order base, wanted, live.

use super::findings::Findings;
use super::lines::{self, Merged, OnClash};
use super::{Conflict, ConflictKind, LeftAlone, LeftAloneKind, Move, Planner, Style};
use crate::git::DOT_GIT;
use crate::policy::{database_of_journal, is_lock_or_pid};
use crate::tree::{Entry, File, Folder, Node, TreeId, align, walk};
use crate::{PathSet, RelPath, Result};

pub(super) type Sides<'a> = [Option<&'a Entry>; 3];

pub(super) struct Merger<'a> {
    pub planner: Planner<'a>,
    pub style: Style,
    pub findings: Findings,
}

/// A move's path sets, from one place in the tree down.
#[derive(Clone, Copy)]
pub(super) struct Reach<'a> {
    pub paths: &'a PathSet,
    pub named: &'a PathSet,
    pub frozen: &'a PathSet,
}

impl Reach<'_> {
    fn child(self, name: &[u8]) -> Self {
        Self { paths: self.paths.child(name), named: self.named.child(name), frozen: self.frozen.child(name) }
    }

    /// Whether everything from here down may change.
    pub fn is_whole(self) -> bool {
        self.paths.is_everything() && self.frozen.is_empty()
    }

    /// Whether these are ignored wherever they exist, and nobody has asked for them.
    fn spares(self, sides: Sides<'_>) -> bool {
        !self.named.is_everything() && sides.iter().flatten().all(|entry| entry.is_ignored())
    }
}

fn same(a: Option<&Entry>, b: Option<&Entry>) -> bool {
    a.zip(b).map_or(a.is_none() && b.is_none(), |(a, b)| a.looks_like(b))
}

/// Takes each permission bit that the move changes, and keeps the others.
pub(super) fn merge_modes(base: u16, wanted: u16, live: u16) -> u16 {
    let changed = base ^ wanted;
    (live & !changed) | (wanted & changed)
}

impl Merger<'_> {
    pub fn merge(&mut self, live: TreeId, next: &Move, frozen: &PathSet) -> Result<TreeId> {
        if next.base == next.wanted {
            return Ok(live);
        }
        let objects = self.planner.objects;
        let root = RelPath::root();
        let load = |id| Node::load(objects, id).map_err(|error| error.at(&root));
        let nodes = [load(next.base)?, load(next.wanted)?, load(live)?];
        let reach = Reach { paths: &next.paths, named: &next.named, frozen };
        Ok(self.names(&root, nodes.each_ref(), reach)?.save(objects)?.id)
    }

    fn names(&mut self, folder: &RelPath, nodes: [&Node; 3], reach: Reach<'_>) -> Result<Node> {
        let mut result = Node::with_capacity(nodes[2].len());
        for (name, sides @ [base, wanted, live]) in align(nodes) {
            let inner = reach.child(name);
            let entry = if name == DOT_GIT && self.style.crosses() {
                live.cloned()
            } else if name == DOT_GIT {
                self.repository(folder, sides, reach)?
            } else if inner.paths.is_empty()
                || inner.frozen.is_everything()
                || same(base, wanted)
                || same(live, wanted)
                || (self.style.crosses() && self.stays_behind(&folder.join(name), sides, inner))
            {
                live.cloned()
            } else if live.is_none() && inner.spares(sides) && is_transient(name, nodes) {
                self.leave(LeftAloneKind::Ignored, &folder.join(name), "a lock, pid or journal file", live)
            } else {
                self.entry(&folder.join(name), sides, inner)?
            };
            entry.into_iter().for_each(|entry| result.push(name, entry));
        }
        Ok(result)
    }

    /// Decides one path on which the wanted tree differs from both others.
    fn entry(&mut self, path: &RelPath, sides: Sides<'_>, reach: Reach<'_>) -> Result<Option<Entry>> {
        let [_, wanted, live] = sides;
        match (wanted, live) {
            (Some(Entry::Excluded(unknown)), _) => {
                self.findings.vanished.extend(live.is_none().then(|| (path.clone(), *unknown)));
                Ok(self.leave(
                    LeftAloneKind::Excluded,
                    path,
                    format!("was not stored: {}", unknown.cause.reason()),
                    live,
                ))
            }
            (Some(wanted), Some(Entry::Excluded(unknown)))
                if !wanted.is_ignored() || reach.named.is_everything() =>
            {
                let reason = format!("what is there now is not stored: {}", unknown.cause.reason());
                Ok(self.conflict(ConflictKind::Unrecoverable, path, reason, sides))
            }
            (_, Some(Entry::Excluded(unknown))) => Ok(self.leave(
                LeftAloneKind::Excluded,
                path,
                format!("is not stored: {}", unknown.cause.reason()),
                live,
            )),
            (Some(Entry::Folder(new)), None)
                if sides[0].is_none()
                    && new.tree.totals.is_all_stored()
                    && reach.is_whole()
                    && reach.named.is_everything() =>
            {
                Ok(wanted.cloned())
            }
            (Some(Entry::Folder(_)), None | Some(Entry::Folder(_))) => self.folder(path, sides, reach),
            (None, Some(Entry::Folder(_))) if !reach.spares(sides) || !reach.named.is_empty() => {
                self.folder(path, sides, reach)
            }
            // Of what is ignored, only what the base lacks too is brought back unasked.
            _ if reach.spares(sides) && (live.is_some() || sides[0].is_some()) => {
                Ok(self.leave(LeftAloneKind::Ignored, path, "ignored by Git", live))
            }
            (Some(Entry::Folder(_)), Some(_)) => self.folder_for_leaf(path, sides, reach),
            _ if !reach.paths.is_everything() => Ok(live.cloned()),
            (Some(_), Some(Entry::Folder(folder))) => self.leaf_for_folder(path, sides, folder, reach),
            _ => self.leaf(path, sides),
        }
    }

    /// The wanted and live sides are each a folder or absent.
    fn folder(&mut self, path: &RelPath, mut sides: Sides<'_>, reach: Reach<'_>) -> Result<Option<Entry>> {
        if let [Some(Entry::File(_) | Entry::Link(_)), None, live] = sides {
            if !self.planner.force {
                return Ok(self.changed_since(path, sides));
            }
            sides[0] = live;
        }
        let objects = self.planner.objects;
        let inside = |side| Node::inside(objects, side).map_err(|error| error.at(path));
        let nodes = [inside(sides[0])?, inside(sides[1])?, inside(sides[2])?];
        let node = self.names(path, nodes.each_ref(), reach)?;

        let [base, wanted, live] = sides.map(|side| side.and_then(Entry::as_folder));
        let decides = reach.paths.is_everything() && !(live.is_some() && reach.spares(sides));
        // A folder that was made for the very files that now go has no reason to stay.
        let is_emptied = node.is_empty() && !nodes[2].is_empty();
        let exists = if (decides || is_emptied) && base.is_some() != wanted.is_some() {
            wanted.is_some()
        } else {
            live.is_some()
        };
        // Nor does one come whose whole content stays behind.
        let is_husk = self.style.crosses() && live.is_none() && !nodes[1].is_empty();
        let Some(model) = live.or(wanted).filter(|_| (exists && !is_husk) || !node.is_empty()) else {
            return Ok(None);
        };
        let mode = match (base, wanted) {
            (Some(base), Some(wanted)) if decides && live.is_some() && self.style != Style::Adding => {
                merge_modes(base.mode, wanted.mode, model.mode)
            }
            _ => model.mode,
        };
        let known = |folder: Option<&Folder>, its: &Node| Some(folder.filter(|_| node == *its)?.tree);
        let tree = known(live, &nodes[2])
            .or_else(|| known(wanted, &nodes[1]))
            .map_or_else(|| node.save(objects), Ok)?;
        Ok(Some(Entry::Folder(Folder { tree, mode, ignored: model.ignored })))
    }

    /// A folder is wanted where a file or link stands.
    fn folder_for_leaf(
        &mut self,
        path: &RelPath,
        sides: Sides<'_>,
        reach: Reach<'_>,
    ) -> Result<Option<Entry>> {
        let [base, wanted, live] = sides;
        if same(base, live) || self.planner.force {
            Ok(self.folder(path, [None, wanted, None], reach)?.or_else(|| live.cloned()))
        } else if matches!(live, Some(Entry::Link(_))) {
            Ok(self.conflict(
                ConflictKind::RedirectedPath,
                path,
                "a link now stands where the folder was",
                sides,
            ))
        } else {
            Ok(self.changed_since(path, sides))
        }
    }

    /// A file or link is wanted where `folder` stands.
    fn leaf_for_folder(
        &mut self,
        path: &RelPath,
        sides: Sides<'_>,
        folder: &Folder,
        reach: Reach<'_>,
    ) -> Result<Option<Entry>> {
        let [base, wanted, live] = sides;
        if !folder.tree.totals.is_all_stored() {
            let reason = "the folder that is there now holds things that are not stored";
            return Ok(self.conflict(ConflictKind::Unrecoverable, path, reason, sides));
        }
        let mut holds_ignored = false;
        walk(self.planner.objects, folder.tree.id, path, &mut |_, entry| {
            holds_ignored |= entry.is_ignored() && !reach.named.is_everything();
            !holds_ignored
        })?;
        Ok(if reach.is_whole() && (self.planner.force || (same(base, live) && !holds_ignored)) {
            wanted.cloned()
        } else if holds_ignored {
            self.conflict(
                ConflictKind::ExternalChange,
                path,
                "the folder that is there now holds ignored files",
                sides,
            )
        } else {
            self.changed_since(path, sides)
        })
    }

    /// The wanted and live sides are each a file, a link or absent.
    fn leaf(&mut self, path: &RelPath, sides: Sides<'_>) -> Result<Option<Entry>> {
        let [base, wanted, live] = sides;
        let moved_away = live.is_none() && base.and_then(Entry::as_excluded).is_some();
        match sides.map(|side| side.and_then(Entry::as_file)) {
            _ if same(base, live) || moved_away || self.is_as_left_out(path, base) => Ok(wanted.cloned()),
            [Some(base), Some(wanted), Some(live)] if self.style.merges_lines() => {
                self.files(path, [base, wanted, live], sides)
            }
            [None, Some(wanted), Some(live)] if base.is_none() && self.style == Style::Syncing => {
                let empty = File::new(b"", live.mode).store(self.planner.objects, b"")?;
                self.files(path, [&empty, wanted, live], sides)
            }
            _ if self.planner.force => Ok(wanted.cloned()),
            _ => Ok(self.changed_since(path, sides)),
        }
    }

    /// All three sides are files, and no two are the same.
    fn files(&mut self, path: &RelPath, files: [&File; 3], sides: Sides<'_>) -> Result<Option<Entry>> {
        let [base, wanted, live] = files;
        let content = if live.content == base.content {
            *wanted
        } else if wanted.content == base.content || wanted.content == live.content {
            *live
        } else {
            let on_clash = match self.style {
                Style::Syncing => OnClash::Mark,
                _ if self.planner.force => OnClash::Overwrite,
                _ => OnClash::Refuse,
            };
            match lines::merge(self.planner.objects, files, on_clash).map_err(|error| error.at(path))? {
                Merged::Clean(file) => {
                    self.findings.merged.insert(path.clone());
                    file
                }
                Merged::Settled(file) => {
                    self.findings.marked.extend((on_clash == OnClash::Mark).then(|| path.clone()));
                    file
                }
                Merged::NotText if self.planner.force => *wanted,
                Merged::NotText => {
                    let reason = "it has changed since, and is binary or too large to merge by line";
                    return Ok(self.conflict(ConflictKind::ExternalChange, path, reason, sides));
                }
                Merged::Clashing(clashes) => {
                    let conflict = Conflict::new(
                        ConflictKind::ExternalChange,
                        path.clone(),
                        "the same lines have changed since",
                    );
                    self.findings.conflicts.push(Conflict { clashes, ..conflict.between(sides) });
                    return Ok(sides[2].cloned());
                }
            }
        };
        let mode = merge_modes(base.mode, wanted.mode, live.mode);
        Ok(Some(Entry::File(File {
            mode,
            ignored: live.ignored,
            secrecy: live.secrecy.max(wanted.secrecy),
            ..content
        })))
    }

    fn changed_since(&mut self, path: &RelPath, sides: Sides<'_>) -> Option<Entry> {
        let reason = match sides {
            [_, _, None] => "it has been deleted since",
            [None, _, _] => "something has been created there since",
            _ => "it has changed since",
        };
        self.conflict(ConflictKind::ExternalChange, path, reason, sides)
    }

    /// Notes a conflict, and returns the live entry, which stays.
    pub(super) fn conflict(
        &mut self,
        kind: ConflictKind,
        path: &RelPath,
        reason: impl Into<String>,
        sides: Sides<'_>,
    ) -> Option<Entry> {
        self.findings.conflicts.push(Conflict::new(kind, path.clone(), reason).between(sides));
        sides[2].cloned()
    }

    /// Notes why `live` stays, and returns it.
    pub(super) fn leave(
        &mut self,
        kind: LeftAloneKind,
        path: &RelPath,
        reason: impl Into<String>,
        live: Option<&Entry>,
    ) -> Option<Entry> {
        self.findings.left_alone.insert(path.clone(), LeftAlone::new(kind, path.clone(), reason));
        live.cloned()
    }
}

/// Whether bringing back the ignored file `name` would mislead the program that made it.
fn is_transient(name: &[u8], [base, wanted, live]: [&Node; 3]) -> bool {
    let comes_back = |database| {
        base.get(database).is_none()
            && live.get(database).is_none()
            && wanted.get(database).and_then(Entry::as_file).is_some()
    };
    let is_folder = wanted.get(name).and_then(Entry::as_folder).is_some();
    !is_folder
        && (is_lock_or_pid(name) || database_of_journal(name).is_some_and(|database| !comes_back(database)))
}
