use std::collections::BTreeMap;

use backtrail_snapshot::tree::{Cause, Entry, StoragePolicy, TreeId, walk};
use backtrail_snapshot::{PathSet, RelPath};
use backtrail_store::{Quotas, Staging, Usage};
use schemars::JsonSchema;
use serde::Serialize;

use super::Summary;
use crate::{Checkpoint, Gap, Result, Transaction, Workspace, WorkspaceId};

const MOST_PATHS: usize = 100;

/// What is protected, what is not, and why.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct WorkspaceStatus {
    /// The workspace.
    pub workspace_id: WorkspaceId,
    /// Its newest checkpoint.
    pub checkpoint: Option<Checkpoint>,
    /// What has changed since, and is in no checkpoint yet.
    pub unsaved: Summary,
    /// What a checkpoint made now would hold.
    pub coverage: Coverage,
    /// The steps that are running.
    pub open_transactions: Vec<Transaction>,
    /// The checkpoints that hooks missed within the last day or since the last step, newest last.
    pub gaps: Vec<Gap>,
    /// What the project holds.
    pub storage_usage: Usage,
    /// The most that it may hold.
    pub quotas: Quotas,
}

/// What a checkpoint holds and leaves out.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Coverage {
    /// Stored files and links.
    pub files: u64,
    /// Their bytes.
    pub bytes: u64,
    /// The top folders of the repositories whose HEAD and index are recorded.
    pub repositories: Vec<RelPath>,
    /// What is not stored, by cause, the most worrying first.
    pub excluded: Vec<Exclusions>,
}

/// The paths that are left out for one cause.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Exclusions {
    /// The storage policy.
    pub policy: StoragePolicy,
    /// The cause in words.
    pub reason: &'static str,
    /// What would have them stored.
    pub hint: Option<&'static str>,
    /// How many there are.
    pub count: u64,
    /// The first hundred.
    pub paths: Vec<RelPath>,
}

impl Coverage {
    fn of(objects: &Staging<'_>, tree: TreeId, files: u64, bytes: u64) -> Result<Self> {
        let (mut repositories, mut groups) = (Vec::new(), BTreeMap::new());
        walk(objects, tree, &RelPath::root(), &mut |path, entry| {
            match entry {
                Entry::Repository(_) => repositories.extend(path.split().map(|(top, _)| top)),
                Entry::Excluded(excluded) => {
                    let cause = excluded.cause;
                    let empty = || Exclusions {
                        policy: cause.policy(),
                        reason: cause.reason(),
                        hint: hint(cause),
                        count: 0,
                        paths: Vec::new(),
                    };
                    let group = groups.entry((cause.policy(), cause)).or_insert_with(empty);
                    group.count += 1;
                    group.paths.extend((group.paths.len() < MOST_PATHS).then(|| path.clone()));
                }
                _ => {}
            }
            !entry.totals().is_all_stored()
        })?;
        Ok(Self { files, bytes, repositories, excluded: groups.into_values().collect() })
    }
}

fn hint(cause: Cause) -> Option<&'static str> {
    match cause {
        Cause::SecretName | Cause::PrivateKey | Cause::MovedSecret => {
            Some("`backtrail protect PATTERN` stores them; diffs never show their content")
        }
        Cause::LargeIgnoredFile | Cause::LargeIgnoredFolder => {
            Some("`backtrail protect PATTERN` stores them")
        }
        Cause::Large => Some("`backtrail config set max_file_size SIZE` raises the limit"),
        Cause::Denied => Some("make them readable (`chmod u+rX`), then run `backtrail capture`"),
        Cause::Restless => Some("stop the program that writes them, then run `backtrail capture`"),
        Cause::Unreadable => Some("check the disk, then run `backtrail capture`"),
        Cause::Generated
        | Cause::MountPoint
        | Cause::OwnStore
        | Cause::OtherWorktree
        | Cause::GitFolder
        | Cause::Special
        | Cause::BrokenRepository
        | Cause::TooDeep => None,
    }
}

impl Workspace {
    /// Looks at the workspace as it is now, and records nothing.
    pub fn status(&self) -> Result<WorkspaceStatus> {
        let _objects_stay = self.begin_reading()?;
        let (store, ledger) = (self.project.store(), self.ledger());
        let objects = Staging::scratch(store);
        let now = self.lock()?.look(&objects)?;
        let checkpoint = ledger.head(self.id())?;
        let saved = checkpoint.as_ref().map_or_else(TreeId::empty, |checkpoint| checkpoint.tree);
        Ok(WorkspaceStatus {
            workspace_id: self.id(),
            checkpoint,
            unsaved: Summary::between(&objects, saved, now.tree, PathSet::everything())?,
            coverage: Coverage::of(&objects, now.tree, now.entry_count, now.stored_bytes)?,
            open_transactions: ledger
                .open_steps(self.id())?
                .into_iter()
                .map(|step| step.transaction)
                .collect(),
            gaps: self.recent_gaps()?,
            storage_usage: store.usage()?,
            quotas: self.project.settings().quotas(),
        })
    }

    /// What `checkpoint` holds and leaves out.
    pub fn coverage(&self, checkpoint: &Checkpoint) -> Result<Coverage> {
        let _objects_stay = self.begin_reading()?;
        Coverage::of(
            &Staging::scratch(self.project.store()),
            checkpoint.tree,
            checkpoint.entry_count,
            checkpoint.stored_bytes,
        )
    }
}
