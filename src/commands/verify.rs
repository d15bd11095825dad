use std::io::Write;

use backtrail_core::{Damaged, Error, Verified};
use serde::Serialize;

use crate::context::Context;
use crate::failure::{Failure, Result, exit_code};
use crate::render::words::count;
use crate::render::{SHORT_LIST, some_of};
use crate::ui::Ui;

const CHECKPOINTS_SHOWN: usize = 6;

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    verified: &'a Verified,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
}

pub fn run(context: &Context, ui: &mut Ui) -> Result {
    let workspace = context.workspace()?;
    let verified = ui.working(|| workspace.verify())?;
    ui.report(&Report { verified: &verified, error: verified.failure() }, |ui| {
        let verdict = if verified.clean { ": all is sound" } else { "" };
        writeln!(
            ui,
            "Checked {} and {}{verdict}.",
            count(verified.objects, "object"),
            count(verified.checkpoints, "checkpoint")
        )?;
        some_of(ui, &verified.healed, SHORT_LIST, |ui, path| {
            writeln!(ui, "  healed from the workspace: {path}")
        })?;
        some_of(ui, &verified.damaged, SHORT_LIST, |ui, Damaged { path, checkpoints }| {
            let ids: Vec<_> = checkpoints.iter().take(CHECKPOINTS_SHOWN).map(|id| id.short()).collect();
            let more = if checkpoints.len() > ids.len() { " …" } else { "" };
            writeln!(
                ui,
                "  lost: {path}, in {}: {}{more}",
                count(checkpoints.len() as u64, "checkpoint"),
                ids.join(" ")
            )
        })?;
        some_of(ui, &verified.problems, SHORT_LIST, |ui, problem| writeln!(ui, "  {problem}"))
    })?;
    match verified.failure() {
        Some(error) if ui.is_json() => Err(Failure::Exit(exit_code(error.code))),
        failure => failure.map_or(Ok(()), |error| Err(error.into())),
    }
}
