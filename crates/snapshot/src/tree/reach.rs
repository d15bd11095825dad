//! Which objects a tree needs, and which of its paths suffer when some are lost.

use std::rc::Rc;

use backtrail_store::{Inventory, ObjectId, Staging, Weight};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Entry, Node, TreeId};
use crate::{RelPath, Result};

/// The objects that an entry names itself, leaving aside the nodes of folders.
fn contents(entry: &Entry) -> Vec<ObjectId> {
    match entry {
        Entry::File(file) => vec![file.content],
        Entry::Repository(repository) => repository.index.iter().flat_map(|index| index.objects()).collect(),
        Entry::Folder(_) | Entry::Link(_) | Entry::Excluded(_) => Vec::new(),
    }
}

/// Gathers the objects that trees need. A subtree that is shared is read once.
#[derive(Clone)]
pub struct Marker<'a> {
    objects: &'a Staging<'a>,
    inventory: &'a Inventory,
    /// The same bytes may be both a node and a file, and only as a node do they lead on.
    opened: FxHashSet<ObjectId>,
    marked: FxHashSet<ObjectId>,
}

impl<'a> Marker<'a> {
    /// With nothing marked.
    pub fn new(objects: &'a Staging<'a>, inventory: &'a Inventory) -> Self {
        Self { objects, inventory, opened: FxHashSet::default(), marked: FxHashSet::default() }
    }

    /// Marks all that `tree` needs, and returns the weight of what was not marked yet.
    pub fn mark(&mut self, tree: TreeId) -> Result<Weight> {
        let mut weight = Weight::default();
        let mut waiting = vec![tree];
        while let Some(tree) = waiting.pop() {
            if self.opened.insert(tree.0) {
                self.mark_object(tree.0, &mut weight);
                for (_, entry) in Node::load(self.objects, tree)?.iter() {
                    waiting.extend(entry.as_folder().map(|folder| folder.tree.id));
                    contents(entry).into_iter().for_each(|id| self.mark_object(id, &mut weight));
                }
            }
        }
        Ok(weight)
    }

    fn mark_object(&mut self, id: ObjectId, weight: &mut Weight) {
        for &part in self.inventory.chunks(id).iter().chain([&id]) {
            if self.marked.insert(part) {
                *weight += self.inventory.weight(part).unwrap_or_default();
            }
        }
    }

    /// Whether a marked tree needs the object.
    pub fn needs(&self, id: ObjectId) -> bool {
        self.marked.contains(&id)
    }
}

/// Finds the paths whose objects are lost. A subtree that is shared is read once.
pub struct Damage<'a> {
    objects: &'a Staging<'a>,
    is_sound: &'a dyn Fn(ObjectId) -> bool,
    found: FxHashMap<TreeId, Rc<Vec<RelPath>>>,
}

impl<'a> Damage<'a> {
    /// The most paths that are listed for one folder.
    pub const MOST_PATHS: usize = 100;

    /// `is_sound` says whether an object reads back.
    pub fn new(objects: &'a Staging<'a>, is_sound: &'a dyn Fn(ObjectId) -> bool) -> Self {
        Self { objects, is_sound, found: FxHashMap::default() }
    }

    /// The paths of `tree` that cannot be restored. A folder whose node is lost stands for all in it.
    pub fn paths(&mut self, tree: TreeId) -> Result<Rc<Vec<RelPath>>> {
        if let Some(paths) = self.found.get(&tree) {
            return Ok(paths.clone());
        }
        let mut paths = Vec::new();
        match Node::load(self.objects, tree) {
            Err(error) if error.is_lost_object() => paths.push(RelPath::root()),
            node => {
                for (name, entry) in node?.iter() {
                    let here = || RelPath::root().join(name);
                    if let Entry::Folder(folder) = entry {
                        paths.extend(self.paths(folder.tree.id)?.iter().map(|inner| here().join_path(inner)));
                    } else if !contents(entry).into_iter().all(self.is_sound) {
                        paths.push(here());
                    }
                }
            }
        }
        paths.truncate(Self::MOST_PATHS);
        Ok(self.found.entry(tree).or_insert(Rc::new(paths)).clone())
    }
}
