use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use backtrail_core::{DraftState, Workspace, printable, printable_path};
use clap::Args;
use console::style;
use serde_json::json;

use super::{Which, in_draft};
use crate::failure::Result;
use crate::render::draft::{line, with_paths};
use crate::render::{self, SHORT_LIST, plan, some_of, words};
use crate::ui::Ui;

#[derive(Args)]
pub struct List {
    /// Only the open drafts
    #[arg(long, conflicts_with = "finished")]
    active: bool,
    /// Only those that have been applied or abandoned
    #[arg(long)]
    finished: bool,
}

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    which: Which,
    /// List the changed paths without their lines
    #[arg(long)]
    stat: bool,
    /// Compare only these paths, even if they are ignored
    #[arg(last = true)]
    paths: Vec<PathBuf>,
}

impl List {
    pub fn run(self, workspace: &Workspace, ui: &mut Ui) -> Result {
        let mut drafts = workspace.drafts()?;
        drafts.retain(|draft| if draft.state == DraftState::Active { !self.finished } else { !self.active });
        let listed: Vec<_> =
            drafts.iter().map(|draft| with_paths(draft, &json!({}))["draft"].take()).collect();
        Ok(ui.report(&json!({ "drafts": listed }), |ui| {
            let width = drafts.iter().map(|draft| console::measure_text_width(&draft.label)).max();
            width.map_or(Ok(()), |width| {
                drafts
                    .iter()
                    .try_for_each(|draft| writeln!(ui, "{}", line(draft, width, draft.id == workspace.id())))
            })?;
            if drafts.is_empty() {
                writeln!(ui, "There are no drafts to list. `backtrail draft new LABEL` makes one.")
            } else {
                Ok(())
            }
        })?)
    }
}

impl Diff {
    pub fn run(self, workspace: &Workspace, ui: &mut Ui) -> Result {
        let name = self.which.name_or_latest(workspace)?;
        let paths = in_draft(workspace, &name, &self.paths)?;
        let own = &ui.working(|| workspace.draft_diff(&name, None, &paths))?;
        let mut others = Vec::new();
        for id in workspace.draft_extra_roots(&name)?.into_iter().filter(|_| paths.is_empty()) {
            let comparison = ui.working(|| workspace.draft_diff(&name, Some(&id), &[]))?;
            others.extend((!comparison.changes.is_empty()).then_some((id, comparison)));
        }
        ui.page();
        if ui.is_json() {
            let other_roots: Vec<_> = others
                .iter()
                .map(|(id, comparison)| json!({ "id": id, "changes": comparison.changes }))
                .collect();
            return render::diff::report(ui, &json!({ "other_roots": other_roots }), own, self.stat);
        }
        render::diff::report(ui, &(), own, self.stat)?;
        others.iter().try_for_each(|(id, comparison)| {
            writeln!(ui, "{}", style(format!("# In the root {}:", printable(id))).bold())?;
            render::diff::report(ui, &(), comparison, self.stat)
        })
    }
}

pub fn path(workspace: &Workspace, name: &str, ui: &mut Ui) -> Result {
    let draft = workspace.draft(name)?;
    if !draft.exists {
        workspace.enter_draft(name)?;
    }
    Ok(ui.report(&with_paths(&draft, &json!({})), |ui| {
        ui.write_all(&[draft.paths.root.as_os_str().as_bytes(), b"\n"].concat())
    })?)
}

pub fn status(workspace: &Workspace, name: &str, ui: &mut Ui) -> Result {
    let status = ui.working(|| workspace.draft_status(name))?;
    let draft = &status.draft;
    Ok(ui.report(&with_paths(draft, &status), |ui| {
        writeln!(ui, "{}", line(draft, 0, false).trim_start())?;
        writeln!(ui, "Lands in {}; its port is {}.", printable_path(&draft.paths.trunk), draft.port)?;
        draft
            .paths
            .bundles
            .iter()
            .try_for_each(|bundle| writeln!(ui, "Its commits are in {}", printable(bundle)))?;
        let when = if draft.exists { "" } else { ", as of its last checkpoint" };
        writeln!(
            ui,
            "{} {}",
            style(format!("Changes{when}:")).bold(),
            if status.changes.is_empty() {
                if status.dirty { "only in extra roots" } else { "none" }.into()
            } else {
                words::summary(&status.summary)
            }
        )?;
        some_of(ui, &status.changes, SHORT_LIST, |ui, change| {
            let note = if status.unresolved.contains(&change.path) { "  (conflict markers)" } else { "" };
            writeln!(ui, "  {}{}", plan::change(change), style(note).red())
        })?;
        plan::other_roots(ui, &status.other_roots, SHORT_LIST)?;
        plan::left_alone(
            ui,
            "Changed, but will not land (an ignored file or a secret does if it is named):",
            &status.left_alone,
            SHORT_LIST,
        )
    })?)
}

pub fn backends(workspace: &Workspace, ui: &mut Ui) -> Result {
    let (backends, place) = (workspace.draft_backends()?, workspace.draft_place(workspace.trunk()?.root())?);
    Ok(ui.report(&json!({ "backends": backends, "folder": place.to_string_lossy() }), |ui| {
        for backend in &backends {
            let capabilities: Vec<_> = backend.capabilities.iter().map(ToString::to_string).collect();
            let state =
                if backend.available { style("available").green() } else { style("unavailable").yellow() };
            writeln!(ui, "{:9} {state:12} {}", style(&backend.id).bold(), capabilities.join(" "))?;
            backend
                .unavailable
                .iter()
                .try_for_each(|why| writeln!(ui, "{:10}{}; to use it, {}", "", why.reason, why.hint))?;
        }
        writeln!(ui, "Drafts are put in {}", printable_path(&place))
    })?)
}
