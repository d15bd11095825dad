//! Gives each repository in a copied folder a Git directory of its own, which shares only objects with its source.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::{Git, Head, Layout};
use crate::copy::{Copier, Sharing, remove_all};
use crate::error::IoContext;
use crate::os::{if_present, read_regular};
use crate::scan::DEEPEST_FOLDER;
use crate::{Environment, PathSet, RelPath, Result, printable_path};

/// What all the worktrees of a repository have in common. Anything else there is the main worktree's.
const COMMON: [&str; 12] = [
    "branches",
    "config",
    "description",
    "hooks",
    "lfs",
    "logs",
    "objects",
    "packed-refs",
    "refs",
    "reftable",
    "rr-cache",
    "shallow",
];
/// A linked worktree's ties to the repository, and its own references, which a main worktree keeps elsewhere.
const TIES: [&str; 6] = ["commondir", "gitdir", "locked", "logs", "refs", "reftable"];

/// The repositories of one copied folder.
pub struct Isolation<'a> {
    environment: &'a Environment,
    copier: Copier<'a>,
    source: &'a Path,
    copy: &'a Path,
    /// Each Git directory so far, with its copy.
    git_dirs: Vec<[PathBuf; 2]>,
}

impl<'a> Isolation<'a> {
    /// For `copy`, which was made from `source` with or without the `.git` folders.
    pub fn new(environment: &'a Environment, copier: Copier<'a>, source: &'a Path, copy: &'a Path) -> Self {
        Self { environment, copier, source, copy, git_dirs: Vec::new() }
    }

    /// Isolates the repository at `top`. Outer repositories must come first.
    pub fn isolate(&mut self, top: &RelPath) -> Result<()> {
        let (folder, dot_git) = (top.under(self.copy), top.under(self.copy).join(".git"));
        if !folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            return Ok(());
        }
        let Some(layout) = Layout::of(&top.under(self.source)) else { return remove_all(&dot_git) };
        let git_dir = self.submodule_copy(&layout).unwrap_or_else(|| dot_git.clone());
        if git_dir != dot_git {
            // Relative, so that it also holds where the copy stands at another path.
            let inside = git_dir.strip_prefix(self.copy).unwrap_or(&git_dir).as_os_str().as_bytes();
            remove_all(&dot_git)?;
            write(&dot_git, &[b"gitdir: ", &*b"../".repeat(top.names().count()), inside, b"\n"].concat())?;
        } else if layout.is_linked_worktree() || !is_self_contained(&dot_git) {
            remove_all(&dot_git)?;
            self.build(&layout, &dot_git)?;
        }
        self.scrub(&layout.common_dir, &git_dir)?;
        if layout.is_linked_worktree() && git_dir.join("reftable").is_dir() {
            let head = Head::from_git(Git::new(self.environment, &top.under(self.source)));
            Git::new(self.environment, &folder).only_here().set_head(&head)?;
        }
        self.git_dirs.push([layout.git_dir, git_dir]);
        Ok(())
    }

    /// A submodule's Git directory has been copied with that of the repository around it.
    fn submodule_copy(&self, layout: &Layout) -> Option<PathBuf> {
        let mut outer = self.git_dirs.iter().filter(|_| !layout.is_linked_worktree());
        outer.find_map(|[from, to]| {
            Some(to.join("modules").join(layout.git_dir.strip_prefix(from.join("modules")).ok()?))
        })
    }

    fn build(&self, layout: &Layout, to: &Path) -> Result<()> {
        if !layout.is_linked_worktree() {
            return self.copy_git_dir(&layout.git_dir, to, &|_| true);
        }
        self.copy_git_dir(&layout.git_dir, to, &|name| !TIES.iter().any(|tie| name == Path::new(tie)))?;
        self.copy_git_dir(&layout.common_dir, to, &|name| {
            COMMON.iter().any(|common| name == Path::new(common))
        })?;
        let (info, sparse) =
            (layout.common_dir.join("info"), PathSet::from_iter(RelPath::parse("sparse-checkout")));
        info.is_dir().then(|| self.copier.copy(&info, &to.join("info"), &sparse)).transpose()?;
        remove_all(&to.join("logs/HEAD"))
    }

    /// Links at the top are followed, or the copy would write through them.
    fn copy_git_dir(&self, from: &Path, to: &Path, wanted: &dyn Fn(&Path) -> bool) -> Result<()> {
        fs::create_dir_all(to).doing("create", printable_path(to))?;
        let mut names = names_in(from)?;
        let is_git_dir = from.join("HEAD").is_file();
        names.retain(|name| wanted(name) && !(is_git_dir && name == Path::new("worktrees")));
        // Objects come last: they then include all that the references and the index name.
        names.sort_by_key(|name| name == Path::new("objects"));
        for name in &names {
            let (from, to) = (from.join(name), to.join(name));
            if from.is_file() {
                let copied = fs::copy(&from, &to)
                    .and_then(|_| fs::File::open(&to)?.set_modified(from.metadata()?.modified()?));
                if_present(copied).doing("copy", printable_path(&from))?;
            } else if !from.is_dir() {
            } else if !is_git_dir || name == Path::new("modules") {
                self.copy_git_dir(&from, &to, &|_| true)?;
            } else {
                self.copy_part(name, &from, &to)?;
            }
        }
        Ok(())
    }

    /// Copies one folder of a Git directory. Only what is named after its content is shared.
    fn copy_part(&self, name: &Path, from: &Path, to: &Path) -> Result<()> {
        let (linker, only) = (Copier { sharing: Sharing::Files, ..self.copier }, |name| {
            PathSet::from_iter(RelPath::parse(name))
        });
        let (outer, inner, part) = match name.to_str() {
            Some("objects") => (linker, self.copier, "info"),
            Some("lfs") => (self.copier, linker, "objects"),
            _ => return self.copier.copy(from, to, PathSet::nothing()).map(drop),
        };
        outer.copy(from, to, &only(part))?;
        from.join(part)
            .is_dir()
            .then(|| inner.copy(&from.join(part), &to.join(part), PathSet::nothing()))
            .transpose()
            .map(drop)
    }

    /// Removes all that ties `git_dir` to the source, whose objects and settings lie in `from`.
    fn scrub(&self, from: &Path, git_dir: &Path) -> Result<()> {
        ["worktrees", "gc.pid", "fsmonitor--daemon.ipc"]
            .iter()
            .try_for_each(|name| remove_all(&git_dir.join(name)))?;
        self.scrub_folder(from, git_dir, 0)?;
        let alternates = git_dir.join("objects/info/alternates");
        if let Some(lines) = read_regular(&alternates) {
            let absolute = |line: &[u8]| {
                from.join("objects")
                    .join(std::ffi::OsStr::from_bytes(line))
                    .into_os_string()
                    .into_encoded_bytes()
            };
            let paths = lines.lines().filter(|line| !line.is_empty() && !line.starts_with(b"#"));
            write(
                &alternates,
                &paths.flat_map(|line| [absolute(line), b"\n".into()]).flatten().collect::<Vec<_>>(),
            )?;
        }
        ["config", "config.worktree"].iter().try_for_each(|name| self.scrub_settings(&git_dir.join(name)))
    }

    /// Removes locks, and puts copies in place of links, through which Git would write.
    fn scrub_folder(&self, from: &Path, folder: &Path, depth: usize) -> Result<()> {
        for name in names_in(folder)? {
            let (source, path) = (from.join(&name), folder.join(&name));
            let is_link = path.is_symlink();
            if is_link || (path.extension().is_some_and(|ending| ending == "lock") && !path.is_dir()) {
                remove_all(&path)?;
            }
            if is_link && source.is_dir() {
                self.copier.copy(&source, &path, PathSet::nothing())?;
            } else if is_link && source.is_file() {
                fs::copy(&source, &path).doing("copy", printable_path(&source))?;
            }
            // Loose objects are many, and are never locked or changed.
            let is_written = match depth {
                0 => ["info", "logs", "objects", "refs", "reftable"]
                    .iter()
                    .any(|known| name == Path::new(known)),
                _ => {
                    depth < DEEPEST_FOLDER
                        && (depth > 1 || !folder.ends_with("objects") || name.as_os_str().len() > 2)
                }
            };
            if is_written && path.is_dir() {
                self.scrub_folder(&source, &path, depth + 1)?;
            }
        }
        Ok(())
    }

    fn scrub_settings(&self, file: &Path) -> Result<()> {
        let Some(text) = read_regular(file) else { return Ok(()) };
        let [from, to] = [self.source, self.copy].map(|root| root.as_os_str().as_bytes());
        // Only where it is a whole path, and not the end of another or of a URL.
        let borders =
            [b" ", b"=", b"\""].into_iter().flat_map(|start| [b"/", b"\"", b"\n"].map(|end| (start, end)));
        let rewritten = borders.fold(text.clone(), |text, (start, end)| {
            text.replace([start, from, end].concat(), [start, to, end].concat())
        });
        if rewritten != text {
            write(file, &rewritten)?;
        }
        let lower = text.to_ascii_lowercase().replace(" ", "");
        for (clue, key) in [("worktree=", "core.worktree"), ("bare=true", "core.bare")] {
            if lower.contains_str(clue) {
                let words = [
                    "config".as_ref(),
                    "--file".as_ref(),
                    file.as_os_str(),
                    "--unset-all".as_ref(),
                    key.as_ref(),
                ];
                let (git, query) =
                    (Git::new(self.environment, Path::new("/")), [words[0], words[1], words[2], words[4]]);
                git.ask(&query).map(|_| git.run(&words)).transpose()?;
            }
        }
        Ok(())
    }
}

/// Whether `dot_git` is a folder through which nothing outside it is reached.
fn is_self_contained(dot_git: &Path) -> bool {
    let is_link = |entry: io::Result<fs::DirEntry>| {
        entry.and_then(|entry| entry.file_type()).is_ok_and(|kind| kind.is_symlink())
    };
    !dot_git.is_symlink() && fs::read_dir(dot_git).is_ok_and(|mut entries| !entries.any(is_link))
}

fn names_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let names =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name().into())).collect());
    names.doing("list", printable_path(folder))
}

fn write(file: &Path, bytes: &[u8]) -> Result<()> {
    fs::write(file, bytes).doing("write", printable_path(file))
}
