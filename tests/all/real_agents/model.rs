//! A model that follows a script, in each agent's wire format.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

#[derive(Clone)]
pub enum Move {
    Call(&'static str, Value),
    Say(&'static str),
    /// Makes the next move report so long a conversation that the agent compacts it.
    Overflow,
}

pub struct Model {
    server: Arc<Server>,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    script: VecDeque<Move>,
    requests: Vec<String>,
    answers: usize,
}

impl Model {
    pub fn start() -> Self {
        let model = Self { server: Arc::new(Server::http("127.0.0.1:0").unwrap()), shared: Arc::default() };
        let (server, shared) = (model.server.clone(), model.shared.clone());
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let mut body = String::new();
                request.as_reader().read_to_string(&mut body).ok();
                let response = match shared.lock().unwrap().answer(request.url(), body) {
                    Some(events) => Response::from_string(events)
                        .with_header("Content-Type: text/event-stream".parse::<Header>().unwrap()),
                    None => Response::from_string("{}").with_status_code(404),
                };
                request.respond(response).ok();
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    pub fn follow(&self, script: impl IntoIterator<Item = Move>) {
        let mut shared = self.shared.lock().unwrap();
        (shared.script, shared.requests) = (script.into_iter().collect(), Vec::new());
    }

    /// The requests that the script has answered.
    pub fn requests(&self) -> Vec<String> {
        self.shared.lock().unwrap().requests.clone()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

impl Shared {
    fn answer(&mut self, url: &str, body: String) -> Option<String> {
        let request: Value = serde_json::from_str(&body).ok()?;
        let path = url.split('?').next()?;
        if path.ends_with(":generateContent") {
            return Some(gemini(&Move::Say("Some work."), "", 10)[0].to_string());
        }
        let format = [
            ("/messages", anthropic as Format),
            ("/responses", responses),
            (":streamGenerateContent", gemini),
            ("/chat/completions", chat),
        ];
        let format = format.into_iter().find(|(ending, _)| path.ends_with(ending))?.1;
        self.answers += 1;
        // Requests for a title or a summary use up no move. Only Claude Code sends tools with one.
        let has_tools = request["tools"].as_array().is_some_and(|tools| !tools.is_empty());

        let (next, tokens) = if has_tools && !body.contains("Respond with TEXT ONLY") {
            self.requests.push(body);
            let overflows = self.script.pop_front_if(|next| matches!(next, Move::Overflow)).is_some();
            (self.script.pop_front().unwrap_or(Move::Say("Done.")), overflows.then_some(990_000))
        } else {
            (Move::Say("Some work."), None)
        };
        let events = format(&next, &format!("call_{}", self.answers), tokens.unwrap_or(10));
        let line = |event: &Value| match (event["type"].as_str(), event.as_str()) {
            (Some(name), _) => format!("event: {name}\ndata: {event}\n\n"),
            (_, Some(text)) => format!("data: {text}\n\n"),
            _ => format!("data: {event}\n\n"),
        };
        Some(events.iter().map(line).collect())
    }
}

type Format = fn(&Move, &str, u64) -> Vec<Value>;

fn anthropic(next: &Move, id: &str, tokens: u64) -> Vec<Value> {
    let (block, delta, reason) = match next {
        Move::Call(name, input) => (
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        ),
        Move::Overflow => unreachable!(),
        Move::Say(text) => {
            (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }), "end_turn")
        }
    };
    let usage = json!({ "input_tokens": tokens, "output_tokens": 1 });
    vec![
        json!({ "type": "message_start", "message": { "id": id, "type": "message", "role": "assistant", "model": "scripted", "content": [], "usage": usage } }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

fn responses(next: &Move, id: &str, tokens: u64) -> Vec<Value> {
    let item = match next {
        Move::Call(name, Value::String(input)) => {
            json!({ "type": "custom_tool_call", "call_id": id, "name": name, "input": input })
        }
        Move::Call(name, input) => {
            let (namespace, name) =
                name.rsplit_once("__").map_or((None, *name), |(server, tool)| (Some(server), tool));
            json!({ "type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": input.to_string() })
        }
        Move::Overflow => unreachable!(),
        Move::Say(text) => {
            json!({ "type": "message", "role": "assistant", "id": id, "content": [{ "type": "output_text", "text": text }] })
        }
    };
    vec![
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": { "input_tokens": tokens, "output_tokens": 1, "total_tokens": tokens + 1 } } }),
    ]
}

fn gemini(next: &Move, _: &str, tokens: u64) -> Vec<Value> {
    let part = match next {
        Move::Call(name, args) => json!({ "functionCall": { "name": name, "args": args } }),
        Move::Overflow => unreachable!(),
        Move::Say(text) => json!({ "text": text }),
    };
    let usage =
        json!({ "promptTokenCount": tokens, "candidatesTokenCount": 1, "totalTokenCount": tokens + 1 });
    vec![
        json!({ "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }], "usageMetadata": usage }),
    ]
}

fn chat(next: &Move, id: &str, tokens: u64) -> Vec<Value> {
    let (delta, reason) = match next {
        Move::Call(name, input) => {
            let call = json!({ "index": 0, "id": id, "type": "function", "function": { "name": name, "arguments": input.to_string() } });
            (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        }
        Move::Overflow => unreachable!(),
        Move::Say(text) => (json!({ "role": "assistant", "content": text }), "stop"),
    };
    let usage = json!({ "prompt_tokens": tokens, "completion_tokens": 1, "total_tokens": tokens + 1 });
    vec![
        json!({ "id": id, "choices": [{ "index": 0, "delta": delta }] }),
        json!({ "id": id, "choices": [{ "index": 0, "delta": {}, "finish_reason": reason }], "usage": usage }),
        json!("[DONE]"),
    ]
}
