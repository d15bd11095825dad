//! Operations that only look: status, timeline, differences and contents.

mod comparison;
mod contents;
mod event;
mod follow;
mod page;
mod sieve;
mod status;
mod summary;
mod timeline;

use backtrail_store::FileLock;
pub use comparison::{Comparison, RepositoryChange, Shown};
pub use contents::{FileContent, FileText, Listed};
pub use event::{Event, EventKind};
pub use follow::Follower;
pub use page::TimelinePage;
pub use status::{Coverage, Exclusions, WorkspaceStatus};
pub use summary::Summary;
pub use timeline::{Timeline, TimelineQuery};

use crate::{Result, Workspace};

impl Workspace {
    /// Clears up after any crash, and keeps stored objects from being collected until the lock is dropped.
    pub(crate) fn begin_reading(&self) -> Result<FileLock> {
        self.tidy()?;
        self.project.hold_objects()
    }
}
