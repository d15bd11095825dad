use backtrail_store::Staging;

use crate::tree::{Entry, Node, TreeId, align};
use crate::{PathSet, RelPath, Result};

/// One path that two trees disagree on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Where.
    pub path: RelPath,
    /// What the first tree holds.
    pub old: Option<Entry>,
    /// What the second holds.
    pub new: Option<Entry>,
}

impl Difference {
    /// Whether a folder stays and only changes its mode.
    pub fn is_folder_mode(&self) -> bool {
        matches!((&self.old, &self.new), (Some(Entry::Folder(_)), Some(Entry::Folder(_))))
    }

    /// Whether this is about a `.git`.
    pub fn is_repository(&self) -> bool {
        self.sides().any(|entry| entry.as_repository().is_some())
    }

    /// The entries that there are, the old one first.
    pub fn sides(&self) -> impl Iterator<Item = &Entry> {
        self.old.iter().chain(&self.new)
    }
}

/// The differences within `paths`, parents first. A folder that only one side holds is a single difference.
/// Two folders are a difference only if their modes differ; equal subtrees are never read.
pub fn differences(
    objects: &Staging<'_>,
    old: TreeId,
    new: TreeId,
    paths: &PathSet,
) -> Result<Vec<Difference>> {
    Walk::new(objects).run(old, new, paths)
}

/// Those [`differences`] in which a side is, or holds, an exclusion or a repository.
pub fn unstored_differences(
    objects: &Staging<'_>,
    old: TreeId,
    new: TreeId,
    paths: &PathSet,
) -> Result<Vec<Difference>> {
    Walk { matters: |entry| !entry.totals().is_all_stored(), ..Walk::new(objects) }.run(old, new, paths)
}

/// Like [`differences`], but a folder that only one side holds is listed by what is in it, unless it is empty.
pub fn leaf_differences(
    objects: &Staging<'_>,
    old: TreeId,
    new: TreeId,
    paths: &PathSet,
) -> Result<Vec<Difference>> {
    Walk { open_folders: true, ..Walk::new(objects) }.run(old, new, paths)
}

/// The paths whose content differs, leaving aside folders that only change their mode.
pub fn changed_paths(objects: &Staging<'_>, old: TreeId, new: TreeId) -> Result<PathSet> {
    let found = differences(objects, old, new, PathSet::everything())?;
    Ok(found.iter().filter(|found| !found.is_folder_mode()).map(|found| &found.path).collect())
}

struct Walk<'a> {
    objects: &'a Staging<'a>,
    open_folders: bool,
    matters: fn(&Entry) -> bool,
    found: Vec<Difference>,
}

impl<'a> Walk<'a> {
    fn new(objects: &'a Staging<'a>) -> Self {
        Self { objects, open_folders: false, matters: |_| true, found: Vec::new() }
    }

    fn run(mut self, old: TreeId, new: TreeId, paths: &PathSet) -> Result<Vec<Difference>> {
        self.folder(&RelPath::root(), Some(old), Some(new), paths)?;
        Ok(self.found)
    }

    fn folder(
        &mut self,
        folder: &RelPath,
        old: Option<TreeId>,
        new: Option<TreeId>,
        paths: &PathSet,
    ) -> Result<()> {
        if old == new {
            return Ok(());
        }
        let load = |id: Option<TreeId>| id.map_or(Ok(Node::default()), |id| Node::load(self.objects, id));
        let (old, new) =
            (load(old).map_err(|error| error.at(folder))?, load(new).map_err(|error| error.at(folder))?);
        for (name, [old, new]) in align([&old, &new]) {
            let same = old.zip(new).is_some_and(|(old, new)| old.looks_like(new));
            if !same && old.into_iter().chain(new).any(self.matters) && !paths.child(name).is_empty() {
                self.entry(folder.join(name), [old, new], paths.child(name))?;
            }
        }
        Ok(())
    }

    fn entry(&mut self, path: RelPath, sides: [Option<&Entry>; 2], paths: &PathSet) -> Result<()> {
        let folders = sides.map(|side| side.and_then(Entry::as_folder));
        let unknown = sides.iter().flatten().any(|entry| entry.as_excluded().is_some());
        let (shown, enter) = match folders {
            [Some(old), Some(new)] => (if old.mode == new.mode { [None, None] } else { sides }, true),
            // What lies under an exclusion cannot be called new or gone.
            _ if unknown => (sides, false),
            _ if self.open_folders || !paths.is_everything() => {
                let is_bare =
                    |entry: &&Entry| entry.as_folder().is_none_or(|folder| folder.tree.id == TreeId::empty());
                (sides.map(|side| side.filter(is_bare)), true)
            }
            _ => (sides, false),
        };
        if shown != [None, None] && (paths.is_everything() || unknown) {
            self.found.push(Difference {
                path: path.clone(),
                old: shown[0].cloned(),
                new: shown[1].cloned(),
            });
        }
        let [old, new] = folders.map(|folder| folder.map(|folder| folder.tree.id));
        if enter { self.folder(&path, old, new, paths) } else { Ok(()) }
    }
}
