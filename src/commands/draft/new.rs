use std::io::Write;

use backtrail_core::{DraftSeed, NewDraft, Workspace, printable, printable_path};
use clap::Args;
use console::style;

use crate::failure::Result;
use crate::render::{self, plan};
use crate::ui::Ui;

const LEFT_OUT_SHOWN: usize = 6;

#[derive(Args)]
pub struct New {
    /// What to call it
    label: String,
    /// Start from the last commit, leaving uncommitted work behind
    #[arg(long, conflicts_with_all = ["fresh", "from"])]
    clean: bool,
    /// Start from an empty folder; such a draft never deletes in trunk
    #[arg(long, conflicts_with = "from")]
    fresh: bool,
    /// Copy this draft instead of trunk
    #[arg(long, value_name = "LABEL")]
    from: Option<String>,
    /// Bring dependencies and build output along, even where that means copying them
    #[arg(long)]
    with_generated: bool,
    /// Use this backend or none [default: the best that can serve]
    #[arg(long, value_name = "ID")]
    backend: Option<String>,
}

impl New {
    pub fn run(self, workspace: &Workspace, ui: &mut Ui) -> Result {
        let seed = match (self.clean, self.fresh) {
            (true, _) => DraftSeed::Clean,
            (_, true) => DraftSeed::Fresh,
            _ => DraftSeed::Copy,
        };
        let Self { label, from, with_generated, backend, .. } = self;
        let request = NewDraft {
            label: Some(label),
            seed,
            from,
            with_generated,
            backend,
            required: Vec::new(),
            show_setup: true,
            operation_key: None,
        };
        let created = ui.working(|| workspace.create_draft(&request))?;
        let draft = &created.draft;
        Ok(ui.report(&render::draft::with_paths(draft, &created), |ui| {
            writeln!(ui, "Draft {} is at {} ({})", style(printable(&draft.label)).bold(), printable_path(&draft.paths.root), draft.mechanism)?;
            plan::left_alone(ui, "Left out (--with-generated or .worktreeinclude brings dependencies and build output):", &draft.left_out, LEFT_OUT_SHOWN)?;
            created.warnings.iter().try_for_each(|warning| writeln!(ui, "{} {warning}", style("warning:").yellow().bold()))?;
            let word = render::draft::word(draft);
            writeln!(ui, "`backtrail draft run {word}` opens a shell in it, and `backtrail draft apply {word}` merges it back.")
        })?)
    }
}
