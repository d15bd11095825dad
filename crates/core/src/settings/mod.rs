//! Settings: one file for all of a user's projects, and one for each. None lives in a workspace.

mod file;
mod roots;

use backtrail_handoff::Identifier;
use backtrail_snapshot::RelPath;
use backtrail_store::Quotas;
use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::file::{Setting, SettingsFile, SettingsLayer};
pub(crate) use self::roots::ExtraRoot;
pub use self::roots::{RootAccess, RootPolicy};
use self::roots::{RootSettings, is_anchored};
use crate::{Home, Result};

/// A file is held in memory while it is stored.
const LARGEST_FILE_LIMIT: ByteSize = ByteSize::gib(2);

/// Everything that a user can set.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Files over this size are not stored. At most 2 GiB.
    #[schemars(with = "String")]
    pub max_file_size: ByteSize,
    /// Patterns, as in `.gitignore`, for paths to store although they look secret, generated or ignored.
    pub protect: Vec<String>,
    /// The most that one project may hold.
    pub quota: QuotaSettings,
    /// When history is pruned without being asked.
    pub retention: RetentionSettings,
    /// The background process that makes captures fast.
    pub watcher: WatcherSettings,
    /// How drafts are made.
    pub drafts: DraftSettings,
    /// Folders outside the workspace that agents also use, each with what a draft gets of it.
    pub roots: Vec<RootSettings>,
    /// How handoffs are written.
    pub handoff: HandoffSettings,
}

/// How handoffs are written.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct HandoffSettings {
    /// The folder in the workspace for notes and phase artifacts.
    pub folder: String,
    /// Further moves that an intent's next may name.
    pub moves: Vec<String>,
}

impl Default for HandoffSettings {
    fn default() -> Self {
        Self { folder: ".cheese".into(), moves: Vec::new() }
    }
}

/// How drafts are made.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DraftSettings {
    /// Where drafts are put. If empty, a place is found on the workspace's file system.
    pub folder: String,
    /// A shell command to run in each new draft.
    pub setup: String,
}

/// The background process that makes captures fast.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WatcherSettings {
    /// The watcher leaves after this many minutes without a capture. With 0, none is started.
    pub idle_minutes: u16,
}

impl Default for WatcherSettings {
    fn default() -> Self {
        Self { idle_minutes: 30 }
    }
}

/// When history is pruned without being asked.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RetentionSettings {
    /// Automatic checkpoints expire after this many days, and sooner near a quota. With 0, none ever does.
    pub days: u16,
}

/// The most that one project may hold.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct QuotaSettings {
    /// Stored bytes, after compression.
    #[schemars(with = "String")]
    pub bytes: ByteSize,
    /// Checkpoints.
    pub checkpoints: u32,
    /// Entries of folders, where a folder that many checkpoints share counts once.
    pub entries: u32,
    /// Steps.
    pub transactions: u32,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            max_file_size: ByteSize::mib(64),
            protect: Vec::new(),
            quota: QuotaSettings::default(),
            retention: RetentionSettings::default(),
            watcher: WatcherSettings::default(),
            drafts: DraftSettings::default(),
            roots: Vec::new(),
            handoff: HandoffSettings::default(),
        }
    }
}

impl Default for QuotaSettings {
    fn default() -> Self {
        Self { bytes: ByteSize::gib(2), checkpoints: 10_000, entries: 2_000_000, transactions: 20_000 }
    }
}

impl Settings {
    /// The user's settings, overlaid by those of `project`.
    pub(crate) fn load(home: &Home, project: Option<&str>) -> Result<Self> {
        SettingsFile::new(home, project).effective()
    }

    /// The quotas, as the store enforces them.
    pub fn quotas(&self) -> Quotas {
        let QuotaSettings { bytes, checkpoints, entries, transactions } = self.quota;
        Quotas {
            bytes: bytes.as_u64().min(Quotas::WAIVED.bytes),
            checkpoints: checkpoints.into(),
            entries: entries.into(),
            transactions: transactions.into(),
        }
    }

    /// What is wrong with values that have the right type.
    fn problem(&self) -> Option<&'static str> {
        let Quotas { bytes, checkpoints, entries, transactions } = self.quotas();
        if self.max_file_size.as_u64() == 0 || self.max_file_size > LARGEST_FILE_LIMIT {
            Some("max_file_size must be between 1 byte and 2 GiB")
        } else if [bytes, checkpoints, entries, transactions].contains(&0) {
            Some("a quota must be at least 1")
        } else if self
            .protect
            .iter()
            .any(|pattern| pattern.trim().is_empty() || pattern.contains(['\n', '\r']))
        {
            Some("each pattern in protect must be one line that is not empty")
        } else if RelPath::parse(&self.handoff.folder)
            .is_none_or(|path| path.is_root() || path.names().any(|name| name == b".git"))
        {
            Some("handoff.folder must be a folder inside the workspace")
        } else if !self.handoff.moves.iter().all(|name| Identifier::parse(name).is_some()) {
            Some("each of handoff.moves must be one word in lower case")
        } else if !self.drafts.folder.is_empty() && !is_anchored(&self.drafts.folder) {
            Some("drafts.folder must begin with / or ~/")
        } else if !self
            .roots
            .iter()
            .all(|root| is_anchored(&root.path) && root.id.as_ref().is_none_or(|id| !id.is_empty()))
        {
            Some("each root's path must begin with / or ~/, and its id must not be empty")
        } else {
            None
        }
    }
}
