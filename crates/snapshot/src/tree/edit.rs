use std::collections::BTreeMap;

use backtrail_store::Staging;

use super::{Entry, Folder, Node, Tree, TreeId};
use crate::{RelPath, Result};

/// The mode of a folder that an edit has to invent.
const NEW_FOLDER_MODE: u16 = 0o755;

type Edit<'a> = (&'a [&'a [u8]], &'a Option<Entry>);

/// The tree that results from setting each path to its entry, or removing it.
pub fn edit(objects: &Staging<'_>, tree: TreeId, edits: &[(RelPath, Option<Entry>)]) -> Result<Tree> {
    let names: Vec<Vec<&[u8]>> = edits.iter().map(|(path, _)| path.names().collect()).collect();
    let edits = names.iter().zip(edits).map(|(names, (_, entry))| (names.as_slice(), entry)).collect();
    edit_node(objects, Node::load(objects, tree)?, edits)
}

fn edit_node(objects: &Staging<'_>, mut node: Node, edits: Vec<Edit<'_>>) -> Result<Tree> {
    let mut deeper: BTreeMap<&[u8], Vec<Edit<'_>>> = BTreeMap::new();
    for (names, entry) in edits {
        match names {
            [] => {}
            [name] => node.set(name, entry.clone()),
            [name, rest @ ..] => deeper.entry(name).or_default().push((rest, entry)),
        }
    }
    for (name, edits) in deeper {
        let existing = node.get(name).and_then(Entry::as_folder).copied();
        if existing.is_some() || edits.iter().any(|(_, entry)| entry.is_some()) {
            let tree = edit_node(objects, Node::inside(objects, node.get(name))?, edits)?;
            let (mode, ignored) =
                existing.map_or((NEW_FOLDER_MODE, false), |folder| (folder.mode, folder.ignored));
            node.set(name, Some(Entry::Folder(Folder { tree, mode, ignored })));
        }
    }
    node.save(objects)
}
