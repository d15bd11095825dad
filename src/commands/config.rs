use std::io::{self, Write};

use backtrail_core::{Setting, SettingsFile, printable, printable_path};
use clap::{Args, Subcommand};
use console::style;
use serde_json::json;

use crate::context::Context;
use crate::failure::Result;
use crate::ui::Ui;

#[derive(Args)]
pub struct Config {
    #[command(subcommand)]
    action: Option<Action>,
    /// Use the settings for all your projects, not this project's
    #[arg(long, global = true)]
    global: bool,
}

#[derive(Subcommand)]
enum Action {
    /// List every setting with its value (the default)
    List,
    /// Print one setting's value
    Get { key: String },
    /// Change one setting
    Set {
        key: String,
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
    /// Return one setting to its default
    Unset { key: String },
    /// Print the path of the settings file
    Path,
}

impl Config {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let action = self.action.unwrap_or(Action::List);
        let file = match if self.global {
            Some(context.home.global_settings())
        } else {
            context.home.project_settings(&context.place)?
        } {
            Some(file) => file,
            None if matches!(action, Action::Set { .. }) => {
                context.workspace_or_new()?.project().settings_file()
            }
            None => context.home.global_settings(),
        };
        let path = file.path();
        match action {
            Action::List => list(&file, ui),
            Action::Path => Ok(ui.report(&json!({ "path": path.to_string_lossy() }), |ui| {
                writeln!(ui, "{}", printable_path(&path))
            })?),
            Action::Get { key } => {
                let setting = file.get(&key)?;
                let value = setting.value.as_str().map_or_else(|| setting.value.to_string(), str::to_owned);
                Ok(ui.report(&setting, |ui| writeln!(ui, "{}", printable(&value)))?)
            }
            Action::Set { key, value } => {
                file.set(&key, &value)?;
                let setting = file.get(&key)?;
                Ok(ui.report(&setting, |ui| assignment(ui, &setting))?)
            }
            Action::Unset { key } => {
                file.unset(&key)?;
                Ok(ui.report(&json!({ "key": key }), |ui| {
                    writeln!(ui, "{} is not set in {}", printable(&key), printable_path(&path))
                })?)
            }
        }
    }
}

fn list(file: &SettingsFile, ui: &mut Ui) -> Result {
    let settings = file.list()?;
    Ok(ui.report(&json!({ "path": file.path().to_string_lossy(), "settings": settings }), |ui| {
        settings.iter().try_for_each(|setting| {
            writeln!(ui, "{}", style(format!("# {}", setting.description)).dim())?;
            assignment(ui, setting)
        })
    })?)
}

fn assignment(ui: &mut Ui, setting: &Setting) -> io::Result<()> {
    writeln!(
        ui,
        "{} = {}  {}",
        setting.key,
        printable(&setting.value.to_string()),
        style(format!("({})", setting.layer)).dim()
    )
}
