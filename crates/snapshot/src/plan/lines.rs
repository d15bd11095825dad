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

pub enum Merged {
    Clean(File),
    /// Some live lines were overwritten.
    Forced(File),
    Clashing(Vec<Clash>),
    NotText,
}

/// Merges base, wanted and live. With `force`, the wanted lines win where both sides changed the same ones.
pub fn merge(objects: &Staging<'_>, files: [&File; 3], force: bool) -> Result<Merged> {
    if files.iter().any(|file| file.lines.is_none() || file.size > LARGEST_MERGED) {
        return Ok(Merged::NotText);
    }
    let [base, wanted, live] = files.map(|file| objects.read(file.content));
    let (base, wanted, live) = (base?, wanted?, live?);
    let merge = TextMerge::from_lines(&base[..], &live[..], &wanted[..]);

    let mut bytes = Vec::with_capacity(live.len());
    let mut clashes = Vec::new();
    let mut forced = false;
    for region in merge.regions() {
        let untangled = region.is_conflict().then(|| untangle(&merge, region)).flatten();
        let clashes_here = region.is_conflict() && untangled.is_none();
        forced |= clashes_here;
        let lines = untangled.unwrap_or_else(|| match region.resolution() {
            MergeResolution::Theirs | MergeResolution::Conflict => {
                wanted_lines(&merge, region.theirs_range()).collect()
            }
            _ => live_lines(&merge, region.ours_range()).collect(),
        });
        // One side ends the file without a newline, and the other adds to it: joined, they make a line of neither.
        let glued = !lines.is_empty() && bytes.last().is_some_and(|last| !matches!(last, b'\n' | b'\r'));
        if glued && force {
            return Ok(Merged::NotText);
        }
        if glued || (clashes_here && !force) {
            clashes.push(region);
        }
        lines.iter().for_each(|line| bytes.extend_from_slice(line));
    }
    if clashes.is_empty() {
        let file = File::new(&bytes, files[2].mode).store(objects, &bytes)?;
        return Ok(if forced { Merged::Forced(file) } else { Merged::Clean(file) });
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
