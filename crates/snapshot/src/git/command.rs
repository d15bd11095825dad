use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{ChildStdin, Command, Stdio};
use std::thread;

use super::Head;
use crate::{Environment, Error, Result, printable};

/// Runs the `git` program in one folder, with literal arguments and none of the caller's `GIT_*` variables.
#[derive(Clone, Copy)]
pub struct Git<'a> {
    environment: &'a Environment,
    folder: &'a Path,
    borrowed_objects: Option<&'a Path>,
    only_here: bool,
}

impl<'a> Git<'a> {
    /// For the repository whose working folder is `folder`.
    pub fn new(environment: &'a Environment, folder: &'a Path) -> Self {
        Self { environment, folder, borrowed_objects: None, only_here: false }
    }

    /// The same, but never on a repository further up, nor on a working folder that settings name.
    pub fn only_here(self) -> Self {
        Self { only_here: true, ..self }
    }

    /// The same, with another repository's objects in sight.
    pub fn borrowing(self, objects: &'a Path) -> Self {
        Self { borrowed_objects: Some(objects), ..self }
    }

    /// Puts HEAD, and its branch, where `head` stood. Only for a repository that we have made.
    pub(super) fn set_head(&self, head: &Head) -> Result<()> {
        let name = head.reference.as_ref().map(|name| OsStr::from_bytes(name));
        name.map(|name| self.run(&["symbolic-ref".as_ref(), "HEAD".as_ref(), name])).transpose()?;
        let moved = name.unwrap_or("HEAD".as_ref());
        let update = |commit: &String| {
            self.run(&["update-ref".as_ref(), "--no-deref".as_ref(), moved, commit.as_ref()])
        };
        head.commit.as_ref().map(update).transpose().map(drop)
    }

    /// Runs a command that must succeed, and returns its output.
    pub fn run<A: AsRef<OsStr>>(&self, arguments: &[A]) -> Result<Vec<u8>> {
        self.run_with_input(arguments, b"")
    }

    /// Runs a command and returns its one line of output, or `None` if it fails.
    pub fn ask<A: AsRef<OsStr>>(&self, arguments: &[A]) -> Option<Vec<u8>> {
        self.run(arguments).ok().map(|output| output.trim_ascii_end().to_vec())
    }

    /// Runs a command that must succeed on `input`, and returns its output.
    pub fn run_with_input<A: AsRef<OsStr>>(&self, arguments: &[A], input: &[u8]) -> Result<Vec<u8>> {
        let failure = |message: String| Error::Git {
            command: arguments.first().map(|word| word.as_ref().display().to_string()).unwrap_or_default(),
            message,
        };
        let mut child = Command::new("git")
            .env_clear()
            .envs(self.environment.iter().filter(|(name, _)| !name.as_bytes().starts_with(b"GIT_")))
            .envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1"), ("GIT_TERMINAL_PROMPT", "0")])
            .envs(self.borrowed_objects.map(|objects| ("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted(objects))))
            // A repository's settings must not make us run its programs.
            .args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"])
            .args(["--git-dir=.git", "--work-tree=."].iter().filter(|_| self.only_here))
            .args(arguments)
            .current_dir(self.folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| failure(format!("cannot start git: {error}")))?;
        let pipe = child.stdin.take().filter(|_| !input.is_empty());
        let output = thread::scope(|scope| {
            // If Git stops reading, its exit status says why.
            let feed = |mut pipe: ChildStdin| {
                thread::Builder::new().spawn_scoped(scope, move || pipe.write_all(input).ok())
            };
            pipe.map(feed).transpose().and(child.wait_with_output())
        })
        .map_err(|error| failure(error.to_string()))?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(failure(printable(output.stderr.trim_ascii()).to_string()))
        }
    }

    /// Which of the objects with these hexadecimal `ids` the repository lacks.
    pub fn missing_objects(&self, ids: &[String]) -> Result<Vec<String>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let questions = ids.join("\n") + "\n";
        let answers =
            self.run_with_input(&["cat-file", "--batch-check", "--buffer"], questions.as_bytes())?;
        let answers = String::from_utf8_lossy(&answers);
        Ok(answers.lines().filter_map(|line| line.strip_suffix(" missing")).map(str::to_owned).collect())
    }
}

/// A path as one element of a list that Git splits at colons.
fn quoted(path: &Path) -> OsString {
    let escaped = path.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}"));
    format!("\"{}\"", escaped.collect::<String>()).into()
}
