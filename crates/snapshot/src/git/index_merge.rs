//! The three-way merge of index entries.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use gix_index::entry::{Flags, Mode, Stat};
use gix_index::extension::Tree;
use gix_index::{Entry, File, write};
use rustc_hash::FxHashSet;

use super::Index;
use super::index::meaning;

/// The entries to take from the wanted index, by path. No entries means that the path leaves the index.
pub struct EntryMerge<'a> {
    taken: BTreeMap<&'a [u8], &'a [Entry]>,
    /// Paths that were staged differently since the base.
    pub clashes: Vec<&'a [u8]>,
}

/// Carries the changes from `base` to `wanted` over to `live`, for the paths that `selected` accepts.
pub fn merge_entries<'a>(
    [base, wanted, live]: [&'a Index; 3],
    selected: impl Fn(&[u8]) -> bool,
    force: bool,
) -> EntryMerge<'a> {
    let mut merge = EntryMerge { taken: BTreeMap::new(), clashes: Vec::new() };
    let same = |a: &[Entry], b: &[Entry]| a.iter().map(meaning).eq(b.iter().map(meaning));
    let mut rests = [base, wanted, live].map(|index| index.by_path().peekable());
    while let Some(path) = rests.iter_mut().filter_map(|rest| Some(rest.peek()?.0)).min() {
        let [base, wanted, live] =
            rests.each_mut().map(|rest| rest.next_if(|next| next.0 == path).map_or(&[][..], |next| next.1));
        if same(base, wanted) || same(live, wanted) || !selected(path) {
            continue;
        }
        if force || same(live, base) {
            merge.taken.insert(path, wanted);
        } else {
            merge.clashes.push(path);
        }
    }
    merge.drop_folder_clashes(live);
    merge
}

impl EntryMerge<'_> {
    pub fn is_empty(&self) -> bool {
        self.taken.is_empty()
    }

    /// Git cannot hold `a` and `a/b` at once, so an entry that would meet one that stays is a clash.
    fn drop_folder_clashes(&mut self, live: &Index) {
        let stays = |path: &[u8]| !self.taken.contains_key(path);
        let blocked = |path: &[u8]| {
            let mut above = path.find_iter("/").flat_map(|slash| [&path[..slash], &path[..=slash]]);
            let folder = [path.strip_suffix(b"/").unwrap_or(path), b"/"].concat();
            let below = live.0.prefixed_entries(folder.as_bstr()).unwrap_or_default();
            above.any(|folder| live.tracks(folder) && stays(folder))
                || below.iter().any(|entry| stays(entry.path(&live.0)))
        };
        let resolved = |entries: &[Entry]| entries.iter().any(|entry| entry.stage_raw() == 0);
        let clashes: Vec<_> = self
            .taken
            .iter()
            .filter(|(path, entries)| resolved(entries) && blocked(path))
            .map(|(path, _)| *path)
            .collect();
        for path in clashes {
            self.taken.remove(path);
            self.clashes.push(path);
        }
    }

    /// The objects, in hexadecimal, that the taken entries name.
    pub fn objects(&self) -> Vec<String> {
        let needs_object =
            |entry: &&Entry| entry.mode != Mode::COMMIT && !entry.flags.contains(Flags::INTENT_TO_ADD);
        self.taken
            .values()
            .copied()
            .flatten()
            .filter(needs_object)
            .map(|entry| entry.id.to_string())
            .collect()
    }

    /// Makes the changes to `live`, and returns the result with its bytes.
    pub fn apply(&self, live: &Index, wanted: &Index) -> (Index, Vec<u8>) {
        // Only a sparse index may hold folder entries, and only its state carries that mark.
        let mut state = if wanted.0.is_sparse() { wanted.0.clone() } else { live.0.clone() };
        state.remove_entries(|_, _, _| true);
        let kept = live.by_path().filter(|(path, _)| !self.taken.contains_key(path));
        for (path, entries) in kept {
            for entry in entries {
                state.dangerously_push_entry(entry.stat, entry.id, entry.flags, entry.mode, path.as_bstr());
            }
        }
        for (path, entries) in &self.taken {
            for entry in *entries {
                // Without stat data Git compares the content, so it cannot mistake a changed file for clean.
                state.dangerously_push_entry(
                    Stat::default(),
                    entry.id,
                    entry.flags,
                    entry.mode,
                    path.as_bstr(),
                );
            }
        }
        state.sort_entries();
        Index(state).with_bytes(false)
    }
}

impl Index {
    /// The index with its bytes. Git's cache of trees stays valid only with `same_entries`.
    pub(crate) fn with_bytes(self, same_entries: bool) -> (Self, Vec<u8>) {
        let file = File::from_state(self.0, "index");
        let mut bytes = Vec::new();
        let extensions = write::Extensions::Given {
            tree_cache: same_entries,
            untracked_cache: false,
            resolve_undo: false,
            end_of_index_entry: false,
        };
        let options = write::Options { extensions, skip_hash: false };
        file.write_to(&mut bytes, options).expect("writing to memory cannot fail");
        (Self(file.into()), bytes)
    }

    /// The tree objects, in hexadecimal, that this index's cache names and `other`'s does not.
    pub(crate) fn cached_trees_beyond(&self, other: &Self) -> Vec<String> {
        fn gather(tree: &Tree, ids: &mut FxHashSet<gix_hash::ObjectId>) {
            ids.extend(tree.num_entries.map(|_| tree.id));
            tree.children.iter().for_each(|child| gather(child, ids));
        }
        let [ours, theirs] = [self, other].map(|index| {
            let mut ids = FxHashSet::default();
            index.0.tree().inspect(|tree| gather(tree, &mut ids));
            ids
        });
        ours.difference(&theirs).map(ToString::to_string).collect()
    }
}
