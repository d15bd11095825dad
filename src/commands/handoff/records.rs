use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use backtrail_core::handoff::{
    self, Commit, Identifier, Intent, Mirror, Outcome, Proof, Refusal, RefusalCode,
};
use backtrail_core::{Handoffs, printable};
use clap::Args;
use serde_json::json;

use super::envelope::{Reply, answer, fields, refuse};
use super::open;
use crate::context::Context;
use crate::failure::Result;
use crate::ui::Ui;

#[derive(Args)]
pub struct InCorpus {
    /// Use this project's records in another folder
    #[arg(long, value_name = "DIR")]
    corpus_root: Option<PathBuf>,
}

#[derive(Args)]
pub struct Work {
    /// The work
    #[arg(long, value_name = "ID")]
    work_id: String,
    #[command(flatten)]
    corpus: InCorpus,
}

#[derive(Args)]
pub struct Template {
    /// The work; if it has a record, the intent starts from that
    #[arg(long, value_name = "ID", default_value = "my-work", value_parser = |text: &str| Identifier::try_from(text.to_owned()))]
    work_id: Identifier,
}

#[derive(Args)]
pub struct Checkpoint {
    /// A proof that the record has been read again since a compaction
    #[arg(long, value_name = "FILE")]
    compacted: Option<PathBuf>,
    /// Put the note here [default: .cheese/notes, in a repository]
    #[arg(long, value_name = "DIR")]
    note_dir: Option<PathBuf>,
    /// Write no note
    #[arg(long)]
    no_note: bool,
    #[command(flatten)]
    corpus: InCorpus,
}

#[derive(Args)]
pub struct Brief {
    /// The work [default: the session's]
    #[arg(long, value_name = "ID")]
    work_id: Option<String>,
    /// The agent's session [default: the one that was heard from last]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
}

#[derive(Args)]
pub struct Entry {
    /// A work id, a slug, or the path of a projection or a note
    #[arg(long = "ref", value_name = "REF")]
    reference: String,
    #[command(flatten)]
    corpus: InCorpus,
}

#[derive(Args)]
pub struct Resolve {
    #[command(flatten)]
    entry: Entry,
    /// Look only for a handwritten note
    #[arg(long, conflicts_with = "corpus_root")]
    legacy: bool,
}

#[derive(Args)]
pub struct Lint {
    /// The projection
    path: PathBuf,
    #[command(flatten)]
    corpus: InCorpus,
}

#[derive(Args)]
pub struct Schema {
    /// checkpoint-intent, compaction-record, wheypoint-record or wheypoint-revision
    slug: String,
}

impl InCorpus {
    pub fn open(self, context: &Context) -> handoff::Result<Handoffs> {
        Ok(open(context)?
            .with_corpus(self.corpus_root.map(|folder| std::path::absolute(&folder).unwrap_or(folder))))
    }

    pub fn list(self, context: &Context) -> Reply {
        fields(self.open(context)?.site().list())
    }
}

impl Work {
    pub fn show(self, context: &Context) -> Reply {
        fields(self.corpus.open(context)?.site().show(&self.work_id)?)
    }

    pub fn log(self, context: &Context) -> Reply {
        fields(self.corpus.open(context)?.site().log(&self.work_id)?)
    }
}

impl Template {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let record = open(context)
            .and_then(|handoffs| handoffs.site().show(&self.work_id))
            .ok()
            .map(|shown| shown.record);
        Ok(ui.json(&Intent::template(&self.work_id, record.as_ref()))?)
    }
}

impl Checkpoint {
    pub fn run(self, context: &Context) -> Reply {
        let handoffs = self.corpus.open(context)?;
        let intent = handoffs.site().read_intent(io::stdin())?;
        let proof = self.compacted.map(|path| Proof::read(File::open(path))).transpose()?;
        let mirror =
            if self.no_note { Mirror::None } else { self.note_dir.map_or(Mirror::Usual, Mirror::In) };
        fields(handoffs.commit(&Commit { intent, proof, mirror })?)
    }
}

pub fn validate(context: &Context) -> Reply {
    let intent = Intent::validate(io::stdin(), &more_moves(context))?;
    Ok(json!({ "valid": true, "work_id": intent.work_id }))
}

/// These commands also work where there can be no workspace.
fn more_moves(context: &Context) -> Vec<String> {
    open(context).map(|handoffs| handoffs.site().more_moves).unwrap_or_default()
}

impl Brief {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        match ui.working(|| open(context)?.brief(self.work_id.as_deref(), self.session.as_deref())) {
            Err(refusal) => refuse(ui, "brief", &refusal),
            Ok(brief) if ui.is_json() => answer(ui, "brief", Ok(json!({ "brief": brief }))),
            Ok(brief) => {
                let text = brief
                    .as_deref()
                    .unwrap_or("There is no handoff note here, and no prompt has been recorded.");
                Ok(text.lines().try_for_each(|line| writeln!(ui, "{}", printable(line).with_tabs()))?)
            }
        }
    }
}

impl Entry {
    pub fn run(self, context: &Context, only_notes: bool) -> Reply {
        let resumption = self.corpus.open(context)?.resolve(&self.reference, Path::new("."), only_notes);
        let mut reply = fields(&resumption)?;
        if resumption.resolved.outcome == Outcome::Error {
            reply["error"] = fields(Refusal::new(
                RefusalCode::InvalidReference,
                resumption.resolved.detail.unwrap_or_default(),
            ))?;
        }
        Ok(reply)
    }
}

impl Resolve {
    pub fn run(self, context: &Context) -> Reply {
        self.entry.run(context, self.legacy)
    }
}

impl Lint {
    pub fn run(self, context: &Context) -> Reply {
        fields(self.corpus.open(context)?.site().lint(&self.path))
    }
}

impl Schema {
    pub fn run(self, context: &Context) -> Reply {
        Ok(json!({ "schema": handoff::schema(&self.slug, &more_moves(context))?, "slug": self.slug }))
    }
}
