use std::path::{Path, PathBuf};

use gix_config::file::{Metadata, includes, init};
use gix_config::path::interpolate;
use gix_config::{File, Source};

use super::layout::read_regular;
use super::{HashKind, Layout};
use crate::Environment;

/// The few Git settings that a capture depends on.
pub struct Config {
    pub hash: HashKind,
    pub reftable: bool,
    pub ignore_case: bool,
    /// The user's and the repository's ignore patterns, weakest first.
    pub excludes: [Vec<u8>; 2],
}

impl Config {
    /// Reads the system's, the user's and the repository's files. One that Git would refuse counts as empty.
    pub fn read(environment: &Environment, folder: &Path, layout: &Layout) -> Self {
        let user_folder = environment.base_folder("XDG_CONFIG_HOME", ".config").map(|base| base.join("git"));
        let sources = [
            (Source::Worktree, Some(layout.git_dir.join("config.worktree"))),
            (Source::Local, Some(layout.common_dir.join("config"))),
            (Source::User, environment.home().map(|home| home.join(".gitconfig"))),
            (Source::Git, user_folder.as_ref().map(|folder| folder.join("config"))),
            (Source::System, Some(PathBuf::from("/etc/gitconfig"))),
        ];
        let places = interpolate::Context { home_dir: environment.home(), ..Default::default() };
        let conditions = includes::conditional::Context { git_dir: Some(&layout.git_dir), branch_name: None };
        let options = init::Options {
            includes: includes::Options::follow(places, conditions),
            lossy: true,
            ignore_io_errors: true,
        };
        let parse = |(source, path): (Source, Option<PathBuf>)| {
            let mut bytes = read_regular(path.as_ref()?).filter(|text| may_matter(text))?;
            File::from_bytes_owned(&mut bytes, Metadata::from(source).at(path?), options).ok()
        };
        let strongest_first: Vec<File> = sources.into_iter().filter_map(parse).collect();

        let is = |key, value: &str| {
            strongest_first.iter().find_map(|file| file.string(key)).is_some_and(|set| set == value)
        };
        let excludes_file = match strongest_first.iter().find_map(|file| file.path("core.excludesFile")) {
            Some(path) => path.interpolate(places).ok().map(|path| folder.join(path)),
            None => user_folder.map(|folder| folder.join("ignore")),
        };
        Self {
            hash: if is("extensions.objectFormat", "sha256") { HashKind::Sha256 } else { HashKind::Sha1 },
            reftable: is("extensions.refStorage", "reftable"),
            ignore_case: strongest_first
                .iter()
                .find_map(|file| file.boolean("core.ignoreCase").ok()?)
                .unwrap_or(false),
            excludes: [excludes_file, Some(layout.common_dir.join("info/exclude"))]
                .map(|path| path.and_then(|path| read_regular(&path)).unwrap_or_default()),
        }
    }
}

/// Most files mention none of our settings, and with hundreds of repositories, parsing them would show.
fn may_matter(text: &[u8]) -> bool {
    let text = text.to_ascii_lowercase();
    ["include", "extensions", "ignorecase", "excludesfile"]
        .iter()
        .any(|word| memchr::memmem::find(&text, word.as_bytes()).is_some())
}
