use std::io::Write;
use std::path::{Path, PathBuf};

use backtrail_core::FileText;
use clap::Args;

use crate::context::Context;
use crate::failure::Result;
use crate::ui::Ui;

#[derive(Args)]
pub struct Cat {
    /// The checkpoint
    checkpoint: String,
    /// The file
    path: PathBuf,
}

impl Cat {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace()?;
        let path = workspace.relative(Path::new("."), &self.path)?;
        let file = workspace.read(&self.checkpoint, &path)?;
        Ok(if ui.is_json() { ui.json(&FileText::from(file)) } else { ui.write_all(&file.bytes) }?)
    }
}
