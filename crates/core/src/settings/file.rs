//! Reads, layers and edits the settings files.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use backtrail_snapshot::{printable, printable_path};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::Settings;
use crate::home::replace_file;
use crate::{Code, Error, Home, Place, Result};

const FILE_NAME: &str = "settings.toml";

/// The settings file that edits go to: a project's, or the user's.
pub struct SettingsFile {
    home: Home,
    project: Option<PathBuf>,
}

/// One setting as it applies.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Setting {
    /// Its name, with dots between the levels.
    pub key: String,
    /// Its value.
    pub value: Value,
    /// The strongest place that sets it.
    pub layer: SettingsLayer,
    /// What it does.
    pub description: String,
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum SettingsLayer {
    /// Nobody has set it.
    Default,
    /// The file for all the user's projects.
    Global,
    /// The project's file.
    Project,
}

impl Home {
    /// The settings for all projects.
    pub fn global_settings(&self) -> SettingsFile {
        SettingsFile::new(self, None)
    }

    /// The settings of the project at `place`, if there is one. They can be edited even while they are invalid.
    pub fn project_settings(&self, place: &Place) -> Result<Option<SettingsFile>> {
        Ok(self.project_name(place)?.map(|name| SettingsFile::new(self, Some(&name))))
    }
}

impl SettingsFile {
    pub(crate) fn new(home: &Home, project: Option<&str>) -> Self {
        Self {
            home: home.clone(),
            project: project.map(|name| home.projects_folder().join(name).join(FILE_NAME)),
        }
    }

    /// Where it lies.
    pub fn path(&self) -> PathBuf {
        self.project.clone().unwrap_or_else(|| self.home.folder().join(FILE_NAME))
    }

    /// What each file sets, weakest first.
    fn layers(&self) -> Result<Vec<(SettingsLayer, Value)>> {
        let files = [
            (SettingsLayer::Global, Some(self.home.folder().join(FILE_NAME))),
            (SettingsLayer::Project, self.project.clone()),
        ];
        let mut layers = Vec::new();
        for (layer, path) in files.into_iter().filter_map(|(layer, path)| Some((layer, path?))) {
            let text = read(&path)?;
            if !text.is_empty() {
                layers.push((layer, parse(&text).map_err(|problem| invalid_file(&path, &problem))?));
            }
        }
        Ok(layers)
    }

    pub(super) fn effective(&self) -> Result<Settings> {
        let mut merged = Value::Object(Default::default());
        self.layers()?.into_iter().for_each(|(_, layer)| overlay(&mut merged, layer));
        serde_json::from_value(merged).map_err(|problem| invalid_file(&self.path(), &problem.to_string()))
    }

    /// Every setting as it applies here.
    pub fn list(&self) -> Result<Vec<Setting>> {
        let layers = self.layers()?;
        let values = serde_json::to_value(self.effective()?).unwrap_or_default();
        let setting = |(key, description): (String, String)| {
            let pointer = format!("/{}", key.replace('.', "/"));
            let layer = layers
                .iter()
                .rfind(|(_, set)| set.pointer(&pointer).is_some())
                .map_or(SettingsLayer::Default, |found| found.0);
            Setting { value: values.pointer(&pointer).cloned().unwrap_or_default(), key, layer, description }
        };
        Ok(known_keys().into_iter().map(setting).collect())
    }

    /// One setting as it applies here.
    pub fn get(&self, key: &str) -> Result<Setting> {
        let key = known_key(key)?;
        Ok(self.list()?.into_iter().find(|setting| setting.key == key).expect("every known key is listed"))
    }

    /// Sets `key` to `value`, which is TOML or plain text. Comments and other settings are kept.
    pub fn set(&self, key: &str, value: &str) -> Result<()> {
        let key = known_key(key)?;
        let text = toml_edit::Value::from(value);
        let readings =
            value.parse().ok().into_iter().chain([text.clone(), toml_edit::Array::from_iter([text]).into()]);
        let problem_with = |reading: &toml_edit::Value| parse(&format!("{key} = {reading}")).err();
        match readings.clone().find(|reading| problem_with(reading).is_none()) {
            Some(reading) => self.edit(&key, |item| *item = Item::Value(reading)),
            None => {
                let problem =
                    readings.filter_map(|reading| problem_with(&reading)).next().unwrap_or_default();
                let message = format!(
                    "{key} cannot be \"{}\": {}",
                    printable(value),
                    problem.trim_start_matches("line 1: ")
                );
                Err(Error::new(
                    Code::InvalidArgument,
                    message,
                    "`backtrail config` shows each setting with a valid value",
                ))
            }
        }
    }

    /// Removes `key` from this file, whether or not it is a setting.
    pub fn unset(&self, key: &str) -> Result<()> {
        let document = self.document()?;
        let is_set = key.split('.').try_fold(document.as_item(), |item, name| item.get(name)).is_some();
        self.edit(&if is_set { key.to_owned() } else { known_key(key)? }, |item| *item = Item::None)
    }

    /// Adds `patterns` to this file's `protect` list, or removes them from it.
    pub fn protect(&self, patterns: &[String], wanted: bool) -> Result<()> {
        if let Some(problem) = (Settings { protect: patterns.to_vec(), ..Settings::default() }).problem() {
            return Err(Error::new(
                Code::InvalidArgument,
                problem,
                "give a pattern such as .env or 'keys/*.pem'",
            ));
        }
        self.edit("protect", |item| {
            let mut list = item.as_array().cloned().unwrap_or_default();
            list.retain(|listed| !patterns.iter().any(|pattern| listed.as_str() == Some(pattern)));
            list.extend(patterns.iter().filter(|_| wanted));
            list.fmt();
            *item = toml_edit::value(list);
        })
    }

    fn document(&self) -> Result<DocumentMut> {
        let (path, text) = (self.path(), read(&self.path())?);
        text.parse().map_err(|error: toml_edit::TomlError| {
            invalid_file(&path, &locate(&text, error.span(), error.message()))
        })
    }

    fn edit(&self, key: &str, change: impl FnOnce(&mut Item)) -> Result<()> {
        let _editing = self.home.lock_registry()?;
        let mut document = self.document()?;
        let (tables, name) = key.rsplit_once('.').map_or((None, key), |(tables, name)| (Some(tables), name));
        let mut table: &mut dyn TableLike = document.as_table_mut();
        for level in tables.into_iter().flat_map(|tables| tables.split('.')) {
            let item = table.entry(level).or_insert(Item::None);
            if !item.is_table_like() {
                *item = Item::Table(Table::new());
            }
            table = item.as_table_like_mut().expect("it has just been made a table");
        }
        change(table.entry(name).or_insert(Item::None));
        replace_file(&self.path(), document.to_string().as_bytes())
    }
}

fn read(path: &Path) -> Result<String> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            Err(invalid_file(path, "it is not saved as UTF-8"))
        }
        text => text.map_err(|error| Error::io("read", path, &error)),
    }
}

/// What `text` sets, or what is wrong with it.
fn parse(text: &str) -> std::result::Result<Value, String> {
    let explain = |error: toml_edit::de::Error| locate(text, error.span(), error.message());
    let settings: Settings = toml_edit::de::from_str(text).map_err(explain)?;
    settings
        .problem()
        .map_or_else(|| toml_edit::de::from_str(text).map_err(explain), |problem| Err(problem.to_owned()))
}

fn locate(text: &str, span: Option<std::ops::Range<usize>>, message: &str) -> String {
    let line = span.and_then(|span| text.get(..span.start)).map_or(0, |before| before.matches('\n').count());
    format!("line {}: {}", line + 1, printable(message.trim()))
}

fn invalid_file(path: &Path, problem: &str) -> Error {
    let message = format!("bad setting in {}: {problem}", printable_path(path));
    Error::new(
        Code::InvalidArgument,
        message,
        "mend that file in an editor; `backtrail config unset KEY` removes a setting that is only wrong or unknown",
    )
}

/// Tables are merged, lists add up, and anything else is replaced.
fn overlay(under: &mut Value, over: Value) {
    match (under, over) {
        (Value::Object(under), Value::Object(over)) => {
            over.into_iter().for_each(|(key, value)| overlay(under.entry(key).or_insert(Value::Null), value))
        }
        (Value::Array(under), Value::Array(over)) => under.extend(over),
        (under, over) => *under = over,
    }
}

/// Each setting's name and description, from the type's own documentation.
fn known_keys() -> Vec<(String, String)> {
    fn gather(prefix: &str, schema: &Value, keys: &mut Vec<(String, String)>) {
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            if property["properties"].is_object() {
                gather(&format!("{prefix}{name}."), property, keys);
            } else {
                keys.push((
                    format!("{prefix}{name}"),
                    property["description"].as_str().unwrap_or_default().replace('\n', " "),
                ));
            }
        }
    }
    let inline =
        schemars::generate::SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let mut keys = Vec::new();
    gather("", inline.into_generator().into_root_schema_for::<Settings>().as_value(), &mut keys);
    keys
}

fn known_key(key: &str) -> Result<String> {
    let plain = key.to_lowercase().replace('-', "_");
    let keys: Vec<_> = known_keys().into_iter().map(|(key, _)| key).collect();
    let unknown = || {
        Error::new(
            Code::InvalidArgument,
            format!("there is no setting \"{}\"", printable(key)),
            format!("the settings are {}", keys.join(", ")),
        )
    };
    keys.contains(&plain).then_some(plain).ok_or_else(unknown)
}
