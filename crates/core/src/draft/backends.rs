//! The three backends that come with Backtrail.

use std::path::Path;
use std::sync::Arc;

use backtrail_snapshot::copy::{Copier, Sharing, probe_cloning};
use backtrail_snapshot::os;

use super::{Backend, Capability, CopyRequest, Likeness, MadeCopy, Unavailable};
use crate::Result;
use crate::error::IoContext;

/// Best first.
pub fn built_in_backends() -> Vec<Arc<dyn Backend>> {
    [Likeness::Snapshot, Likeness::Blocks, Likeness::Bytes]
        .map(|likeness| Arc::new(BuiltIn(likeness)) as _)
        .into()
}

struct BuiltIn(Likeness);

impl Backend for BuiltIn {
    fn id(&self) -> &str {
        match self.0 {
            Likeness::Snapshot => "snapshot",
            Likeness::Blocks => "clone",
            Likeness::Bytes => "copy",
        }
    }

    fn priority(&self) -> i32 {
        match self.0 {
            Likeness::Snapshot => 30,
            Likeness::Blocks => 20,
            Likeness::Bytes => 10,
        }
    }

    fn capabilities(&self) -> &[Capability] {
        &Capability::ALL
    }

    fn probe(&self, source: &Path, place: &Path) -> std::result::Result<(), Unavailable> {
        let (probed, hint) = match self.0 {
            Likeness::Snapshot => (
                os::probe_snapshot(source, place),
                "keep the folder in a btrfs subvolume of its own (`btrfs subvolume create`), and drafts.folder on the same file system",
            ),
            Likeness::Blocks => (
                probe_cloning(source, place),
                "keep the folder and drafts.folder on one btrfs, XFS or APFS file system",
            ),
            Likeness::Bytes => (
                tempfile::tempfile_in(place).map(drop),
                "set drafts.folder to a folder that you can write, on a disk with room",
            ),
        };
        probed.map_err(|error| {
            let cannot_share = self.0 == Likeness::Blocks && error.raw_os_error().is_some();
            let reason = if cannot_share {
                format!("its files cannot share blocks with the drafts' ({error})")
            } else {
                error.to_string()
            };
            Unavailable { reason, hint: hint.into() }
        })
    }

    fn fork(&self, request: &CopyRequest<'_>) -> Result<MadeCopy> {
        let CopyRequest { source, destination, except, progress } = *request;
        let (sharing, mut made) = match self.0 {
            Likeness::Snapshot => {
                return os::snapshot(source, destination)
                    .doing("take a snapshot of", source)
                    .map(|()| MadeCopy::new("btrfs-snapshot"));
            }
            Likeness::Blocks => (Sharing::Blocks, MadeCopy::new("block-clone")),
            Likeness::Bytes => (Sharing::Nothing, MadeCopy::new("parallel-copy")),
        };
        made.copied = Copier { sharing, progress }.copy(source, destination, except)?;
        Ok(made)
    }

    fn likeness(&self) -> Likeness {
        self.0
    }

    fn can_be_set_aside(&self) -> bool {
        true
    }
}
