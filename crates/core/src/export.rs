use std::fs;
use std::io;
use std::path::Path;

use backtrail_snapshot::plan::{LeftAlone, LeftAloneKind, Move, Planner, Style};
use backtrail_snapshot::tree::{Node, TreeId};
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
        let (journal, left_out) =
            self.plan_new_folder(&objects, checkpoint.tree, destination, PathSet::filter(paths))?;
        if journal.target == journal.live && !paths.is_empty() {
            let message = format!("checkpoint {} stores nothing at {}", checkpoint.id.short(), paths[0]);
            return Err(Error::new(
                Code::NotFound,
                message,
                format!("`backtrail ls {}` lists what it holds", checkpoint.id.short()),
            ));
        }

        let created = match fs::read_dir(destination).map(|mut entries| entries.next().is_none()) {
            Ok(true) => false,
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                fs::create_dir_all(destination).doing("create", destination).map(|()| true)?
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
        if let Err(error) = writer.apply() {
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

    /// Plans an empty folder's way to the stored part of `tree`, and lists the rest.
    pub(crate) fn plan_new_folder(
        &self,
        objects: &Staging<'_>,
        tree: TreeId,
        root: &Path,
        paths: PathSet,
    ) -> Result<(Journal, Vec<LeftAlone>)> {
        let empty = TreeId::empty();
        let environment = self.home().environment();
        let planner =
            Planner { objects, root, environment, force: false, files_only: true, compare_identity: false };
        let mut plan = planner.plan(
            empty,
            &[Move { paths, ..Move::whole(empty, tree, Style::Exact) }],
            PathSet::nothing(),
        )?;
        plan.left_alone.retain(|left| left.kind != LeftAloneKind::Git);
        Ok((Journal { live: empty, target: plan.target, nonce: ids::random() }, plan.left_alone))
    }
}
