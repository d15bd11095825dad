use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use backtrail_core::handoff::{self, Preamble, read_text};
use clap::Args;
use serde_json::json;

use super::envelope::plain_error;
use crate::failure::Result;
use crate::ui::Ui;

#[derive(Args)]
pub struct Lines {
    /// ok, or one of ok-with-concerns, needs-context, gated and halt with ": reason"
    #[arg(long)]
    status: String,
    /// The next move
    #[arg(long)]
    next: String,
    /// Where the work stands, in one line
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    orientation: String,
    /// The report that the next move starts from
    #[arg(long, value_name = "PATH")]
    artifact: Option<String>,
    /// The verdict of a taste test
    #[arg(long, value_name = "TEXT")]
    taste_test: Option<String>,
    /// Flags that hold for the rest of the work
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    durable_flags: Option<String>,
    /// What was already failing
    #[arg(long, value_name = "TEXT")]
    baseline: Option<String>,
}

#[derive(Args)]
pub struct Render {
    #[command(flatten)]
    lines: Lines,
    /// single or parallel
    #[arg(long)]
    mode: Option<String>,
}

#[derive(Args)]
pub struct Parse {
    /// The file that begins with a preamble
    #[arg(long)]
    file: PathBuf,
}

#[derive(Args)]
pub struct Dispatch {
    /// The command, as one argument
    command: String,
}

impl Lines {
    pub fn preamble(self, mode: Option<String>) -> Result<Preamble> {
        let Self { status, next, orientation, artifact, taste_test, durable_flags, baseline } = self;
        let basic = Preamble::new(&status, &next, artifact.as_deref(), &orientation);
        basic
            .and_then(|basic| Preamble { mode, taste_test, durable_flags, baseline, ..basic }.checked())
            .map_err(|problem| plain_error(3, problem))
    }
}

pub fn read(file: &Path) -> Result<String> {
    File::open(file)
        .and_then(read_text)
        .map_err(|error| plain_error(2, format_args!("cannot read {}: {error}", file.display())))
}

impl Render {
    pub fn run(self, ui: &mut Ui) -> Result {
        Ok(write!(ui, "{}", self.lines.preamble(self.mode)?)?)
    }
}

impl Parse {
    pub fn run(self, ui: &mut Ui) -> Result {
        let preamble = Preamble::parse(&read(&self.file)?).map_err(|problem| plain_error(3, problem))?;
        let mut fields = json!(preamble);
        (fields["next_skill"], fields["halt_reason"]) = (json!(preamble.next), json!(preamble.reason));
        fields["disposition"] = preamble.status.disposition().into();
        Ok(ui.json(&fields)?)
    }
}

impl Dispatch {
    pub fn run(self, ui: &mut Ui) -> Result {
        Ok(ui.json(&handoff::Dispatch::parse(&self.command).map_err(|problem| plain_error(2, problem))?)?)
    }
}
