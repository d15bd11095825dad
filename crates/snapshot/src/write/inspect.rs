//! Compares what is on disk with what a tree says, before and after it is displaced.

use std::time::Duration;

use backtrail_store::{ObjectId, Staging};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::{Swap, Writer};
use crate::error::IoContext;
use crate::os::{self, Dir, Kind, Stat, if_present};
use crate::plan::{Conflict, ConflictKind};
use crate::tree::{Damage, Entry, File, Node};
use crate::{Error, RelPath, Result, parallel};

/// How long one write waits, in all, for other programs to close its files.
const PATIENCE: Duration = Duration::from_millis(200);
const POLL: Duration = Duration::from_millis(1);

pub struct Inspector<'a> {
    objects: &'a Staging<'a>,
    /// The contents of files already read, by inode, size and modification time, which a rename keeps.
    known: Mutex<FxHashMap<(u64, u64, i64), ObjectId>>,
    patience: Mutex<Duration>,
    /// Whether a file may be displaced while another program writes to it. It is never deleted.
    pub displace_open_files: bool,
}

/// What a look at one file showed.
pub enum Look {
    /// Its content, with the bytes unless they were read before.
    Holds(ObjectId, Option<Vec<u8>>),
    Changing,
}

impl<'a> Inspector<'a> {
    pub fn new(objects: &'a Staging<'a>) -> Self {
        Self { objects, known: Mutex::default(), patience: Mutex::new(PATIENCE), displace_open_files: false }
    }

    /// Whether another program has the file open for writing, and does not close it soon.
    pub fn is_held_open(&self, dir: &Dir, name: &[u8], stat: &Stat) -> bool {
        let Ok(file) = dir.open_file(name, stat) else { return false };
        while os::has_writer(&file) {
            let mut patience = self.patience.lock();
            let Some(left) = patience.checked_sub(POLL) else { return true };
            *patience = left;
            drop(patience);
            std::thread::sleep(POLL);
        }
        false
    }

    /// Reads the file `name`, unless it is as it was when last read or is over `largest` bytes.
    pub fn look(&self, dir: &Dir, name: &[u8], path: &RelPath, largest: u64) -> Result<Look> {
        let started = os::now();
        let stat = dir.stat(name).doing("read", path)?;
        let Some(stat) = stat.filter(|stat| stat.kind == Kind::File && stat.size <= largest) else {
            return Ok(Look::Changing);
        };
        let key = (stat.inode, stat.size, stat.modified);
        if let Some(&content) = self.known.lock().get(&key) {
            return Ok(Look::Holds(content, None));
        }
        let Some(bytes) = dir.read_file(name, &stat).doing("read", path)? else { return Ok(Look::Changing) };
        let content = ObjectId::of(&bytes);
        if stat.is_content_settled_at(started) {
            self.known.lock().insert(key, content);
        }
        Ok(Look::Holds(content, Some(bytes)))
    }

    /// Where `name` is not `expected`. With `secure`, the store's copy of each file is checked, and mended.
    pub fn compare(
        &self,
        dir: &Dir,
        name: &[u8],
        path: &RelPath,
        expected: &Entry,
        secure: bool,
    ) -> Result<Vec<Conflict>> {
        let stat = dir.stat(name).doing("read", path)?;
        let same = match (stat, expected) {
            (Some(stat), Entry::File(file)) if stat.kind == Kind::File && stat.mode == file.mode => {
                if !self.displace_open_files && self.is_held_open(dir, name, &stat) {
                    return Ok(vec![obstacle(path, "another program has it open for writing")]);
                }
                self.holds(dir, name, path, file, secure)?
            }
            (Some(stat), Entry::Link(link)) if stat.kind == Kind::Link => {
                dir.read_link(name).is_ok_and(|target| target == link.target)
            }
            (Some(stat), Entry::Folder(_)) if stat.kind == Kind::Folder => {
                let inner = dir.folder(name).doing("open", path)?;
                inner.ensure_removable(&stat).doing("write in", path)?;
                return self.compare_folder(&inner, path, expected, secure);
            }
            _ => false,
        };
        Ok(if same { Vec::new() } else { vec![changed(path)] })
    }

    fn holds(&self, dir: &Dir, name: &[u8], path: &RelPath, file: &File, secure: bool) -> Result<bool> {
        let Look::Holds(content, bytes) = self.look(dir, name, path, file.size)? else { return Ok(false) };
        if let Some(bytes) = bytes.filter(|_| secure && content == file.content) {
            match self.objects.check(content) {
                Err(error) if error.is_lost_object() => self.objects.repair(&bytes)?,
                outcome => outcome?,
            }
        }
        Ok(content == file.content)
    }

    fn compare_folder(
        &self,
        dir: &Dir,
        path: &RelPath,
        expected: &Entry,
        secure: bool,
    ) -> Result<Vec<Conflict>> {
        let node = Node::inside(self.objects, Some(expected)).map_err(|error| error.at(path))?;
        let entries: Vec<_> = node.iter().collect();
        let compare =
            |&(name, entry): &(&[u8], &Entry)| self.compare(dir, name, &path.join(name), entry, secure);
        let mut conflicts = parallel::map(expected.totals().files > 32, &entries, compare)?.concat();
        let names = dir.sorted_names().doing("list", path)?;
        conflicts.extend(
            names.iter().filter(|name| node.get(name).is_none()).map(|name| changed(&path.join(name))),
        );
        Ok(conflicts)
    }
}

fn obstacle(path: &RelPath, reason: &str) -> Conflict {
    Conflict::new(ConflictKind::ExternalChange, path.clone(), reason)
}

pub fn changed(path: &RelPath) -> Conflict {
    obstacle(path, "it changed while the plan was being made")
}

pub fn name_taken(path: &RelPath) -> Conflict {
    obstacle(path, "the name is taken, perhaps by one that differs only in letter case")
}

impl Writer<'_> {
    /// Lets files that another program is writing be displaced. They are then kept under another name.
    pub fn displace_open_files(&mut self, allowed: bool) {
        self.inspector.displace_open_files = allowed;
    }

    /// The paths that cannot be written because the store has lost their content. This reads all of it.
    pub fn unwritable(&self) -> Result<Vec<Conflict>> {
        let is_sound = |id| self.objects.check(id).is_ok();
        let (mut damage, mut lost) = (Damage::new(self.objects, &is_sound), Vec::new());
        for swap in self.groups.iter().flat_map(|group| &group.swaps) {
            match &swap.new {
                Some(Entry::File(file)) if !is_sound(file.content) => lost.push(swap.path.clone()),
                Some(Entry::Folder(folder)) => {
                    lost.extend(damage.paths(folder.tree.id)?.iter().map(|inner| swap.path.join_path(inner)))
                }
                _ => {}
            }
        }
        Ok(lost
            .into_iter()
            .map(|path| Conflict::new(ConflictKind::Unrecoverable, path, "its stored copy is damaged"))
            .collect())
    }

    /// Where the disk is not as the plan saw it. Damaged copies of what is to be displaced are staged afresh.
    pub fn check(&self) -> Result<Vec<Conflict>> {
        let large = self.is_large();
        let found = parallel::map(large, &self.groups, |group| {
            let Some(dir) = if_present(self.root.descend(&group.folder)).doing("open", &group.folder)? else {
                return Ok::<_, Error>(vec![changed(&group.folder)]);
            };
            let opened_up =
                self.modes.iter().any(|change| change.path == group.folder && change.new & 0o200 != 0);
            if !opened_up {
                dir.ensure_writable().doing("write in", &group.folder)?;
            }
            let check = |swap: &Swap| match &swap.old {
                Some(old) => self.inspector.compare(&dir, &swap.names.lasting, &swap.path, old, true),
                None => {
                    Ok(Vec::from_iter(is_taken(&dir, swap, &group.swaps).then(|| name_taken(&swap.path))))
                }
            };
            Ok(parallel::map(large, &group.swaps, check)?.concat())
        })?;
        Ok(found.concat())
    }
}

/// Whether something answers to the new name, other than what a sibling swap removes first.
fn is_taken(dir: &Dir, swap: &Swap, siblings: &[Swap]) -> bool {
    let inode = |swap: &Swap| dir.stat(&swap.names.lasting).ok().flatten().map(|stat| stat.inode);
    // Some file systems give each spelling of a name an inode number of its own.
    let folded = |swap: &Swap| String::from_utf8_lossy(&swap.names.lasting).to_lowercase();
    inode(swap).is_some_and(|taken| {
        !siblings.iter().any(|sibling| {
            sibling.new.is_none() && (folded(sibling) == folded(swap) || inode(sibling) == Some(taken))
        })
    })
}
