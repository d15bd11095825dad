//! Keeps the host's paths out of what is sent over HTTP.

use std::path::Path;

use backtrail_core::{Home, Place, Workspace, printable_path};
use serde_json::Value;

/// Files' names and contents, which must arrive exactly.
const VERBATIM: [&str; 5] = ["text", "content", "clashes", "previous_path", "paths"];
/// Backtrail's own sentences, in which whatever begins with a slash is a path.
const SENTENCES: [&str; 5] = ["message", "hint", "notices", "warnings", "detail"];

/// The folders that a reply might name, the deepest first, each with what is shown instead.
pub struct Veil(Vec<(String, String)>);

impl Veil {
    pub fn new(home: &Home, workspace: Option<&Workspace>) -> Self {
        let mut folders = Vec::new();
        let mut add = |folder: &Path, name: String| {
            if folder.parent().is_some() {
                folders.push((printable_path(folder).to_string(), name));
            }
        };
        workspace.into_iter().for_each(|workspace| add(workspace.root(), "<workspace>".into()));
        add(home.folder(), "<store>".into());
        home.environment().home().into_iter().for_each(|folder| add(folder, "~".into()));
        for (name, folder) in
            workspace.and_then(|workspace| workspace.known_folders().ok()).unwrap_or_default()
        {
            add(&folder, format!("<{name}>"));
        }
        folders.sort_by_key(|(folder, _)| std::cmp::Reverse(folder.len()));
        Self(folders)
    }

    /// For when the workspace at `place` cannot be opened.
    pub fn without_store(home: &Home, place: &Place) -> Self {
        let (Self(mut folders), Place::Near(folder) | Place::Root(folder)) = (Self::new(home, None), place);
        let root = home.root_of(place).ok().or_else(|| std::path::absolute(folder).ok());
        folders.splice(..0, root.map(|root| (printable_path(&root).to_string(), "<workspace>".into())));
        Self(folders)
    }

    /// Somebody's own words, such as a command or a prompt.
    pub fn text(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (folder, name)| replace_folder(text, folder, name))
    }

    /// One of Backtrail's sentences. Of any other path, only the last name is left.
    pub fn sentence(&self, text: &str) -> String {
        let veiled = |word: &str| match word
            .trim_start_matches(['`', '\'', '"', '('])
            .strip_prefix('/')
            .filter(|rest| !rest.trim().is_empty())
        {
            Some(rest) => format!(
                "{}…/{}",
                &word[..word.len() - rest.len() - 1],
                rest.rsplit('/').next().unwrap_or_default()
            ),
            None => word.to_owned(),
        };
        self.text(text).split_inclusive(' ').map(veiled).collect()
    }

    pub fn json(&self, value: &mut Value) {
        self.field("", value);
    }

    fn field(&self, key: &str, value: &mut Value) {
        match value {
            _ if VERBATIM.contains(&key) => {}
            Value::String(text) if !text.contains('/') || (key == "path" && !text.starts_with('/')) => {}
            Value::String(text) if SENTENCES.contains(&key) => *text = self.sentence(text),
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.field(key, item)),
            Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| self.field(key, value)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
}

/// `/srv/app` is neither in `/srv/application` nor in `lib/srv/app`.
fn replace_folder(text: String, folder: &str, name: &str) -> String {
    let is_in_name = |character: char| character.is_alphanumeric() || matches!(character, '-' | '_');
    let (mut veiled, mut copied) = (String::new(), 0);
    for (start, _) in text.match_indices(folder) {
        let (before, after) = (&text[..start], &text[start + folder.len()..]);
        // A compiler's flag, such as -I, may stand right before a path.
        let follows_flag = before.rsplit(' ').next().is_some_and(|word| word.starts_with('-'));
        if (follows_flag || !before.ends_with(is_in_name)) && !after.starts_with(is_in_name) {
            veiled.extend([&text[copied..start], name]);
            copied = start + folder.len();
        }
    }
    if copied == 0 { text } else { veiled + &text[copied..] }
}
