use std::io::Write;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use clap::Args;
use serde_json::json;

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
        if !ui.is_json() {
            return Ok(ui.write_all(&file.bytes)?);
        }
        let (encoding, content) = match str::from_utf8(&file.bytes) {
            Ok(text) => ("utf-8", text.to_owned()),
            Err(_) => ("base64", BASE64_STANDARD.encode(&file.bytes)),
        };
        let size = file.bytes.len();
        Ok(ui.json(&json!({ "checkpoint_id": file.checkpoint_id, "path": path, "size": size, "encoding": encoding, "content": content }))?)
    }
}
