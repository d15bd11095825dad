//! Which protected folder an agent's event is about.

use std::fs;
use std::path::{Path, PathBuf};

use backtrail_snapshot::RelPath;
use backtrail_store::ObjectId;

use super::{AgentEvent, Moment};
use crate::{Home, Place, Result};

impl Home {
    /// The protected folder that `event` concerns, found without opening its store.
    pub fn root_for(&self, event: &AgentEvent) -> Option<PathBuf> {
        self.root_of(&self.place_of(event).ok()??).ok()
    }

    /// With the files that a tool names, else in the agent's folders, else where its session last worked.
    pub(super) fn place_of(&self, event: &AgentEvent) -> Result<Option<Place>> {
        let files = match &event.moment {
            Moment::CallBegins(call) | Moment::CallEnds { call, .. } => call.files(),
            _ => &[],
        };
        let named = files.iter().map(|file| event.folder().join(file)).chain(event.folders.iter().cloned());
        for start in named.chain(std::iter::once_with(|| self.last_root(event)).flatten()) {
            let place =
                start.ancestors().find(|folder| folder.is_dir()).map(|folder| Place::Near(folder.to_owned()));
            if place.as_ref().map(|place| self.project_name(place)).transpose()?.flatten().is_some() {
                return Ok(place);
            }
        }
        Ok(None)
    }

    /// An agent's shell may leave the workspace, and its events are then still about it.
    pub(super) fn remember_root(&self, event: &AgentEvent, root: &Path) {
        let note = serde_json::to_vec(&(event.session_key(), RelPath::from_top(root))).unwrap_or_default();
        // Without the note, only such events are missed.
        fs::write(self.session_file(event), note).ok();
    }

    fn last_root(&self, event: &AgentEvent) -> Option<PathBuf> {
        let (key, root): (String, RelPath) =
            serde_json::from_slice(&fs::read(self.session_file(event)).ok()?).ok()?;
        (key == event.session_key()).then(|| root.under(Path::new("/")))
    }

    /// Sessions share a few thousand files, so that these never need clearing away.
    fn session_file(&self, event: &AgentEvent) -> PathBuf {
        self.registry().folder().join(format!("session-{:.3}", ObjectId::of(event.session_key().as_bytes())))
    }
}
