//! What an agent hands its hook, and what it expects back.

use std::path::PathBuf;

use backtrail_core::{AgentEvent, Memory, Moment, ToolCall};
use bstr::BString;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use crate::transcript::{last_compaction, without_tag};
use crate::{Agent, tools};

/// One hook's input.
pub struct Payload {
    agent: Agent,
    fields: Fields,
}

/// The five dialects are close enough to share one shape. Our plugin makes OpenCode speak Claude Code's.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    hook_event_name: String,
    session_id: Option<String>,
    conversation_id: Option<String>,
    cursor_version: Option<Value>,
    cwd: Option<PathBuf>,
    workspace_roots: Option<Vec<PathBuf>>,
    source: Option<String>,
    transcript_path: Option<PathBuf>,
    prompt: Option<BString>,
    prompt_id: Option<String>,
    turn_id: Option<String>,
    generation_id: Option<String>,
    agent_id: Option<String>,
    tool_name: Option<String>,
    tool_input: Option<Box<RawValue>>,
    tool_use_id: Option<String>,
    tool_calls: Option<Vec<Fields>>,
}

impl Payload {
    /// Reads what a hook that was installed for `agent` is given. Cursor also runs Claude Code's hooks.
    pub fn parse(agent: Agent, json: &[u8]) -> serde_json::Result<Self> {
        let fields: Fields =
            serde_json::from_str(String::from_utf8_lossy(json).trim_start_matches('\u{feff}'))?;
        if fields.hook_event_name.is_empty() {
            return Err(serde::de::Error::missing_field("hook_event_name"));
        }
        Ok(Self { agent: if fields.cursor_version.is_some() { Agent::Cursor } else { agent }, fields })
    }

    /// Stands in for input that could not be read.
    pub fn unknown(agent: Agent) -> Self {
        Self { agent, fields: Fields::default() }
    }

    /// The event; `None` if it is of no concern. A payload that names no folder is about the current one.
    pub fn event(&self) -> Option<AgentEvent> {
        let Fields { cwd, workspace_roots, session_id, conversation_id, .. } = &self.fields;
        let Fields { prompt_id, turn_id, generation_id, .. } = &self.fields;
        let mut folders: Vec<_> = cwd
            .iter()
            .chain(workspace_roots.iter().flatten())
            .filter(|folder| folder.is_absolute())
            .cloned()
            .collect();
        folders.extend(folders.is_empty().then(|| std::path::absolute(".").ok()).flatten());
        let memory = self.memory();
        Some(AgentEvent {
            agent: self.agent.to_string(),
            session: conversation_id
                .as_ref()
                .or(session_id.as_ref())
                .cloned()
                .unwrap_or_else(|| "unnamed".into()),
            folders,
            turn: [prompt_id, turn_id, generation_id].into_iter().find_map(Clone::clone),
            moment: self
                .moment()
                .or_else(|| (memory != Memory::Kept || self.may_owe_a_brief()).then_some(Moment::Start))?,
            memory,
            takes_context: self.takes_context(),
        })
    }

    fn name(&self) -> String {
        self.fields.hook_event_name.to_lowercase()
    }

    fn is_subagent(&self) -> bool {
        self.fields.agent_id.as_ref().is_some_and(|id| !id.is_empty())
    }

    fn memory(&self) -> Memory {
        let Fields { source, transcript_path, .. } = &self.fields;
        match self.name().as_str() {
            _ if self.is_subagent() => Memory::Kept,
            "sessionstart" if matches!(source.as_deref(), Some("resume" | "compact")) => Memory::Lost,
            "precompact" => Memory::Lost,
            // Gemini has no event for it.
            "beforeagent" | "aftertool" => {
                transcript_path.as_deref().and_then(last_compaction).map_or(Memory::Kept, Memory::CompactedAt)
            }
            _ => Memory::Kept,
        }
    }

    /// Cursor tells of a compaction at an event that can carry nothing, so even a read may have to carry the brief.
    fn may_owe_a_brief(&self) -> bool {
        self.agent == Agent::Cursor && self.takes_context()
    }

    fn takes_context(&self) -> bool {
        match self.name().as_str() {
            // On a resume, Gemini drops a prompt that has had such text put before it.
            "sessionstart" => self.agent != Agent::Gemini,
            name => {
                !self.is_subagent()
                    && matches!(
                        name,
                        "userpromptsubmit"
                            | "beforeagent"
                            | "beforesubmitprompt"
                            | "posttooluse"
                            | "aftertool"
                    )
            }
        }
    }

    fn moment(&self) -> Option<Moment> {
        let fields = &self.fields;

        Some(match self.name().as_str() {
            "pretooluse" | "beforetool" => Moment::CallBegins(fields.call()?),
            "posttooluse" | "posttoolusefailure" | "aftertool" => {
                Moment::CallEnds { call: fields.call()?, announced: self.agent != Agent::Cursor }
            }
            "posttoolbatch" => {
                let ids: Vec<_> =
                    fields.tool_calls.iter().flatten().filter_map(Fields::call).map(|call| call.id).collect();
                (!ids.is_empty()).then_some(Moment::CallsOver(ids))?
            }
            // A subagent's task is not the user's prompt, and its end does not end the turn.
            _ if self.is_subagent() => return None,
            "sessionstart" => Moment::Start,
            "userpromptsubmit" | "beforeagent" | "beforesubmitprompt" => {
                // Gemini puts what hooks have said among the user's words.
                Moment::Prompt(
                    without_tag(
                        &fields.prompt.as_ref().map(ToString::to_string).unwrap_or_default(),
                        "hook_context",
                    )
                    .trim()
                    .into(),
                )
            }
            "sessionend" => Moment::SessionEnds,
            "stop" | "interrupt" | "afteragent" | "" => Moment::TurnEnds,
            _ => return None,
        })
    }

    /// What the hook prints, if anything: `context` for the model, and `message` for the person.
    pub fn reply(&self, context: Option<&str>, message: Option<&str>) -> Option<String> {
        let event = &self.fields.hook_event_name;
        let parts = match self.agent {
            Agent::Cursor => vec![
                // Cursor may take silence for a refusal.
                ("permission", (self.name() == "pretooluse").then(|| json!("allow"))),
                ("continue", (self.name() == "beforesubmitprompt").then_some(json!(true))),
                ("additional_context", context.map(Value::from)),
                ("user_message", message.map(Value::from)),
            ],
            _ => vec![
                (
                    "hookSpecificOutput",
                    context.map(|text| json!({ "hookEventName": event, "additionalContext": text })),
                ),
                ("systemMessage", message.map(Value::from)),
            ],
        };
        let reply: Map<_, _> =
            parts.into_iter().filter_map(|(key, value)| Some((key.into(), value?))).collect();
        (!reply.is_empty()).then(|| Value::Object(reply).to_string())
    }
}

impl Fields {
    fn call(&self) -> Option<ToolCall> {
        let action = tools::action(
            self.tool_name.as_ref()?,
            self.tool_input.as_ref().map_or("", |input| input.get()),
        )?;
        // Gemini gives its calls no ids, so they are known by what they do.
        let id = self
            .tool_use_id
            .clone()
            .unwrap_or_else(|| format!("{:.16}", blake3::hash(format!("{action:?}").as_bytes()).to_hex()));
        Some(ToolCall { id, action })
    }
}
