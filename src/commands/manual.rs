//! The command reference and the man pages, both made from the help.

use std::io::{self, Write};
use std::path::PathBuf;

use backtrail_core::Error;
use clap::{Args, Command, CommandFactory};
use serde_json::json;

use crate::cli::Cli;
use crate::failure::Result;
use crate::ui::Ui;

#[derive(Args)]
pub struct Manual {
    /// Write man pages into DIR, instead of printing Markdown
    #[arg(long, value_name = "DIR")]
    man: Option<PathBuf>,
}

impl Manual {
    pub fn run(self, ui: &mut Ui) -> Result {
        let mut top = Cli::command().disable_help_subcommand(true).term_width(116);
        top.build();
        if let Some(folder) = self.man {
            std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(top, &folder))
                .map_err(|error| Error::io("write in", &folder, &error))?;
            return Ok(ui.report(&json!({ "folder": folder.to_string_lossy() }), |_| Ok(()))?);
        }
        let mut page = Vec::new();
        writeln!(
            page,
            "# Commands\n\n`backtrail manual` writes this page from the help.\n\n```text\n{}```",
            top.render_help()
        )?;
        top.get_subcommands().try_for_each(|command| describe(&mut page, command, ""))?;
        Ok(ui.report(&json!({ "markdown": String::from_utf8_lossy(&page) }), |ui| ui.write_all(&page))?)
    }
}

fn describe(out: &mut impl Write, command: &Command, above: &str) -> io::Result<()> {
    if command.is_hide_set() {
        return Ok(());
    }
    let name = format!("{above}{}", command.get_name());
    let mut own = command.clone().mut_args(|argument| {
        let is_everywhere = argument.is_global_set() || argument.get_id() == "help";
        let is_hidden = argument.is_hide_set();
        argument.hide(is_hidden || is_everywhere)
    });
    writeln!(out, "\n## {name}\n\n```text\n{}\n```", own.render_help().to_string().trim_end())?;
    command.get_subcommands().try_for_each(|inner| describe(out, inner, &format!("{name} ")))
}
