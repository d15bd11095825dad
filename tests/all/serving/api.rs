//! What the endpoints do.

use std::io::{BufRead, BufReader};
use std::process::Command;

use serde_json::{Value, json};

use super::{Api, CONTROL, READ, client};
use crate::support::{Ran, Sandbox, numbered, strings};

const OWN: &str = "/runs/w1/workspace-checkpoints";

fn write(expected: &Value, key: &str, mut more: Value) -> Value {
    (more["expected_current_checkpoint_id"], more["operation_key"], more["confirm"]) =
        (expected.clone(), key.into(), true.into());
    more
}

#[test]
fn a_host_steps_previews_rewinds_undoes_redoes_and_forks() {
    let sandbox = Sandbox::repository(&[("f", "1\n")]);
    let api = Api::with_control(&sandbox);
    let run =
        format!("/runs/{}", api.post("/runs", json!({ "name": "host" })).data(201)["id"].as_str().unwrap());
    let at = |tail: &str| format!("{run}/workspace-checkpoints{tail}");
    let cursor = || api.get(&at(""))["current"]["current_checkpoint_id"].take();
    let first = api.post(&at(""), json!({ "operation_key": "a", "title": "start" })).data(201);
    assert_eq!(first["protocol_version"], "workspace-checkpoint.v1");
    assert_eq!(api.post(&at(""), json!({ "operation_key": "a", "title": "start" })).data(201), first);
    api.post(&at(""), json!({ "operation_key": "a" })).refused(409, "CONFLICT", "other arguments");

    api.call("POST", &format!("{run}/start"), &[], "").data(200);
    let lease = api.post(&format!("{run}/lease"), json!({ "owner": "worker" })).data(201);
    let claim = json!({ "id": lease["id"], "generation": lease["generation"] });
    api.post(&format!("{run}/lease/renew"), claim.clone()).data(200);
    let step = json!({ "kind": "file_tool", "title": "edit", "paths": ["f"], "lease": claim, "origin": { "trigger_receipt_id": "call-1" } });
    let step = api.post(&format!("{run}/steps"), step).data(201);
    sandbox.write("f", "2\n");
    let ended = api.post(&format!("{run}/steps/{}/end", step["id"].as_str().unwrap()), json!({})).data(200);
    assert_eq!(
        (&ended["summary"]["files"], &ended["transaction"]["trigger_receipt_id"]),
        (&json!(1), &json!("call-1"))
    );

    let target = json!({ "target_checkpoint_id": first["id"] });
    let rewind = write(&cursor(), "b", target.clone());
    api.post(&at("/rewind"), rewind.clone()).refused(412, "FAILED_PRECONDITION", "paused");
    api.post(&format!("{run}/pause"), json!({})).data(200);
    api.post(&at("/rewind"), rewind.clone()).refused(412, "FAILED_PRECONDITION", "lease");
    api.post(&format!("{run}/lease/release"), claim).data(200);
    let plan = api
        .post(
            &at("/preview"),
            json!({ "target_checkpoint_id": first["id"], "expected_current_checkpoint_id": cursor() }),
        )
        .data(200);
    assert_eq!(
        (strings(&plan["preview"]["changes"], "path"), &plan["confirmed"]),
        (vec!["f"], &json!(false))
    );
    assert_eq!(api.post(&at("/rewind"), rewind.clone()).data(200)["replayed"], false);
    assert_eq!(
        (api.post(&at("/rewind"), rewind).data(200)["replayed"].take(), sandbox.read("f")),
        (json!(true), "1\n".into())
    );
    for (tail, content) in [("/undo", "2\n"), ("/redo", "1\n")] {
        api.post(&at(&format!("{tail}/preview")), json!({ "expected_current_checkpoint_id": cursor() }))
            .data(200);
        api.post(&at(tail), write(&cursor(), tail, json!({}))).data(200);
        assert_eq!(sandbox.read("f"), content);
    }

    let fork = write(
        &cursor(),
        "c",
        json!({ "target_checkpoint_id": first["id"], "workspace_name": "other", "branch": "try" }),
    );
    let forked = api.post(&at("/fork"), fork.clone()).data(201);
    assert_eq!((&forked["workspace"]["name"], &forked["run"]["state"]), (&json!("other"), &json!("created")));
    assert_eq!(api.post(&at("/fork"), fork).data(201)["run"]["id"], forked["run"]["id"]);
    assert_eq!(sandbox.sh("cat ../backtrail-fork-*/f"), "1\n");

    api.call("PATCH", &run, &[], r#"{"permission":"read_only"}"#).data(200);
    api.post(&at("/rewind"), write(&cursor(), "d", target)).refused(403, "POLICY_DENIED", "read_only");
    let foreign = json!({ "target_checkpoint_id": forked["checkpoint"]["id"], "expected_current_checkpoint_id": cursor() });
    api.post(&at("/preview"), foreign).refused(404, "NOT_FOUND", "does not belong");
    api.post(&format!("{run}/remove"), json!({ "confirm": true })).data(200);
    api.call("GET", &run, &[], "").refused(404, "NOT_FOUND", "no Run");
}

#[test]
fn an_edit_after_the_review_is_shown_by_a_preview_and_refused_by_a_rewind() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    let first = sandbox.capture();
    sandbox.write("f", "2");
    let (current, api) = (json!(sandbox.capture()), Api::with_control(&sandbox));
    sandbox.write("f", "mine");
    let mut request = json!({ "target_checkpoint_id": first, "expected_current_checkpoint_id": current });
    assert_eq!(
        strings(
            &api.post(&format!("{OWN}/preview"), request.clone()).data(200)["preview"]["conflicts"],
            "kind"
        ),
        ["external_change"]
    );
    request = write(&current, "k", request);
    assert_eq!(strings(&api.post(&format!("{OWN}/rewind"), request).data(409)["conflicts"], "path"), ["f"]);
    assert_eq!(sandbox.read("f"), "mine");
}

#[test]
fn sixty_four_clients_with_one_key_cause_one_write() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    let first = sandbox.capture();
    sandbox.write("f", "2");
    let api = Api::with_control(&sandbox);
    let at_once = |path: &str, body: Value, status| {
        let gate = std::sync::Barrier::new(64);
        let one = || {
            gate.wait();
            api.call("POST", path, &[("idempotency-key", path)], &body.to_string()).data(status)
        };
        std::thread::scope(|scope| [(); 64].map(|()| scope.spawn(one)).map(|client| client.join().unwrap()))
    };
    let run = at_once("/runs", json!({ "name": "host" }), 201);
    assert!(run.iter().all(|made| made["id"] == "r2"));
    let captured = at_once(OWN, json!({ "title": "once" }), 201);
    assert!(captured.iter().all(|checkpoint| *checkpoint == captured[0]));
    let rewind = json!({ "target_checkpoint_id": first, "expected_current_checkpoint_id": captured[0]["id"], "confirm": true });
    let rewound = at_once(&format!("{OWN}/rewind"), rewind, 200);
    assert_eq!(rewound.iter().filter(|result| result["replayed"] == false).count(), 1);
    let usage = api.get(OWN)["storage_usage"].take();
    assert_eq!(
        (&usage["checkpoint_count"], &usage["transaction_count"], sandbox.read("f")),
        (&json!(3), &json!(1), "1".into())
    );
}

#[test]
fn pages_of_the_timeline_list_each_entry_once_while_history_grows() {
    let sandbox = Sandbox::new();
    for number in 0..9 {
        sandbox.write("by-hand", (number / 2).to_string());
        sandbox.step(&format!("echo {number} > File{}", number % 3));
    }
    let api = Api::start(&sandbox, "");
    for limit in [1, 2, 5] {
        sandbox.sh("backtrail capture -t one; backtrail capture -t two");
        let (whole, mut pages) = (api.get(OWN), vec![api.get(&format!("{OWN}?limit={limit}"))]);
        sandbox.step(&format!("touch later{limit}"));
        while let Some(next) = pages.last().unwrap()["next_page"].as_str() {
            pages.push(api.get(&format!("{OWN}?limit={limit}&page={next}")));
        }
        for list in ["checkpoints", "transactions", "events"] {
            assert_eq!(
                json!(pages.iter().flat_map(|page| page[list].as_array().unwrap()).collect::<Vec<_>>()),
                whole[list],
                "{list} by {limit}"
            );
        }
    }
    assert_eq!(
        strings(&api.get(&format!("{OWN}?search=file1+echo"))["transactions"], "id"),
        ["s8", "s5", "s2"]
    );
    assert_eq!(api.get(&format!("{OWN}?search=BY-HAND"))["events"].as_array().unwrap().len(), 5);
}

#[test]
fn diffs_are_paged_and_hold_no_secret_and_no_host_path() {
    let sandbox = Sandbox::with(&[(".env", "KEY=old-secret\n"), ("a", &numbered(9))]);
    sandbox.ok("protect .env");
    sandbox.step(&format!(
        "echo KEY=new-secret > {}/.env; echo 10 >> a; printf '\\0\\377' > b",
        sandbox.root.display()
    ));
    let api = Api::with_control(&sandbox);
    let shown = api.get("/runs/w1/history/s1?limit=2");
    assert!(shown["transaction"]["title"].as_str().unwrap().contains("<workspace>/.env"), "{shown}");
    assert_eq!(strings(&shown["diff"]["changes"]["items"], "content"), ["secret", "text"]);
    let rest = api.get("/runs/w1/diff?from=before:s1&to=s1&page=2")["changes"].take();
    assert_eq!(
        (strings(&rest["items"], "content"), &rest["total"], &rest["next_page"]),
        (vec!["binary"], &json!(3), &Value::Null)
    );
    assert_eq!(api.get("/runs/w1/file?checkpoint=s1&path=b")["content"], "AP8=");
    api.call("GET", "/runs/w1/file?checkpoint=s1&path=.env", &[], "").refused(403, "POLICY_DENIED", "secret");
    api.call("GET", "/runs/w1/file?checkpoint=s1&path=../store", &[], "").refused(
        400,
        "INVALID_ARGUMENT",
        "path",
    );
    sandbox.write(".env", "KEY=third-secret\n");
    let current = api.post(OWN, json!({ "operation_key": "k" })).data(201)["id"].take();
    let plan = api
        .post(&format!("{OWN}/undo/preview"), json!({ "expected_current_checkpoint_id": current }))
        .data(200);
    assert!(
        plan["preview"]["conflicts"][0]["path"] == ".env"
            && !format!("{plan}{}", shown["diff"]).contains("-secret\\n")
            && !plan["preview"]["conflicts"].to_string().contains("-secret"),
        "{plan}"
    );

    sandbox.sh("mv ../work ../moved; rm ../store/projects/*/store.sqlite*");
    assert!(api.call("GET", OWN, &[], "").status >= 400);
}

#[test]
fn a_draft_is_applied_only_as_it_was_reviewed() {
    let sandbox = Sandbox::repository(&[("f", "1\n")]);
    let api = Api::with_control(&sandbox);
    let [made, again] = [(); 2].map(|()| {
        api.post("/runs/w1/drafts", json!({ "label": "try it", "operation_key": "new" })).data(201)
    });
    assert_eq!(made["checkpoint"], again["checkpoint"]);
    let (draft, path) =
        (sandbox.at(sandbox.ok("draft path 'try it'").stdout.trim()), "/runs/w1/drafts/try%20it");
    draft.write("f", "2\n");
    assert_eq!(strings(&api.get(path)["changes"], "path"), ["f"]);
    assert_eq!(
        api.get(&format!("{path}/diff"))["changes"]["items"][0]["hunks"][0]["lines"][1]["text"],
        "2\n"
    );
    let reviewed = |key| json!({ "plan_digest": api.post(&format!("{path}/preview"), json!({})).data(200)["plan_digest"], "operation_key": key, "confirm": true });
    let stale = reviewed("a");
    draft.write("f", "3\n");
    api.post(&format!("{path}/apply"), stale).refused(409, "CONFLICT", "changed");
    let apply = reviewed("b");
    assert_eq!(api.post(&format!("{path}/apply"), apply.clone()).data(200)["draft"]["state"], "applied");
    assert_eq!(
        (api.post(&format!("{path}/apply"), apply).data(200)["replayed"].take(), sandbox.read("f")),
        (json!(true), "3\n".into())
    );
    api.post(&format!("{path}/resume"), json!({ "reopen": true })).data(200);
    sandbox.write("g", "trunk's");
    api.post(&format!("{path}/sync"), json!({ "operation_key": "c", "confirm": true })).data(200);
    assert_eq!(draft.read("g"), "trunk's");
    api.post(&format!("{path}/abandon"), json!({ "reason": "no", "confirm": true })).data(200);
    assert_eq!(strings(&api.get("/runs/w1/drafts")["items"], "state"), ["abandoned"]);
}

#[test]
fn handoffs_are_written_and_resolved() {
    let sandbox = Sandbox::repository(&[("f", "1\n")]);
    let (api, path) = (Api::start(&sandbox, ""), "/runs/w1/handoffs");
    let refusal = api.post(path, json!({ "work_id": "w", "nxet": "continue" })).data(400);
    assert_eq!(refusal["handoff"]["code"], "invalid-intent");
    api.post(
        path,
        json!({ "work_id": "w", "orientation": "Go.", "notes": "So.", "working_context": [], "next": "continue" }),
    )
    .data(201);
    sandbox.write("f", "2\n");
    let resolved = api.get(&format!("{path}/w/resolution"));
    assert_eq!(
        (&resolved["outcome"], strings(&resolved["changed_since"]["changes"], "path")),
        (&json!("authoritative"), vec!["f"])
    );
    assert_eq!(
        (api.get(path)["total"].take(), api.get(&format!("{path}/w/revisions"))["total"].take()),
        (json!(1), json!(1))
    );
    assert!(api.get(&format!("{path}/w/brief"))["brief"].as_str().unwrap().contains("f (modify)"));
    api.call("GET", &format!("{path}/%2Fetc%2Fpasswd/resolution"), &[], "").refused(
        400,
        "INVALID_ARGUMENT",
        "id",
    );
    api.call("GET", &format!("{path}/other"), &[], "").refused(404, "NOT_FOUND", "record-missing");
}

#[test]
fn the_stream_tells_of_new_events_and_resumes() {
    let sandbox = Sandbox::new();
    sandbox.ok("capture -t earlier");
    let api = Api::start(&sandbox, "");
    let follow = |after: &str| {
        let request = client()
            .get(format!("{}/runs/w1/events", api.url))
            .header("authorization", format!("Bearer {READ}"));
        let lines =
            BufReader::new(request.header("last-event-id", after).call().unwrap().into_body().into_reader())
                .lines();
        lines.filter_map(|line| serde_json::from_str::<Value>(line.unwrap().strip_prefix("data:")?).ok())
    };
    let long = api.post("/runs/r1/steps", json!({ "kind": "command_batch", "title": "long" })).data(201);
    let (mut live, other) = (follow(""), api.post("/runs", json!({ "name": "other" })).data(201));
    assert_eq!((&long["id"], &other["id"]), (&json!("s1"), &json!("r2")));
    let titles: Vec<_> = (0..40).map(|number| format!("n{number}")).collect();
    titles.iter().for_each(|title| drop(sandbox.ok(&format!("--run r2 capture -t {title}"))));
    let told = json!(live.by_ref().take(40).collect::<Vec<_>>());
    api.post("/runs/r1/steps/s1/end", json!({})).data(200);
    assert_eq!(
        live.next().map(|ended| ended["status"] == "completed" && ended["step_id"] == "s1"),
        Some(true)
    );
    assert_eq!(strings(&told, "title"), titles);
    assert_eq!(
        strings(&json!(follow(told[1]["at"].as_str().unwrap()).take(38).collect::<Vec<_>>()), "title"),
        titles[2..]
    );
}

#[test]
fn the_document_that_is_served_is_the_one_in_docs() {
    let sandbox = Sandbox::new();
    let served = Api::start(&sandbox, "").call("GET", "/openapi.json", &[], "").text;
    assert!(
        served == include_str!("../../../docs/openapi.json"),
        "run `cargo run -- serve --openapi > docs/openapi.json`"
    );
}

#[test]
#[ignore = "needs schemathesis"]
fn schemathesis_finds_no_server_error_and_no_mismatch() {
    let program = std::env::var_os("BACKTRAIL_TEST_SCHEMATHESIS").expect("`source .ci/install` installs it");
    let sandbox = Sandbox::repository(&[("f", "1\n")]);
    sandbox.session("claude", "one").turn("go", &["echo 2 > f"]);
    sandbox.step("echo 3 > f; echo 1 > g");
    sandbox.sh("backtrail draft new try; backtrail run create; backtrail handoff template | backtrail handoff checkpoint");
    let (api, scratch) = (Api::with_control(&sandbox), sandbox.at("fuzzing"));
    for (token, filter) in [(READ, "--include-method"), (CONTROL, "--exclude-method")] {
        let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth";
        let mut command = Command::new(&program);
        command.current_dir(&scratch.root).env_clear().args([
            "run",
            &format!("{}/openapi.json", api.url),
            filter,
            "GET",
            "--checks",
            checks,
        ]);
        // The stream never ends.
        command.args([
            "--exclude-path-regex",
            "/events$",
            "--max-examples",
            "20",
            "--seed",
            "1",
            "--phases",
            "examples,coverage,fuzzing",
        ]);
        Ran::of(command.args(["--header", &format!("Authorization: Bearer {token}")])).ok().says("passed");
    }
    sandbox.ok("verify");
}
