use std::collections::BTreeMap;

use backtrail_store::Staging;

use super::{Entry, Folder, Node, Tree, TreeId, align};
use crate::{PathSet, RelPath, Result};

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

/// `tree`, with what `donor` has within `paths` and outside `except`.
pub fn graft(
    objects: &Staging<'_>,
    tree: TreeId,
    donor: TreeId,
    paths: &PathSet,
    except: &PathSet,
) -> Result<TreeId> {
    let nodes = [Node::load(objects, tree)?, Node::load(objects, donor)?];
    Ok(graft_node(objects, nodes.each_ref(), paths, except)?.save(objects)?.id)
}

fn graft_node(objects: &Staging<'_>, nodes: [&Node; 2], paths: &PathSet, except: &PathSet) -> Result<Node> {
    let mut result = Node::default();
    for (name, [own, given]) in align(nodes) {
        let (paths, except) = (paths.child(name), except.child(name));
        let model = if paths.is_everything() { [given, own] } else { [own, given] };
        let entry = match model.into_iter().flatten().find_map(Entry::as_folder) {
            _ if own == given || paths.is_empty() || except.is_everything() => own.cloned(),
            _ if paths.is_everything() && except.is_empty() => given.cloned(),
            None => own.cloned(),
            Some(folder) => {
                let inside = [Node::inside(objects, own)?, Node::inside(objects, given)?];
                match graft_node(objects, inside.each_ref(), paths, except)? {
                    node if node.is_empty() && model[0].and_then(Entry::as_folder).is_none() => {
                        model[0].cloned()
                    }
                    node => Some(Entry::Folder(Folder { tree: node.save(objects)?, ..*folder })),
                }
            }
        };
        entry.into_iter().for_each(|entry| result.push(name, entry));
    }
    Ok(result)
}
