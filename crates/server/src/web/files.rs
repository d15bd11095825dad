//! The changed files of a comparison. The first few patches come with the page, and the rest when they are looked at.

use backtrail_core::{Change, Comparison, Patch, RelPath, Result};
use maud::{Html, html};
use serde::Deserialize;
use serde_json::json;

use super::detail::PRESENT;
use super::highlight::Highlighter;
use super::visit::{Answer, Section, Visit};
use super::{patch, words};

const FILES_PER_PAGE: usize = 200;
const PATCHES_WITH_PAGE: usize = 8;
const LARGEST_COMPARED: u64 = 2 << 20;
/// Anything larger waits until it is looked at.
pub const LARGEST_WITH_PAGE: u64 = 128 << 10;
const USUAL_LINES: usize = 400;
const MOST_LINES: usize = 10_000;

/// What is compared.
pub enum Source {
    At(String),
    /// With the id of an extra root, or none.
    Draft(String, String),
}

/// Files as a form carries them. JSON keeps line breaks and other bytes in their names from being altered.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Ticked(pub Vec<RelPath>);

impl TryFrom<String> for Ticked {
    type Error = serde_json::Error;

    fn try_from(text: String) -> serde_json::Result<Self> {
        serde_json::from_str(&text).map(Self)
    }
}

fn ticked(change: &Change) -> String {
    json!(Vec::from_iter(change.previous_path.iter().chain([&change.path]))).to_string()
}

impl Source {
    fn pairs(&self) -> [(&str, &str); 2] {
        match self {
            Self::At(name) => [("at", name), ("root", "")],
            Self::Draft(name, root) => [("draft", name), ("root", root)],
        }
    }

    fn link(&self, visit: &Visit<'_>, skip: usize) -> String {
        match self {
            Self::At(name) => visit.link("", &[("at", name), ("skip", &skip.to_string())]),
            Self::Draft(name, root) => {
                visit.link(&format!("/drafts/{name}"), &[("root", root), ("skip", &skip.to_string())])
            }
        }
    }

    fn patch_link(&self, visit: &Visit<'_>, change: &Change, whole: bool) -> String {
        visit.link(
            "/patch",
            &[
                self.pairs()[0],
                self.pairs()[1],
                ("file", &ticked(change)),
                ("whole", if whole { "true" } else { "" }),
            ],
        )
    }
}

pub fn list(visit: &Visit<'_>, mut comparison: Comparison<'_>, source: &Source, skip: usize) -> Result<Html> {
    let total = comparison.changes.len();
    let changes: Vec<_> =
        std::mem::take(&mut comparison.changes).into_iter().skip(skip).take(FILES_PER_PAGE).collect();
    comparison.changes = changes.iter().take(PATCHES_WITH_PAGE).cloned().collect();
    let is_ready = |patch: &Patch| !matches!(patch.body, backtrail_core::Body::TooLarge);
    let (mut patches, highlighter) = (comparison.patches(LARGEST_WITH_PAGE), Highlighter::new());
    let can_be_ticked = source.pairs()[1].1.is_empty();
    let next = skip.saturating_add(changes.len());
    Ok(html! {
        @for repository in &comparison.repositories {
            p .git {
                strong { "Git" @if !repository.path.is_root() { " · " (repository.path) } } " "
                @if repository.from != repository.to {
                    code { (repository.from.as_deref().unwrap_or("—")) } " → " code { (repository.to.as_deref().unwrap_or("—")) } " "
                }
                @if repository.index_changed { (visit.say("The index changed.", "暂存区有改动。")) }
            }
        }
        h2 {
            @if total == 0 { (visit.say("No file changed", "没有文件改动")) } @else {
                (visit.files(total as u64)) " " @if can_be_ticked { small { (visit.say("Tick some to act only on those", "勾选后只处理所选文件")) } }
            }
        }
        @for change in &changes {
            // A patch that cannot be read now says why when it is asked for.
            @let patch = patches.next().and_then(Result::ok).filter(is_ready);
            details .file open {
                summary {
                    @if can_be_ticked { input type="checkbox" form="choices" name="file" value=(ticked(change)) aria-label=(change.place()); }
                    (visit.verb(change.kind)) span .path { (change.place()) }
                    span .count { @if let Some(patch) = &patch { (words::lines(patch.line_count())) } }
                }
                @match &patch {
                    Some(patch) => (body(visit, patch, source, false, &highlighter)),
                    None => a .note data-lazy href=(source.patch_link(visit, change, false)) { (visit.say("Show the changes", "显示改动")) },
                }
            }
        }
        @if next < total {
            a .button href=(source.link(visit, next)) { (visit.say("Next files", "下一页")) " (" (next) " / " (total) ")" }
        }
    })
}

fn body(visit: &Visit<'_>, patch: &Patch, source: &Source, whole: bool, highlighter: &Highlighter) -> Html {
    let most = if whole { MOST_LINES } else { USUAL_LINES };
    let left = patch.lines().count().saturating_sub(most);
    let more = visit.say(format!("{left} more lines"), format!("另有 {left} 行"));
    html! {
        .patch {
            (patch::lines(visit, patch, most, highlighter))
            @if left > 0 && whole { p .note { (more) " · " code { "backtrail diff" } } }
            @else if left > 0 { a .note data-whole href=(source.patch_link(visit, &patch.change, true)) { (more) } }
        }
    }
}

pub fn one_patch(visit: &Visit<'_>) -> Result<Answer> {
    #[derive(Deserialize)]
    struct Query {
        #[serde(default)]
        at: String,
        draft: Option<String>,
        #[serde(default)]
        root: String,
        file: Ticked,
        #[serde(default)]
        whole: bool,
    }
    let Query { at, draft, root, file: Ticked(paths), whole } = visit.input()?;
    let (workspace, source) =
        (&visit.workspace, draft.map_or(Source::At(at), |name| Source::Draft(name, root)));
    let mut comparison = match &source {
        Source::At(name) if name == PRESENT => workspace.compare(None, None, &paths)?,
        Source::At(name) => workspace.show(name, &paths)?.comparison,
        Source::Draft(name, root) => workspace.draft_diff(name, Some(root), &paths)?,
    };
    comparison.changes.retain(|change| paths.last() == Some(&change.path));
    let part = match comparison.patches(LARGEST_COMPARED).next().transpose()? {
        Some(patch) => body(visit, &patch, &source, whole, &Highlighter::new()),
        None => html! { p .note { (visit.say("This file no longer differs.", "此文件已无差异。")) } },
    };
    Ok(Answer::Page(Section::History, part))
}
