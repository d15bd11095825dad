//! One file's changed lines, with the changed words marked.

use std::ops::Range;

use backtrail_core::{Body, Hunk, Line, LineKind, Patch, printable};
use maud::{Html, html};
use similar::{Algorithm, DiffOp, capture_diff_slices};

use super::highlight::{Colours, Highlighter};
use super::visit::Visit;

/// In bytes. The rest of a longer line, as in minified code, is left out.
const LONGEST_LINE: usize = 1000;
const MOST_WORDS: usize = 200;

pub fn lines(visit: &Visit<'_>, patch: &Patch, most: usize, highlighter: &Highlighter) -> Html {
    let note = |text: &str| html! { p .note { (text) } };
    let hunks = match &patch.body {
        Body::Text { hunks } => hunks,
        Body::Binary => return note(visit.say("A binary file.", "二进制文件。")),
        Body::Secret => {
            return note(visit.say("A secret, whose content is never shown.", "机密文件，内容不会显示。"));
        }
        Body::TooLarge => return note(visit.say("Too large to compare here.", "文件过大，无法在此比较。")),
        Body::NotStored => {
            return note(&format!(
                "{} {}",
                visit.say("Not stored:", "未存储："),
                patch.change.reason.unwrap_or_default()
            ));
        }
    };
    let mut room = most;
    html! {
        @if let [Some(old), Some(new)] = patch.change.git_modes() { @if old != new { (note(&format!("{old:06o} → {new:06o}"))) } }
        @if !hunks.is_empty() {
            table { @for hunk in hunks { @if room > 0 { tbody { (rows(patch, hunk, &mut room, highlighter)) } } } }
        }
    }
}

fn rows(patch: &Patch, hunk: &Hunk, room: &mut usize, highlighter: &Highlighter) -> Html {
    let lines = &hunk.lines[..hunk.lines.len().min(*room)];
    *room -= lines.len();
    let texts: Vec<_> = lines.iter().map(shown).collect();
    let marks = changed_words(lines, &texts);
    let (mut painter, mut old, mut new) =
        (highlighter.for_hunk(&patch.change.path), hunk.old.start, hunk.new.start);
    let next = |number: &mut usize| {
        *number += 1;
        *number
    };
    html! {
        @for ((line, text), marks) in lines.iter().zip(&texts).zip(&marks) {
            tr .plus[line.kind == LineKind::Added] .minus[line.kind == LineKind::Removed] {
                th { @if line.kind != LineKind::Added { (next(&mut old)) } }
                th { @if line.kind != LineKind::Removed { (next(&mut new)) } }
                td {
                    (painted(text, &painter.colours(line.kind, text), marks))
                    @if !line.text.ends_with(b"\n") && line.kind != LineKind::Context { span .unterminated title="No newline at end of file" {} }
                }
            }
        }
    }
}

/// A carriage return is shown only where it may be what changed.
fn shown(line: &Line) -> String {
    let text = line.text.strip_suffix(b"\n").unwrap_or(&line.text);
    let text = text.strip_suffix(b"\r").filter(|_| line.kind == LineKind::Context).unwrap_or(text);
    let cut = if text.len() > LONGEST_LINE { "…" } else { "" };
    format!("{}{cut}", printable(&text[..text.len().min(LONGEST_LINE)]).with_tabs())
}

fn painted(text: &str, colours: &Colours, marks: &[Range<usize>]) -> Html {
    let mut edges: Vec<_> = colours
        .iter()
        .map(|(start, _)| *start)
        .chain(marks.iter().flat_map(|mark| [mark.start, mark.end]))
        .chain([0, text.len()])
        .collect();
    edges.sort_unstable();
    edges.dedup();
    html! {
        @for edge in edges.windows(2) {
            @let (piece, class) = (&text[edge[0]..edge[1]], colours.iter().rfind(|(start, _)| *start <= edge[0]).and_then(|(_, class)| *class));
            @if marks.iter().any(|mark| mark.contains(&edge[0])) { mark class=[class] { (piece) } }
            @else if let Some(class) = class { span class=(class) { (piece) } }
            @else { (piece) }
        }
    }
}

/// For each line, the ranges that differ from the line that it replaces or is replaced by.
fn changed_words(lines: &[Line], texts: &[String]) -> Vec<Vec<Range<usize>>> {
    let (mut marks, mut start) = (vec![Vec::new(); lines.len()], 0);
    for run in lines.chunk_by(|a, b| (a.kind == LineKind::Context) == (b.kind == LineKind::Context)) {
        let removed = run.iter().take_while(|line| line.kind == LineKind::Removed).count();
        for (old, new) in (start..start + removed).zip(start + removed..start + run.len()) {
            [marks[old], marks[new]] = differing([&texts[old], &texts[new]]).unwrap_or_default();
        }
        start += run.len();
    }
    marks
}

/// `None` if the lines have too little in common for marks to help.
fn differing(texts: [&str; 2]) -> Option<[Vec<Range<usize>>; 2]> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let is_continuation = |byte: &u8| byte & 0xc0 == 0x80;
    let words = texts.map(|text| {
        text.as_bytes()
            .chunk_by(|a, b| (is_in_word(a) && is_in_word(b)) || is_continuation(b))
            .collect::<Vec<_>>()
    });
    words.iter().all(|words| words.len() <= MOST_WORDS).then_some(())?;
    let operations = capture_diff_slices(Algorithm::Myers, &words[0], &words[1]);
    let edits = || operations.iter().filter(|operation| !matches!(operation, DiffOp::Equal { .. }));
    let bytes = |side: usize, range: Range<usize>| {
        let offset = |end: usize| words[side][..end].iter().map(|word| word.len()).sum();
        offset(range.start)..offset(range.end)
    };
    let marks: [Vec<_>; 2] = [
        edits().map(|edit| bytes(0, edit.old_range())).collect(),
        edits().map(|edit| bytes(1, edit.new_range())).collect(),
    ];
    let changed: usize = marks.iter().flatten().map(Range::len).sum();
    (5 * changed <= 3 * (texts[0].trim().len() + texts[1].trim().len())).then_some(marks)
}
