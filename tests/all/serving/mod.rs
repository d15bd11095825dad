//! The HTTP API, the pages and the MCP tools, each through the real program.

mod api;
mod browser;
mod driver;
mod guards;
mod mcp;
mod pages;

use std::io::BufReader;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use ureq::http::Request;

use crate::support::Sandbox;

const READ: &str = "the-read-token";
const CONTROL: &str = "the-control-token";

/// A process that ends with the test.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// Starts a server, and returns what it says first.
fn start(command: &mut Command) -> (Running, Value) {
    let mut running = Running(command.stdout(Stdio::piped()).spawn().unwrap());
    let output = BufReader::new(running.0.stdout.as_mut().unwrap());
    let said = serde_json::Deserializer::from_reader(output).into_iter().next().unwrap().unwrap();
    (running, said)
}

#[derive(Debug)]
struct Answer {
    status: u16,
    headers: ureq::http::HeaderMap,
    text: String,
}

fn client() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None).build().into()
}

fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Answer {
    let request =
        headers.iter().fold(Request::builder().method(method).uri(url), |request, (name, value)| {
            request.header(*name, *value)
        });
    let (head, mut body) = client().run(request.body(body).unwrap()).unwrap().into_parts();
    Answer { status: head.status.as_u16(), headers: head.headers, text: body.read_to_string().unwrap() }
}

impl Answer {
    #[track_caller]
    fn data(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        let mut reply: Value = serde_json::from_str(&self.text).unwrap();
        assert!(reply["version"] == "api.v1" && reply["request_id"].is_string(), "{reply}");
        reply[if status < 400 { "data" } else { "error" }].take()
    }

    #[track_caller]
    fn refused(&self, status: u16, code: &str, naming: &str) {
        let error = self.data(status);
        assert!(error["code"] == code && error["message"].as_str().unwrap().contains(naming), "{error}");
    }
}

/// `backtrail serve`. Every reply is checked for the host's paths.
struct Api {
    url: String,
    top: String,
    _server: Running,
}

impl Api {
    fn start(sandbox: &Sandbox, flags: &str) -> Self {
        let mut command = sandbox.backtrail(&format!("serve --json --listen 0 {flags}"));
        let (_server, said) =
            start(command.env("BACKTRAIL_READ_TOKEN", READ).env("BACKTRAIL_CONTROL_TOKEN", CONTROL));
        let top = sandbox.root.parent().unwrap().display().to_string();
        Self { url: format!("{}/api/v1", said["url"].as_str().unwrap()), top, _server }
    }

    fn with_control(sandbox: &Sandbox) -> Self {
        Self::start(sandbox, "--enable-permission-control")
    }

    #[track_caller]
    fn call(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Answer {
        let bearer = format!("Bearer {}", if method == "GET" { READ } else { CONTROL });
        let usual = [("authorization", &*bearer), ("content-type", "application/json")];
        let kept = usual.into_iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
        let answer = send(
            method,
            &format!("{}{path}", self.url),
            &kept.chain(headers.iter().copied()).collect::<Vec<_>>(),
            body,
        );
        assert!(!answer.text.contains(&self.top), "a host path in {}", answer.text);
        answer
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.call("GET", path, &[], "").data(200)
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Answer {
        self.call("POST", path, &[], &body.to_string())
    }
}

/// Starts `backtrail ui`, and returns its link.
fn ui(sandbox: &Sandbox) -> (Running, String) {
    let (server, said) = start(&mut sandbox.backtrail("ui --json --no-open"));
    (server, said["url"].as_str().unwrap().into())
}
