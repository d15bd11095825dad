use std::io::Write;

use clap::Args;
use console::style;

use super::options::OriginOptions;
use crate::context::Context;
use crate::failure::Result;
use crate::render::words::{count, size};
use crate::ui::Ui;

#[derive(Args)]
pub struct Capture {
    /// Name the checkpoint. It is then made even if nothing has changed, and never expires
    #[arg(long, short)]
    title: Option<String>,
    /// Make a retry with the same KEY return the first result
    #[arg(long, value_name = "KEY")]
    operation_key: Option<String>,
    #[command(flatten)]
    origin: OriginOptions,
}

impl Capture {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace_or_new()?;
        let request = backtrail_core::Capture {
            title: self.title,
            origin: self.origin.into(),
            operation_key: self.operation_key,
        };
        let captured = ui.working(|| workspace.capture(&request))?;
        let checkpoint = &captured.checkpoint;
        let id = style(checkpoint.id.short()).yellow();
        Ok(ui.report(&captured, |ui| {
            if captured.replayed {
                return writeln!(ui, "Already done: checkpoint {id}");
            }
            if !captured.created {
                return writeln!(ui, "Nothing has changed since checkpoint {id}");
            }
            writeln!(
                ui,
                "Checkpoint {id} holds {}, {}",
                count(checkpoint.entry_count, "file"),
                size(checkpoint.stored_bytes)
            )?;
            for reason in &checkpoint.incomplete_reasons {
                writeln!(ui, "  {} {reason}", style(format!("{}:", checkpoint.recovery_level)).yellow())?;
            }
            if !checkpoint.incomplete_reasons.is_empty() {
                writeln!(ui, "`backtrail status` shows all that is left out, and what to do about it.")?;
            }
            Ok(())
        })?)
    }
}
