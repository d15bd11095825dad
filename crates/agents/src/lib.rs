//! Translation between Backtrail and coding agents: their hooks' payloads and replies, their settings and
//! their histories.
//!
//! Nothing here decides what is recorded; that is `backtrail_core::Home::hear`.

mod agent;
mod approval;
mod file_edit;
mod hooks_file;
mod json_file;
mod mcp_entry;
mod payload;
mod setup;
mod tools;
mod transcript;

pub use agent::Agent;
pub use file_edit::FileEdit;
pub use payload::Payload;
pub use setup::{Diagnosis, Setup};
pub use transcript::{Transcript, UserTurn};
