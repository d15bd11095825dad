//! The three-way merge of one text file.

use std::ops::Range;

use backtrail_store::Staging;
use bstr::ByteSlice;
use similar::{MergeRegion, MergeResolution, TextMerge};

use super::Clash;
use crate::Result;
use crate::tree::File;

/// Larger files are treated like binary ones: nobody edits them by hand.
const LARGEST_MERGED: u64 = 16 << 20;
const MOST_CLASHES_SHOWN: usize = 5;
const MOST_LINES_SHOWN: usize = 8;
const MOST_CHARACTERS_SHOWN: usize = 200;

type Merge<'a> = TextMerge<'a, 'a, 'a, [u8]>;

const MARKERS: [&[u8]; 3] = [b"<<<<<<< draft", b"=======", b">>>>>>> trunk"];

/// What to do where both sides changed the same lines.
#[derive(Clone, Copy, PartialEq)]
pub enum OnClash {
    Refuse,
    Overwrite,
    Mark,
}

pub enum Merged {
    Clean(File),
    /// Clashing lines were overwritten or marked.
    Settled(File),
    Clashing(Vec<Clash>),
    NotText,
}

/// Whether `file` holds a line with which a sync opens or closes a clash.
pub fn has_markers(objects: &Staging<'_>, file: &File) -> Result<bool> {
    let is_marker = |line: &[u8]| line == MARKERS[0] || line == MARKERS[2];
    Ok(file.lines.is_some()
        && file.size <= 2 * LARGEST_MERGED
        && objects.read(file.content)?.lines().any(is_marker))
}

/// Merges base, wanted and live.
pub fn merge(objects: &Staging<'_>, files: [&File; 3], on_clash: OnClash) -> Result<Merged> {
    if files.iter().any(|file| file.lines.is_none() || file.size > LARGEST_MERGED) {
        return Ok(Merged::NotText);
    }
    let [base, wanted, live] = files.map(|file| objects.read(file.content));
    let (base, wanted, live) = (base?, wanted?, live?);
    let merge = TextMerge::from_lines(&base[..], &live[..], &wanted[..]);

    let mut bytes = Vec::with_capacity(live.len());
    let mut clashes = Vec::new();
    let mut settled = false;
    let newline: &[u8] = if live.contains_str("\r\n") { b"\r\n" } else { b"\n" };
    let markers = MARKERS.map(|marker| [marker, newline].concat());
    for region in merge.regions() {
        let untangled = region.is_conflict().then(|| untangle(&merge, region)).flatten();
        let clashes_here = region.is_conflict() && untangled.is_none();
        settled |= clashes_here;
        let (ours, theirs) =
            (live_lines(&merge, region.ours_range()), wanted_lines(&merge, region.theirs_range()));
        let lines = untangled.unwrap_or_else(|| match region.resolution() {
            MergeResolution::Conflict if on_clash == OnClash::Mark => [&markers[0][..]]
                .into_iter()
                .chain(ours)
                .chain([&markers[1][..]])
                .chain(theirs)
                .chain([&markers[2][..]])
                .collect(),
            MergeResolution::Theirs | MergeResolution::Conflict => theirs.collect(),
            _ => ours.collect(),
        });
        // One side ends the file without a newline, and the other adds to it: joined, they make a line of neither.
        let is_open = |bytes: &[u8]| bytes.last().is_some_and(|last| !matches!(last, b'\n' | b'\r'));
        let glued = !lines.is_empty() && is_open(&bytes);
        match on_clash {
            OnClash::Overwrite if glued => return Ok(Merged::NotText),
            OnClash::Refuse if glued || clashes_here => clashes.push(region),
            _ => {}
        }
        for line in lines {
            bytes.extend_from_slice(if is_open(&bytes) { newline } else { b"" });
            bytes.extend_from_slice(line);
        }
    }
    if clashes.is_empty() {
        let file = File::new(&bytes, files[2].mode).store(objects, &bytes)?;
        return Ok(if settled { Merged::Settled(file) } else { Merged::Clean(file) });
    }
    let shown = if files.iter().any(|file| file.is_secret()) { 0 } else { MOST_CLASHES_SHOWN };
    Ok(Merged::Clashing(clashes.into_iter().take(shown).map(|region| describe(&merge, region)).collect()))
}

/// Both changes, where one side only adds lines just before or after those that the other changes.
fn untangle<'a>(merge: &'a Merge<'_>, region: &MergeRegion) -> Option<Vec<&'a [u8]>> {
    let base: Vec<_> = region.base_range().filter_map(|line| merge.base_line(line)).collect();
    let live: Vec<_> = live_lines(merge, region.ours_range()).collect();
    let wanted: Vec<_> = wanted_lines(merge, region.theirs_range()).collect();
    let around = |adding: &[&'a [u8]], changing: &[&'a [u8]]| match (
        adding.strip_prefix(&base[..]),
        adding.strip_suffix(&base[..]),
    ) {
        // If the other side ends in the same lines, it has added them too.
        (Some(after), None) if !changing.ends_with(after) => Some([changing, after].concat()),
        (None, Some(before)) if !changing.starts_with(before) => Some([before, changing].concat()),
        _ => None,
    };
    let keeps_base = |side: &[&[u8]]| side.starts_with(&base) || side.ends_with(&base);
    let lines = (keeps_base(&live) != keeps_base(&wanted))
        .then(|| around(&live, &wanted).or_else(|| around(&wanted, &live)))??;
    lines.iter().rev().skip(1).all(|line| line.ends_with(b"\n")).then_some(lines)
}

fn live_lines<'a>(merge: &'a Merge<'_>, range: Range<usize>) -> impl Iterator<Item = &'a [u8]> {
    range.filter_map(|line| merge.ours_line(line))
}

fn wanted_lines<'a>(merge: &'a Merge<'_>, range: Range<usize>) -> impl Iterator<Item = &'a [u8]> {
    range.filter_map(|line| merge.theirs_line(line))
}

fn describe(merge: &Merge<'_>, region: &MergeRegion) -> Clash {
    let shorten = |line: &[u8]| line.trim_ascii_end().chars().take(MOST_CHARACTERS_SHOWN).collect();
    Clash {
        line: region.ours_range().start + 1,
        current: live_lines(merge, region.ours_range()).take(MOST_LINES_SHOWN).map(shorten).collect(),
        wanted: wanted_lines(merge, region.theirs_range()).take(MOST_LINES_SHOWN).map(shorten).collect(),
    }
}
