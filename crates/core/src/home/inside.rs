//! How Backtrail knows that it runs under `draft run`, where a draft stands at its trunk's path.
//!
//! In that mount namespace alone, the home's empty folder `inside` shows a list of the covered paths.

use std::fs;
use std::path::{Path, PathBuf};

use backtrail_snapshot::os::{Cover, Shows};
use backtrail_snapshot::{RelPath, printable_path};

use super::{Home, create_private_folder, replace_file};
use crate::{Code, Error, Result};

const LIST: &str = "covers.json";

/// Each covered path, with the folder that stands there.
pub(super) type Covered = Vec<(RelPath, Option<RelPath>)>;

impl Home {
    fn covered(&self) -> impl Iterator<Item = (PathBuf, Option<PathBuf>)> {
        let read = || serde_json::from_slice(&fs::read(self.folder().join("inside").join(LIST)).ok()?).ok();
        let absolute = |path: &RelPath| path.under(Path::new("/"));
        self.0
            .covered
            .get_or_init(|| read().unwrap_or_default())
            .iter()
            .map(move |(at, copy)| (absolute(at), copy.as_ref().map(absolute)))
    }

    /// The covered folder that holds `path`, with the folder that stands there.
    pub(super) fn cover_over(&self, path: &Path) -> Option<(PathBuf, Option<PathBuf>)> {
        self.covered().filter(|(at, _)| path.starts_with(at)).last()
    }

    /// Writes the list of `covers` into `folder`, and returns the further cover that makes it known.
    pub(crate) fn announce_covers(&self, covers: &[Cover], folder: &Path) -> Result<Cover> {
        let listed = covers.iter().filter_map(|Cover { at, shows }| match shows {
            Shows::Folder { path, .. } => {
                (path != at).then(|| (RelPath::from_top(at), Some(RelPath::from_top(path))))
            }
            Shows::Nothing => Some((RelPath::from_top(at), None)),
        });
        let at = self.folder().join("inside");
        [folder, &at].into_iter().try_for_each(create_private_folder)?;
        replace_file(
            &folder.join(LIST),
            &serde_json::to_vec(&listed.collect::<Covered>()).expect("paths are plain data"),
        )?;
        Ok(Cover { at, shows: Shows::Folder { path: folder.to_owned(), read_only: true } })
    }

    /// Here, the path `root` may not lead to the files that it leads to elsewhere.
    pub(crate) fn refuse_if_covered(&self, root: &Path) -> Result<()> {
        let covers = |(at, _): (PathBuf, _)| root.starts_with(&at) || at.starts_with(root);
        if self.covered().any(covers) {
            self.refuse_inside_draft(&format!("work on {}", printable_path(root)))
        } else {
            Ok(())
        }
    }

    pub(crate) fn refuse_inside_draft(&self, action: &str) -> Result<()> {
        self.covered().next().map_or(Ok(()), |_| {
            let message = format!("cannot {action} from inside `backtrail draft run`");
            Err(Error::new(Code::PolicyDenied, message, "do it from a shell outside the draft"))
        })
    }
}
