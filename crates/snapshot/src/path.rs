use std::borrow::Cow;
use std::ffi::OsStr;
use std::fmt::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use bstr::ByteSlice;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::printable;

/// A path inside a workspace: names of any bytes, joined by `/`. The root is the empty path.
///
/// It never holds `.`, `..` or an empty name, so it cannot lead out of the workspace.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RelPath(Vec<u8>);

impl RelPath {
    /// The workspace's root.
    pub fn root() -> Self {
        Self::default()
    }

    /// Resolves `.` and `..` in a relative path; `None` if it is absolute or climbs out.
    pub fn parse(path: impl AsRef<Path>) -> Option<Self> {
        path.as_ref().components().try_fold(Self::root(), |inside, component| match component {
            Component::CurDir => Some(inside),
            Component::ParentDir => Some(inside.split()?.0),
            Component::Normal(name) => is_valid_name(name.as_bytes()).then(|| inside.join(name.as_bytes())),
            Component::RootDir | Component::Prefix(_) => None,
        })
    }

    /// An absolute path, as seen from the top of the file system.
    pub fn from_top(path: &Path) -> Self {
        path.strip_prefix("/").ok().and_then(Self::parse).unwrap_or_default()
    }

    /// Whether this is the root.
    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// The bytes, with `/` between names.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// The path of `name` inside this folder.
    pub fn join(&self, name: &[u8]) -> Self {
        Self(if self.is_root() { name.to_vec() } else { [&self.0, &b"/"[..], name].concat() })
    }

    /// The path of `inner` inside this folder.
    pub fn join_path(&self, inner: &Self) -> Self {
        if inner.is_root() { self.clone() } else { self.join(&inner.0) }
    }

    /// The folder and the last name; `None` for the root.
    pub fn split(&self) -> Option<(Self, &[u8])> {
        let (folder, name) = self.0.rsplit_once_str("/").unwrap_or((b"", &self.0));
        (!self.is_root()).then(|| (Self(folder.to_vec()), name))
    }

    /// The names, from the top down.
    pub fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.0.split(|&byte| byte == b'/').filter(|name| !name.is_empty())
    }

    /// What follows `folder`, if this path is that folder or lies under it.
    pub fn below(&self, folder: &Self) -> Option<&[u8]> {
        let rest = self.0.strip_prefix(folder.as_bytes())?;
        if folder.is_root() || rest.is_empty() { Some(rest) } else { rest.strip_prefix(b"/") }
    }

    /// Where this path lies on disk.
    pub fn under(&self, root: &Path) -> PathBuf {
        if self.is_root() { root.to_owned() } else { root.join(OsStr::from_bytes(&self.0)) }
    }

    /// The path as text that loses nothing: a byte that is not UTF-8 becomes NUL and two hexadecimal digits.
    pub fn to_text(&self) -> String {
        let mut text = String::with_capacity(self.0.len());
        for chunk in self.0.utf8_chunks() {
            text.push_str(chunk.valid());
            for byte in chunk.invalid() {
                write!(text, "\0{byte:02x}").expect("writing to a string cannot fail");
            }
        }
        text
    }

    /// The `.gitignore` pattern for exactly this path; a byte that a pattern cannot hold becomes `?`.
    pub fn to_pattern(&self) -> String {
        let mut pattern = String::from("/");
        for chunk in self.0.utf8_chunks() {
            for character in chunk.valid().chars() {
                match character {
                    '\n' | '\r' => pattern.push('?'),
                    '*' | '?' | '[' | '\\' | ' ' => pattern.extend(['\\', character]),
                    _ => pattern.push(character),
                }
            }
            pattern.extend(chunk.invalid().iter().map(|_| '?'));
        }
        pattern
    }

    /// The path as one word of a command that is suggested to a person.
    pub fn for_shell(&self) -> String {
        let shown = format!("{}{self}", if self.0.starts_with(b"-") { "./" } else { "" });
        shlex::try_quote(&shown).map_or_else(|_| shown.clone(), Cow::into_owned)
    }

    /// Reverses [`RelPath::to_text`].
    pub fn from_text(text: &str) -> Option<Self> {
        let mut pieces = text.split('\0');
        let mut bytes = pieces.next()?.as_bytes().to_vec();
        for piece in pieces {
            let (digits, rest) = piece.split_at_checked(2)?;
            bytes.push(u8::from_str_radix(digits, 16).ok()?);
            bytes.extend_from_slice(rest.as_bytes());
        }
        Self::parse(OsStr::from_bytes(&bytes))
    }
}

pub(crate) fn is_valid_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..") && !name.iter().any(|byte| matches!(byte, b'/' | 0))
}

impl fmt::Display for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_root() { f.write_char('.') } else { printable(&self.0).fmt(f) }
    }
}

impl fmt::Debug for RelPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}

impl Serialize for RelPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.is_root() { serializer.serialize_str(".") } else { serializer.serialize_str(&self.to_text()) }
    }
}

impl<'de> Deserialize<'de> for RelPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_text(&String::deserialize(deserializer)?).ok_or_else(|| {
            serde::de::Error::custom("expected a relative path that stays inside the workspace")
        })
    }
}

impl JsonSchema for RelPath {
    fn schema_name() -> Cow<'static, str> {
        "Path".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "description": "A path relative to the workspace. A byte that is not UTF-8 is NUL and two hex digits.",
        })
    }
}
