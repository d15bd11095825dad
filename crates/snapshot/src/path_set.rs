use std::borrow::Borrow;
use std::collections::BTreeMap;

use crate::RelPath;

/// Paths, each standing for itself and all that lies under it, arranged for walking beside a tree.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PathSet {
    whole: bool,
    children: BTreeMap<Vec<u8>, PathSet>,
}

static EVERYTHING: PathSet = PathSet { whole: true, children: BTreeMap::new() };
static NOTHING: PathSet = PathSet { whole: false, children: BTreeMap::new() };

impl PathSet {
    /// The set that covers every path.
    pub fn everything() -> &'static Self {
        &EVERYTHING
    }

    /// The set that covers no path.
    pub fn nothing() -> &'static Self {
        &NOTHING
    }

    /// A user's filter, in which no paths means no filter.
    pub fn filter(paths: &[RelPath]) -> Self {
        if paths.is_empty() { EVERYTHING.clone() } else { paths.iter().collect() }
    }

    /// Adds `path` and all under it.
    pub fn insert(&mut self, path: &RelPath) {
        let mut node = self;
        for name in path.names() {
            if node.whole {
                return;
            }
            node = node.children.entry(name.to_vec()).or_default();
        }
        *node = EVERYTHING.clone();
    }

    /// Whether everything from here down is in the set.
    pub fn is_everything(&self) -> bool {
        self.whole
    }

    /// Whether nothing from here down is in the set.
    pub fn is_empty(&self) -> bool {
        !self.whole && self.children.is_empty()
    }

    /// The part of the set from `name` down.
    pub fn child(&self, name: &[u8]) -> &Self {
        if self.whole { self } else { self.children.get(name).unwrap_or(&NOTHING) }
    }

    /// The names that lead further into the set; none if it is everything.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.children.keys().map(Vec::as_slice)
    }

    /// The part of the set from `path` down.
    pub fn at(&self, path: &RelPath) -> &Self {
        path.names().fold(self, Self::child)
    }

    /// Whether `path`, with `/` between its names, is in the set.
    pub fn covers(&self, path: &[u8]) -> bool {
        path.split(|&byte| byte == b'/').fold(self, Self::child).whole
    }

    /// The paths that both sets cover.
    pub fn intersection(&self, other: &Self) -> Self {
        if self.whole || other.whole {
            return if self.whole { other.clone() } else { self.clone() };
        }
        let shared =
            self.children.iter().map(|(name, set)| (name.clone(), set.intersection(other.child(name))));
        Self { whole: false, children: shared.filter(|(_, set)| !set.is_empty()).collect() }
    }

    /// The fewest paths that stand for the set.
    pub fn paths(&self) -> Vec<RelPath> {
        let mut paths = Vec::new();
        self.gather(RelPath::root(), &mut paths, Self::is_everything);
        paths
    }

    /// The folders that lead to those paths.
    pub(crate) fn folders(&self) -> Vec<RelPath> {
        let mut folders = Vec::new();
        self.gather(RelPath::root(), &mut folders, |set| !set.children.is_empty());
        folders
    }

    fn gather(&self, here: RelPath, paths: &mut Vec<RelPath>, wanted: fn(&Self) -> bool) {
        self.children.iter().for_each(|(name, set)| set.gather(here.join(name), paths, wanted));
        if wanted(self) {
            paths.push(here);
        }
    }

    /// The number of [`PathSet::paths`].
    pub(crate) fn count(&self) -> usize {
        self.children.values().map(Self::count).sum::<usize>() + usize::from(self.whole)
    }
}

impl<P: Borrow<RelPath>> Extend<P> for PathSet {
    fn extend<I: IntoIterator<Item = P>>(&mut self, paths: I) {
        paths.into_iter().for_each(|path| self.insert(path.borrow()));
    }
}

impl<P: Borrow<RelPath>> FromIterator<P> for PathSet {
    fn from_iter<I: IntoIterator<Item = P>>(paths: I) -> Self {
        let mut set = Self::default();
        set.extend(paths);
        set
    }
}
