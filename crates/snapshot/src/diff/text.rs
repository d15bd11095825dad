use std::iter::Sum;
use std::ops::Range;
use std::time::{Duration, Instant};

use backtrail_store::Staging;
use bstr::{BString, ByteSlice};
use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use similar::{Algorithm, ChangeTag, DiffOp};

use super::{Change, ChangeKind};
use crate::tree::Entry;
use crate::{Error, Result};

/// Past this, a comparison settles for a longer, still correct, list of changes.
const PATIENCE: Duration = Duration::from_millis(500);
const CONTEXT_LINES: usize = 3;

/// Lines added and removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct LineCount {
    pub added: u64,
    pub removed: u64,
}

/// A change with its content.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Patch {
    /// The change.
    #[serde(flatten)]
    pub change: Change,
    /// Its content, or why that is not shown.
    #[serde(flatten)]
    pub body: Body,
}

/// The content of a change.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(tag = "content", rename_all = "snake_case")]
pub enum Body {
    /// Changed lines, with their context.
    Text {
        /// In order.
        hunks: Vec<Hunk>,
    },
    /// A binary file.
    Binary,
    /// A secret, whose content is never shown.
    Secret,
    /// One side is not stored.
    NotStored,
    /// Larger than the caller wanted to see.
    TooLarge,
}

/// A run of changed lines.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Hunk {
    /// The lines of the old text that it covers, counted from zero.
    pub old: Range<usize>,
    /// The lines of the new text.
    pub new: Range<usize>,
    /// The lines.
    pub lines: Vec<Line>,
}

/// One line of a hunk.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Line {
    /// Which side holds it.
    pub kind: LineKind,
    /// Its bytes, with the line ending. In JSON, bytes that are not UTF-8 are replaced.
    #[serde(serialize_with = "lossy")]
    #[schemars(with = "String")]
    pub text: BString,
}

/// Which side holds a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum LineKind {
    Context,
    Removed,
    Added,
}

fn lossy<S: Serializer>(text: &BString, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.serialize_str(&text.to_str_lossy())
}

impl Patch {
    /// Reads both sides of `change` and compares them, unless one is over `largest` bytes.
    pub fn of(objects: &Staging<'_>, change: Change, largest: u64) -> Result<Self> {
        let files = || change.old.iter().chain(&change.new).filter_map(Entry::as_file);
        let body = if !change.recoverable {
            Body::NotStored
        } else if matches!(change.kind, ChangeKind::Rename | ChangeKind::Metadata) {
            Body::Text { hunks: Vec::new() }
        } else if files().any(|file| file.is_secret()) {
            Body::Secret
        } else if change.binary {
            Body::Binary
        } else if files().any(|file| file.size > largest) {
            Body::TooLarge
        } else {
            let [old, new] = change.texts(objects)?;
            let (old, new) = (lines(&old), lines(&new));
            let groups = similar::group_diff_ops(compare(&old, &new), CONTEXT_LINES);
            Body::Text { hunks: groups.iter().filter_map(|group| Hunk::of(group, &old, &new)).collect() }
        };
        Ok(Self { change, body })
    }

    /// The lines of all its hunks.
    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        let hunks = if let Body::Text { hunks } = &self.body { &hunks[..] } else { &[] };
        hunks.iter().flat_map(|hunk| &hunk.lines)
    }

    /// Its lines added and removed.
    pub fn line_count(&self) -> LineCount {
        let count = |kind| self.lines().filter(|line| line.kind == kind).count() as u64;
        LineCount { added: count(LineKind::Added), removed: count(LineKind::Removed) }
    }
}

impl Hunk {
    fn of(group: &[DiffOp], old: &[&[u8]], new: &[&[u8]]) -> Option<Self> {
        let (first, last) = (group.first()?, group.last()?);
        let lines = group.iter().flat_map(|operation| operation.iter_changes(old, new)).map(|change| Line {
            kind: match change.tag() {
                ChangeTag::Equal => LineKind::Context,
                ChangeTag::Delete => LineKind::Removed,
                ChangeTag::Insert => LineKind::Added,
            },
            text: change.value().into(),
        });
        Some(Self {
            old: first.old_range().start..last.old_range().end,
            new: first.new_range().start..last.new_range().end,
            lines: lines.collect(),
        })
    }
}

impl Change {
    /// How many bytes [`Change::line_count`] has to read.
    pub fn bytes_to_compare(&self) -> u64 {
        match (&self.old, &self.new) {
            (Some(Entry::File(old)), Some(Entry::File(new)))
                if !self.binary && old.content != new.content =>
            {
                old.size + new.size
            }
            _ => 0,
        }
    }

    /// The lines that it adds and removes.
    pub fn line_count(&self, objects: &Staging<'_>) -> Result<LineCount> {
        if self.binary || !self.recoverable || matches!(self.kind, ChangeKind::Rename | ChangeKind::Metadata)
        {
            return Ok(LineCount::default());
        }
        if self.bytes_to_compare() == 0 {
            let count =
                |side: &Option<Entry>| side.as_ref().and_then(|entry| entry.as_file()?.lines).unwrap_or(0);
            return Ok(LineCount { added: count(&self.new), removed: count(&self.old) });
        }
        let [old, new] = self.texts(objects)?;
        let edits =
            compare(&lines(&old), &lines(&new)).into_iter().filter(|op| !matches!(op, DiffOp::Equal { .. }));
        Ok(edits
            .map(|op| LineCount { added: op.new_range().len() as u64, removed: op.old_range().len() as u64 })
            .sum())
    }

    fn texts(&self, objects: &Staging<'_>) -> Result<[Vec<u8>; 2]> {
        let read = |side: &Option<Entry>| match side {
            Some(Entry::File(file)) => {
                objects.read(file.content).map_err(|error| Error::from(error).at(&self.path))
            }
            Some(Entry::Link(link)) => Ok(link.target.to_vec()),
            _ => Ok(Vec::new()),
        };
        Ok([read(&self.old)?, read(&self.new)?])
    }
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().collect()
}

fn compare(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    similar::capture_diff_slices_deadline(Algorithm::Myers, old, new, Some(Instant::now() + PATIENCE))
}

impl Sum for LineCount {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            added: sum.added + part.added,
            removed: sum.removed + part.removed,
        })
    }
}
