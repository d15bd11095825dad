use std::iter::Sum;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use backtrail_store::{ObjectId, Staging};
use bstr::ByteSlice;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize, Serializer};

use super::Entry;
use crate::Result;
use crate::git::DOT_GIT;
use crate::path::is_valid_name;

/// The name of a folder's node, and so of everything under that folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct TreeId(pub ObjectId);

/// Sums over a tree, kept beside its name so that they never need a walk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    /// Stored files and links.
    pub files: u64,
    /// Their bytes.
    pub bytes: u64,
    /// Their lines of text.
    pub lines: u64,
    /// Exclusions.
    pub excluded: u64,
    /// Git repositories.
    pub repositories: u64,
    /// Secrets, stored or not.
    pub secrets: u64,
    /// Links whose target is an absolute path.
    pub absolute_links: u64,
}

/// A tree's name with its totals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tree {
    /// Its name.
    pub id: TreeId,
    /// Its totals.
    pub totals: Totals,
}

/// One folder's entries, sorted by the bytes of their names.
#[derive(Clone, Debug, Default)]
pub struct Node(Arc<Entries>);

#[derive(Clone, Debug, Default)]
struct Entries {
    /// One after another, which spares an allocation for each.
    names: Vec<u8>,
    /// Each with the place of its name.
    entries: Vec<(Range<u32>, Entry)>,
}

/// What a file's entry and its name usually take up when stored.
const USUAL_ENTRY_BYTES: usize = 68;
const USUAL_NAME_BYTES: usize = 16;

impl Entries {
    fn name(&self, place: &Range<u32>) -> &[u8] {
        &self.names[place.start as usize..place.end as usize]
    }

    fn with_capacity(count: usize) -> Self {
        Self { names: Vec::with_capacity(count * USUAL_NAME_BYTES), entries: Vec::with_capacity(count) }
    }

    fn add_name(&mut self, name: &[u8]) -> Range<u32> {
        let start = self.names.len() as u32;
        self.names.extend_from_slice(name);
        start..self.names.len() as u32
    }

    #[inline]
    fn push(&mut self, name: &[u8], entry: Entry) {
        let place = self.add_name(name);
        self.entries.push((place, entry));
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl Eq for Node {}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter().map(|(name, entry)| (name.as_bstr(), entry)))
    }
}

impl Totals {
    /// Whether there is neither an exclusion nor a repository.
    pub fn is_all_stored(self) -> bool {
        self.excluded == 0 && self.repositories == 0
    }
}

impl TreeId {
    /// The tree that holds nothing. It can be loaded without ever having been stored.
    pub fn empty() -> Self {
        static EMPTY: LazyLock<ObjectId> = LazyLock::new(|| ObjectId::of(&Node::default().encode()));
        Self(*EMPTY)
    }
}

impl Node {
    /// An empty node, with room for this many entries.
    pub(crate) fn with_capacity(count: usize) -> Self {
        Self(Arc::new(Entries::with_capacity(count)))
    }

    /// The node of `entries`, which come in the order of their names.
    pub(crate) fn of_sorted<'a>(entries: impl ExactSizeIterator<Item = (&'a [u8], Entry)>) -> Self {
        let mut own = Entries::with_capacity(entries.len());
        entries.for_each(|(name, entry)| own.push(name, entry));
        Self(Arc::new(own))
    }

    /// Reads a node, refusing any whose names could lead a writer astray.
    pub fn load(objects: &Staging<'_>, id: TreeId) -> Result<Self> {
        if id == TreeId::empty() {
            return Ok(Self::default());
        }
        Ok(Self::clone(&*objects.read_as(id.0, Self::decode)?))
    }

    /// The node of `entry` if it is a folder, else an empty one.
    pub fn inside(objects: &Staging<'_>, entry: Option<&Entry>) -> Result<Self> {
        entry
            .and_then(Entry::as_folder)
            .map_or(Ok(Self::default()), |folder| Self::load(objects, folder.tree.id))
    }

    /// Parses a node's stored form.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = postcard::Deserializer::from_bytes(bytes);
        let count = usize::deserialize(&mut input).ok()?;
        let mut own = Entries::with_capacity(count.min(bytes.len() / USUAL_NAME_BYTES));
        for _ in 0..count {
            let (name, entry) = Deserialize::deserialize(&mut input).ok()?;
            own.push(name, entry);
        }
        let node = Self(Arc::new(own));
        let fits = |(name, entry): (&[u8], &Entry)| match entry {
            Entry::Excluded(_) => is_valid_name(name),
            Entry::Repository(repository) => name == DOT_GIT && repository.is_well_formed(),
            _ => is_valid_name(name) && name != DOT_GIT,
        };
        (input.finalize().ok()?.is_empty()
            && node.iter().is_sorted_by(|a, b| a.0 < b.0)
            && node.iter().all(fits))
        .then_some(node)
    }

    /// The node's stored form.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.len() * USUAL_ENTRY_BYTES);
        postcard::to_extend(self, &mut bytes).expect("every part of a node has a known length");
        bytes
    }

    /// Stages the node.
    pub fn save(&self, objects: &Staging<'_>) -> Result<Tree> {
        let bytes = self.encode();
        let id = ObjectId::of(&bytes);
        objects.put_named(id, &bytes, self.len())?;
        objects.remember(id, bytes.len(), Arc::new(self.clone()));
        Ok(Tree { id: TreeId(id), totals: self.totals() })
    }

    /// The sums over everything under this folder.
    pub fn totals(&self) -> Totals {
        self.iter().map(|(_, entry)| entry.totals()).sum()
    }

    /// The entry with this name.
    pub fn get(&self, name: &[u8]) -> Option<&Entry> {
        self.position(name).ok().map(|position| &self.0.entries[position].1)
    }

    /// Replaces, adds or removes one entry.
    pub fn set(&mut self, name: &[u8], entry: Option<Entry>) {
        let (position, own) = (self.position(name), Arc::make_mut(&mut self.0));
        match (position, entry) {
            (Ok(position), Some(entry)) => own.entries[position].1 = entry,
            (Ok(position), None) => drop(own.entries.remove(position)),
            (Err(position), Some(entry)) => {
                let place = own.add_name(name);
                own.entries.insert(position, (place, entry));
            }
            (Err(_), None) => {}
        }
    }

    fn position(&self, name: &[u8]) -> std::result::Result<usize, usize> {
        self.0.entries.binary_search_by(|(place, _)| self.0.name(place).cmp(name))
    }

    /// The entries, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &Entry)> {
        self.0.entries.iter().map(|(place, entry)| (self.0.name(place), entry))
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.0.entries.len()
    }

    /// Whether the folder is empty.
    pub fn is_empty(&self) -> bool {
        self.0.entries.is_empty()
    }

    /// Adds an entry whose name sorts after all the others.
    pub(crate) fn push(&mut self, name: &[u8], entry: Entry) {
        debug_assert_eq!(self.position(name), Err(self.len()));
        Arc::make_mut(&mut self.0).push(name, entry);
    }
}

/// Every name in any of `nodes`, in order, with its entry in each.
pub(crate) fn align<const N: usize>(nodes: [&Node; N]) -> impl Iterator<Item = (&[u8], [Option<&Entry>; N])> {
    let mut rests = nodes.map(|node| node.iter().peekable());
    std::iter::from_fn(move || {
        let heads = rests.each_mut().map(|rest| rest.peek().map(|next| next.0));
        // Versions of one folder mostly have the same names, which is quicker to see than their order.
        if let Some(name) = heads[0].filter(|_| heads[1..].iter().all(|head| *head == heads[0])) {
            return Some((name, rests.each_mut().map(|rest| rest.next().map(|next| next.1))));
        }
        let name = heads.into_iter().flatten().min()?;
        Some((name, rests.each_mut().map(|rest| rest.next_if(|next| next.0 == name).map(|next| next.1))))
    })
}

impl Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            files: sum.files.saturating_add(part.files),
            bytes: sum.bytes.saturating_add(part.bytes),
            lines: sum.lines.saturating_add(part.lines),
            excluded: sum.excluded.saturating_add(part.excluded),
            repositories: sum.repositories.saturating_add(part.repositories),
            secrets: sum.secrets.saturating_add(part.secrets),
            absolute_links: sum.absolute_links.saturating_add(part.absolute_links),
        })
    }
}
