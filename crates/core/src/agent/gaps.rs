//! Marks, outside the database, that a hook could not capture. `undo` does not reach past one.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_snapshot::printable;
use backtrail_store::ObjectId;
use schemars::JsonSchema;
use serde::Serialize;

use super::{AgentEvent, Moment};
use crate::time::DAY;
use crate::{Home, Result, Timestamp, Workspace};

/// Beyond this many, the oldest marks make way; `undo` meets the newer ones first anyway.
const MOST_GAPS: usize = 100;
/// The same failure within this time is reported only with each prompt.
const QUIET: Duration = Duration::from_secs(60);

/// A moment at which an agent may have changed files that no step holds.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Gap {
    /// When.
    pub at: Timestamp,
    /// Why nothing could be captured.
    pub reason: String,
    #[serde(skip)]
    file: PathBuf,
}

impl Gap {
    /// What the user is told.
    pub fn warning(&self) -> String {
        format!(
            "Backtrail missed a checkpoint ({}), so some of the agent's changes may be in no step. See `backtrail status`.",
            self.reason
        )
    }
}

/// The time is in the file's name, so that the mark can be made on a disk that has no room for its content.
fn prefix(root: &Path) -> String {
    format!("gap-{:.16}-", ObjectId::of(root.as_os_str().as_bytes()))
}

fn gaps_in(project: &Path, root: &Path) -> Vec<Gap> {
    let prefix = prefix(root);
    let read = |file: PathBuf| {
        let at = file.file_name()?.to_str()?.strip_prefix(&prefix)?.parse().ok()?;
        let reason = fs::read(&file).ok().filter(|reason| !reason.is_empty());
        Some(Gap {
            at,
            reason: reason.map_or("the disk was full".into(), |reason| printable(&reason).to_string()),
            file,
        })
    };
    let mut gaps: Vec<_> =
        fs::read_dir(project).into_iter().flatten().filter_map(|entry| read(entry.ok()?.path())).collect();
    gaps.sort_by_key(|gap| gap.at);
    gaps
}

impl Home {
    /// Leaves a mark that `event` could not be recorded. Returns it if the user has yet to hear of it.
    pub fn note_gap(&self, event: &AgentEvent, reason: &str) -> Option<Gap> {
        let place = self.place_of(event).ok()??;
        let (project, root) = (
            self.projects_folder().join(self.project_name(&place).ok()??),
            self.registered_root(&place).ok()?,
        );
        let at = Timestamp::now();
        let gap = Gap { at, reason: reason.to_owned(), file: project.join(format!("{}{at}", prefix(&root))) };
        let is_repeat = gaps_in(&project, &root)
            .last()
            .is_some_and(|last| last.reason == reason && last.at.age() < QUIET);
        if event.moment != Moment::Start {
            // There is nowhere left to report a failure to; the caller still tells the user.
            fs::write(&gap.file, reason).ok();
            gaps_in(&project, &root)
                .iter()
                .rev()
                .skip(MOST_GAPS)
                .for_each(|old| drop(fs::remove_file(&old.file)));
        }
        (!is_repeat || matches!(event.moment, Moment::Prompt(_))).then_some(gap)
    }
}

impl Workspace {
    /// Oldest first.
    pub(crate) fn gaps(&self) -> Vec<Gap> {
        gaps_in(self.project.folder(), &self.record.root())
    }

    /// The gaps of the last day, and any that `undo` would stop at. Oldest first.
    pub fn recent_gaps(&self) -> Result<Vec<Gap>> {
        let last_step = self.ledger().last_finished_step(self.id())?.map(|step| step.transaction.updated_at);
        Ok(self.gaps().into_iter().filter(|gap| gap.at.age() < DAY || Some(gap.at) > last_step).collect())
    }

    /// Records what a hook had no time to, unless another process is doing so.
    pub fn catch_up(&self) -> Result<()> {
        let alone = self.project.try_announce(&format!("catching-up-{}", self.id()))?;
        alone.map_or(Ok(()), |_alone| self.lock()?.record_present(false))
    }

    /// Forgets the gaps after `moment`, once it is known that nothing changed in them.
    pub(crate) fn close_gaps_since(&self, moment: Timestamp) {
        self.gaps().iter().filter(|gap| gap.at > moment).for_each(|gap| drop(fs::remove_file(&gap.file)));
    }
}
