//! Extra roots: folders outside the workspace that agents also work in.

use std::path::{Path, PathBuf};

use backtrail_snapshot::{printable, printable_path};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::home::real_path;
use crate::{Code, Error, Home, Result, Settings};

/// One extra root, as it is set.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RootSettings {
    /// The folder: an absolute path, or one that begins with `~`.
    pub path: String,
    /// Its name; by default its folder's. A later root replaces an earlier one of the same name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// What it is for.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    /// Whether it may be written.
    #[serde(default)]
    pub access: RootAccess,
    /// Whether a search that names no path should look in it.
    #[serde(default = "yes")]
    pub search: bool,
    /// What a draft gets of it.
    #[serde(default)]
    pub draft: RootPolicy,
    /// Whether it may be missing.
    #[serde(default)]
    pub optional: bool,
    /// Where it applies.
    #[serde(default)]
    pub when: RootCondition,
}

fn yes() -> bool {
    true
}

/// Whether a root may be written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "the names say it all")]
pub enum RootAccess {
    #[default]
    ReadWrite,
    ReadOnly,
}

/// What a draft gets of a root.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RootPolicy {
    /// The real folder.
    #[default]
    Shared,
    /// A private copy, which never lands.
    CopyOnly,
    /// A private copy, which lands with the draft.
    CopyAndApply,
    /// Nothing.
    NotAllowed,
}

/// Where a root applies.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RootCondition {
    /// Only on this system.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub os: Option<System>,
    /// Only if this path exists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exists: Option<String>,
}

/// An operating system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum System {
    Linux,
    Macos,
    Wsl,
    Windows,
}

/// An extra root that applies here.
pub(crate) struct ExtraRoot {
    pub name: String,
    pub path: PathBuf,
    pub settings: RootSettings,
}

impl RootPolicy {
    /// Whether a draft needs a private copy.
    pub fn is_copied(self) -> bool {
        matches!(self, Self::CopyOnly | Self::CopyAndApply)
    }
}

impl ExtraRoot {
    pub fn lands(&self) -> bool {
        self.settings.draft == RootPolicy::CopyAndApply && self.settings.access == RootAccess::ReadWrite
    }

    /// Whether a draft gets anything but the real folder as it is.
    fn is_restricted(&self) -> bool {
        self.settings.draft != RootPolicy::Shared || self.settings.access == RootAccess::ReadOnly
    }
}

impl System {
    fn is_this(self) -> bool {
        match self {
            Self::Linux => cfg!(target_os = "linux"),
            Self::Macos => cfg!(target_os = "macos"),
            Self::Wsl => Path::new("/proc/sys/fs/binfmt_misc/WSLInterop").exists(),
            Self::Windows => false,
        }
    }
}

/// Whether a setting can name a folder, wherever the command is run.
pub(super) fn is_anchored(path: &str) -> bool {
    path == "~" || path.starts_with("~/") || path.starts_with('/')
}

impl Home {
    /// The folder that a setting names.
    pub(crate) fn expand(&self, path: &str) -> PathBuf {
        let expanded = match Path::new(path).strip_prefix("~").ok().zip(self.environment().home()) {
            Some((rest, home)) => home.join(rest),
            None => path.into(),
        };
        real_path(&expanded).unwrap_or(expanded)
    }
}

impl Settings {
    /// The extra roots beside `trunk`, whose drafts lie in `place`. Outer folders come first.
    pub(crate) fn extra_roots(&self, home: &Home, trunk: &Path, place: &Path) -> Result<Vec<ExtraRoot>> {
        let mut roots: Vec<ExtraRoot> = Vec::new();
        for settings in &self.roots {
            let (path, RootCondition { os, exists }) = (home.expand(&settings.path), &settings.when);
            let name = settings
                .id
                .clone()
                .unwrap_or_else(|| path.file_name().unwrap_or_default().display().to_string());
            if os.is_none_or(System::is_this) && exists.as_ref().is_none_or(|path| home.expand(path).exists())
            {
                let is_same = |earlier: &ExtraRoot| {
                    earlier.path == path || (earlier.name == name && settings.id.is_some())
                };
                roots.retain(|earlier| !is_same(earlier));
                roots.push(ExtraRoot { name, path, settings: settings.clone() });
            }
        }
        roots.retain(|root| root.path != trunk && (root.path.exists() || !root.settings.optional));
        for root in &roots {
            let problem = match () {
                () if !root.path.is_dir() => "is not a folder; make it, or mark it `optional = true`",
                () if root.is_restricted()
                    && [trunk, place, home.folder()].iter().any(|inner| inner.starts_with(&root.path)) =>
                {
                    "holds the workspace, its drafts or the store, so it can only be shared and writable"
                }
                () if root.settings.draft.is_copied() && root.path.starts_with(trunk) => {
                    "lies in the workspace, which is copied anyway"
                }
                () => continue,
            };
            let message =
                format!("the root {} ({}) {problem}", printable(&root.name), printable_path(&root.path));
            return Err(Error::new(
                Code::InvalidArgument,
                message,
                "mend it in the file that `backtrail config path` names",
            ));
        }
        roots.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(roots)
    }
}
