use backtrail_store::Staging;

use super::{Entry, Excluded, Node, TreeId};
use crate::{RelPath, Result};

/// What a tree knows of one path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Lookup {
    /// It is there.
    Present(Entry),
    /// It is known not to exist.
    Absent,
    /// It is excluded, or lies under the exclusion at this path.
    Unknown(RelPath, Excluded),
}

impl Lookup {
    /// The entry, if the path is present.
    pub fn present(self) -> Option<Entry> {
        if let Self::Present(entry) = self { Some(entry) } else { None }
    }
}

/// Finds `path`, which must not be the root.
pub fn lookup(objects: &Staging<'_>, tree: TreeId, path: &RelPath) -> Result<Lookup> {
    let mut node = Node::load(objects, tree)?;
    let mut here = RelPath::root();
    for name in path.names() {
        here = here.join(name);
        match node.get(name) {
            Some(Entry::Excluded(excluded)) => return Ok(Lookup::Unknown(here, *excluded)),
            Some(entry) if here == *path => return Ok(Lookup::Present(entry.clone())),
            entry => node = Node::inside(objects, entry).map_err(|error| error.at(&here))?,
        }
    }
    Ok(Lookup::Absent)
}

/// Visits the entries under `folder`, whose node is `tree`, in order. A folder is entered if `visit` says so.
pub fn walk(
    objects: &Staging<'_>,
    tree: TreeId,
    folder: &RelPath,
    visit: &mut dyn FnMut(&RelPath, &Entry) -> bool,
) -> Result<()> {
    for (name, entry) in Node::load(objects, tree).map_err(|error| error.at(folder))?.iter() {
        let path = folder.join(name);
        if let (true, Entry::Folder(inner)) = (visit(&path, entry), entry) {
            walk(objects, inner.tree.id, &path, visit)?;
        }
    }
    Ok(())
}
