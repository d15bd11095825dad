//! Makes one root's copy, and the checkpoint of it as made.

use std::collections::BTreeSet;
use std::path::Path;
use std::thread;

use backtrail_snapshot::copy::{Copier, Sharing, remove_all};
use backtrail_snapshot::git::{Git, Index, Isolation, Repository};
use backtrail_snapshot::policy::Patterns;
use backtrail_snapshot::scan::{Scan, Scanned, Scope, Seed};
use backtrail_snapshot::tree::{Cause, Entry, Excluded, TreeId, walk};
use backtrail_snapshot::{PathSet, RelPath, os};
use backtrail_store::Staging;

use super::{Backend, CopyRequest, DraftSeed, Likeness, MadeCopy};
use crate::locked::{Locked, Present, Sight};
use crate::provenance::Provenance;
use crate::{Checkpoint, Home, LeftAlone, LeftAloneKind, Phase, Result, Trigger, Workspace};

/// Names, as in `.gitignore`, the generated trees that should come along.
const INCLUDE_FILE: &str = ".worktreeinclude";

/// One root to be copied.
pub struct Copying<'a> {
    pub source: &'a Workspace,
    pub copy: &'a Workspace,
    pub objects: &'a Staging<'a>,
    pub backend: &'a dyn Backend,
    pub seed: DraftSeed,
    pub with_generated: bool,
}

/// A root that has been copied and scanned. Nothing of the copy is recorded yet but its stat cache.
pub struct CopiedRoot {
    /// The source when it was copied.
    pub origin: Checkpoint,
    pub scanned: Scanned,
    pub mechanism: String,
    pub left_out: Vec<LeftAlone>,
    /// The generated folders of the source, copied or not.
    pub generated: Vec<RelPath>,
}

/// What a tree names but does not hold.
#[derive(Default)]
pub struct Landmarks {
    /// By their top folders, outer ones first.
    pub repositories: Vec<(RelPath, Repository)>,
    pub exclusions: Vec<(RelPath, Excluded)>,
}

impl Landmarks {
    pub fn of(objects: &Staging<'_>, tree: TreeId) -> Result<Self> {
        let mut found = Self::default();
        walk(objects, tree, &RelPath::root(), &mut |path, entry| {
            match entry {
                Entry::Repository(state) => {
                    found.repositories.extend(path.split().map(|(top, _)| (top, (**state).clone())))
                }
                Entry::Excluded(excluded) => found.exclusions.push((path.clone(), *excluded)),
                _ => {}
            }
            !entry.totals().is_all_stored()
        })?;
        found.repositories.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(found)
    }
}

impl Copying<'_> {
    pub fn run(&self) -> Result<CopiedRoot> {
        let root = self.copy.root();
        if self.seed == DraftSeed::Fresh {
            let origin = self.record_source(&self.source.lock()?, os::now())?.checkpoint;
            self.source.create_folder_as_private(root)?;
            return Ok(CopiedRoot {
                origin,
                scanned: self.scan(None, Scope::Everything)?,
                mechanism: "empty-folder".into(),
                left_out: Vec::new(),
                generated: Vec::new(),
            });
        }
        let (present, snapshot, rows) = if self.backend.likeness() == Likeness::Snapshot {
            self.take_snapshot().map(|(present, made)| (present, Some(made), None))?
        } else {
            let locked = self.source.lock()?;
            (self.record_source(&locked, os::now())?, None, Some(self.source.cache().load()?))
        };
        let origin = present.checkpoint;

        let landmarks = Landmarks::of(self.objects, origin.tree)?;
        let mut left_out = self.left_out(&landmarks);
        let made =
            snapshot.map_or_else(|| self.fork(&left_out.iter().map(|left| &left.path).collect()), Ok)?;
        // A backend may have brought along what must not be there, such as a worktree that leads into trunk's Git.
        left_out.iter().try_for_each(|left| remove_all(&left.path.under(root)))?;
        left_out.extend(
            made.copied
                .missed
                .iter()
                .map(|path| LeftAlone::new(LeftAloneKind::Excluded, path.clone(), "it could not be copied")),
        );
        let stamps = rows.is_some().then_some(&made.copied.stamps[..]);
        self.isolate(&landmarks, &made, stamps)?;

        let mut doubtful = match rows.zip(stamps) {
            Some((rows, stamps)) => {
                let (edits, doubtful) = Seed::new(&rows, stamps).into_edits();
                self.copy.project.write_unsynced(|_| Ok(self.copy.cache().edit(&edits)?))?;
                doubtful
            }
            None => PathSet::from_iter(present.unsettled),
        };
        doubtful.extend(
            left_out
                .iter()
                .map(|left| left.path.clone())
                .chain((self.seed == DraftSeed::Clean).then(RelPath::root)),
        );
        let scanned = self.scan(Some(origin.tree), Scope::Changed(&doubtful))?;
        let generated = landmarks
            .exclusions
            .into_iter()
            .filter(|(_, excluded)| excluded.folder && excluded.cause == Cause::Generated);
        Ok(CopiedRoot {
            origin,
            scanned,
            mechanism: made.mechanism().into(),
            left_out,
            generated: generated.map(|found| found.0).collect(),
        })
    }

    fn record_source(&self, locked: &Locked<'_>, settled_by: i64) -> Result<Present> {
        let provenance = Provenance::new(self.source.run().id, Trigger::Fork, Phase::Standalone);
        let present = locked.observe_as_of(self.objects, Sight::Watched, provenance, settled_by)?;
        locked.commit(self.objects, &present, self.source.project.settings().quotas()).map(|()| present)
    }

    /// What has held still since before the snapshot is known to be in it as a scan after it sees it.
    fn take_snapshot(&self) -> Result<(Present, MadeCopy)> {
        thread::scope(|scope| {
            let (locked, moment) = (self.source.lock()?, os::now());
            let made = self.fork(PathSet::nothing())?;
            // This waits for the disk, and so runs beside the scan. Should it fail, recording the draft does it again.
            thread::Builder::new().spawn_scoped(scope, || self.copy.register()).ok();
            let present = self.record_source(&locked, moment)?;
            // It keeps every stat, so the source's rows hold as they are.
            self.copy
                .project
                .write_unsynced(|_| Ok(self.copy.cache().borrow_from(self.source.cache())?))?;
            Ok((present, made))
        })
    }

    fn fork(&self, except: &PathSet) -> Result<MadeCopy> {
        self.backend.fork(&CopyRequest {
            source: self.source.root(),
            destination: self.copy.root(),
            except,
            progress: self.copy.home().progress(),
        })
    }

    pub fn scan(&self, previous: Option<TreeId>, scope: Scope<'_>) -> Result<Scanned> {
        let policy = self.copy.policy();
        Ok(Scan {
            cache: Some(self.copy.cache()),
            previous,
            scope,
            ..self.copy.plain_scan(self.objects, &policy)
        }
        .run()?)
    }

    fn left_out(&self, landmarks: &Landmarks) -> Vec<LeftAlone> {
        let takes_generated = self.with_generated || self.backend.likeness() != Likeness::Bytes;
        let included = Included::read(self.source.root());
        let is_left_out = |(path, excluded): &&(RelPath, Excluded)| match excluded.cause {
            Cause::Generated => !takes_generated && !included.names(path, excluded.folder),
            Cause::MountPoint
            | Cause::OwnStore
            | Cause::OtherWorktree
            | Cause::GitFolder
            | Cause::Special
            | Cause::BrokenRepository => true,
            _ => false,
        };
        let note = |(path, excluded): &(RelPath, Excluded)| {
            LeftAlone::new(LeftAloneKind::Excluded, path.clone(), excluded.cause.reason())
        };
        landmarks.exclusions.iter().filter(is_left_out).map(note).collect()
    }

    /// Gives each repository its own Git directory, and with `stamps`, an index that knows the new files.
    fn isolate(
        &self,
        landmarks: &Landmarks,
        made: &MadeCopy,
        stamps: Option<&[[os::Stat; 2]]>,
    ) -> Result<()> {
        let (home, root) = (self.copy.home(), self.copy.root());
        let sharing =
            if self.backend.likeness() == Likeness::Bytes { Sharing::Nothing } else { Sharing::Blocks };
        let copier = Copier { sharing, progress: home.progress() };
        let mut isolation = Isolation::new(home.environment(), copier, self.source.root(), root);
        // The scan knows those that a backend has not told of, and the backend those in folders that no scan walks.
        let tops: BTreeSet<_> =
            landmarks.repositories.iter().map(|found| &found.0).chain(&made.copied.repositories).collect();
        tops.into_iter().try_for_each(|top| isolation.isolate(top))?;
        let tops = landmarks.repositories.iter().map(|(top, state)| (top.under(root), state.hash));
        stamps.map_or(Ok(()), |stamps| Index::restamp(tops, stamps))?;
        for (top, state) in landmarks.repositories.iter().filter(|_| self.seed == DraftSeed::Clean) {
            let top = top.under(root);
            if state.head.commit.is_some() && top.join(".git").exists() {
                let git = Git::new(home.environment(), &top).only_here();
                git.run(&["reset", "--hard", "--quiet", "--no-recurse-submodules"])?;
                git.run(&["clean", "-ffdq"])?;
            }
        }
        Ok(())
    }
}

/// Copies a root that never lands, and so is never scanned.
pub fn copy_plainly(home: &Home, backend: &dyn Backend, source: &Path, destination: &Path) -> Result<()> {
    let progress = home.progress();
    let made = backend.fork(&CopyRequest { source, destination, except: PathSet::nothing(), progress })?;
    let mut isolation = Isolation::new(
        home.environment(),
        Copier { sharing: Sharing::Nothing, progress },
        source,
        destination,
    );
    let tops: BTreeSet<_> = made.copied.repositories.into_iter().chain([RelPath::root()]).collect();
    Ok(tops.iter().try_for_each(|top| isolation.isolate(top))?)
}

/// The patterns of [`INCLUDE_FILE`].
struct Included(Vec<u8>, Patterns);

impl Included {
    fn read(root: &Path) -> Self {
        let text = os::read_regular(&root.join(INCLUDE_FILE)).unwrap_or_default();
        let patterns = Patterns::parse(&text);
        Self(text, patterns)
    }

    /// Whether a pattern matches `path`, a folder above it, or something inside it.
    fn names(&self, path: &RelPath, folder: bool) -> bool {
        let above = std::iter::successors(path.split().map(|split| split.0), |inner| Some(inner.split()?.0));
        let mut verdicts = [(path.clone(), folder)].into_iter().chain(above.map(|path| (path, true)));
        let inside = [path.as_bytes(), b"/"].concat();
        let leads_inside = |line: &[u8]| line.strip_prefix(b"/").unwrap_or(line).starts_with(&inside);
        verdicts
            .find_map(|(path, folder)| {
                self.1.verdict(path.as_bytes(), folder, false).filter(|_| !path.is_root())
            })
            .unwrap_or_else(|| {
                self.0
                    .strip_prefix("\u{feff}".as_bytes())
                    .unwrap_or(&self.0)
                    .split(|&byte| byte == b'\n')
                    .any(leads_inside)
            })
    }
}
