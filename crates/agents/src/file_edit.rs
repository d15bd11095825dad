//! A change to one of an agent's files, which is shown before it is made.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use backtrail_core::{Code, Error, Result, printable_path, replace_file};
use serde::Serialize;

use crate::Agent;

/// A file as it is, and as it would be.
#[derive(Debug, Serialize)]
pub struct FileEdit {
    /// Whose file it is.
    pub agent: Agent,
    /// The file.
    #[serde(serialize_with = "backtrail_core::serialize_path")]
    pub path: PathBuf,
    /// What changes, in words.
    pub summary: String,
    // The texts stay out of any output: settings files hold keys.
    #[serde(skip)]
    before: Option<String>,
    #[serde(skip)]
    after: Option<String>,
}

impl FileEdit {
    /// The edit that `change` makes to the text of `path`, where `None` is no file; nothing if it changes nothing.
    pub(crate) fn plan(
        agent: Agent,
        path: PathBuf,
        summary: String,
        change: impl FnOnce(Option<&str>) -> std::result::Result<Option<String>, String>,
    ) -> Result<Option<Self>> {
        let before = read(&path)?;
        let after = change(before.as_deref()).map_err(|problem| {
            let message = format!("cannot change {}: {problem}", printable_path(&path));
            Error::new(
                Code::InvalidArgument,
                message,
                "mend that file, then run the command again; it was not touched",
            )
        })?;
        Ok((before != after).then_some(Self { agent, path, summary, before, after }))
    }

    /// Makes the change all at once, keeping the file's mode and any link that leads to it.
    pub fn apply(&self) -> Result<()> {
        if read(&self.path)? != self.before {
            let message = format!("{} changed while the plan was shown", printable_path(&self.path));
            return Err(Error::new(Code::Conflict, message, "run the command again"));
        }
        match &self.after {
            None if self.path.is_symlink() => replace(&self.path, "{}\n"),
            None => fs::remove_file(&self.path)
                .map(|()| {
                    // A folder that is named after us goes with its last file, and the skills' with its last skill.
                    let is_ours = |folder: &&Path| {
                        folder
                            .file_name()
                            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"backtrail-"))
                    };
                    let own = self.path.parent().filter(is_ours);
                    own.iter().flat_map(|own| own.ancestors().take(2)).try_for_each(fs::remove_dir).ok();
                })
                .map_err(|error| Error::io("remove", &self.path, &error)),
            Some(text) => replace(&self.path, text),
        }
    }
}

pub(crate) fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && path.is_symlink() => Err(Error::new(
            Code::NotFound,
            format!("{} is a link that leads nowhere", printable_path(path)),
            "mend or remove the link, then run the command again",
        )),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            let message = format!("{} is not saved as UTF-8", printable_path(path));
            Err(Error::new(Code::InvalidArgument, message, "save it as UTF-8, then run the command again"))
        }
        text => text.map(Some).map_err(|error| Error::io("read", path, &error)),
    }
}

fn replace(path: &Path, text: &str) -> Result<()> {
    let failed = |error| Error::io("write", path, &error);
    let target = if path.is_symlink() { path.canonicalize().map_err(failed)? } else { path.to_owned() };
    target.parent().into_iter().try_for_each(fs::create_dir_all).map_err(failed)?;
    replace_file(&target, text.as_bytes())
}
