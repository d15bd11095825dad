//! What handoffs ask of Git.

use std::path::PathBuf;

use backtrail_handoff::{Ancestry, History};
use backtrail_snapshot::git::{Git, Head, Layout};

use super::Handoffs;
use crate::ledger::Role;

impl Handoffs {
    fn git(&self) -> Git<'_> {
        Git::new(self.home.environment(), &self.root)
    }

    pub(super) fn head(&self) -> Head {
        self.layout.as_ref().map(|layout| Head::of(layout, self.git())).unwrap_or_default()
    }

    /// A draft and its trunk share their records, but not their commits.
    fn is_across_a_draft(&self, commit: &str) -> Option<bool> {
        let workspace = self.workspace()?;
        let other = workspace
            .ledger()
            .workspace(workspace.ledger().checkpoint_on_commit(commit).ok()??.workspace_id)
            .ok()?;
        Some(other.id != workspace.id() && [other.role, workspace.record.role].contains(&Role::Draft))
    }
}

impl History for Handoffs {
    fn ancestry(&self, commit: &str) -> Ancestry {
        let succeeds = |words: &[&str]| {
            commit.bytes().all(|digit| digit.is_ascii_hexdigit()) && self.git().run(words).is_ok()
        };
        if self.head().commit.as_deref() == Some(commit)
            || succeeds(&["merge-base", "--is-ancestor", commit, "HEAD"])
        {
            Ancestry::Ancestor
        } else if succeeds(&["cat-file", "-e", commit]) || self.is_across_a_draft(commit) == Some(true) {
            Ancestry::Diverged
        } else {
            Ancestry::Unknown
        }
    }

    // A draft's note would conflict with trunk's when the draft is applied.
    fn takes_notes(&self) -> bool {
        self.workspace().is_none_or(|workspace| workspace.record.role != Role::Draft)
    }

    fn worktrees(&self) -> Vec<PathBuf> {
        self.layout.iter().flat_map(Layout::worktrees).collect()
    }
}
