//! Copies of the measured folder, and edits to them.

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::{Bench, Result};

const MOST_CANDIDATES: usize = 2000;

/// A copy of the folder, with or without its repositories. Git and jj would not look into a nested one.
pub fn copy(bench: &Bench, name: &str, with_git: bool) -> Result<PathBuf> {
    let copy = bench.scratch.path(name);
    if copy.exists() {
        fs::remove_dir_all(&copy)?;
    }
    bench.scratch.run(&bench.source, &["cp", "-a", ".", &copy.display().to_string()])?;
    if !with_git {
        bench
            .scratch
            .run(&copy, &["find", ".", "-name", ".git", "-prune", "-exec", "rm", "-rf", "{}", "+"])?;
    }
    Ok(copy)
}

/// Visits every regular file under `folder`, outside any `.git`.
///
/// Nothing is gathered, because a child's peak memory is never reported as less than its parent's.
pub fn each_file(folder: &Path, visit: &mut dyn FnMut(&Path, &fs::Metadata) -> Result) -> Result {
    for entry in fs::read_dir(folder)? {
        let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))?;
        if metadata.is_file() {
            visit(&path, &metadata)?;
        } else if metadata.is_dir() && !path.ends_with(".git") {
            each_file(&path, visit)?;
        }
    }
    Ok(())
}

/// Adds up `amount` over the files under `folder`.
pub fn total(folder: &Path, amount: impl Fn(&fs::Metadata) -> u64) -> Result<u64> {
    let mut total = 0;
    each_file(folder, &mut |_, metadata| {
        total += amount(metadata);
        Ok(())
    })?;
    Ok(total)
}

/// The space that the files under `folder` take on disk.
pub fn disk_use(folder: &Path) -> Result<u64> {
    total(folder, |metadata| metadata.blocks() * 512)
}

/// Brings every file into the page cache.
pub fn warm(folder: &Path) -> Result {
    each_file(folder, &mut |path, _| Ok(io::copy(&mut fs::File::open(path)?, &mut io::sink()).map(drop)?))
}

/// Fills as much page cache as a copy of the folder takes, and frees it again.
///
/// A virtual machine may hand idle memory back to its host. Getting it again then costs seconds, which would be
/// charged to whichever tool happened to be running.
pub fn wake_memory(bench: &Bench) -> Result {
    let (path, bytes) = (bench.scratch.path("filler"), disk_use(&bench.source)?);
    io::copy(
        &mut io::Read::take(io::repeat(1), bytes + bytes / 4),
        &mut io::BufWriter::with_capacity(1 << 20, fs::File::create(&path)?),
    )?;
    Ok(fs::remove_file(path)?)
}

/// Appends a line to some files, which are others each round.
pub struct Editor(Vec<PathBuf>, usize);

impl Editor {
    /// Chooses among the files that a side Git repository would track in `root`.
    pub fn new(bench: &Bench, root: &Path) -> Result<Self> {
        let empty = bench.scratch.path("empty.git").display().to_string();
        bench.scratch.run(root, &["git", "init", "--quiet", "--bare", &empty])?;
        let listing = [
            "git",
            "--git-dir",
            &empty,
            "--work-tree",
            ".",
            "ls-files",
            "-z",
            "--others",
            "--exclude-standard",
        ];
        let (_, listed) = bench.scratch.run(root, &listing)?;
        let mut random = fastrand::Rng::with_seed(1);
        let mut paths: Vec<_> = random
            .choose_multiple(listed.split('\0'), MOST_CANDIDATES.max(bench.edits))
            .into_iter()
            .map(PathBuf::from)
            .collect();
        paths.retain(|path| {
            !path.ends_with(".gitignore")
                && !path.starts_with(".jj")
                && root.join(path).symlink_metadata().is_ok_and(|found| found.is_file())
        });
        random.shuffle(&mut paths);
        if paths.is_empty() {
            Err("the folder has no files that Git would track".into())
        } else {
            Ok(Self(paths, bench.edits))
        }
    }

    fn paths(&self, round: usize) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().cycle().skip(round * self.1).take(self.1.min(self.0.len()))
    }

    pub fn edit(&self, root: &Path, round: usize) -> Result {
        self.paths(round).try_for_each(|path| {
            Ok(writeln!(fs::File::options().append(true).open(root.join(path))?, "edit {round}")?)
        })
    }

    /// A digest of what the files of a round hold, to prove that a rewind did its work.
    pub fn contents(&self, root: &Path, round: usize) -> Result<u64> {
        let mut digest = DefaultHasher::new();
        for path in self.paths(round) {
            let (mut file, mut piece) = (fs::File::open(root.join(path))?, [0; 8192]);
            while let length @ 1.. = io::Read::read(&mut file, &mut piece)? {
                digest.write(&piece[..length]);
            }
        }
        Ok(digest.finish())
    }
}
