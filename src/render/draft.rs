//! Drafts, for people and with their paths.

use backtrail_core::{Draft, DraftState, printable, printable_path};
use console::{Alignment, pad_str, style};
use serde::Serialize;
use serde_json::Value;

use super::words;

/// `result` with a field `draft` that also says where its things lie.
pub fn with_paths(draft: &Draft, result: &impl Serialize) -> Value {
    #[derive(Serialize)]
    struct WithPaths<'a> {
        #[serde(flatten)]
        draft: &'a Draft,
        #[serde(flatten)]
        paths: &'a backtrail_core::DraftPaths,
    }
    let mut result = serde_json::to_value(result).unwrap_or_default();
    result["draft"] = serde_json::to_value(WithPaths { draft, paths: &draft.paths }).unwrap_or_default();
    result
}

/// The draft's name as one word of a suggested command.
pub fn word(draft: &Draft) -> String {
    let is_plain = draft
        .label
        .chars()
        .all(|character| character.is_alphanumeric() || matches!(character, '-' | '_' | '.'));
    if is_plain { draft.label.clone() } else { draft.id.to_string() }
}

/// One line of the list of drafts.
pub fn line(draft: &Draft, width: usize, is_here: bool) -> String {
    let folder = printable_path(&draft.paths.root).to_string();
    let (state, detail) = match draft.state {
        DraftState::Active if !draft.exists => {
            (style("vanished".into()).red(), "`backtrail draft resume` makes it again".into())
        }
        DraftState::Active if draft.run_id.is_none() => (style("stashed".into()).yellow(), folder),
        DraftState::Active => (style("open".into()).green(), folder),
        state if draft.exists => (style(state.to_string()).dim(), format!("kept at {folder}")),
        state => (
            style(state.to_string()).dim(),
            printable(draft.reason.as_deref().unwrap_or_default()).to_string(),
        ),
    };
    let label = style(printable(&draft.label)).bold().to_string();
    let (label, when) = (
        pad_str(&label, width, Alignment::Left, None),
        words::ago(draft.finished_at.unwrap_or(draft.focused_at)),
    );
    format!("{} {label}  {:4} {state:9}  {when:11}  {detail}", if is_here { "*" } else { " " }, draft.id)
        .trim_end()
        .into()
}
