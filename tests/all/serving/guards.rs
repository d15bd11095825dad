//! What the API refuses.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{Api, CONTROL, READ, send, start};
use crate::support::{Ran, Sandbox};

const OWN: &str = "/runs/w1/workspace-checkpoints";

#[test]
fn each_method_needs_its_own_bearer_and_a_caller_on_this_origin() {
    let sandbox = Sandbox::new();
    let api = Api::start(&sandbox, "");
    for (method, token) in [("GET", CONTROL), ("POST", READ), ("GET", ""), ("POST", "the-control-toke")] {
        api.call(method, OWN, &[("authorization", &format!("Bearer {token}"))], "").refused(
            401,
            "POLICY_DENIED",
            "token",
        );
    }
    api.call("GET", OWN, &[("host", "rebound.example")], "").refused(403, "POLICY_DENIED", "Host");
    api.call("GET", "/openapi.json", &[("host", "127.0.0.1.example")], "").refused(
        403,
        "POLICY_DENIED",
        "Host",
    );
    for origin in ["null", "http://localhost:1", "https://site.example"] {
        api.call("GET", OWN, &[("origin", origin)], "").refused(403, "POLICY_DENIED", "Origin");
    }
    api.call("GET", OWN, &[("host", "localhost:9"), ("origin", "http://localhost:9")], "").data(200);
}

#[test]
fn malformed_requests_are_refused_by_name_and_write_nothing() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    let (current, api) = (sandbox.capture(), Api::with_control(&sandbox));
    let rewind = |rest: &str| {
        format!(
            r#"{{"target_checkpoint_id":"{current}","expected_current_checkpoint_id":"{current}","operation_key":"k"{rest}}}"#
        )
    };
    for (tail, body, naming) in [
        ("", r#"{"operation_key":"a","operation_key":"b"}"#.into(), "duplicate field `operation_key`"),
        ("", r#"{"operation_key":"a","root":"/x"}"#.into(), "unknown field `root`"),
        ("", r#"{"operation_key":"a","title":7}"#.into(), "title"),
        ("", r#"{"operation_key":"a"} {}"#.into(), "trailing"),
        ("", r#"["a"]"#.into(), "object"),
        ("", "{}".into(), "operation_key"),
        ("?title=x", r#"{"operation_key":"a"}"#.into(), "title"),
        ("/rewind", rewind(""), "confirm"),
        ("/rewind", rewind(r#","confirm":false"#), "confirm"),
        ("/rewind", rewind(r#","confirm":true,"options":{"paths":["/etc"]}"#), "options.paths[0]"),
        ("/undo/preview", r#"{"expected_current_checkpoint_id":"@"}"#.into(), "not the id"),
        ("/undo", r#"{"operation_key":"a","confirm":true}"#.into(), "expected_current_checkpoint_id"),
    ] {
        api.call("POST", &format!("{OWN}{tail}"), &[], &body).refused(400, "INVALID_ARGUMENT", naming);
    }
    let valid = json!({ "operation_key": "a", "title": "t" }).to_string();
    api.call("POST", OWN, &[("idempotency-key", "b")], &valid).refused(400, "INVALID_ARGUMENT", "differ");
    api.call("POST", OWN, &[("content-type", "text/plain")], &valid).refused(
        415,
        "INVALID_ARGUMENT",
        "text/plain",
    );
    api.call("POST", OWN, &[], &(valid + &" ".repeat(64 << 10))).refused(413, "RESOURCE_EXHAUSTED", "64");
    api.call("PUT", OWN, &[], "").refused(405, "INVALID_ARGUMENT", "method");
    api.call("GET", "/nothing", &[], "").refused(404, "NOT_FOUND", "endpoint");
    for query in ["limit=0", "limit=2001", "limit=1&limit=2", "limt=1"] {
        api.call("GET", &format!("{OWN}?{query}"), &[], "").refused(400, "INVALID_ARGUMENT", "lim");
    }
    assert_eq!(api.get(OWN)["storage_usage"]["checkpoint_count"], 1);
}

#[test]
fn without_permission_control_no_file_is_written() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    sandbox.step("echo 2 > f; backtrail --version");
    sandbox.ok("draft new try");
    let (before, api) = (sandbox.picture(), Api::start(&sandbox, ""));
    let plain =
        json!({ "expected_current_checkpoint_id": sandbox.capture(), "operation_key": "k", "confirm": true });
    let mut aimed = plain.clone();
    aimed["target_checkpoint_id"] = "before:s1".into();
    let digest = api.post("/runs/w1/drafts/try/preview", json!({})).data(200)["plan_digest"].take();
    for (path, body) in [
        (format!("{OWN}/undo"), plain.clone()),
        (format!("{OWN}/redo"), plain),
        (format!("{OWN}/rewind"), aimed.clone()),
        (format!("{OWN}/fork"), aimed),
        (
            "/runs/w1/drafts/try/apply".into(),
            json!({ "plan_digest": digest, "operation_key": "k", "confirm": true }),
        ),
        ("/runs/w1/drafts/try/sync".into(), json!({ "operation_key": "k", "confirm": true })),
    ] {
        api.post(&path, body).refused(403, "POLICY_DENIED", "does not restore");
    }
    assert_eq!(sandbox.picture(), before);
}

#[test]
fn tokens_are_generated_into_a_private_file_and_must_differ() {
    let sandbox = Sandbox::new();
    let (server, said) = start(&mut sandbox.backtrail("serve --json --listen 0"));
    let (url, file) = (said["url"].as_str().unwrap(), said["tokens"].as_str().unwrap());
    assert_eq!(std::fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
    let tokens: Value = serde_json::from_str(&sandbox.read(file)).unwrap();
    let bearer = format!("Bearer {}", tokens["read"].as_str().unwrap());
    assert_eq!(
        send("GET", &format!("{url}/api/v1/workspace"), &[("authorization", &bearer)], "").data(200)["workspace_id"],
        "w1"
    );
    sandbox.run(&format!("serve --listen {}", url.trim_start_matches("http://"))).exits(6).says("--listen");
    drop(server);
    Ran::of(
        sandbox
            .backtrail("serve --listen 0")
            .env("BACKTRAIL_READ_TOKEN", tokens["control"].as_str().unwrap()),
    )
    .exits(2)
    .says("the same");
}
