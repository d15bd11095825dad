use std::io::Write;

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use serde_json::json;

use crate::cli::Cli;
use crate::failure::Result;
use crate::ui::Ui;

#[derive(Args)]
pub struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self, ui: &mut Ui) -> Result {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "backtrail", &mut script);
        Ok(ui.report(&json!({ "script": String::from_utf8_lossy(&script) }), |ui| ui.write_all(&script))?)
    }
}
