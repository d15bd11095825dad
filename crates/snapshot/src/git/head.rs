use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};

use super::{Git, Layout};
use crate::os::read_regular;
use crate::printable;

/// Git's own limit on references that point at references.
const MOST_HOPS: usize = 5;

/// Where HEAD stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// The commit in hexadecimal; `None` before the first one.
    pub commit: Option<String>,
    /// The full name of the branch; `None` when HEAD is detached.
    pub reference: Option<BString>,
}

/// A Git command that has stopped halfway and waits to be continued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[expect(missing_docs, reason = "named after the Git commands")]
pub enum Operation {
    Merge,
    Rebase,
    CherryPick,
    Revert,
}

impl Head {
    /// The branch as people name it.
    pub fn branch(&self) -> Option<String> {
        let reference = self.reference.as_ref()?;
        Some(reference.strip_prefix(b"refs/heads/").unwrap_or(reference).to_str_lossy().into_owned())
    }

    /// The first twelve digits of the commit.
    pub fn short_commit(&self) -> Option<&str> {
        self.commit.as_deref().map(|commit| commit.get(..12).unwrap_or(commit))
    }

    /// Where HEAD stands in the repository at `layout`, which `git` runs in.
    pub fn of(layout: &Layout, git: Git<'_>) -> Self {
        if layout.common_dir.join("reftable").is_dir() {
            Self::from_git(git)
        } else {
            Self::from_files(layout)
        }
    }

    /// The reference that HEAD names, which is quicker to find than its commit.
    pub(super) fn reference_of(layout: &Layout, git: Git<'_>) -> Option<BString> {
        match read_regular(&layout.git_dir.join("HEAD"))?.strip_prefix(b"ref:")?.trim_ascii() {
            // What a repository with a reftable leaves there.
            b"refs/heads/.invalid" => git.ask(&["symbolic-ref", "--quiet", "HEAD"]).map(BString::from),
            name => Some(name.into()),
        }
    }

    /// Reads HEAD from loose and packed references.
    pub(crate) fn from_files(layout: &Layout) -> Self {
        let mut head = Self::default();
        let mut value = read_regular(&layout.git_dir.join("HEAD"));
        for _ in 0..MOST_HOPS {
            let Some(name) = value.as_ref().and_then(|text| text.strip_prefix(b"ref:")) else { break };
            let name = BString::from(name.trim_ascii());
            value = read_regular(&loose_file(layout, &name)).or_else(|| packed(layout, &name));
            head.reference.get_or_insert(name);
        }
        head.commit = value.and_then(|text| commit_id(&text));
        head
    }

    /// Asks Git, which alone can read a reftable.
    pub(crate) fn from_git(git: Git<'_>) -> Self {
        Self {
            commit: git.ask(&["rev-parse", "--quiet", "--verify", "HEAD"]).and_then(|text| commit_id(&text)),
            reference: git.ask(&["symbolic-ref", "--quiet", "HEAD"]).map(BString::from),
        }
    }

    /// The files of which one changes whenever HEAD moves from here.
    pub(crate) fn files(&self, layout: &Layout, reftable: bool) -> Vec<PathBuf> {
        if reftable {
            return [&layout.git_dir, &layout.common_dir]
                .map(|folder| folder.join("reftable/tables.list"))
                .into();
        }
        let fixed = [layout.git_dir.join("HEAD"), layout.common_dir.join("packed-refs")];
        fixed.into_iter().chain(self.reference.as_ref().map(|name| loose_file(layout, name))).collect()
    }
}

impl fmt::Display for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.branch(), self.short_commit()) {
            (Some(branch), Some(commit)) => write!(f, "{} at {commit}", printable(&branch)),
            (Some(branch), None) => write!(f, "{} without commits", printable(&branch)),
            (None, commit) => write!(f, "a detached HEAD at {}", commit.unwrap_or("an unknown commit")),
        }
    }
}

impl Operation {
    pub(crate) fn under_way(layout: &Layout) -> Option<Self> {
        let markers = [
            ("rebase-merge", Self::Rebase),
            ("rebase-apply", Self::Rebase),
            ("MERGE_HEAD", Self::Merge),
            ("CHERRY_PICK_HEAD", Self::CherryPick),
            ("REVERT_HEAD", Self::Revert),
        ];
        markers
            .into_iter()
            .find(|(marker, _)| layout.git_dir.join(marker).exists())
            .map(|(_, operation)| operation)
    }
}

fn loose_file(layout: &Layout, name: &[u8]) -> PathBuf {
    layout.common_dir.join(OsStr::from_bytes(name))
}

fn packed(layout: &Layout, name: &[u8]) -> Option<Vec<u8>> {
    let table = read_regular(&layout.common_dir.join("packed-refs"))?;
    let end = table.find([b" ", name, b"\n"].concat())?;
    Some(table[..end].lines().next_back()?.to_vec())
}

fn commit_id(text: &[u8]) -> Option<String> {
    gix_hash::ObjectId::from_hex(text.trim_ascii()).ok().map(|id| id.to_string())
}
