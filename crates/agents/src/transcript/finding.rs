//! Where each agent keeps a session's history.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use backtrail_core::Environment;
use backtrail_core::handoff::{Refusal, RefusalCode, Result};
use serde_json::json;

use super::{Transcript, opencode};
use crate::Agent;

const LONGEST_ID: usize = 128;
const MOST_CANDIDATES: usize = 20;

impl Transcript {
    /// The history at `path`, or else that of `session`, whichever agent had it. It never guesses a session.
    pub fn find(
        environment: &Environment,
        here: &Path,
        path: Option<PathBuf>,
        session: Option<String>,
    ) -> Result<Self> {
        let folder_of = |agent: Agent| agent.folder(environment).unwrap_or_default();
        let projects = folder_of(Agent::Claude).join("projects");
        let own = projects
            .join(here.to_string_lossy().replace(|character: char| !character.is_ascii_alphanumeric(), "-"));
        let path = match (path, &session) {
            (Some(path), _) => path,
            (None, None) => return Err(session_required(&own)),
            (None, Some(id)) if !is_session_id(id) => {
                return Err(Refusal::new(
                    RefusalCode::InvalidSession,
                    format!("a session's id is 1 to {LONGEST_ID} letters, digits, '.', '_' and '-'"),
                ));
            }
            (None, Some(id)) => {
                let name = format!("{id}.jsonl");
                let claude =
                    [own.clone()].into_iter().chain(within(projects, 1)).map(|folder| folder.join(&name));
                let codex = within(folder_of(Agent::Codex).join("sessions"), 4)
                    .filter(|file| file.to_string_lossy().ends_with(&format!("-{name}")));
                let gemini = within(folder_of(Agent::Gemini).join("tmp"), 1)
                    .flat_map(|project| within(project.join("chats"), 1))
                    .filter(|file| is_geminis(file, id));
                let database = environment
                    .base_folder("XDG_DATA_HOME", ".local/share")
                    .map(|data| data.join("opencode/opencode.db"));
                let database = database.into_iter().filter(|file| opencode::has_session(file, id));
                claude
                    .chain(codex)
                    .chain(gemini)
                    .chain(database)
                    .find(|file| file.is_file())
                    .unwrap_or_else(|| own.join(&name))
            }
        };
        if path.is_file() {
            return Ok(Self { path, session });
        }
        let message = format!(
            "there is no history at {}, nor another agent's; name its file with --transcript",
            path.display()
        );
        Err(Refusal::new(RefusalCode::TranscriptMissing, message).with("path", path.to_string_lossy()))
    }
}

fn is_session_id(id: &str) -> bool {
    id.len() <= LONGEST_ID
        && id.starts_with(|first: char| first.is_ascii_alphanumeric())
        && id.chars().all(|next| next.is_ascii_alphanumeric() || "._-".contains(next))
}

/// All that lies exactly `depth` levels under `folder`.
fn within(folder: PathBuf, depth: usize) -> Box<dyn Iterator<Item = PathBuf>> {
    let entries =
        std::iter::once_with(|| fs::read_dir(folder)).flatten().flatten().flatten().map(|entry| entry.path());
    if depth == 1 {
        Box::new(entries)
    } else {
        Box::new(entries.flat_map(move |inner| within(inner, depth - 1)))
    }
}

/// The file's name has the beginning of the id, and its first line all of it.
fn is_geminis(file: &Path, id: &str) -> bool {
    let header = || BufReader::new(File::open(file).ok()?.take(4096)).lines().next()?.ok();
    file.to_string_lossy().ends_with(&format!("-{id:.8}.jsonl"))
        && header().is_some_and(|header| header.contains(id))
}

fn session_required(folder: &Path) -> Refusal {
    let files =
        within(folder.to_owned(), 1).filter(|file| file.extension().is_some_and(|ending| ending == "jsonl"));
    let dated = |file: PathBuf| {
        let since = file.metadata().ok()?.modified().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?;
        Some((
            jiff::Timestamp::from_second(since.as_secs().try_into().ok()?).ok()?,
            since,
            file.file_stem()?.to_str()?.to_owned(),
        ))
    };
    let mut sessions: Vec<_> = files.filter_map(dated).collect();
    sessions.sort();
    let candidates = sessions
        .iter()
        .rev()
        .take(MOST_CANDIDATES)
        .map(|(at, _, id)| json!({ "session": id, "modified": at.to_string() }));
    let refusal = Refusal::new(
        RefusalCode::SessionRequired,
        "name a session with --session, or its file with --transcript",
    );
    refusal.with("projects_dir", folder.to_string_lossy()).with("candidates", candidates.collect::<Vec<_>>())
}
