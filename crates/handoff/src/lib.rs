//! Handoff records: what was decided and what the user said, kept as plain files so that it outlasts a context.
//!
//! An [`Intent`] is checked and committed as a [`Revision`] of a [`Record`], with a Markdown [`Projection`] of it.
//! A [`Site`] says where that happens, and [`Site::resolve`] judges whether work may resume from a reference.
//! This crate knows nothing of checkpoints or Git: it is handed a [`Moment`], and asks a [`History`].

mod advance;
mod brief;
mod chain;
mod commit;
mod corpus;
pub mod credentials;
mod digest;
mod examine;
mod finding;
mod intent;
mod legacy;
mod lineage;
mod listing;
mod mirror;
mod phase;
mod preamble;
mod projection;
mod record;
mod refusal;
mod resolve;
mod rules;
mod schema;
mod site;
mod text;

pub use brief::{Brief, LONGEST_BRIEF};
pub use commit::{Commit, Committed, Mirror, Moment};
pub use corpus::Corpus;
pub use examine::Linted;
pub use finding::{Finding, FindingCode};
pub use intent::{Intent, Proof, Session};
pub use legacy::LegacyNote;
pub use lineage::{NewNotes, Provenance};
pub use listing::{Listing, Log, Shown};
pub use phase::{Phase, PhaseFailure, PhaseWrite, PhaseWritten};
pub use preamble::{Dispatch, Preamble, Status};
pub use projection::Projection;
pub use record::{Entry, Record, Revision};
pub use refusal::{Refusal, RefusalCode, Result};
pub use resolve::{Outcome, Resolved};
pub use schema::schema;
pub use site::{Ancestry, History, Site};
pub use text::{Identifier, LARGEST_INPUT, Text, read_text, row};
