//! Bounded text: reading it, naming with it, and keeping it on one line.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::ops::Deref;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// No intent, proof, note or record is read beyond this many bytes.
pub const LARGEST_INPUT: u64 = 16 << 20;
pub const LONGEST_TEXT: usize = 2000;

/// 1 to 2,000 characters that are not all white space
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("minLength" = 1, "maxLength" = LONGEST_TEXT, "pattern" = r"\S"))]
pub struct Text(pub String);

/// 1 to 64 of a-z, 0-9, '.', '_' and '-', beginning with a letter or digit
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("pattern" = "^[a-z0-9][a-z0-9._-]{0,63}$"))]
pub struct Identifier(String);

impl Identifier {
    /// `None` unless `text` is one, and so is safe as a file's name.
    pub fn parse(text: &str) -> Option<Self> {
        let is_plain = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
        let is_valid = text.len() <= 64
            && text.starts_with(is_plain)
            && text.chars().all(|next| is_plain(next) || "._-".contains(next));
        is_valid.then(|| Self(text.into()))
    }

    /// For a prefix and hexadecimal digits.
    pub(crate) fn derived(prefix: &str, digits: &str) -> Self {
        Self(format!("{prefix}-{digits}"))
    }
}

impl TryFrom<String> for Identifier {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not an identifier")
    }
}

macro_rules! as_str {
    ($($name:ident),+) => {$(
        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )+};
}
as_str!(Text, Identifier);

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

/// All of `source` as text, without a byte order mark and with plain line endings.
pub fn read_text(source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    if source.take(LARGEST_INPUT + 1).read_to_end(&mut bytes)? as u64 > LARGEST_INPUT {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "it is over the limit of 16 MiB"));
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| io::Error::new(io::ErrorKind::InvalidData, "it is not saved as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// Like [`read_text`], for a path that must not lead to a pipe or a device.
pub fn read_file(path: &Path) -> io::Result<String> {
    if !path.metadata()?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidData, "it is not a regular file"));
    }
    read_text(File::open(path)?)
}

pub fn one_line(text: &str) -> String {
    text.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r")
}

/// Reverses [`one_line`].
pub fn from_one_line(line: &str) -> Text {
    let pieces: Vec<_> =
        line.split("\\\\").map(|piece| piece.replace("\\n", "\n").replace("\\r", "\r")).collect();
    Text(pieces.join("\\"))
}

/// One line of tab-separated columns.
pub fn row(columns: &[&str]) -> String {
    columns.iter().map(|column| one_line(column).replace('\t', "\\t")).collect::<Vec<_>>().join("\t")
}

pub fn first_line(text: &str) -> &str {
    text.trim_start().lines().next().unwrap_or_default()
}

/// At most `characters` of `text`, ending in an ellipsis if it was cut.
pub fn shortened(text: &str, characters: usize) -> String {
    match text.chars().nth(characters) {
        Some(_) => text.chars().take(characters - 1).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

/// The present, in UTC to the second.
pub fn now() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}
