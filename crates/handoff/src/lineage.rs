//! Joins and splits handwritten notes. No record is touched, and no note is overwritten.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

use crate::text::now;
use crate::{Identifier, LegacyNote, Refusal, RefusalCode, Result, Site, credentials};

/// What a new note says of where it was made.
#[derive(Clone, Debug, Default)]
pub struct Provenance {
    /// As `harness:id`.
    pub session: Option<String>,
    /// As `branch@commit`.
    pub git: Option<String>,
}

/// The notes that were written.
#[derive(Clone, Debug, Serialize)]
pub struct NewNotes {
    /// Their paths.
    pub notes: Vec<String>,
    /// The notes that they came from, which stay.
    pub parents: Vec<String>,
}

impl Site<'_> {
    /// Writes each of `children` as a note that descends from all `parents`: a join of several, or a split of one.
    ///
    /// A child gets the gravest of the parents' statuses, and their next move if they agree on one.
    pub fn derive_notes(
        &self,
        parents: &[String],
        children: &[String],
        orientation: Option<&str>,
        provenance: &Provenance,
    ) -> Result<NewNotes> {
        let path_of = |slug: &String| {
            let id = Identifier::parse(slug).ok_or_else(|| {
                Refusal::new(RefusalCode::InvalidReference, "a slug is 1 to 64 of a-z, 0-9, '.', '_' and '-'")
            })?;
            Ok(self.notes_in(&self.root).join(format!("{id}.md")))
        };
        let read = |slug| {
            LegacyNote::read(&path_of(slug)?)
                .map_err(|problem| Refusal::new(RefusalCode::InvalidReference, problem))
        };
        let (notes, paths) = (
            parents.iter().map(read).collect::<Result<Vec<_>>>()?,
            children.iter().map(path_of).collect::<Result<Vec<_>>>()?,
        );
        if let Some(kind) = orientation.and_then(credentials::kind_in) {
            return Err(Refusal::new(RefusalCode::SecretPattern, format!("orientation: looks like {kind}")));
        }
        let text =
            compose(parents, &notes, orientation, provenance).filter(|text| LegacyNote::parse(text).is_ok());
        let text = text.ok_or_else(|| {
            Refusal::new(RefusalCode::Usage, "the orientation must be a line that does not begin like `key:`")
        })?;
        let mut written: Vec<&PathBuf> = Vec::new();
        for path in &paths {
            let made = self
                .make_folder(&self.notes_in(&self.root))
                .and_then(|()| File::create_new(path))
                .inspect(|_| written.push(path));
            if let Err(error) =
                made.and_then(|mut file| file.write_all(text.as_bytes()).and_then(|()| file.sync_all()))
            {
                written.iter().for_each(|path| drop(fs::remove_file(path)));
                return Err(Refusal::new(
                    RefusalCode::NoteUnwritable,
                    format!("cannot write {}: {error}; choose another slug", path.display()),
                ));
            }
        }
        Ok(NewNotes {
            notes: paths.iter().map(|path| path.display().to_string()).collect(),
            parents: parents.to_vec(),
        })
    }
}

fn compose(
    slugs: &[String],
    notes: &[LegacyNote],
    orientation: Option<&str>,
    provenance: &Provenance,
) -> Option<String> {
    let (first, gravest) = (notes.first()?, notes.iter().max_by_key(|note| note.status)?);
    let agreed = Some(first).filter(|first| {
        notes.iter().all(|note| (&note.next_skill, &note.artifact) == (&first.next_skill, &first.artifact))
    });
    let mut baselines: Vec<_> = notes.iter().filter_map(|note| note.baseline.as_deref()).collect();
    baselines.dedup();
    let header = [
        ("status", Some(gravest.status.with(gravest.reason.as_deref()))),
        ("next", Some(agreed.map_or("hold", |note| &note.next_skill).into())),
        ("artifact", Some(agreed.and_then(|note| note.artifact.clone()).unwrap_or_default())),
        ("mode", agreed.map(|note| note.mode.clone()).filter(|mode| mode != "single")),
        ("order", agreed.and_then(|note| note.order.clone())),
        ("session", provenance.session.clone()),
        ("git", provenance.git.clone()),
        ("created", Some(now())),
        ("parents", Some(format!("[{}]", slugs.join(", ")))),
        ("baseline", (!baselines.is_empty()).then(|| baselines.join("; "))),
    ];
    let header: String =
        header.iter().filter_map(|(key, value)| Some(format!("{key}: {}\n", value.as_ref()?))).collect();
    let inherited = notes.iter().map(|note| &*note.orientation).collect::<Vec<_>>().join(" ");
    let section = |(slug, note): (_, &LegacyNote)| {
        let next = format!("{} {}", note.next_skill, note.artifact.as_deref().unwrap_or_default());
        format!(
            "\n## From {slug}\n\n{}\n\nIts next move was: {}\n\n{}",
            note.orientation,
            next.trim_end(),
            note.body
        )
        .trim_end()
        .to_owned()
            + "\n"
    };
    Some(format!(
        "{header}{}\n{}",
        orientation.unwrap_or(&inherited),
        slugs.iter().zip(notes).map(section).collect::<String>()
    ))
}
