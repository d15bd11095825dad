//! A record as Markdown, which carries its own digest.

mod parse;
mod render;

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::render::render;
use crate::intent::Fork;
use crate::record::{Durability, NextAction, SCHEMA_VERSION};
use crate::text::{read_file, shortened};
use crate::{Finding, FindingCode, Identifier, digest};

const KEYS: [&str; 6] =
    ["work_id", "revision_id", "record_digest", "projection_digest", "durability", "schema_version"];
const TITLE: &str = "# Wheypoint ";

/// What a projection says.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "the fields of a record and its revision")]
pub struct Projection {
    pub schema_version: u32,
    pub work_id: Identifier,
    pub revision_id: Identifier,
    pub record_digest: String,
    pub projection_digest: String,
    pub next_action: NextAction,
    pub gating_entry_ids: Vec<Identifier>,
    pub decision_dossier: Vec<Fork>,
    pub durability: Durability,
}

impl Projection {
    /// The projection at `path`, with what is wrong with that file taken alone.
    pub(crate) fn read(path: &Path) -> Result<(Self, Option<Finding>), Finding> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Finding::new(FindingCode::ProjectionUnreadable, format!("{}: {cause}", path.display()))
        };
        let text = read_file(path).map_err(|error| unreadable(&error))?;
        let projection = Self::parse(&text).ok_or_else(|| unreadable(&"it is not a projection"))?;
        let finding = if projection.schema_version > SCHEMA_VERSION {
            Some(Finding::new(
                FindingCode::RuntimeBehind,
                format!("{} has a newer format; upgrade Backtrail", path.display()),
            ))
        } else if digest_of(&text, &projection.projection_digest) != projection.projection_digest {
            Some(Finding::new(
                FindingCode::ProjectionDigestMismatch,
                format!("{} has been edited", path.display()),
            ))
        } else {
            let is_true = text.lines().next() == Some(&status_line(&projection.gating_entry_ids));
            (!is_true).then(|| {
                Finding::new(
                    FindingCode::ProjectionStatusMismatch,
                    "its status line does not agree with its gates",
                )
            })
        };
        Ok((projection, finding))
    }
}

/// Of the text without the digest that it claims.
fn digest_of(text: &str, claimed: &str) -> String {
    digest::of_text(&text.replacen(&format!("\nprojection_digest: {claimed}\n"), "\nprojection_digest:\n", 1))
}

fn status_line(gates: &[Identifier]) -> String {
    let ids = gates.iter().map(|id| &**id).collect::<Vec<_>>().join(", ");
    match gates.len() {
        0 => "status: ok".into(),
        count => {
            let reason =
                format!("{count} open gating {}: {ids}", if count == 1 { "entry" } else { "entries" });
            format!("status: gated: {}", shortened(&reason, crate::preamble::LONGEST_REASON))
        }
    }
}
