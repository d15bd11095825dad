//! Copies a folder as it stands, with modes and modification times, and removes a copy again.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use parking_lot::Mutex;

use crate::error::IoContext;
use crate::git::DOT_GIT;
use crate::os::{self, Dir, Kind, Stat, if_present};
use crate::scan::DEEPEST_FOLDER;
use crate::write::is_temporary_name;
use crate::{Activity, PathSet, Progress, RelPath, Result, parallel, printable_path};

/// How often a file that changes while it is copied is tried.
const ATTEMPTS: usize = 3;

/// How a file's content gets into the copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// It is written again.
    Nothing,
    /// The two files share blocks until one changes.
    Blocks,
    /// The two names are one file. Only for files that nobody ever changes.
    Files,
}

/// Copies folders. A `.git`, a mount point, and a name that the destination already has are passed over.
#[derive(Clone, Copy)]
pub struct Copier<'a> {
    /// What the copy shares with the source where it can; where it cannot, it shares nothing.
    pub sharing: Sharing,
    /// Counts the files.
    pub progress: &'a Progress,
}

/// What a copy did.
#[derive(Default)]
pub struct Copied {
    /// The stat of each source that held still, with that of its copy.
    pub stamps: Vec<[Stat; 2]>,
    /// What could not be copied, being special or unreadable.
    pub missed: Vec<RelPath>,
    /// The folders whose `.git` was passed over, outer ones first.
    pub repositories: Vec<RelPath>,
}

/// A folder and its copy.
struct Pair<'a> {
    from: &'a Dir,
    stat: Stat,
    to: &'a Dir,
    path: RelPath,
    except: &'a PathSet,
    copied: &'a Mutex<Copied>,
}

impl Copier<'_> {
    /// Copies what `from` holds, outside `except`, into `to`, which is made if need be.
    pub fn copy(&self, from: &Path, to: &Path, except: &PathSet) -> Result<Copied> {
        let _writing = self.progress.begin(Activity::Writing);
        let source = Dir::open(from).doing("open", printable_path(from))?;
        let copy = fs::create_dir_all(to).and_then(|()| Dir::open(to)).doing("create", printable_path(to))?;
        let (stat, copied) = (source.own_stat().doing("read", printable_path(from))?, Mutex::default());
        self.folder(&Pair {
            from: &source,
            stat,
            to: &copy,
            path: RelPath::root(),
            except,
            copied: &copied,
        })?;
        Ok(copied.into_inner())
    }

    fn folder(&self, pair: &Pair<'_>) -> Result<()> {
        let names = pair.from.sorted_names().doing("list", &pair.path)?;
        // Files of one folder would only wait for each other at the kernel's lock on it.
        let (mut stamps, mut folders, mut is_whole) = (Vec::with_capacity(names.len() + 1), Vec::new(), true);
        for name in names.iter().filter(|name| *name != DOT_GIT && !is_temporary_name(name)) {
            let found = if pair.except.child(name).is_everything() { Ok(None) } else { pair.from.stat(name) };
            match pair.tolerate(name, found)?.flatten().filter(|stat| !stat.is_mount_point_in(&pair.stat)) {
                Some(stat) if stat.kind == Kind::Folder => folders.push((name, stat)),
                Some(stat) => match pair.tolerate(name, self.leaf(pair, name, stat))? {
                    Some(stamp) => stamps.extend(stamp),
                    None => is_whole = false,
                },
                None => is_whole = false,
            }
        }
        is_whole &= pair.from.own_stat().is_ok_and(|now| now.fingerprint() == pair.stat.fingerprint());
        if names.iter().any(|name| name == DOT_GIT) {
            pair.copied.lock().repositories.push(pair.path.clone());
        }
        let entered = parallel::map(true, &folders, |&(name, stat)| {
            let Some((from, to)) = pair.tolerate(name, pair.enter(name))? else { return Ok(false) };
            let (path, except) = (pair.path.join(name), pair.except.child(name));
            self.folder(&Pair { from: &from, stat, to: &to, path, except, copied: pair.copied })
                .map(|()| true)
        })?;
        let made =
            pair.to.as_file().and_then(|folder| finish(&folder, &pair.stat)).doing("write", &pair.path)?;
        stamps.extend((is_whole && !entered.contains(&false)).then_some([pair.stat, made]));
        pair.copied.lock().stamps.append(&mut stamps);
        Ok(())
    }

    fn leaf(&self, pair: &Pair<'_>, name: &[u8], stat: Stat) -> io::Result<Option<[Stat; 2]>> {
        match stat.kind {
            Kind::Link => {
                pair.to.create_link(name, &pair.from.read_link(name)?)?;
                pair.to.hand_over(name, stat.owner);
                Ok(pair.to.stat(name)?.map(|made| [stat, made]))
            }
            Kind::File if self.sharing == Sharing::Files && pair.to.link_from(pair.from, name).is_ok() => {
                Ok(None)
            }
            Kind::File => self.file(pair, name, stat),
            Kind::Special | Kind::Folder => Err(io::ErrorKind::Unsupported.into()),
        }
    }

    fn file(&self, pair: &Pair<'_>, name: &[u8], mut stat: Stat) -> io::Result<Option<[Stat; 2]>> {
        let mut attempts = 1;
        loop {
            let source = pair.from.open_file(name, &stat)?;
            let copy = match self.sharing {
                Sharing::Blocks => os::clone_file(&source, pair.to, name, &stat)?,
                Sharing::Nothing | Sharing::Files => os::copy_file(&source, pair.to, name, &stat)?,
            };
            pair.to.hand_over(name, stat.owner);
            let (made, after) = (finish(&copy, &stat)?, Stat::of_file(&source)?);
            let held_still = after.fingerprint() == stat.fingerprint();
            if held_still || attempts == ATTEMPTS || after.kind != Kind::File {
                self.progress.advance(stat.size);
                return Ok(held_still.then_some([stat, made]));
            }
            pair.to.remove_file(name)?;
            (stat, attempts) = (after, attempts + 1);
        }
    }
}

impl Pair<'_> {
    fn enter(&self, name: &[u8]) -> io::Result<(Dir, Dir)> {
        if self.path.names().count() >= DEEPEST_FOLDER {
            return Err(io::ErrorKind::Unsupported.into());
        }
        let from = self.from.folder(name)?;
        let owner = Stat::of_file(&from.as_file()?)?.owner;
        let to = self.to.create_folder(name).or_else(|error| self.to.folder(name).map_err(|_| error))?;
        self.to.hand_over(name, owner);
        Ok((from, to))
    }

    /// Goes on without a name that is gone, taken or unreadable. A full or failing disk stops the copy.
    fn tolerate<T>(&self, name: &[u8], outcome: io::Result<T>) -> Result<Option<T>> {
        match if_present(outcome) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(None),
            Err(error)
                if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported) =>
            {
                self.copied.lock().missed.push(self.path.join(name));
                Ok(None)
            }
            outcome => outcome.doing("copy", self.path.join(name)),
        }
    }
}

/// Gives a copy its source's modification time and mode, and returns its stat.
fn finish(copy: &File, source: &Stat) -> io::Result<Stat> {
    os::set_modified(copy, source.modified)?;
    match Stat::of_file(copy)? {
        stat if stat.mode == source.mode => Ok(stat),
        _ => copy
            .set_permissions(Permissions::from_mode(source.mode.into()))
            .and_then(|()| Stat::of_file(copy)),
    }
}

/// Whether a file of `source` can be cloned into `place`. Nothing is written in `source`.
pub fn probe_cloning(source: &Path, place: &Path) -> io::Result<()> {
    match any_file(&Dir::open(source)?, 4) {
        Some(file) => os::probe_clone(&file, place),
        None => Err(io::Error::other("it holds no file to try it on")),
    }
}

fn any_file(dir: &Dir, depth: usize) -> Option<File> {
    let own = dir.own_stat().ok()?;
    dir.names().ok()?.map_while(|name| name.ok()).find_map(|name| {
        match dir.stat(&name).ok()?.filter(|stat| !stat.is_mount_point_in(&own))? {
            stat if stat.kind == Kind::File && stat.size > 0 => dir.open_file(&name, &stat).ok(),
            stat if stat.kind == Kind::Folder && depth > 0 => any_file(&dir.folder(&name).ok()?, depth - 1),
            _ => None,
        }
    })
}

/// Removes `path` with all under it, read-only folders too. It follows no link and enters no mount.
pub fn remove_all(path: &Path) -> Result<()> {
    fn remove(dir: &Dir, name: &[u8]) -> io::Result<()> {
        let Some(stat) = dir.stat(name)? else { return Ok(()) };
        if stat.kind != Kind::Folder {
            return if_present(dir.remove_file(name)).map(drop);
        }
        if stat.is_mount_point_in(&dir.own_stat()?) {
            return Err(io::ErrorKind::ResourceBusy.into());
        }
        if stat.mode & 0o700 != 0o700 {
            dir.set_mode_of(name, stat.mode | 0o700)?;
        }
        let inner = dir.folder(name)?;
        inner.sorted_names()?.iter().try_for_each(|name| remove(&inner, name))?;
        dir.remove_folder(name)
    }
    let Some((parent, name)) = path.parent().zip(path.file_name()) else { return Ok(()) };
    let removed = Dir::open(parent).and_then(|dir| remove(&dir, name.as_encoded_bytes()));
    if_present(removed).map(drop).doing("remove", printable_path(path))
}

/// Whether anything at or under `path` has changed after `moment`, or cannot be shown not to have.
pub fn has_changed_since(path: &Path, moment: i64) -> bool {
    fn changed(dir: &Dir, name: &[u8], moment: i64) -> io::Result<bool> {
        match dir.stat(name)? {
            Some(stat) if stat.kind == Kind::Folder && stat.changed <= moment => {
                let inner = dir.folder(name)?;
                Ok(inner.sorted_names()?.iter().any(|name| changed(&inner, name, moment).unwrap_or(true)))
            }
            found => Ok(found.is_some_and(|stat| stat.changed > moment)),
        }
    }
    let look = |(parent, name): (&Path, &std::ffi::OsStr)| {
        changed(&Dir::open(parent)?, name.as_encoded_bytes(), moment)
    };
    path.parent().zip(path.file_name()).is_none_or(|place| look(place).unwrap_or(true))
}
