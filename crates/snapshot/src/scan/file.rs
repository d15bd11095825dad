//! The verdict on one file or link, and the reading of it.

use std::io;
use std::sync::atomic::Ordering::Relaxed;

use super::Scope;
use super::cache::Marks;
use super::frame::Frame;
use crate::error::IoContext;
use crate::os::{self, Kind, Stat};
use crate::policy::{self, LARGEST_IGNORED_FILE};
use crate::tree::{Cause, Entry, Excluded, File, Link, Secrecy};
use crate::{RelPath, Result};

/// Only one file of more than this size is in memory at a time.
const HUGE_FILE: u64 = 32 << 20;

/// Something that is not a folder, being looked at.
pub struct Candidate<'a> {
    pub frame: &'a Frame<'a>,
    pub name: &'a [u8],
    pub stat: Stat,
    /// Whether the stat is the one in the cache.
    pub unchanged: bool,
    /// Whether a restore has just put it here.
    pub written: bool,
    /// Whether the same ignore rules did not match it last time, if it was stored then.
    pub was_unmatched: bool,
}

impl Candidate<'_> {
    /// The entry; `None` if the file changed while it was read.
    pub fn examine(&self, marks: &mut Marks) -> Result<Option<Entry>> {
        let path = self.frame.path.join(self.name);
        let previous = self.frame.previous()?.get(self.name);
        let protected = self.frame.protects(&path, false);
        let is_unmatched = self.was_unmatched && previous.is_some_and(|entry| entry.as_file().is_some());
        let ignored =
            !is_unmatched && self.frame.ignores(&path, false) && !self.frame.tracks(&path, false, marks);
        // A verdict under passing rules must not be taken over next time.
        marks.uses_index |= self.frame.scanner.met_passing_rules.load(Relaxed);
        if let Some(cause) = self.exclusion(&path, previous, protected, ignored, marks) {
            return Ok(Some(excluded(cause, &self.stat)));
        }
        if self.stat.kind == Kind::Link {
            return match self.frame.dir.read_link(self.name) {
                Ok(target) => Ok(Some(Entry::Link(Link { target: target.into(), ignored }))),
                Err(error) if os::is_gone(&error) || error.kind() == io::ErrorKind::InvalidInput => Ok(None),
                Err(error) => unreadable(error, &self.stat, &path).map(Some),
            };
        }

        // How a secret would be stored; `None` if it would not.
        let keeping = match previous.and_then(Entry::as_file) {
            _ if protected => Some(Secrecy::Protected),
            Some(file) if file.secrecy != Secrecy::Protected => Some(Secrecy::StoredBefore),
            _ => self.written.then_some(Secrecy::StoredBefore),
        };
        let secrecy = |looks_secret: bool, marks: &mut Marks| {
            if looks_secret && (protected || !self.frame.tracks(&path, false, marks)) {
                keeping
            } else {
                Some(Secrecy::None)
            }
        };
        let Some(by_name) = secrecy(self.frame.rules.zone.secret || policy::is_secret_file(self.name), marks)
        else {
            return Ok(Some(excluded(Cause::SecretName, &self.stat)));
        };

        let Some(by_stamp) = secrecy(self.is_moved_secret(previous)?, marks) else {
            return Ok(Some(excluded(Cause::MovedSecret, &self.stat)));
        };
        let (file, bytes, _turn) =
            match previous.and_then(Entry::as_file).filter(|file| self.still_holds(file)) {
                Some(file) => (*file, None, None),
                None => {
                    let turn = (self.stat.size > HUGE_FILE).then(|| self.frame.scanner.huge_file_turn.lock());
                    match self.frame.dir.read_file(self.name, &self.stat) {
                        Ok(Some(bytes)) => (File::new(&bytes, self.stat.mode), Some(bytes), turn),
                        Ok(None) => return Ok(None),
                        Err(error) => return unreadable(error, &self.stat, &path).map(Some),
                    }
                }
            };
        let Some(by_content) = secrecy(file.holds_key, marks) else {
            return Ok(Some(excluded(Cause::PrivateKey, &self.stat)));
        };
        if let Some(bytes) = bytes {
            self.frame.scanner.scan.progress.advance(file.size);
            file.store(self.frame.scanner.scan.objects, &bytes)?;
        }
        // Its bytes are in the store anyway, so it is only kept from being shown.
        let by_copy =
            secrecy(self.is_copied_secret(previous, &file)?, marks).unwrap_or(Secrecy::StoredBefore);
        Ok(Some(Entry::File(File {
            ignored,
            secrecy: by_name.max(by_stamp).max(by_content).max(by_copy),
            ..file
        })))
    }

    fn is_moved_secret(&self, previous: Option<&Entry>) -> Result<bool> {
        Ok(match previous {
            None => self.frame.scanner.known_secrets()?.has_stamp(&self.stat),
            Some(entry) => entry.as_excluded().is_some_and(|excluded| excluded.cause == Cause::MovedSecret),
        })
    }

    fn is_copied_secret(&self, previous: Option<&Entry>, file: &File) -> Result<bool> {
        Ok(match previous.and_then(Entry::as_file) {
            Some(before) if before.content == file.content => before.is_secret(),
            _ => self.frame.scanner.known_secrets()?.has_content(file.content),
        })
    }

    /// Whether the content is known, without reading it, to be what the previous tree stored.
    fn still_holds(&self, previous: &File) -> bool {
        let just_copied = matches!(self.frame.scanner.scan.scope, Scope::Copied { stamped_by, .. } if self.stat.modified <= stamped_by);
        self.unchanged || (just_copied && (previous.size, previous.mode) == (self.stat.size, self.stat.mode))
    }

    /// Why this is left out, as far as can be told without reading it.
    fn exclusion(
        &self,
        path: &RelPath,
        previous: Option<&Entry>,
        protected: bool,
        ignored: bool,
        marks: &mut Marks,
    ) -> Option<Cause> {
        let Self { frame, stat, .. } = self;
        let exempt = protected || self.written;
        let is_new = !exempt && !matches!(previous, Some(Entry::File(_) | Entry::Link(_)));
        let is_output = ignored && policy::is_generated_file(self.name);
        // The limit for ignored files does not take away what was stored before the rules matched it.
        let predates_limit = previous
            .and_then(Entry::as_file)
            .is_some_and(|file| !file.ignored || file.size > LARGEST_IGNORED_FILE);

        if stat.is_mount_point_in(&frame.stat) {
            Some(Cause::MountPoint)
        } else if stat.kind == Kind::Special {
            Some(Cause::Special)
        } else if is_new && (is_output || (frame.rules.zone.generated && !frame.tracks(path, false, marks))) {
            Some(Cause::Generated)
        } else if stat.kind == Kind::File && stat.size > frame.scanner.scan.policy.max_file_size {
            Some(Cause::Large)
        } else if ignored && !exempt && !predates_limit && stat.size > LARGEST_IGNORED_FILE {
            Some(Cause::LargeIgnoredFile)
        } else {
            (is_new && ignored && frame.leaves_out_as_too_many(previous)).then_some(Cause::LargeIgnoredFolder)
        }
    }
}

pub fn excluded(cause: Cause, stat: &Stat) -> Entry {
    let folder = stat.kind == Kind::Folder;
    let churns =
        matches!(cause, Cause::Generated | Cause::LargeIgnoredFolder | Cause::Special | Cause::MountPoint);
    Entry::Excluded(Excluded {
        cause,
        folder,
        stamp: (!churns).then_some((if folder { 0 } else { stat.size }, stat.modified)),
    })
}

/// The exclusion for something that could not be read, unless the fault is this process's own.
pub fn unreadable(error: io::Error, stat: &Stat, path: &RelPath) -> Result<Entry> {
    match error.kind() {
        _ if os::is_exhaustion(&error) => Err(error).doing("read", path),
        io::ErrorKind::PermissionDenied => Ok(excluded(Cause::Denied, stat)),
        _ => Ok(excluded(Cause::Unreadable, stat)),
    }
}
