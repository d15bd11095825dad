//! Finds what in a new draft still leads to trunk.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use backtrail_snapshot::tree::{Entry, walk};
use backtrail_snapshot::{RelPath, printable_path};
use backtrail_store::Staging;

use super::create::Ready;
use crate::{Result, Workspace};

const MOST_LINKS: usize = 10;
const WAY_OUT: &str = "under `backtrail draft run` that is the draft";

/// A warning for each such thing in the draft at `copy`.
pub fn to_trunk(objects: &Staging<'_>, trunk: &Workspace, copy: &Path, made: &Ready) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    walk(objects, made.checkpoint.tree, &RelPath::root(), &mut |path, entry| {
        if matches!(entry, Entry::Link(link) if Path::new(OsStr::from_bytes(&link.target)).starts_with(trunk.root()))
        {
            warnings.push(format!("the link {path} points at trunk's path; {WAY_OUT}"));
        }
        entry.totals().absolute_links > 0 && warnings.len() < MOST_LINKS
    })?;
    warnings.truncate(MOST_LINKS);

    let own: Vec<_> = made
        .copied
        .generated
        .iter()
        .filter(|path| path.under(trunk.root()).join("pyvenv.cfg").is_file())
        .collect();
    for path in own.iter().filter(|path| path.under(copy).is_dir()) {
        warnings.push(format!(
            "the virtualenv {path} and any editable install in it name trunk's path; {WAY_OUT}"
        ));
    }
    let environment = trunk.home().environment();
    let active = ["VIRTUAL_ENV", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(|name| environment.get(name))
        .map(PathBuf::from);
    let outside = active
        .chain(environment.home().map(|home| home.join(".local")))
        .filter(|prefix| !prefix.starts_with(trunk.root()));
    let not_copied =
        own.iter().filter(|path| !path.under(copy).is_dir()).map(|path| path.under(trunk.root()));
    for prefix in outside.chain(not_copied).filter(|prefix| has_editable_install(prefix, trunk.root())) {
        let way_out = if prefix.starts_with(trunk.root()) {
            "use --with-generated and `backtrail draft run`"
        } else {
            WAY_OUT
        };
        warnings.push(format!(
            "an editable Python install in {} points at trunk's path; {way_out}",
            printable_path(&prefix)
        ));
    }
    Ok(warnings)
}

fn has_editable_install(prefix: &Path, trunk: &Path) -> bool {
    let list =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files = list(prefix.join("lib")).flat_map(|python| list(python.join("site-packages")));
    files.any(|file| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_pointer =
            name.ends_with(".pth") || name.ends_with(".egg-link") || name.starts_with("__editable__");
        is_pointer
            && file.is_file()
            && fs::read_to_string(&file).is_ok_and(|text| text.contains(&*trunk.to_string_lossy()))
    })
}
