use std::backtrace::Backtrace;
use std::io::{self, Write};
use std::path::PathBuf;

use backtrail_core::Environment;
use backtrail_core::handoff::{self, Identifier, PhaseFailure, PhaseWrite, PhaseWritten, Session};
use clap::Args;
use strum::VariantNames;

use super::envelope::plain_error;
use super::preamble::{Lines, read};
use super::records::InCorpus;
use crate::commands::options::word;
use crate::context::Context;
use crate::failure::Result;
use crate::ui::Ui;

#[derive(Args)]
pub struct Phase {
    /// The work, in kebab-case
    #[arg(long)]
    slug: String,
    /// The phase that ends
    #[arg(long, value_parser = word::<handoff::Phase>(handoff::Phase::VARIANTS))]
    phase: handoff::Phase,
    #[command(flatten)]
    lines: Lines,
    /// A file for the next phase to read first, as PATH or PATH#10-20; up to 16
    #[arg(long, value_name = "PATH")]
    grounded: Vec<String>,
    /// The report, which follows the preamble
    #[arg(long, value_name = "FILE")]
    body_file: Option<PathBuf>,
    #[command(flatten)]
    corpus: InCorpus,
}

impl Phase {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let (environment, body) = (
            context.home.environment(),
            self.body_file.as_deref().map(read).transpose()?.unwrap_or_default(),
        );
        let request = PhaseWrite {
            slug: self.slug,
            phase: self.phase,
            preamble: self.lines.preamble(None)?,
            body,
            grounded: self.grounded,
            session: session(environment),
        };
        let written = ui.working(|| {
            self.corpus
                .open(context)
                .map_err(PhaseFailure::Store)?
                .write_phase(&request, &mut |line| tag(&line))
        });
        if written.is_err() && variable(environment, "DEBUG").is_some() {
            writeln!(io::stderr(), "{}", Backtrace::force_capture())?;
        }
        let PhaseWritten { path, committed } = written.map_err(|failure| match failure {
            PhaseFailure::Usage(problem) => plain_error(2, problem),
            PhaseFailure::Contract(problem) => plain_error(3, problem),
            PhaseFailure::Store(refusal) => plain_error(4, refusal),
            PhaseFailure::Orphaned(path, refusal) => {
                tag(&format!("artifact-orphaned {}", path.display()));
                plain_error(5, refusal)
            }
        })?;
        if let Some((done, retried)) = committed {
            tag(&format!(
                "revision work_id={} revision_id={} revision_number={} retried={retried}",
                done.work_id, done.revision_id, done.revision_number
            ));
        }
        Ok(writeln!(ui, "{}", path.display())?)
    }
}

/// Programs match these lines, so they are plain ASCII.
fn tag(line: &str) {
    let plain = |character: char| {
        if matches!(character, ' '..='~') { character.into() } else { character.escape_default().to_string() }
    };
    writeln!(io::stderr(), "wheypoint: {}", line.chars().map(plain).collect::<String>()).ok();
}

/// A variable's full name, with its value.
fn variable(environment: &Environment, name: &str) -> Option<(String, String)> {
    let names = ["EASY_CHEESE", "CHEESE"].map(|prefix| format!("{prefix}_{name}"));
    names
        .into_iter()
        .find_map(|name| environment.get(&name).map(|value| (name, value.to_string_lossy().into())))
}

fn session(environment: &Environment) -> Session {
    let checked = |name: &str, is_valid: fn(&str) -> bool, why: &str| {
        let (name, value) = variable(environment, name)?;
        is_valid(&value).then_some(value).or_else(|| {
            tag(&format!("ignoring {name}: {why}"));
            None
        })
    };
    let text = |name| {
        checked(name, |value| !value.trim().is_empty() && value.len() <= 200, "it is blank or too long")
            .map(handoff::Text)
    };
    let id = checked(
        "SESSION_ID",
        |value| Identifier::parse(value).is_some(),
        "it is not a lower-case identifier",
    );
    Session {
        harness: text("HARNESS"),
        session_id: id.and_then(|id| Identifier::parse(&id)),
        captured_at: text("CAPTURED_AT"),
    }
}
