//! `backtrail handoff`, which has an envelope and exit codes of its own.

mod envelope;
mod notes;
mod phase;
mod preamble;
mod records;
mod turns;

use std::panic::{AssertUnwindSafe, catch_unwind};

use backtrail_core::Handoffs;
use backtrail_core::handoff::{Refusal, RefusalCode};
use clap::Subcommand;

pub use self::envelope::report_usage;
use crate::context::Context;
use crate::failure::Result;
use crate::ui::Ui;

#[derive(Subcommand, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Handoff {
    /// Print an intent that is accepted as it stands
    Template(records::Template),
    /// Commit the intent on standard input as a new revision
    Checkpoint(records::Checkpoint),
    /// Check the intent on standard input, without opening the store
    Validate,
    /// Print what an agent is told after it has lost its context
    Brief(records::Brief),
    /// Find a record or a note, say whether work may resume, and list the files changed since
    Resolve(records::Resolve),
    /// The same, for a phase that begins
    #[command(alias = "enter")]
    WheypointResolve(records::Entry),
    /// Print a work's current record
    Show(records::Work),
    /// List every work
    List(records::InCorpus),
    /// List a work's revisions, oldest first
    Log(records::Work),
    /// Check a projection against its record
    Lint(records::Lint),
    /// Print a contract's JSON Schema
    Schema(records::Schema),
    /// Print the user's own words from an agent's history
    Turns(turns::Turns),
    /// Write a phase's artifact, and commit a revision that links it
    #[command(alias = "write-handoff-artifact")]
    Phase(phase::Phase),
    /// Print a preamble
    Render(preamble::Render),
    /// Read a file's preamble
    Parse(preamble::Parse),
    /// Split a command such as "/age my-slug --hard"
    Dispatch(preamble::Dispatch),
    /// Write a note that descends from two handwritten ones
    Join(notes::Join),
    /// Write notes that descend from one handwritten one
    Split(notes::Split),
}

fn open(context: &Context) -> std::result::Result<Handoffs, Refusal> {
    context
        .home
        .handoffs(&context.place)
        .map_err(|error| Refusal::new(RefusalCode::StorageError, format!("{error}; {}", error.hint)))
}

impl Handoff {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let name = self.to_string();
        catch_unwind(AssertUnwindSafe(|| self.dispatch(&name, context, ui))).unwrap_or_else(|_| {
            envelope::refuse(
                ui,
                &name,
                &Refusal::new(
                    RefusalCode::InternalError,
                    "a fault in Backtrail; standard error has the details",
                ),
            )
        })
    }

    fn dispatch(self, name: &str, context: &Context, ui: &mut Ui) -> Result {
        let reply = match self {
            Self::Checkpoint(command) => ui.working(|| command.run(context)),
            Self::Validate => records::validate(context),
            Self::Resolve(command) => ui.working(|| command.run(context)),
            Self::WheypointResolve(command) => ui.working(|| command.run(context, false)),
            Self::Show(command) => command.show(context),
            Self::List(command) => command.list(context),
            Self::Log(command) => command.log(context),
            Self::Lint(command) => command.run(context),
            Self::Schema(command) => command.run(context),
            Self::Join(command) => command.run(context),
            Self::Split(command) => command.run(context),
            Self::Template(command) => return command.run(context, ui),
            Self::Brief(command) => return command.run(context, ui),
            Self::Turns(command) => return command.run(context, ui),
            Self::Phase(command) => return command.run(context, ui),
            Self::Render(command) => return command.run(ui),
            Self::Parse(command) => return command.run(ui),
            Self::Dispatch(command) => return command.run(ui),
        };
        envelope::answer(ui, name, reply)
    }
}
