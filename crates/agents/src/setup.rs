//! Installs Backtrail in the user's own settings for each agent, where nothing is ever committed.

use std::path::{Path, PathBuf};

use backtrail_core::{Code, Error, Home, Result, Timestamp, printable_path};
use serde::Serialize;

use crate::mcp_entry::Launch;
use crate::{Agent, FileEdit, file_edit};

const SKILL: &str = include_str!("skill.md");
const SKILL_MARK: &str = "Written by `backtrail init`";

/// One copy of Backtrail, as agents are to call it.
pub struct Setup<'a> {
    home: &'a Home,
    program: PathBuf,
}

/// How things stand with one agent.
#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// Which.
    pub agent: Agent,
    /// Whether this user has it.
    pub found: bool,
    /// Whether its settings hold all our hooks, and they call this copy of Backtrail.
    pub installed: bool,
    /// Whether it will run them, as far as its files tell.
    pub approved: bool,
    /// Whether a hook has ever been heard in this project.
    pub firing: bool,
    /// When the last session or turn began.
    pub last_heard: Option<Timestamp>,
    /// What to do next.
    pub fix: Option<String>,
}

impl<'a> Setup<'a> {
    /// For the `program` at this path. Its name on the `PATH` is preferred, as that outlasts an upgrade.
    pub fn new(home: &'a Home, program: &Path) -> Self {
        let on_path = home
            .environment()
            .programs("backtrail")
            .find(|found| found.canonicalize().is_ok_and(|real| real == program));
        Self { home, program: on_path.unwrap_or_else(|| program.to_owned()) }
    }

    /// The edit that installs or updates `agent`'s hooks, unless they are as they should be.
    pub fn add_hooks(&self, agent: Agent) -> Result<Option<FileEdit>> {
        let command = self.command(agent)?;
        let path = agent.hooks_file(&self.folder(agent)?);
        let is_replacement = file_edit::read(&path)?
            .is_some_and(|text| text.contains(&agent.command_ending()) && !text.contains(&command));
        let replacing = if is_replacement {
            "\nin place of hooks that call another copy of Backtrail, or use another store"
        } else {
            ""
        };
        let summary = format!("on {}, run\n{command}{replacing}", agent.events().join(", "));
        FileEdit::plan(agent, path, summary, |text| agent.with_hooks(text, Some(&command)))
    }

    /// The edit that gives `agent` the skill for handoffs, unless it has it. A file of the user's own stays.
    pub fn add_skill(&self, agent: Agent) -> Result<Option<FileEdit>> {
        let written = |text: Option<&str>| {
            Ok(Some(text.filter(|text| !text.contains(SKILL_MARK)).unwrap_or(SKILL).into()))
        };
        FileEdit::plan(
            agent,
            self.skill_file(agent)?,
            "a short skill on saving and resuming handoffs".into(),
            written,
        )
    }

    /// The edit that registers the MCP server with `agent`, unless it is. An entry of the user's own stays.
    pub fn add_server(&self, agent: Agent) -> Result<Option<FileEdit>> {
        let launch = Launch { program: as_text(&self.program)?, home: as_text(self.home.folder())? };
        let (path, summary) = (
            self.servers_file(agent)?,
            format!("an MCP server, {} mcp, which cannot restore files", launch.program),
        );
        FileEdit::plan(agent, path, summary, |text| agent.with_server(text, Some(launch)))
    }

    fn servers_file(&self, agent: Agent) -> Result<PathBuf> {
        Ok(agent.servers_file(&self.folder(agent)?, self.home.environment()))
    }

    fn skill_file(&self, agent: Agent) -> Result<PathBuf> {
        Ok(self.folder(agent)?.join("skills/backtrail-handoff/SKILL.md"))
    }

    /// The edits that remove all that Backtrail has put into `agent`'s files.
    pub fn remove(&self, agent: Agent) -> Result<Vec<FileEdit>> {
        let (hooks, servers) = (agent.hooks_file(&self.folder(agent)?), self.servers_file(agent)?);
        let plan = |path, what: &str, change: &dyn Fn(Option<&str>) -> _| {
            FileEdit::plan(agent, path, format!("remove Backtrail's {what}"), change)
        };
        let mut edits = if hooks == servers {
            vec![plan(hooks, "hooks and MCP server", &|text| {
                agent.with_server(agent.with_hooks(text, None)?.as_deref(), None)
            })?]
        } else {
            vec![
                plan(hooks, "hooks", &|text| agent.with_hooks(text, None))?,
                plan(servers, "MCP server", &|text| agent.with_server(text, None))?,
            ]
        };
        edits.push(plan(self.skill_file(agent)?, "skill", &|text| {
            Ok(text.filter(|text| !text.contains(SKILL_MARK)).map(Into::into))
        })?);
        Ok(edits.into_iter().flatten().collect())
    }

    /// Whether `agent`'s hooks are installed, approved and firing in the folder `root`.
    pub fn diagnose(&self, agent: Agent, root: &Path, last_heard: Option<Timestamp>) -> Diagnosis {
        let missing = self.add_hooks(agent);
        let (found, installed) = (agent.is_installed(self.home.environment()), matches!(missing, Ok(None)));
        let approval = self
            .folder(agent)
            .ok()
            .and_then(|folder| agent.missing_approval(self.home.environment(), &folder, root, last_heard));
        let fix = match (missing, approval) {
            _ if !found => None,
            (Err(error), _) => Some(format!("{error}; {}", error.hint)),
            (Ok(Some(_)), _) => Some(format!("run `backtrail init --agent {agent}`")),
            (_, Some(approval)) => Some(approval.into()),
            _ => last_heard.is_none().then(|| {
                format!("start a new session of {} in this folder, and send a prompt", agent.title())
            }),
        };
        Diagnosis {
            agent,
            found,
            installed,
            approved: installed && approval.is_none(),
            firing: last_heard.is_some(),
            last_heard,
            fix,
        }
    }

    fn folder(&self, agent: Agent) -> Result<PathBuf> {
        agent.folder(self.home.environment()).ok_or_else(|| {
            Error::new(
                Code::FailedPrecondition,
                format!("there is no home folder to find {}'s settings in", agent.title()),
                "set HOME",
            )
        })
    }

    fn command(&self, agent: Agent) -> Result<String> {
        // Agents keep variables from their hooks, so the line itself says where the store is.
        Ok(format!(
            "BACKTRAIL_HOME={} {}{}",
            quoted(self.home.folder())?,
            quoted(&self.program)?,
            agent.command_ending()
        ))
    }
}

fn quoted(path: &Path) -> Result<String> {
    Ok(shlex::try_quote(as_text(path)?).expect("a path holds no NUL").into())
}

fn as_text(path: &Path) -> Result<&str> {
    path.to_str().ok_or_else(|| {
        Error::new(
            Code::InvalidArgument,
            format!("{} cannot be written in a settings file", printable_path(path)),
            "move it to a path that is UTF-8",
        )
    })
}
