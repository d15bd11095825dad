//! The copy of a projection in the repository, and the ledger by which a half-made commit is settled.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::corpus::{PRIVATE, Work, remove_file, replace_file, temporary_beside};
use crate::refusal::Storage;
use crate::text::read_file;
use crate::{Identifier, Mirror, Projection, Record, Refusal, RefusalCode, Result, Site, digest};

/// The commit that is under way. It is written first and removed last.
#[derive(Serialize, Deserialize)]
pub struct Pending {
    pub revision_id: Identifier,
    pub revision_number: u64,
    pub request_digest: String,
    pub note_path: Option<String>,
}

impl Site<'_> {
    /// The note to write for `work`, provided that nothing handwritten stands there. Its folder is made.
    pub(crate) fn prepare_mirror(&self, work: &Work, mirror: &Mirror) -> Result<Option<PathBuf>> {
        let (folder, is_chosen) = match mirror {
            Mirror::Usual if self.history.is_some_and(|history| history.takes_notes()) => {
                (self.notes_in(&self.root), false)
            }
            Mirror::Usual | Mirror::None => return Ok(None),
            Mirror::In(folder) => (std::path::absolute(folder).unwrap_or_else(|_| folder.clone()), true),
        };
        let note = folder.join(format!("{}.md", work.id));
        if is_chosen { fs::create_dir_all(&folder) } else { self.make_folder(&folder) }
            .map_err(|error| unwritable(&note, error))?;
        owner_of(&note, work).map_or(Ok(Some(note.clone())), |owner| {
            Err(unwritable(&note, format_args!("{owner}, and is never overwritten")))
        })
    }
}

/// Why `note` is somebody else's; `None` if it is absent, or an untouched projection of one of `work`'s revisions.
fn owner_of(note: &Path, work: &Work) -> Option<&'static str> {
    note.symlink_metadata().ok()?;
    let is_latest =
        |id: &Identifier| work.record().ok().flatten().is_some_and(|record| record.revision_id == *id);
    let is_known = |id| is_latest(id) || work.numbered("revisions").iter().any(|(_, known)| known == id);
    match &Projection::read(note) {
        Ok((projection, None)) if projection.work_id == work.id && is_known(&projection.revision_id) => None,
        Ok((_, None)) => Some("it holds a record from another store, as after a clone"),
        _ => Some("it was written, edited or merged by hand"),
    }
}

fn is_ours(note: &Path, work: &Work) -> bool {
    owner_of(note, work).is_none()
}

fn unwritable(note: &Path, cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(
        RefusalCode::NoteUnwritable,
        format!("cannot write {}: {cause}; move it away, or use --no-note or --note-dir", note.display()),
    )
}

pub fn write_mirror(note: &Path, markdown: &str) -> Result<()> {
    replace_file(note, markdown, 0o666).map_err(|error| unwritable(note, error))
}

impl Work {
    fn pending_path(&self) -> PathBuf {
        self.folder.join("pending.json")
    }

    pub fn begin(&self, pending: &Pending) -> Result<()> {
        replace_file(&self.pending_path(), &digest::canonical(pending), PRIVATE).storing(&self.pending_path())
    }

    /// Ends the commit that was under way. Unless it made `record`, all that it wrote is taken back.
    pub fn settle(&self, record: Option<&Record>) -> Result<()> {
        let path = self.pending_path();
        let corrupt = |cause: &dyn std::fmt::Display| {
            Refusal::new(
                RefusalCode::PendingCorrupt,
                format!("{} {cause}; look at it, then delete it to go on", path.display()),
            )
        };
        let Pending { revision_id, revision_number, request_digest, note_path } = match read_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            read => serde_json::from_str(&read.storing(&path)?)
                .map_err(|error| corrupt(&format_args!("is damaged ({error})")))?,
        };
        if self
            .revision(revision_number, &revision_id)
            .ok()
            .flatten()
            .is_some_and(|revision| revision.request_digest != request_digest)
        {
            return Err(corrupt(&"names another request than its revision does"));
        }
        if revision_number == record.map_or(0, |record| record.revision_number) + 1 {
            if let Some(note) = note_path.as_deref().map(Path::new) {
                // The note is only a copy, and the next commit writes it again.
                remove_file(&temporary_beside(note)).ok();
                self.refresh_mirror(note, record).ok();
            }
            let files = [
                self.revision_path(revision_number, &revision_id),
                self.projection_path(revision_number, &revision_id),
            ];
            files
                .iter()
                .flat_map(|file| [temporary_beside(file), file.clone()])
                .try_for_each(|file| remove_file(&file).storing(&file))?;
        }
        remove_file(&path).storing(&path)
    }

    /// Makes `note` the projection of `record`, unless it is handwritten.
    pub fn refresh_mirror(&self, note: &Path, record: Option<&Record>) -> Result<()> {
        let Some(record) = record else {
            return if is_ours(note, self) { remove_file(note).storing(note) } else { Ok(()) };
        };
        let path = self.projection_path(record.revision_number, &record.revision_id);
        let markdown = read_file(&path).storing(&path)?;
        if is_ours(note, self) && read_file(note).ok().as_ref() != Some(&markdown) {
            write_mirror(note, &markdown)
        } else {
            Ok(())
        }
    }
}
