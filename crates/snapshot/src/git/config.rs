use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use gix_config::file::{Metadata, includes, init};
use gix_config::path::interpolate;
use gix_config::{File, Source};

use super::{Git, HashKind, Head, Layout};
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
    /// Weakest first.
    files: Vec<ConfigFile>,
    default_excludes: Vec<u8>,
}

struct ConfigFile {
    source: Source,
    path: PathBuf,
    text: Vec<u8>,
}

impl ConfigFile {
    fn read(source: Source, path: PathBuf) -> Option<Self> {
        read_regular(&path).map(|text| Self { source, path, text })
    }

    /// Most files mention none of our settings, and with hundreds of repositories, parsing them would show.
    fn matters(&self) -> bool {
        self.mentions(&["include", "extensions", "ignorecase", "excludesfile"])
    }

    fn mentions(&self, words: &[&str]) -> bool {
        let lower = self.text.to_ascii_lowercase();
        words.iter().any(|word| lower.contains_str(word))
    }
}

impl UserConfig {
    pub fn read(environment: &Environment) -> Self {
        let in_git_folder = |name| {
            environment.base_folder("XDG_CONFIG_HOME", ".config").map(|base| base.join("git").join(name))
        };
        let sources = [
            (Source::System, Some(PathBuf::from("/etc/gitconfig"))),
            (Source::Git, in_git_folder("config")),
            (Source::User, environment.home().map(|home| home.join(".gitconfig"))),
        ];
        Self {
            home: environment.home().map(Path::to_owned),
            files: sources
                .into_iter()
                .filter_map(|(source, path)| ConfigFile::read(source, path?).filter(ConfigFile::matters))
                .collect(),
            default_excludes: in_git_folder("ignore")
                .and_then(|path| read_regular(&path))
                .unwrap_or_default(),
        }
    }
}

impl Config {
    /// Lays the repository's files over the user's. One that Git would refuse counts as empty.
    pub fn read(user: &UserConfig, folder: &Path, layout: &Layout, git: Git<'_>) -> Self {
        let includes = |file: &ConfigFile| file.mentions(&["include"]);
        // The user's conditions may ask for the repository's remotes.
        let local = ConfigFile::read(Source::Local, layout.common_dir.join("config"))
            .filter(|local| local.matters() || user.files.iter().any(includes));
        let of_worktree = local
            .as_ref()
            .filter(|local| local.mentions(&["extensions"]))
            .and_then(|_| ConfigFile::read(Source::Worktree, layout.git_dir.join("config.worktree")));
        let files = || user.files.iter().chain(&local).chain(&of_worktree);

        let branch = files().any(includes).then(|| Head::reference_of(layout, git)).flatten();
        let places = interpolate::Context { home_dir: user.home.as_deref(), ..Default::default() };
        let conditions = includes::conditional::Context {
            git_dir: Some(&layout.git_dir),
            current_dir: Some(folder),
            branch_name: branch.as_ref().and_then(|branch| branch.as_bstr().try_into().ok()),
            hostname: Some(&includes::conditional::hostname),
        };
        let options = init::Options {
            includes: includes::Options::follow(places, conditions),
            lossy: true,
            ignore_io_errors: true,
        };
        let parse = |ConfigFile { source, path, text }: &ConfigFile| {
            File::from_bytes_no_includes(text, Metadata::from(*source).at(path), options).ok()
        };
        let mut settings = files().filter_map(parse).reduce(|mut all, stronger| {
            all.append(stronger).ok();
            all
        });
        settings.as_mut().map(|all| all.resolve_includes(options));
        let settings = settings.as_ref();

        let is = |key, value: &str| settings.and_then(|all| all.string(key)).is_some_and(|set| set == value);
        let user_excludes = match settings.and_then(|all| all.path("core.excludesFile")) {
            Some(path) => path.interpolate(places).ok().and_then(|path| read_regular(&folder.join(path))),
            None => Some(user.default_excludes.clone()),
        };
        Self {
            hash: if is("extensions.objectFormat", "sha256") { HashKind::Sha256 } else { HashKind::Sha1 },
            reftable: is("extensions.refStorage", "reftable"),
            ignore_case: settings.and_then(|all| all.boolean("core.ignoreCase").ok()?).unwrap_or(false),
            excludes: [user_excludes, read_regular(&layout.common_dir.join("info/exclude"))]
                .map(Option::unwrap_or_default),
        }
    }
}
