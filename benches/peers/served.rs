//! The HTTP API and the MCP tools, beside the command line.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::checkpoints::{Contender, Tool, contenders};
use crate::process::{Cost, Scratch};
use crate::tree::Editor;
use crate::{Bench, Result};

/// A server that ends with the suite.
pub struct Server {
    process: Child,
    output: BufReader<ChildStdout>,
}

pub struct Http {
    url: String,
    headers: Vec<(&'static str, String)>,
    client: ureq::Agent,
    _server: Server,
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<Cost> {
    let started = Instant::now();
    work().map(|_| Cost { time: started.elapsed(), peak_bytes: 0 })
}

impl Server {
    fn start(scratch: &Scratch, ours: &Contender, words: &[&str]) -> Result<Self> {
        let mut command = ours.command(scratch, words);
        command.envs([("BACKTRAIL_READ_TOKEN", "read"), ("BACKTRAIL_CONTROL_TOKEN", "control")]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        Ok(Self { output: BufReader::new(process.stdout.take().ok_or("no output pipe")?), process })
    }

    pub fn mcp(scratch: &Scratch, ours: &Contender) -> Result<Self> {
        let mut server = Self::start(scratch, ours, &["mcp"])?;
        server.ask("initialize", &json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "bench", "version": "1" } }))?;
        server.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).map(|()| server)
    }

    pub fn call(&mut self, tool: &str, arguments: &Value) -> Result<Cost> {
        timed(|| self.ask("tools/call", &json!({ "name": tool, "arguments": arguments })))
    }

    fn send(&mut self, message: &Value) -> Result {
        Ok(self
            .process
            .stdin
            .as_mut()
            .ok_or("no input pipe")?
            .write_all(format!("{message}\n").as_bytes())?)
    }

    fn ask(&mut self, method: &str, params: &Value) -> Result {
        self.send(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))?;
        let line = (&mut self.output).lines().next().ok_or("the server left")??;
        let result = serde_json::from_str::<Value>(&line)?["result"].take();
        if result.is_object() && result["isError"] != true { Ok(()) } else { Err(line.into()) }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

impl Http {
    fn start(scratch: &Scratch, ours: &Contender, words: &[&str]) -> Result<Self> {
        let mut server = Server::start(scratch, ours, words)?;
        let said: Value = serde_json::Deserializer::from_reader(&mut server.output)
            .into_iter()
            .next()
            .ok_or("the server left")??;
        let client = ureq::Agent::config_builder().proxy(None).build().into();
        Ok(Self {
            url: said["url"].as_str().ok_or("no address")?.into(),
            headers: Vec::new(),
            client,
            _server: server,
        })
    }

    pub fn api(scratch: &Scratch, ours: &Contender) -> Result<Self> {
        let api = Self::start(scratch, ours, &["serve", "--json", "--listen", "0"])?;
        Ok(Self {
            url: format!("{}/api/v1/runs/w1", api.url),
            headers: vec![("authorization", "Bearer read".into())],
            ..api
        })
    }

    pub fn pages(scratch: &Scratch, ours: &Contender) -> Result<Self> {
        let pages = Self::start(scratch, ours, &["ui", "--json", "--no-open"])?;
        let cookie = pages.client.get(&pages.url).call()?.headers()["set-cookie"].to_str()?.to_owned();
        let ((origin, _), (_, prefix)) =
            pages.url.split_once("/enter").zip(cookie.split_once("Path=")).ok_or("no cookie")?;
        Ok(Self { url: format!("{origin}{prefix}/w1"), headers: vec![("cookie", cookie.clone())], ..pages })
    }

    pub fn get(&self, tail: &str) -> Result<Cost> {
        let request = self
            .headers
            .iter()
            .fold(self.client.get(format!("{}{tail}", self.url)), |request, (name, value)| {
                request.header(*name, value)
            });
        timed(|| Ok(request.call()?.body_mut().with_config().read_to_vec()?))
    }

    fn capture(&self, key: &str) -> Result<Cost> {
        let request = self
            .client
            .post(format!("{}/workspace-checkpoints", self.url))
            .header("authorization", "Bearer control");
        timed(|| {
            Ok(request.header("idempotency-key", key).send_empty()?.body_mut().with_config().read_to_vec()?)
        })
    }
}

pub fn served(bench: &mut Bench) -> Result {
    let ours = contenders(bench, &[Tool::Backtrail])?.remove(0);
    let (editor, rounds) = (Editor::new(bench, &ours.root)?, RefCell::new(0..));
    let Bench { scratch, report, runs, .. } = bench;
    let (api, mcp) = (Http::api(scratch, &ours)?, RefCell::new(Server::mcp(scratch, &ours)?));
    let tool = |name: &str| mcp.borrow_mut().call(name, &json!({}));
    let edit = || editor.edit(&ours.root, rounds.borrow_mut().next().unwrap_or_default());

    for (state, prepare) in
        [("nothing changed", &(|| Ok(())) as &dyn Fn() -> Result), ("10 files edited", &edit)]
    {
        let command_line = ("command line", &(|_| prepare().and_then(|()| ours.capture(scratch))) as _);
        let over_http = |round| prepare().and_then(|()| api.capture(&format!("{state} {round}")));
        report.compare(&format!("Capture over HTTP, {state}"), *runs, &[("", &over_http), command_line])?;
        report.compare(
            &format!("Capture over MCP, {state}"),
            *runs,
            &[("", &|_| prepare().and_then(|()| tool("capture"))), command_line],
        )?;
    }
    edit()?;
    let command_line = ("command line", &(|_| ours.time(scratch, &["diff"])) as _);
    report.compare("Diff of 10 files over HTTP", *runs, &[("", &|_| api.get("/diff")), command_line])?;
    report.compare("Diff of 10 files over MCP", *runs, &[("", &|_| tool("diff")), command_line])
}
