//! Edits a JSON settings file without disturbing its comments, order, line endings or byte order mark.

use std::collections::BTreeSet;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Value, json};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The text after `change`; `None` if nothing is left that was not ours.
pub fn edit(
    text: Option<&str>,
    change: impl FnOnce(&CstObject) -> Result<(), String>,
) -> Result<Option<String>, String> {
    let (mark, body) = split_mark(text.unwrap_or_default());
    let root = CstRootNode::parse(body, &ParseOptions::default()).map_err(|error| error.to_string())?;
    let object = root.object_value_or_create().ok_or("it does not hold a JSON object")?;
    let mut names = BTreeSet::new();
    if let Some(twice) = object
        .properties()
        .iter()
        .filter_map(|property| property.name()?.decoded_value().ok())
        .find(|name| !names.insert(name.clone()))
    {
        return Err(format!("it sets {twice:?} twice"));
    }
    let before = object.to_serde_value();
    change(&object)?;
    if object.to_serde_value() == before {
        return Ok(text.map(str::to_owned));
    }
    let edited = root.to_string();
    let is_bare = serde_json::from_str::<Value>(&edited)
        .is_ok_and(|left| left == json!({}) || left == json!({ "version": 1 }));
    Ok((!is_bare).then(|| format!("{mark}{edited}")))
}

/// The file's value; null if it has none.
pub fn value(text: &str) -> Value {
    let root = CstRootNode::parse(split_mark(text).1, &ParseOptions::default());
    root.ok().and_then(|root| root.to_serde_value()).unwrap_or_default()
}

pub fn split_mark(text: &str) -> (&str, &str) {
    text.strip_prefix(BYTE_ORDER_MARK).map_or(("", text), |body| (BYTE_ORDER_MARK, body))
}

pub fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.into_iter().map(|(key, value)| (key, input(value))).collect())
        }
    }
}

/// Whether a list or an object holds nothing, not even a comment.
pub fn is_blank(container: &impl ToString) -> bool {
    container.to_string().chars().all(|character| character.is_whitespace() || "[]{}".contains(character))
}
