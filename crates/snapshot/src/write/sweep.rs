//! Clears away a write's temporary siblings, without deleting a byte that the store does not hold.

use std::io;

use backtrail_store::{ObjectId, Staging};
use parking_lot::Mutex;

use super::inspect::Look;
use super::{Group, Swap, Writer};
use crate::error::IoContext;
use crate::os::{Dir, Kind, if_present};
use crate::tree::{Entry, File, Link, Node, Secrecy};
use crate::{Error, RelPath, Result, parallel};

/// Something larger that a racing writer left is kept on disk instead of being stored.
const LARGEST_RESCUE: u64 = 256 << 20;
const LONGEST_NAME: usize = 255;

/// What the sweep found that nobody planned.
#[derive(Debug, Default)]
pub struct Swept {
    /// What could be neither deleted nor stored, under the visible name that it was given.
    pub kept: Vec<RelPath>,
}

/// The old and the new entry of a path.
type Planned<'a> = [Option<&'a Entry>; 2];

struct Sweep<'a> {
    writer: &'a Writer<'a>,
    /// Unplanned content that is already committed.
    saved: Vec<ObjectId>,
    /// Unplanned content that has been staged.
    rescued: Mutex<Vec<(RelPath, Option<Entry>)>>,
}

impl Writer<'_> {
    /// Removes the temporary siblings. Bytes that a racing writer left in them are staged and handed to `save`,
    /// which must commit them durably; only then are they removed too.
    pub fn sweep<E: From<Error>>(
        &self,
        save: impl FnOnce(&[(RelPath, Option<Entry>)]) -> std::result::Result<(), E>,
    ) -> std::result::Result<Swept, E> {
        self.indexes.iter().try_for_each(|index| index.sweep())?;
        let mut sweep = Sweep { writer: self, saved: Vec::new(), rescued: Mutex::default() };
        if sweep.pass(false)?.is_empty() {
            return Ok(Swept::default());
        }
        let rescued = std::mem::take(sweep.rescued.get_mut());
        if !rescued.is_empty() {
            save(&rescued)?;
        }
        sweep.saved = rescued.iter().filter_map(|(_, entry)| entry.as_ref()?.digest()).collect();
        Ok(Swept { kept: sweep.pass(true)? })
    }
}

impl Sweep<'_> {
    /// Removes what it can, and returns what remains. The `last` pass gives that a visible name.
    fn pass(&self, last: bool) -> Result<Vec<RelPath>> {
        let large = self.writer.is_large();
        let remaining = parallel::map(large, &self.writer.groups, |group| {
            let Some(dir) =
                if_present(self.writer.root.descend(&group.folder)).doing("open", &group.folder)?
            else {
                return Ok::<_, Error>(Vec::new());
            };
            let closed = self
                .writer
                .modes
                .iter()
                .any(|change| change.path == group.folder && (change.old & change.new) & 0o200 == 0);
            let mode = closed.then(|| open_up(&dir)).transpose().doing("write in", &group.folder)?;
            let remaining = parallel::map(large, &group.swaps, |swap| self.siblings(&dir, group, swap, last));
            mode.map_or(Ok(()), |mode| dir.set_mode(mode)).doing("set the mode of", &group.folder)?;
            Ok(remaining?.concat())
        })?;
        Ok(remaining.concat())
    }

    fn siblings(&self, dir: &Dir, group: &Group, swap: &Swap, last: bool) -> Result<Vec<RelPath>> {
        let names = &swap.names;
        // Without an atomic exchange, a crash can leave the old content under the spare name and none in place.
        if dir.stat(&names.spare).doing("read", &swap.path)?.is_some() {
            dir.rename_new(&names.spare, &names.lasting).ok();
        }
        let mut remaining = Vec::new();
        for name in [&names.temporary, &names.spare] {
            if !self.clear(dir, name, &swap.path, [swap.old.as_ref(), swap.new.as_ref()])? {
                let suffix =
                    [name.strip_suffix(super::TEMPORARY_SUFFIX.as_bytes()).unwrap_or(name), b".kept"]
                        .concat();
                let visible =
                    [&names.lasting[..names.lasting.len().min(LONGEST_NAME - suffix.len())], &suffix]
                        .concat();
                last.then(|| dir.rename_new(name, &visible)).transpose().doing("keep", &swap.path)?;
                remaining.push(group.folder.join(&visible));
            }
        }
        Ok(remaining)
    }

    /// Removes `name` as far as its content is stored, and says whether it is gone.
    fn clear(&self, dir: &Dir, name: &[u8], path: &RelPath, planned: Planned<'_>) -> Result<bool> {
        let Some(stat) = dir.stat(name).doing("read", path)? else { return Ok(true) };
        let inspector = &self.writer.inspector;
        let is_stored = |content| {
            planned.iter().flatten().any(|entry| entry.digest() == Some(content))
                || self.saved.contains(&content)
        };
        let stranger = match stat.kind {
            Kind::Folder => return self.clear_folder(dir, name, path, planned),
            Kind::Special => return Ok(false),
            Kind::Link => {
                let target = dir.read_link(name).doing("read", path)?;
                (!is_stored(ObjectId::of(&target)))
                    .then(|| Entry::Link(Link { target: target.into(), ignored: false }))
            }
            Kind::File if inspector.is_held_open(dir, name, &stat) => return Ok(false),
            Kind::File => {
                let largest =
                    planned.iter().flatten().map(|entry| entry.totals().bytes).fold(LARGEST_RESCUE, u64::max);
                match inspector.look(dir, name, path, largest)? {
                    Look::Holds(content, _) if is_stored(content) => None,
                    Look::Holds(_, Some(bytes))
                        if is_half_written(self.writer.objects, &bytes, planned[1]) =>
                    {
                        None
                    }
                    Look::Holds(_, Some(bytes)) => Some(self.stage(&bytes, stat.mode, planned)?),
                    Look::Holds(_, None) | Look::Changing => return Ok(false),
                }
            }
        };
        match stranger {
            None => if_present(dir.remove_file(name)).doing("remove the old copy of", path).map(|_| true),
            stranger => {
                self.rescued.lock().push((path.clone(), stranger));
                Ok(false)
            }
        }
    }

    fn clear_folder(&self, dir: &Dir, name: &[u8], path: &RelPath, planned: Planned<'_>) -> Result<bool> {
        let inner = dir.folder(name).doing("open", path)?;
        // If the mode cannot be changed, it may still allow what follows.
        open_up(&inner).ok();
        let [old, new] = planned.map(|entry| Node::inside(self.writer.objects, entry));
        let (old, new) = (old?, new?);
        let names = inner.sorted_names().doing("list", path)?;
        let large = planned.iter().flatten().any(|entry| entry.totals().files > 32);
        parallel::map(large, &names, |name| {
            self.clear(&inner, name, &path.join(name), [old.get(name), new.get(name)])
        })?;
        match dir.remove_folder(name) {
            Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(false),
            outcome => outcome.doing("remove the old copy of", path).map(|()| true),
        }
    }

    fn stage(&self, bytes: &[u8], mode: u16, planned: Planned<'_>) -> Result<Entry> {
        let file = File::new(bytes, mode).store(self.writer.objects, bytes)?;
        let secret = file.holds_key
            || planned.iter().flatten().filter_map(|entry| entry.as_file()).any(File::is_secret);
        Ok(Entry::File(File { secrecy: if secret { Secrecy::StoredBefore } else { Secrecy::None }, ..file }))
    }
}

/// Whether `bytes` are the beginning of the stored file `new`.
pub(super) fn is_half_written(objects: &Staging<'_>, bytes: &[u8], new: Option<&Entry>) -> bool {
    let whole = || objects.read(new?.as_file()?.content).ok();
    bytes.is_empty() || whole().is_some_and(|whole| whole.starts_with(bytes))
}

/// Lets the owner change the folder's names, and returns the mode that it had.
pub(super) fn open_up(dir: &Dir) -> io::Result<u16> {
    let mode = dir.own_stat()?.mode;
    if mode & 0o700 != 0o700 {
        dir.set_mode(mode | 0o700)?;
    }
    Ok(mode)
}
