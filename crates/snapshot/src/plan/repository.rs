//! What a move does with a repository: at most it changes the index, and it says what else stays.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::findings::Standing;
use super::merge::{Merger, Reach, Sides};
use super::{Conflict, ConflictKind, LeftAlone, LeftAloneKind, Style};
use crate::git::{DOT_GIT, Git, Index, IndexFiles, Repository, StoredIndex, merge_entries};
use crate::tree::Entry;
use crate::{RelPath, Result, printable};

/// Writes the notes and conflicts of the repository at `folder`.
struct Reporter<'a> {
    folder: &'a RelPath,
    standing: Standing,
}

impl Reporter<'_> {
    fn command(&self, words: &[&str]) -> Option<String> {
        let folder = self.folder.to_string();
        let place = ["-C", &folder].into_iter().filter(|_| !self.folder.is_root());
        shlex::try_join(["git"].into_iter().chain(place).chain(words.iter().copied()))
            .ok()
            .map(|line| printable(&line).to_string())
    }

    fn note(&mut self, reason: impl Into<String>, command: Option<String>) {
        self.standing
            .notes
            .push(LeftAlone { command, ..LeftAlone::new(LeftAloneKind::Git, self.folder.clone(), reason) });
    }

    fn drift(&mut self, kind: ConflictKind, reason: impl Into<String>, command: Option<String>) {
        self.standing.drift = Some(Conflict { command, ..Conflict::new(kind, self.folder.clone(), reason) });
    }

    /// Compares the two repositories, and says whether the index may be changed.
    fn compare(&mut self, [base, wanted, live]: [&Repository; 3], compare_identity: bool) -> bool {
        let (then, now) = (&wanted.head, &live.head);
        if wanted.hash != live.hash || (compare_identity && wanted.identity != live.identity) {
            self.drift(ConflictKind::RootDrift, "the Git repository has been replaced by another", None);
            return false;
        }
        if then.reference != now.reference {
            let reason = format!("Git was on {then}, and is now on {now}");
            let command = match (
                live.operation.filter(|_| wanted.operation.is_none()),
                then.branch(),
                then.short_commit(),
            ) {
                (Some(operation), ..) => self.command(&[&operation.to_string(), "--abort"]),
                (_, Some(branch), _) => self.command(&["switch", &branch]),
                (_, None, commit) => commit.and_then(|commit| self.command(&["switch", "--detach", commit])),
            };
            if then.commit != now.commit {
                self.drift(ConflictKind::BranchDrift, reason, command);
                return false;
            }
            self.note(reason + "; the branch stays", command);
        } else if then.commit != now.commit {
            let command = match then.short_commit() {
                // A reset would also drop the commits that were made since.
                _ if base.head.commit != now.commit => None,
                Some(commit) => self.command(&["reset", commit]),
                None => self.command(&["update-ref", "-d", "HEAD"]),
            };
            let [from, to] = [then, now].map(|head| head.short_commit().unwrap_or("no commit"));
            self.note(
                format!("HEAD has moved from {from} to {to}; the commit, the branch and the index stay"),
                command,
            );
            return false;
        }
        match (wanted.operation, live.operation) {
            (then, now) if then == now => {}
            (_, Some(now)) => self.note(
                format!("Git is still in the middle of a {now}"),
                self.command(&[&now.to_string(), "--quit"]),
            ),
            (then, None) => then
                .into_iter()
                .for_each(|then| self.note(format!("the {then} that was under way is not resumed"), None)),
        }
        true
    }
}

impl Merger<'_> {
    /// Decides the `.git` entry of `folder`.
    pub(super) fn repository(
        &mut self,
        folder: &RelPath,
        sides: Sides<'_>,
        reach: Reach<'_>,
    ) -> Result<Option<Entry>> {
        let mut reporter = Reporter { folder, standing: Standing::default() };
        let mut entry = sides[2].cloned();
        match sides.map(|side| side.and_then(Entry::as_repository)) {
            [Some(_), None, Some(_)] => reporter.note("the new Git repository stays", None),
            [_, None, _] => {}
            [_, Some(_), None] => reporter.drift(
                ConflictKind::RootDrift,
                if folder.is_root() { "its .git is gone, and no checkpoint holds Git's history" } else { "its .git is gone, and no checkpoint holds Git's history (`git submodule update` reconnects a submodule)" },
                None,
            ),
            [base, Some(wanted), Some(live)] => {
                let reviewed = base.filter(|_| self.style == Style::Reviewed);
                if reviewed.is_some_and(|reviewed| reviewed.head.commit != live.head.commit) {
                    reporter.drift(ConflictKind::CommitDrift, "HEAD has moved since the review", None);
                } else if reporter.compare([base.unwrap_or(live), wanted, live], self.planner.compare_identity) {
                    let moved_since_review =
                        reviewed.is_some_and(|reviewed| reviewed.staged() != live.staged());
                    if live.staged() == wanted.staged() {
                    } else if moved_since_review && !self.planner.force && !self.planner.files_only {
                        self.dirty_index(folder.clone(), "the index has changed since the review");
                    } else if base.is_none_or(|base| base.staged() != wanted.staged())
                        && let Some(index) =
                            self.index(&mut reporter, [base.unwrap_or(live), wanted, live], reach)?
                    {
                        entry = Some(Entry::Repository(Box::new(Repository { index, ..live.clone() })));
                    }
                }
            }
        }
        if self.planner.files_only
            && let Some(Conflict { reason, command, .. }) = reporter.standing.drift.take()
        {
            reporter.note(reason, command);
        }
        self.findings.repositories.insert(folder.clone(), reporter.standing);
        Ok(entry)
    }

    /// The index that should replace the live one, if any should.
    fn index(
        &mut self,
        reporter: &mut Reporter<'_>,
        repositories: [&Repository; 3],
        reach: Reach<'_>,
    ) -> Result<Option<Option<StoredIndex>>> {
        let [base, wanted, live] = repositories;
        let planner = self.planner;
        if planner.files_only {
            reporter.note("the index stays, as only files were asked for", None);
            return Ok(None);
        }
        if wanted.has_unreadable_index() {
            reporter.drift(ConflictKind::RootDrift, "the index was damaged when it was recorded", None);
            return Ok(None);
        }
        let load = |repository: &Repository| -> Result<Index> {
            let index = Index::load(planner.objects, repository)
                .map_err(|error| error.at(&reporter.folder.join(DOT_GIT).join(b"index")))?;
            Ok(index.unwrap_or_else(|| Index::empty(repository.hash)))
        };
        let untouched = live.staged() == base.staged();
        let (wanted_index, live_index) = (load(wanted)?, load(live)?);
        let base_index = (!untouched && !live.has_unreadable_index()).then(|| load(base)).transpose()?;

        let selected = |path: &[u8]| reach.paths.covers(path) && !reach.frozen.covers(path);
        let merge = merge_entries(
            [base_index.as_ref().unwrap_or(&live_index), &wanted_index, &live_index],
            selected,
            planner.force,
        );
        for path in merge.clashes.iter().filter_map(|path| RelPath::parse(OsStr::from_bytes(path))) {
            self.dirty_index(reporter.folder.join_path(&path), "it has been staged since");
        }
        let whole = base_index.is_none() && reach.is_whole();
        if merge.is_empty() && !whole {
            return Ok(None);
        }

        let trees = if whole { wanted_index.cached_trees_beyond(&live_index) } else { Vec::new() };
        let folder = reporter.folder.under(planner.root);
        let missing = match Git::new(planner.environment, &folder)
            .missing_objects(&[&merge.objects()[..], &trees].concat())
        {
            Ok(missing) => missing,
            Err(error) => {
                reporter.note(format!("the index stays, as its objects could not be checked: {error}"), None);
                return Ok(None);
            }
        };
        if missing.iter().any(|id| !trees.contains(id)) {
            reporter.note("the index stays, as Git no longer has all the objects that it named", None);
            return Ok(None);
        }
        if whole && missing.is_empty() {
            return Ok(Some(wanted.index.clone()));
        }
        let (index, raw) = merge.apply(&live_index, &wanted_index);
        let files =
            IndexFiles { raw, shared: None, modified: live.index.as_ref().map_or(0, |index| index.modified) };
        files
            .staged(Some(&index))
            .map(|entries| files.store(planner.objects, Some(&index), entries))
            .transpose()
            .map(Some)
    }

    fn dirty_index(&mut self, path: RelPath, reason: &str) {
        self.findings.conflicts.push(Conflict::new(ConflictKind::DirtyIndex, path, reason));
    }
}
