use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// Environment variables as the front end hands them over; the libraries never read the process's own.
#[derive(Clone, Debug, Default)]
pub struct Environment(BTreeMap<OsString, OsString>);

impl Environment {
    /// A variable's value, unless it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.0.get(OsStr::new(name)).map(OsString::as_os_str).filter(|value| !value.is_empty())
    }

    /// The user's home folder.
    pub fn home(&self) -> Option<&Path> {
        self.get("HOME").map(Path::new)
    }

    /// An XDG base folder: the variable's value, else `default` under the home folder.
    pub fn base_folder(&self, variable: &str, default: &str) -> Option<PathBuf> {
        let chosen = self.get(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        chosen.or_else(|| Some(self.home()?.join(default)))
    }

    /// The files called `name` in the folders of `PATH`.
    pub fn programs(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let folders =
            std::env::split_paths(self.get("PATH").unwrap_or_default()).filter(|folder| folder.is_absolute());
        folders.map(move |folder| folder.join(name)).filter(|file| file.is_file())
    }

    /// Every variable.
    pub fn iter(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.0.iter()
    }
}

impl<K: Into<OsString>, V: Into<OsString>> FromIterator<(K, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(variables: I) -> Self {
        Self(variables.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}
