//! Patches in Git's unified format, so that `git apply` and other tools can read them.

use std::io;
use std::ops::Range;

use super::{Body, ChangeKind, EntryKind, Line, LineKind, Patch};
use crate::RelPath;

/// One line of a unified patch.
#[derive(Clone, Copy, Debug)]
pub enum PatchLine<'a> {
    /// It names the file, or says why no lines are shown.
    Header(&'a str),
    /// It begins a hunk.
    Range(&'a str),
    /// A line of the file, without its line feed.
    Text(LineKind, &'a [u8]),
    /// It follows a line that has no line feed.
    Unterminated,
}

impl PatchLine<'_> {
    /// Writes it exactly.
    pub fn write_to(self, out: &mut impl io::Write) -> io::Result<()> {
        match self {
            Self::Header(text) | Self::Range(text) => writeln!(out, "{text}"),
            Self::Text(kind, text) => {
                [&[kind.sign() as u8], text, b"\n"].iter().try_for_each(|part| out.write_all(part))
            }
            Self::Unterminated => writeln!(out, "\\ No newline at end of file"),
        }
    }
}

impl LineKind {
    /// What such a line begins with in a patch.
    pub fn sign(self) -> char {
        match self {
            Self::Context => ' ',
            Self::Removed => '-',
            Self::Added => '+',
        }
    }
}

impl Patch {
    /// Why it has no lines to show.
    pub fn absence(&self) -> Option<String> {
        match self.body {
            Body::Text { .. } => None,
            Body::Binary => Some("binary".into()),
            Body::Secret => Some("a secret, whose content is not shown".into()),
            Body::TooLarge => Some("too large to compare".into()),
            Body::NotStored => Some(format!("not stored: {}", self.change.reason.unwrap_or_default())),
        }
    }

    /// Hands each of its lines to `take`.
    pub fn unified(&self, take: &mut dyn FnMut(PatchLine<'_>) -> io::Result<()>) -> io::Result<()> {
        self.header().lines().try_for_each(|line| take(PatchLine::Header(line)))?;
        let Body::Text { hunks } = &self.body else { return Ok(()) };
        for hunk in hunks {
            take(PatchLine::Range(&format!("@@ -{} +{} @@", span(&hunk.old), span(&hunk.new))))?;
            for Line { kind, text } in &hunk.lines {
                take(PatchLine::Text(*kind, text.strip_suffix(b"\n").unwrap_or(text)))?;
                if !text.ends_with(b"\n") {
                    take(PatchLine::Unterminated)?;
                }
            }
        }
        Ok(())
    }

    fn header(&self) -> String {
        let change = &self.change;
        // A header without lines would make `git apply` write an empty file.
        if change.entry == EntryKind::Folder || !matches!(self.body, Body::Text { .. } | Body::Binary) {
            let note = self.absence().map(|note| format!(" ({note})")).unwrap_or_default();
            return format!("# {:6} {}{note}", change.kind.verb(), change.place());
        }
        let old_path = change.previous_path.as_ref().unwrap_or(&change.path);
        let (old, new) = (quoted("a/", old_path), quoted("b/", &change.path));
        let mut header = format!("diff --git {old} {new}\n");
        header += &match change.git_modes() {
            [None, Some(mode)] => format!("new file mode {mode:06o}\n"),
            [Some(mode), None] => format!("deleted file mode {mode:06o}\n"),
            [Some(old), Some(new)] if old != new => format!("old mode {old:06o}\nnew mode {new:06o}\n"),
            _ => String::new(),
        };
        if change.kind == ChangeKind::Rename {
            header +=
                &format!("rename from {}\nrename to {}\n", quoted("", old_path), quoted("", &change.path));
        }
        let [old, new] = [(&change.old, old), (&change.new, new)]
            .map(|(side, name)| if side.is_some() { name } else { "/dev/null".into() });
        match &self.body {
            Body::Text { hunks } if hunks.is_empty() => header,
            Body::Text { .. } => format!("{header}--- {old}\n+++ {new}"),
            _ => format!("{header}Binary files {old} and {new} differ"),
        }
    }
}

fn span(lines: &Range<usize>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => format!("{}", lines.start + 1),
        length => format!("{},{length}", lines.start + 1),
    }
}

/// A path as Git writes it in a patch: as it is, or in quotes with octal escapes.
fn quoted(prefix: &str, path: &RelPath) -> String {
    let plain = path.to_string();
    if !plain.contains(['\\', '"']) {
        return format!("{prefix}{plain}");
    }
    let escape = |&byte: &u8| {
        if byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\') {
            char::from(byte).into()
        } else {
            format!("\\{byte:03o}")
        }
    };
    format!("\"{prefix}{}\"", path.as_bytes().iter().map(escape).collect::<String>())
}
