//! The JSON Schemas of the types, and a check against them that finds every problem and repeats no value.

use regex_lite::Regex;
use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::text::shortened;
use crate::{Intent, Proof, Record, Refusal, RefusalCode, Result, Revision, credentials};

/// More than anybody mends at once.
pub const MOST_PROBLEMS: usize = 100;
const SLUGS: [&str; 4] = ["checkpoint-intent", "compaction-record", "wheypoint-record", "wheypoint-revision"];

/// The schema of the contract `slug`, in which `next` may also be one of `more_moves`.
pub fn schema(slug: &str, more_moves: &[String]) -> Result<Value> {
    let generators = [schema_of::<Intent>, schema_of::<Proof>, schema_of::<Record>, schema_of::<Revision>];
    let unknown = || {
        Refusal::new(
            RefusalCode::UnknownContract,
            format!("there is no such contract; there are {}", SLUGS.join(", ")),
        )
        .with("known", SLUGS)
    };
    SLUGS
        .iter()
        .position(|known| *known == slug)
        .map(|position| generators[position](more_moves))
        .ok_or_else(unknown)
}

pub fn schema_of<T: JsonSchema>(more_moves: &[String]) -> Value {
    let mut generator = schemars::generate::SchemaSettings::draft2020_12().into_generator();
    let root = generator.subschema_for::<T>();
    let mut schema = json!({ "$schema": "https://json-schema.org/draft/2020-12/schema", "$ref": root.get("$ref"), "$defs": generator.take_definitions(true) });
    if let Some(Value::Array(moves)) = schema.pointer_mut("/$defs/Move/enum") {
        moves.extend(more_moves.iter().map(|name| json!(name)));
    }
    schema
}

/// What is wrong with `value` as a `T`, each by its path with indexes from one.
pub fn problems<T: JsonSchema>(value: &Value, more_moves: &[String]) -> Vec<String> {
    let root = schema_of::<T>(more_moves);
    let mut check = Check { root: &root, patterns: Vec::new(), problems: Vec::new() };
    check.value(&root, value, &T::schema_name());
    check.problems
}

/// Knows the keywords that the derived schemas use, and no others.
struct Check<'a> {
    root: &'a Value,
    patterns: Vec<(&'a str, Regex)>,
    problems: Vec<String>,
}

impl<'a> Check<'a> {
    fn note(&mut self, path: &str, problem: impl std::fmt::Display) {
        if self.problems.len() < MOST_PROBLEMS {
            self.problems.push(format!("{path}: {problem}"));
        }
    }

    fn value(&mut self, schema: &'a Value, value: &Value, path: &str) {
        if let Some(target) =
            schema["$ref"].as_str().and_then(|pointer| self.root.pointer(pointer.trim_start_matches('#')))
        {
            return self.value(target, value, path);
        }
        // Only ever a type or null.
        if let Some(choice) = schema["anyOf"].get(0) {
            return if value.is_null() {
            } else {
                self.value(choice, value, path)
            };
        }
        let types: Vec<_> =
            schema["type"].as_array().map_or_else(|| vec![&schema["type"]], |types| types.iter().collect());
        if !types.iter().any(|name| **name == type_of(value)) {
            return self.note(
                path,
                format_args!("expected {}, found {}", types[0].as_str().unwrap_or_default(), type_of(value)),
            );
        }
        match value {
            Value::String(text) => self.text(schema, text, path),
            Value::Array(items) => self.list(schema, items, path),
            Value::Object(fields) => {
                let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
                required
                    .filter(|name| !fields.contains_key(*name))
                    .for_each(|name| self.note(&format!("{path}.{name}"), "missing field"));
                for (name, field) in fields.iter().take(2 * MOST_PROBLEMS) {
                    match schema["properties"].get(name) {
                        Some(inner) => self.value(inner, field, &format!("{path}.{name}")),
                        None => self.note(&format!("{path}.{}", shown_key(name)), "unknown field"),
                    }
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    fn text(&mut self, schema: &'a Value, text: &str, path: &str) {
        if let Some(words) = schema["enum"].as_array().filter(|words| !words.iter().any(|word| word == text))
        {
            return self.note(
                path,
                format_args!(
                    "must be one of {}",
                    words.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ")
                ),
            );
        }
        let is_long =
            schema["maxLength"].as_u64().is_some_and(|most| text.chars().nth(most as usize).is_some());
        if is_long || schema["pattern"].as_str().is_some_and(|pattern| !self.matches(pattern, text)) {
            self.note(path, format_args!("must be {}", schema["description"].as_str().unwrap_or_default()));
        }
    }

    fn matches(&mut self, pattern: &'a str, text: &str) -> bool {
        if !self.patterns.iter().any(|(known, _)| *known == pattern) {
            self.patterns.push((pattern, Regex::new(pattern).expect("the patterns are tested")));
        }
        // These patterns know only ASCII's white space.
        !text.trim().is_empty()
            && self.patterns.iter().any(|(known, regex)| *known == pattern && regex.is_match(text))
    }

    fn list(&mut self, schema: &'a Value, items: &[Value], path: &str) {
        let most = schema["maxItems"].as_u64().map_or(usize::MAX, |most| most as usize);
        if items.len() > most {
            self.note(path, format_args!("must have at most {most} items"));
        } else if items.is_empty() && schema["minItems"] == 1 {
            self.note(path, "must not be empty");
        }
        items
            .iter()
            .take(most)
            .zip(1..)
            .for_each(|(item, number)| self.value(&schema["items"], item, &format!("{path}[{number}]")));
    }
}

/// A key may be anything, even a secret.
pub fn shown_key(key: &str) -> String {
    shortened(&credentials::mask(&shortened(key, 1000)), 80)
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
