use std::io::{self, BufWriter, Seek, Write};
use std::path::PathBuf;

use backtrail_agents::Transcript;
use backtrail_core::handoff::{Refusal, RefusalCode, credentials, row};
use clap::Args;
use serde::Serialize;
use serde_json::json;
use tempfile::SpooledTempFile;

use super::envelope::refuse;
use crate::context::Context;
use crate::failure::Result;
use crate::ui::Ui;

#[derive(Args)]
pub struct Turns {
    /// The id of a session of Claude Code, Codex, Gemini CLI or OpenCode
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// The file that holds its history
    #[arg(long, value_name = "FILE")]
    transcript: Option<PathBuf>,
}

/// The items of a JSON list, which move to disk once they are many.
struct Spool(BufWriter<SpooledTempFile>, u64);

impl Spool {
    fn new() -> Self {
        Self(BufWriter::with_capacity(64 << 10, SpooledTempFile::new(4 << 20)), 0)
    }

    fn push(&mut self, item: &impl Serialize) -> io::Result<()> {
        self.0.write_all(if self.1 == 0 { b"" } else { b"," })?;
        self.1 += 1;
        Ok(serde_json::to_writer(&mut self.0, item)?)
    }

    fn copy_to(mut self, out: &mut impl Write) -> io::Result<()> {
        self.0.rewind()?;
        io::copy(self.0.get_mut(), out).map(drop)
    }
}

impl Turns {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let (mut turns, mut lines) = (Spool::new(), Spool::new());
        let found = Transcript::find(
            context.home.environment(),
            &std::env::current_dir().unwrap_or_default(),
            self.transcript,
            self.session,
        );
        let read = found.and_then(|transcript| {
            let skipped = transcript.read(&mut |mut turn| {
                turn.text = credentials::mask(&turn.text);
                turns.push(&turn).and_then(|()| lines.push(&row(&[&turn.timestamp, &turn.text])))
            });
            let path = transcript.path.to_string_lossy();
            let unreadable = |error| {
                Refusal::new(RefusalCode::TranscriptMissing, format!("cannot read {path}: {error}"))
                    .with("path", &path)
            };
            Ok((skipped.map_err(unreadable)?, json!(path)))
        });
        let (skipped, path) = match read {
            Ok(read) => read,
            Err(refusal) => return refuse(ui, "turns", &refusal),
        };
        write!(ui, r#"{{"command":"turns","count":{},"lines":["#, turns.1)?;
        lines.copy_to(ui)?;
        write!(ui, r#"],"ok":true,"skipped_lines":{skipped},"transcript":{path},"turns":["#)?;
        turns.copy_to(ui)?;
        Ok(writeln!(ui, "]}}")?)
    }
}
