//! Backtrail as a library: a recovery layer for the files and the Git index of a folder.
//!
//! A [`Home`] is one user's collection of projects. It opens a [`Workspace`], which is one root folder seen as
//! one [`Run`]. The workspace takes [`Checkpoint`]s, wraps changes in steps ([`Transaction`]s), and takes them
//! back ([`Restore`]). Every failure is an [`Error`] with a [`Code`] and a hint.
//!
//! The library never prints, and reads no environment but the one that it is given.
//!
//! ```
#![doc = include_str!("../examples/host.rs")]
//! ```

mod agent;
mod capture;
mod draft;
mod error;
mod export;
mod fork;
mod grade;
mod handoffs;
mod home;
mod ids;
mod ledger;
mod locked;
mod names;
mod operation;
mod project;
mod projects;
mod provenance;
mod prune;
mod recovery;
mod restore;
mod runs;
mod settings;
mod steps;
mod text;
mod time;
mod verify;
mod view;
mod watch;
mod workspace;

use backtrail_handoff::credentials;

pub use agent::{Action, AgentEvent, Gap, Memory, Moment, Reply, ToolCall};
pub use backtrail_handoff as handoff;
pub use backtrail_snapshot::diff::{
    Body, Change, ChangeKind, EntryKind, Hunk, Line, LineCount, LineKind, Patch, PatchLine,
};
pub use backtrail_snapshot::os::close_inherited_descriptors;
pub use backtrail_snapshot::parallel::lend_this_thread;
pub use backtrail_snapshot::plan::{Clash, Conflict, ConflictKind, LeftAlone, LeftAloneKind};
pub use backtrail_snapshot::tree::StoragePolicy;
pub use backtrail_snapshot::{Activity, Environment, PathSet, Progress, RelPath, printable, printable_path};
pub use backtrail_store::{Quota, Quotas, Usage};
pub use capture::{Capture, Captured};
pub use draft::{
    Abandon, Access, Backend, BackendInfo, Capability, CopyRequest, CreatedDraft, Draft, DraftCommand,
    DraftEvent, DraftPaths, DraftSeed, DraftState, DraftStatus, Likeness, MadeCopy, NewDraft, Root, Side,
    Unavailable, create_subfolder, subfolders,
};
pub use error::{Code, Error, Result};
pub use export::Exported;
pub use fork::{Fork, Forked, ForkedWorkspace};
pub use handoffs::{ChangedSince, Handoffs, Resumption};
pub use home::{Home, Place, replace_file};
pub use ids::{CheckpointId, RunId, StepId, TurnId, WorkspaceId};
pub use ledger::{
    Checkpoint, Cursor, Origin, Phase, Pruning, RecoveryLevel, Run, Status, Transaction, TransactionKind,
    Trigger, Turn,
};
pub use project::Project;
pub use projects::{ProjectInfo, WorkspaceInfo};
pub use prune::{Prune, Pruned};
pub use restore::{Preview, Restore, Restored, Reviewed, RootChanges, Target};
pub use runs::{
    Authority, Lease, LeaseClaim, LeaseStatus, Mode, NewRun, Permission, RunChange, RunPhase, RunPolicy,
    RunState, Surface,
};
pub use settings::{RootAccess, RootPolicy, Setting, Settings, SettingsFile, SettingsLayer};
pub use steps::{CommandStep, NewStep, StepOutcome};
pub use text::serialize_path;
pub use time::Timestamp;
pub use verify::{Damaged, Verified};
pub use view::{
    Comparison, Coverage, Event, EventKind, Exclusions, FileContent, FileText, Follower, Listed,
    RepositoryChange, Shown, Summary, Timeline, TimelinePage, TimelineQuery, WorkspaceStatus,
};
pub use watch::WatcherStatus;
pub use workspace::Workspace;

/// The `protocol_version` of results.
const API_PROTOCOL: &str = "workspace-checkpoint-api.v1";
