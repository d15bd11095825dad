use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Something that exists but is not stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Excluded {
    /// Why.
    pub cause: Cause,
    /// Whether it is a folder.
    pub folder: bool,
    /// Size and modification time, which tell when it changed. Absent for output that is expected to change.
    pub stamp: Option<(u64, i64)>,
}

/// Why something is not stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[expect(missing_docs, reason = "`reason` describes each")]
pub enum Cause {
    Generated,
    LargeIgnoredFile,
    LargeIgnoredFolder,
    SecretName,
    PrivateKey,
    MovedSecret,
    Large,
    MountPoint,
    OwnStore,
    OtherWorktree,
    GitFolder,
    Special,
    BrokenRepository,
    Denied,
    Restless,
    TooDeep,
    Unreadable,
}

/// How a path is kept, in the vocabulary of manifests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum StoragePolicy {
    /// Its bytes are in the store.
    Stored,
    /// Git tracks it, but it is not on disk.
    Missing,
    /// No permission, or never still long enough to read.
    Unreadable,
    /// It looks like a secret.
    ExcludedSensitive,
    /// Over the size limit.
    ExcludedLarge,
    /// Ignored, and too large to keep as a safety net.
    ExcludedIgnored,
    /// It leads out of the workspace.
    ExcludedLink,
    /// A socket, pipe or device.
    ExcludedSpecial,
    /// Dependencies, build output or a cache.
    ExcludedGenerated,
}

impl Cause {
    /// The storage policy that this cause falls under.
    pub fn policy(self) -> StoragePolicy {
        match self {
            Self::Generated => StoragePolicy::ExcludedGenerated,
            Self::LargeIgnoredFile | Self::LargeIgnoredFolder => StoragePolicy::ExcludedIgnored,
            Self::SecretName | Self::PrivateKey | Self::MovedSecret => StoragePolicy::ExcludedSensitive,
            Self::Large => StoragePolicy::ExcludedLarge,
            Self::MountPoint | Self::OwnStore | Self::OtherWorktree => StoragePolicy::ExcludedLink,
            Self::Special | Self::BrokenRepository | Self::GitFolder => StoragePolicy::ExcludedSpecial,
            Self::Denied | Self::Restless | Self::TooDeep | Self::Unreadable => StoragePolicy::Unreadable,
        }
    }

    /// Whether it is left out for being a secret.
    pub fn is_secret(self) -> bool {
        self.policy() == StoragePolicy::ExcludedSensitive
    }

    /// Whether it may be something that somebody would miss.
    pub fn may_be_work(self) -> bool {
        !matches!(self, Self::Generated | Self::Special)
    }

    /// The cause in words.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Generated => "dependencies, build output or a cache",
            Self::LargeIgnoredFile => "ignored, and over 8 MiB",
            Self::LargeIgnoredFolder => "in an ignored folder of over 1,000 files or 32 MiB",
            Self::SecretName => "named like a secret",
            Self::PrivateKey => "holds a private key",
            Self::MovedSecret => "a secret under a new name",
            Self::Large => "over the size limit",
            Self::GitFolder => "Git's own files",
            Self::MountPoint => "a mount point",
            Self::OwnStore => "Backtrail's own store",
            Self::OtherWorktree => "another worktree, with its own history",
            Self::Special => "a socket, pipe or device",
            Self::BrokenRepository => "not a Git repository",
            Self::Denied => "no permission to read it",
            Self::Restless => "never still long enough to read",
            Self::TooDeep => "over 200 folders deep",
            Self::Unreadable => "the system could not read it",
        }
    }
}
