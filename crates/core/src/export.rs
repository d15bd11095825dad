use std::fs;
use std::io;
use std::path::Path;

use backtrail_snapshot::plan::{LeftAlone, LeftAloneKind, Move, Planner, Style};
use backtrail_snapshot::tree::{Entry, Node, TreeId, walk};
use backtrail_snapshot::write::{Journal, Writer};
use backtrail_snapshot::{PathSet, RelPath, printable_path};
use backtrail_store::Staging;
use schemars::JsonSchema;
use serde::Serialize;

use crate::error::IoContext;
use crate::{CheckpointId, Code, Error, Result, Workspace, ids};

/// What an export wrote.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Exported {
    /// The checkpoint that it came from.
    pub checkpoint_id: CheckpointId,
    /// Files and links.
    pub files: u64,
    /// Their bytes.
    pub bytes: u64,
    /// What the checkpoint names but does not hold.
    pub left_out: Vec<LeftAlone>,
}

impl Workspace {
    /// Writes the files of the checkpoint `name` into `destination`, which must be absent or empty.
    pub fn export(&self, name: &str, destination: &Path, paths: &[RelPath]) -> Result<Exported> {
        let _objects_stay = self.begin_reading()?;
        let checkpoint = self.checkpoint(name)?;
        let objects = Staging::scratch(self.project.store());
        let filter = PathSet::filter(paths);
        let left_out = left_out_of(&objects, checkpoint.tree, &filter)?;
        let target = self.stored_part(&objects, checkpoint.tree, filter)?;
        let journal = Journal { live: TreeId::empty(), target, nonce: ids::random() };
        if journal.target == journal.live && !paths.is_empty() {
            let message = format!("checkpoint {} stores nothing at {}", checkpoint.id.short(), paths[0]);
            return Err(Error::new(
                Code::NotFound,
                message,
                format!("`backtrail ls {}` lists what it holds", checkpoint.id.short()),
            ));
        }

        if destination.components().any(|name| name.as_os_str() == ".git") {
            let message = format!("{} lies in a .git", printable_path(destination));
            return Err(Error::new(Code::InvalidArgument, message, "name a folder outside it"));
        }
        let created = match fs::read_dir(destination).map(|mut entries| entries.next().is_none()) {
            Ok(true) => false,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                destination.parent().map_or(Ok(()), fs::create_dir_all).doing("create", destination)?;
                self.create_folder_as_private(destination).map(|()| true)?
            }
            Err(error) if error.kind() != io::ErrorKind::NotADirectory => {
                return Err(Error::io("open", destination, &error));
            }
            _ => {
                let message = format!("{} exists and is not an empty folder", printable_path(destination));
                return Err(Error::new(
                    Code::Conflict,
                    message,
                    "name a new folder; an export never overwrites",
                ));
            }
        };
        let writer = Writer::new(destination, &objects, journal, self.home().progress())?;
        if let Err(error) = writer.apply(|| ()) {
            // The first failure is the one to report; whatever cannot be cleared away stays in sight.
            let cleared = writer
                .roll_back()
                .map_err(Error::from)
                .and_then(|()| writer.sweep(|_| Err(Error::from(backtrail_store::Error::Abandoned))));
            if created && cleared.is_ok() {
                fs::remove_dir(destination).ok();
            }
            return Err(error.into());
        }
        let totals = Node::load(&objects, journal.target)?.totals();
        Ok(Exported { checkpoint_id: checkpoint.id, files: totals.files, bytes: totals.bytes, left_out })
    }

    /// What an empty folder would hold after a restore of `tree`: its files, links and folders within `paths`.
    pub(crate) fn stored_part(&self, objects: &Staging<'_>, tree: TreeId, paths: PathSet) -> Result<TreeId> {
        let (empty, planner) =
            (TreeId::empty(), Planner { files_only: true, compare_identity: false, ..self.planner(objects) });
        Ok(planner
            .plan(empty, &[Move { paths, ..Move::whole(empty, tree, Style::Exact) }], PathSet::nothing())?
            .target)
    }
}

/// What `tree` names within `paths` but does not hold: exclusions, and the history of nested repositories.
pub(crate) fn left_out_of(objects: &Staging<'_>, tree: TreeId, paths: &PathSet) -> Result<Vec<LeftAlone>> {
    let mut left_out = Vec::new();
    walk(objects, tree, &RelPath::root(), &mut |path, entry| {
        let selected = !paths.at(path).is_empty();
        left_out.extend(match entry {
            Entry::Excluded(excluded) if selected => Some(LeftAlone::new(
                LeftAloneKind::Excluded,
                path.clone(),
                format!("was not stored: {}", excluded.cause.reason()),
            )),
            Entry::Repository(_) if selected && path.names().count() > 1 => {
                Some(LeftAlone::new(LeftAloneKind::Git, path.clone(), "no checkpoint holds Git's history"))
            }
            _ => None,
        });
        selected && !entry.totals().is_all_stored()
    })?;
    Ok(left_out)
}
