//! Headless Chromium, through its WebDriver.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{Running, send, ui};
use crate::support::{Sandbox, eventually};

const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

/// A browser that has followed the link of `backtrail ui`.
pub struct Browser {
    session: String,
    _processes: [Running; 2],
}

impl Browser {
    pub fn open(sandbox: &Sandbox) -> Self {
        let (server, link) = ui(sandbox);
        let mut driver = Running(
            sandbox
                .at("browser")
                .command("chromedriver")
                .arg("--port=0")
                .stdout(Stdio::piped())
                .spawn()
                .unwrap(),
        );
        let mut lines = BufReader::new(driver.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| {
                Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned())
            })
            .unwrap();
        let flags = [
            "--headless",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--window-size=1280,900",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        let mut browser =
            Self { session: format!("http://127.0.0.1:{port}/session"), _processes: [driver, server] };
        let opened = browser
            .post(
                "",
                json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": { "args": flags } } } }),
            )
            .unwrap();
        browser.session += &format!("/{}", opened["sessionId"].as_str().unwrap());
        browser.post("/url", json!({ "url": link })).unwrap();
        browser.sees("#timeline", "");
        browser
    }

    fn post(&self, tail: &str, body: Value) -> Result<Value, String> {
        let answer = send(
            "POST",
            &format!("{}{tail}", self.session),
            &[("content-type", "application/json")],
            &body.to_string(),
        );
        if answer.status == 200 {
            Ok(serde_json::from_str::<Value>(&answer.text).unwrap()["value"].take())
        } else {
            Err(answer.text)
        }
    }

    /// Null while no page can answer.
    pub fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
            .unwrap_or_default()
    }

    /// Waits until something that `selector` finds holds `text`.
    #[track_caller]
    pub fn sees(&self, selector: &str, text: &str) {
        let found = format!(
            "document.readyState == 'complete' && [...document.querySelectorAll({})].some(found => found.textContent.includes({}))",
            json!(selector),
            json!(text)
        );
        eventually(&format!("{selector} shows {text:?}"), || self.evaluate(&found) == true);
    }

    /// The timeline is replaced as it follows the store, so an element may have to be found again.
    #[track_caller]
    fn act(&self, selector: &str, action: &str, body: &Value) {
        self.sees(selector, "");
        let attempt = || {
            let found = self.post("/element", json!({ "using": "css selector", "value": selector }))?;
            self.post(&format!("/element/{}/{action}", found[ELEMENT].as_str().unwrap()), body.clone())
        };
        eventually(&format!("{selector} takes a {action}"), || attempt().is_ok());
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, "click", &json!({}));
    }

    #[track_caller]
    pub fn press(&self, selector: &str, keys: &str) {
        self.act(selector, "value", &json!({ "text": keys }));
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        send("DELETE", &self.session, &[], "");
    }
}
