//! The watcher's own loop.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use backtrail_snapshot::os::{Identity, Stat};
use backtrail_snapshot::tree::{Entry, walk};
use backtrail_snapshot::watch::Watcher;
use backtrail_snapshot::{PathSet, RelPath};
use backtrail_store::Staging;
use rustix::event::{PollFd, PollFlags, Timespec};

use super::{Changes, Question, Request, VERSION, WatcherStatus, receive, send, with_short_path};
use crate::error::IoContext;
use crate::{Result, Workspace};

/// While files are changing, events are taken in at most this often, unless somebody asks.
const BATCHING: Duration = Duration::from_millis(10);
/// How long after a question the store's log is tidied, when the asker has most likely finished.
const QUIET: Duration = Duration::from_millis(40);

/// How long a watcher stays blind before it tries again.
const RETRY: Duration = Duration::from_secs(60);

struct Server<'a> {
    workspace: &'a Workspace,
    /// An error here leaves the process running but blind, so that hooks do not start it again and again.
    watcher: io::Result<Watcher>,
    started: Instant,
    /// As the ledger had it when the watches were placed.
    widened_at: i64,
}

impl Workspace {
    /// Watches the workspace until nobody has asked for a while, it is told to stop, or the folder is gone.
    /// Returns at once if another process is watching.
    pub fn watch(&self) -> Result<()> {
        self.ensure_can_be_watched()?;
        let Some(_presence) = self.project.try_announce(&self.watcher_name())? else { return Ok(()) };
        let mut server = Server {
            workspace: self,
            watcher: Err(io::ErrorKind::Interrupted.into()),
            started: Instant::now(),
            widened_at: 0,
        };
        server.restart();
        let socket = self.socket_path();
        fs::remove_file(&socket).ok();
        let listener =
            with_short_path(&socket, |path| UnixListener::bind(path)).doing("listen at", &socket)?;
        let served =
            fs::set_permissions(&socket, Permissions::from_mode(0o600)).and_then(|()| server.run(&listener));
        fs::remove_file(&socket).ok();
        served.doing("listen at", &socket)
    }

    fn new_watcher(&self) -> io::Result<Watcher> {
        let (objects, mut unwalked) = (Staging::scratch(self.project.store()), PathSet::default());
        if let Ok(Some(head)) = self.ledger().head(self.id()) {
            // A tree that cannot be read only means that more is watched.
            walk(&objects, head.tree, &RelPath::root(), &mut |path, entry| {
                unwalked
                    .extend(matches!(entry, Entry::Excluded(excluded) if excluded.folder).then_some(path));
                entry.totals().excluded > 0
            })
            .ok();
        }
        Watcher::start(self.root(), &unwalked)
    }
}

impl Server<'_> {
    fn run(mut self, listener: &UnixListener) -> io::Result<()> {
        let idle = Duration::from_secs(60) * self.workspace.project.settings().watcher.idle_minutes.into();
        let identity = Stat::of_path(self.workspace.root())?.identity();
        let (mut asked, mut log_is_tidy, mut just_caught_up) = (Instant::now(), false, false);
        while asked.elapsed() < idle {
            let wait = if just_caught_up {
                BATCHING
            } else if log_is_tidy {
                idle.saturating_sub(asked.elapsed())
            } else {
                QUIET
            };
            let mut sources = vec![PollFd::new(listener, PollFlags::IN)];
            sources.extend(
                self.watcher
                    .as_ref()
                    .ok()
                    .filter(|_| !just_caught_up)
                    .map(|watcher| PollFd::new(watcher, PollFlags::IN)),
            );
            match rustix::event::poll(&mut sources, Timespec::try_from(wait).ok().as_ref()) {
                Err(rustix::io::Errno::INTR) => continue,
                ready => ready?,
            };
            let [is_asked, has_events] =
                [0, 1].map(|source| sources.get(source).is_some_and(|source| !source.revents().is_empty()));
            if Stat::of_path(self.workspace.root()).ok().is_none_or(|root| root.identity() != identity) {
                return Ok(());
            }
            just_caught_up = has_events && !is_asked;
            if is_asked {
                (asked, log_is_tidy) = (Instant::now(), false);
                // An asker that has gone away is no reason to stop.
                if !self.answer(&listener.accept()?.0, identity).unwrap_or(true) {
                    return Ok(());
                }
            } else if has_events {
                self.catch_up();
            } else if !log_is_tidy && asked.elapsed() >= QUIET {
                self.workspace.project.store().shorten_log().ok();
                log_is_tidy = true;
            }
        }
        Ok(())
    }

    fn catch_up(&mut self) {
        if self.watcher.as_mut().is_ok_and(|watcher| watcher.catch_up().is_err()) {
            self.restart();
        }
    }

    fn restart(&mut self) {
        // The old watches go first: there may be no room for both.
        self.watcher = Err(io::ErrorKind::Interrupted.into());
        // This is read before the tree, so that at worst there is one restart too many.
        self.widened_at =
            self.workspace.ledger().watch_state(self.workspace.id()).unwrap_or_default().widened_at;
        (self.watcher, self.started) = (self.workspace.new_watcher(), Instant::now());
    }

    /// Answers one question, and says whether to go on.
    fn answer(&mut self, stream: &UnixStream, identity: Identity) -> io::Result<bool> {
        let request: serde_json::Value = receive(stream)?;
        let Some(Request { question, .. }) =
            serde_json::from_value(request).ok().filter(|request: &Request| request.version == VERSION)
        else {
            return Ok(false);
        };
        match question {
            Question::Changes { root, .. } if root != identity => send(stream, &Changes::None)?,
            Question::Changes { since, .. } => {
                let is_spent = since.widened_at != self.widened_at
                    || (self.watcher.is_err() && self.started.elapsed() > RETRY);
                if is_spent {
                    self.restart()
                } else {
                    self.catch_up()
                }
                send(stream, &self.watcher.as_mut().ok().map(|watcher| watcher.changes_since(since.token)))?;
            }
            Question::Status => {
                let folders = self.watcher.as_ref().map_or(0, Watcher::folders);
                send(
                    stream,
                    &WatcherStatus {
                        pid: std::process::id(),
                        folders,
                        problem: self.watcher.as_ref().err().map(explain),
                    },
                )?;
            }
            Question::Stop => {
                send(stream, &()).ok();
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn explain(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::StorageFull => "there are more folders than fs.inotify.max_user_watches allows".into(),
        _ => error.to_string(),
    }
}
