//! The watcher: one background process for each workspace, which only narrows scans.

mod server;

use std::io::{self, BufRead, BufReader, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use backtrail_snapshot::os::{Dir, Identity, Stat};
use backtrail_snapshot::watch::{Token, Watcher};
use backtrail_snapshot::{PathSet, RelPath};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Code, Error, Result, Workspace};

/// A watcher of any other version leaves when it is asked anything.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "/1");
/// A watcher that takes longer than this to answer is done without.
const PATIENCE: Duration = Duration::from_millis(700);
/// The longest path that a socket's address can hold on any system.
const LONGEST_ADDRESS: usize = 100;

/// Where a workspace's stat cache stands in the watcher's stream. It is committed with that cache.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct WatchState {
    pub token: Option<Token>,
    /// When a scan last walked a folder that a watcher which had begun before may have left out.
    pub widened_at: i64,
}

/// A running watcher.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WatcherStatus {
    /// Its process.
    pub pid: u32,
    /// The folders that it watches.
    pub folders: usize,
    /// Why it watches nothing, so that every scan is full.
    pub problem: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Request {
    version: String,
    question: Question,
}

#[derive(Serialize, Deserialize)]
enum Question {
    Changes { root: Identity, since: WatchState },
    Status,
    Stop,
}

/// The present, and what has changed if that is known; or nothing from a watcher that is blind.
type Changes = Option<(Token, Option<Vec<RelPath>>)>;

impl Workspace {
    /// Whether a watcher would help here and the settings allow one.
    pub fn can_be_watched(&self) -> bool {
        self.project.settings().watcher.idle_minutes > 0 && Watcher::can_watch(self.root())
    }

    /// Like [`Workspace::can_be_watched`], with the reason.
    pub fn ensure_can_be_watched(&self) -> Result<()> {
        let reason = match self.project.settings().watcher.idle_minutes {
            _ if self.can_be_watched() => return Ok(()),
            0 => "the setting watcher.idle_minutes is 0",
            _ => "only on Linux, and on a local file system, can a watcher be sure to see every change",
        };
        Err(Error::new(Code::Unavailable, reason, "nothing needs doing: captures look at every file instead"))
    }

    /// Whether some process is, or is about to be, this workspace's watcher.
    pub fn has_watcher(&self) -> bool {
        self.project.is_present(&self.watcher_name())
    }

    /// The watcher, if one answers.
    pub fn watcher(&self) -> Option<WatcherStatus> {
        self.ask(Question::Status).ok()
    }

    /// Asks the watcher to leave, waits until it has, and says whether there was one.
    pub fn stop_watcher(&self) -> Result<bool> {
        let stopped = self.ask::<()>(Question::Stop).is_ok();
        if stopped {
            self.project.wait_until_absent(&self.watcher_name())?;
        }
        Ok(stopped)
    }

    /// The watcher's present, and the paths that changed since `since` if it knows them.
    pub(crate) fn watched_changes(&self, since: WatchState) -> Option<(Token, Option<PathSet>)> {
        let root = Stat::of_path(self.root()).ok()?.identity();
        let (token, paths) = self.ask::<Changes>(Question::Changes { root, since }).ok()??;
        self.project.store().leave_log_to_others();
        Some((token, paths.map(PathSet::from_iter)))
    }

    fn watcher_name(&self) -> String {
        format!("watcher-{}", self.id())
    }

    fn socket_path(&self) -> PathBuf {
        self.project.folder().join(format!("{}.sock", self.id()))
    }

    fn ask<T: DeserializeOwned>(&self, question: Question) -> io::Result<T> {
        let stream = with_short_path(&self.socket_path(), |path| UnixStream::connect(path))?;
        send(&stream, &Request { version: VERSION.into(), question })?;
        receive(&stream)
    }
}

/// Gives `use_path` a path to the socket that fits in a socket's address.
fn with_short_path<T>(socket: &Path, use_path: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match socket.parent().zip(socket.file_name()).filter(|_| socket.as_os_str().len() > LONGEST_ADDRESS) {
        None => use_path(socket),
        Some((folder, name)) => {
            let folder = Dir::open(folder)?;
            use_path(&Path::new(&format!("/proc/self/fd/{}", folder.as_fd().as_raw_fd())).join(name))
        }
    }
}

fn send(mut stream: &UnixStream, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.set_write_timeout(Some(PATIENCE))?;
    stream.write_all(&line)
}

fn receive<T: DeserializeOwned>(stream: &UnixStream) -> io::Result<T> {
    let mut line = Vec::new();
    stream.set_read_timeout(Some(PATIENCE))?;
    BufReader::new(stream).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}
