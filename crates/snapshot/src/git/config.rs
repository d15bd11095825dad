use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_config::file::{Metadata, includes, init};
use gix_config::path::interpolate;
use gix_config::{File, Source};

use super::{HashKind, Layout};
use crate::Environment;
use crate::os::read_regular;

/// The few Git settings that a capture depends on.
pub struct Config {
    pub hash: HashKind,
    pub reftable: bool,
    pub ignore_case: bool,
    /// The user's and the repository's ignore patterns, weakest first.
    pub excludes: [Vec<u8>; 2],
}

/// The user's and the system's side of the settings, which is read once for any number of repositories.
pub struct UserConfig {
    home: Option<PathBuf>,
    /// Strongest first.
    files: Vec<ConfigFile>,
    default_excludes: Vec<u8>,
}

#[derive(Clone)]
struct ConfigFile {
    source: Source,
    path: PathBuf,
    text: Vec<u8>,
}

impl ConfigFile {
    /// Most files mention none of our settings, and with hundreds of repositories, parsing them would show.
    fn if_it_matters(source: Source, path: PathBuf) -> Option<Self> {
        let text = read_regular(&path)?;
        let lower = text.to_ascii_lowercase();
        let words = ["include", "extensions", "ignorecase", "excludesfile"];
        words.iter().any(|word| lower.contains_str(word)).then_some(Self { source, path, text })
    }
}

impl UserConfig {
    pub fn read(environment: &Environment) -> Self {
        let in_git_folder = |name| {
            environment.base_folder("XDG_CONFIG_HOME", ".config").map(|base| base.join("git").join(name))
        };
        let sources = [
            (Source::User, environment.home().map(|home| home.join(".gitconfig"))),
            (Source::Git, in_git_folder("config")),
            (Source::System, Some(PathBuf::from("/etc/gitconfig"))),
        ];
        Self {
            home: environment.home().map(Path::to_owned),
            files: sources
                .into_iter()
                .filter_map(|(source, path)| ConfigFile::if_it_matters(source, path?))
                .collect(),
            default_excludes: in_git_folder("ignore")
                .and_then(|path| read_regular(&path))
                .unwrap_or_default(),
        }
    }
}

impl Config {
    /// Lays the repository's files over the user's. One that Git would refuse counts as empty.
    pub fn read(user: &UserConfig, folder: &Path, layout: &Layout) -> Self {
        let local = ConfigFile::if_it_matters(Source::Local, layout.common_dir.join("config"));
        // Git reads this one only if the other names an extension.
        let of_worktree =
            |_| ConfigFile::if_it_matters(Source::Worktree, layout.git_dir.join("config.worktree"));
        let own = [local.as_ref().and_then(of_worktree), local];
        let places = interpolate::Context { home_dir: user.home.as_deref(), ..Default::default() };
        let conditions = includes::conditional::Context {
            git_dir: Some(&layout.git_dir),
            current_dir: Some(folder),
            branch_name: None,
            hostname: Some(&includes::conditional::hostname),
        };
        let options = init::Options {
            includes: includes::Options::follow(places, conditions),
            lossy: true,
            ignore_io_errors: true,
        };
        let parse = |ConfigFile { source, path, mut text }| {
            File::from_bytes_owned(&mut text, Metadata::from(source).at(path), options).ok()
        };
        let strongest_first: Vec<File> =
            own.into_iter().flatten().chain(user.files.iter().cloned()).filter_map(parse).collect();

        let is = |key, value: &str| {
            strongest_first.iter().find_map(|file| file.string(key)).is_some_and(|set| set == value)
        };
        let user_excludes = match strongest_first.iter().find_map(|file| file.path("core.excludesFile")) {
            Some(path) => path.interpolate(places).ok().and_then(|path| read_regular(&folder.join(path))),
            None => Some(user.default_excludes.clone()),
        };
        Self {
            hash: if is("extensions.objectFormat", "sha256") { HashKind::Sha256 } else { HashKind::Sha1 },
            reftable: is("extensions.refStorage", "reftable"),
            ignore_case: strongest_first
                .iter()
                .find_map(|file| file.boolean("core.ignoreCase").ok()?)
                .unwrap_or(false),
            excludes: [user_excludes, read_regular(&layout.common_dir.join("info/exclude"))]
                .map(Option::unwrap_or_default),
        }
    }
}
