//! Refuses a workspace that holds too much, before much of it has been read.

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use backtrail_store::Staging;

use super::frame::{Focus, Frame};
use super::rows::Rows;
use super::{Scan, Scanner};
use crate::error::IoContext;
use crate::git::DOT_GIT;
use crate::os::{Dir, Stat, sorted_listing};
use crate::write::is_temporary_name;
use crate::{Error, RelPath, Result, parallel, printable_path};

const MOST_ENTRIES: usize = 5_000_000;
/// All the names of one folder are in memory at once.
const MOST_NAMES: usize = 1_000_000;
/// A scan that meets this many new names has a thread count the rest, which is far quicker than reading them.
const NEW_NAMES_UNCOUNTED: usize = 100_000;

/// The limit that a workspace is past.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Excess {
    /// That on all its files and folders.
    #[error("the folder holds more than {MOST_ENTRIES} files and folders")]
    Entries,
    /// That on the names directly in this folder.
    #[error("{} holds more than {MOST_NAMES} names", printable_path(.0))]
    Names(PathBuf),
}

/// The names that a scan has met.
#[derive(Default)]
pub struct Tally {
    all: AtomicUsize,
    new: AtomicUsize,
    /// Once this is set, every thread stops at its next folder.
    excess: OnceLock<Excess>,
}

impl Scanner<'_> {
    /// Counts the `names` of one folder, of which some are `new`.
    pub(super) fn count(&self, folder: &RelPath, names: usize, new: usize) -> Result<()> {
        let tally = &self.tally;
        let before = tally.new.fetch_add(new, Relaxed);
        let excess = if names > MOST_NAMES {
            Some(Excess::Names(folder.under(self.scan.root)))
        } else if tally.all.fetch_add(names, Relaxed) + names > MOST_ENTRIES {
            Some(Excess::Entries)
        } else if (before..before + new).contains(&NEW_NAMES_UNCOUNTED)
            && let Err(Error::Excess(excess)) = self.count_ahead()
        {
            Some(excess)
        } else {
            None
        };
        let first = excess.map_or(tally.excess.get(), |excess| Some(tally.excess.get_or_init(|| excess)));
        first.map_or(Ok(()), |excess| Err(excess.clone().into()))
    }

    fn count_ahead(&self) -> Result<()> {
        let objects = Staging::scratch(self.scan.objects.store());
        let scanner = Scanner::new(Scan { objects: &objects, ..self.scan }, Rows::None, false);
        let root =
            Dir::open(self.scan.root).and_then(with_stat).doing("open", printable_path(self.scan.root))?;
        count_under(Frame::new(&scanner, None, RelPath::root(), root, None, Focus::all()))
    }
}

/// The names that a scan looks at, in order. Of too many, only enough for [`Scanner::count`] to refuse them.
pub fn listing(dir: &Dir) -> io::Result<Vec<Vec<u8>>> {
    let lasting = dir.names()?.filter(|name| !name.as_ref().is_ok_and(|name| is_temporary_name(name)));
    let names: Vec<_> = lasting.take(MOST_NAMES + 1).collect::<io::Result<_>>()?;
    Ok(if names.len() > MOST_NAMES { names } else { sorted_listing(names) })
}

fn with_stat(dir: Dir) -> io::Result<(Dir, Stat)> {
    dir.own_stat().map(|stat| (dir, stat))
}

/// Walks the folders that a scan would. What cannot be listed is left for the scan to report.
fn count_under(mut frame: Frame<'_>) -> Result<()> {
    let names = frame.dir.names().map_or(0, |names| names.take(MOST_NAMES + 1).flatten().count());
    frame.scanner.count(&frame.path, names, 0)?;
    frame.settle_rules(|frame, name| matches!(frame.dir.stat(name), Ok(Some(_))))?;
    let enter = |name: &Vec<u8>| {
        let opened = frame.dir.folder(name).and_then(with_stat);
        let Some(opened) = opened.ok().filter(|_| name != DOT_GIT) else { return Ok(()) };
        let mut inner =
            Frame::new(frame.scanner, Some(&frame), frame.path.join(name), opened, None, Focus::all());
        let Ok(zone) = inner.admit(&frame, false)? else { return Ok(()) };
        inner.rules.zone = zone;
        count_under(inner)
    };
    parallel::map(true, &frame.dir.subfolders().unwrap_or_default(), enter).map(drop)
}
