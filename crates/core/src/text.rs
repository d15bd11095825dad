//! Titles, goals, names, keys and paths as text: their limits, and the wording of those that Backtrail makes up.

use std::path::Path;

use crate::{Code, Error, Result, credentials};

const LONGEST_TITLE: usize = 500;
const LONGEST_PROMPT: usize = 4000;
const LONGEST_CREDENTIAL: usize = 8000;
const LONGEST_LABEL: usize = 256;

/// A title or a goal that somebody chose, with credentials masked.
pub fn checked_title(title: &str) -> Result<String> {
    if title.trim().is_empty() || title.chars().count() > LONGEST_TITLE {
        let message = format!("a title or a goal must have 1 to {LONGEST_TITLE} characters");
        return Err(Error::new(Code::InvalidArgument, message, "give another, or none"));
    }
    Ok(credentials::mask(title.trim()))
}

/// A command or a prompt as a title: masked, and cut to a length that a list can carry.
pub fn title_from(text: &str) -> String {
    masked_beginning(text, LONGEST_TITLE)
}

/// As much of a prompt as is worth handing back to an agent, masked.
pub fn prompt_from(text: &str) -> String {
    masked_beginning(text, LONGEST_PROMPT)
}

fn masked_beginning(text: &str, characters: usize) -> String {
    // Masking sees more than is kept, so that the cut cannot leave half a credential unrecognised.
    let masked =
        credentials::mask(&text.trim().chars().take(characters + LONGEST_CREDENTIAL).collect::<String>());
    match masked.char_indices().nth(characters) {
        Some((cut, _)) => format!("{}…", &masked[..cut]),
        None => masked,
    }
}

/// Refuses a name, key or id that is blank, long, or more than one line.
pub fn check_label(what: &str, label: &str) -> Result<()> {
    if label.trim().is_empty() || label.len() > LONGEST_LABEL || label.contains(char::is_control) {
        let message = format!("{what} must be one line of 1 to {LONGEST_LABEL} bytes");
        return Err(Error::new(Code::InvalidArgument, message, "give another"));
    }
    Ok(())
}

/// "1 step", "2 steps".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Writes a path as JSON text, replacing bytes that are not UTF-8.
pub fn serialize_path<S: serde::Serializer>(
    path: &Path,
    serializer: S,
) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
