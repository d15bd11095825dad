use std::io::Write;
use std::time::Duration;

use backtrail_core::{Code, Error, WatcherStatus, Workspace};
use clap::Subcommand;
use serde_json::json;

use super::chore::Chore;
use crate::context::Context;
use crate::failure::Result;
use crate::render::words::count;
use crate::ui::Ui;

const ATTEMPTS: usize = 3;
const POLL: Duration = Duration::from_millis(5);

#[derive(Subcommand)]
pub enum Watch {
    /// Start it, as an agent's hooks do
    Start,
    /// Stop it
    Stop,
    /// Say whether it runs
    Status,
}

impl Watch {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace()?;
        let stopped = match self {
            Self::Start => ui.working(|| start(&workspace)).map(|()| false)?,
            Self::Stop => workspace.stop_watcher()?,
            Self::Status => false,
        };
        let heading = if stopped { "Watcher stopped" } else { "Watcher" };
        let watcher = workspace.watcher();
        let result = json!({ "running": watcher.is_some(), "watcher": watcher });
        Ok(ui.report(&result, |ui| writeln!(ui, "{heading}: {}", describe(watcher.as_ref())))?)
    }
}

/// Returns once a watcher answers.
fn start(workspace: &Workspace) -> backtrail_core::Result<()> {
    workspace.ensure_can_be_watched()?;
    let cannot = |error| Error::io("start a watcher for", workspace.root(), &error);
    // One that is started while another is still leaving gives up at once.
    for _ in 0..ATTEMPTS {
        let mut child = Chore::Watch.start(workspace.project().home(), workspace.root()).map_err(cannot)?;
        while child.try_wait().map_err(cannot)?.is_none() || workspace.has_watcher() {
            if workspace.watcher().is_some() {
                return Ok(());
            }
            std::thread::sleep(POLL);
        }
    }
    Err(Error::new(
        Code::Unavailable,
        "the watcher left at once",
        "`backtrail chore watch` shows why; captures work without it",
    ))
}

pub fn describe(watcher: Option<&WatcherStatus>) -> String {
    match watcher {
        None => "not running, so each capture looks at every file".into(),
        Some(WatcherStatus { problem: Some(problem), .. }) => format!("of no help, because {problem}"),
        Some(WatcherStatus { pid, folders, .. }) => {
            format!("process {pid} watches {}", count(*folders as u64, "folder"))
        }
    }
}
