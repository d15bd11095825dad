//! What is checked before the store is opened.

use serde_json::{Value, json};

use super::{first, later, over, repository};
use crate::support::Sandbox;

fn problems(sandbox: &Sandbox, intent: &Value) -> Vec<String> {
    let ran = sandbox.feed("handoff validate", intent.to_string());
    if ran.code == Some(0) {
        Vec::new()
    } else {
        serde_json::from_value(ran.refusal("invalid-intent")["problems"].take()).unwrap()
    }
}

#[test]
fn every_problem_is_reported_at_once_by_path_and_no_value_is_repeated() {
    let sandbox = repository();
    let secret = format!("ghp_{}", "a1".repeat(18));
    let intent = json!({
        "work_id": "Upper", "compacted": true, "next": "cook", "notes": "\u{3000}", "working_context": "a", &secret: 1,
        "entries": [{ "kind": "directive", "summary": secret, "x": 1 }, { "kind": "decision", "blocks_continuation": true }, { "kind": "idea", "summary": 1 }],
        "transitions": [{ "entry_id": "d-1", "action": "supersede", "rationale": "r", "target_entry_id": "d-1" }, { "entry_id": "d-1", "action": "supersede", "rationale": "r" }],
        "artifact_links": [], "session": { "session_id": "ABC" },
    });
    let found = problems(&sandbox, &intent);
    let mut paths: Vec<_> = found
        .iter()
        .map(|problem| problem.split(':').next().unwrap().trim_start_matches("CheckpointIntent."))
        .collect();
    paths.sort_unstable();
    let expected = "*** artifact artifact_links compacted entries[0].summary entries[1].quote entries[1].x entries[2].blocks_continuation \
        entries[2].summary entries[3].kind entries[3].summary notes session.session_id transitions[1].target_entry_id \
        transitions[2].entry_id transitions[2].target_entry_id work_id working_context";
    assert_eq!(paths.join(" "), expected);
    let error = sandbox.offer(&intent).never_says(&secret).refusal("commit-only-field");
    assert_eq!(error["problems"], json!(found));
    assert!(!sandbox.outside("store").exists() && !sandbox.exists(".cheese"));
}

#[test]
fn a_secret_is_named_by_field_and_kind() {
    let sandbox = repository();
    let intent = first(json!({ "working_context": ["a", "postgres://app:hunter2@db.invalid/x"] }));
    sandbox
        .offer(&intent)
        .says("working_context[1]: looks like a URL with a password")
        .never_says("hunter2")
        .refusal("secret-pattern");
}

#[test]
fn input_is_read_as_people_save_it_and_within_limits() {
    let sandbox = repository();
    let pretty = serde_json::to_string_pretty(&first(json!({}))).unwrap().replace('\n', "\r\n");
    let made = sandbox.feed("handoff checkpoint", format!("\u{feff}\r\n{pretty}\r\n\r\n")).ok().json();
    assert_eq!(sandbox.save(&first(json!({})))["revision_id"], made["revision_id"]);
    for (input, cause) in [
        ("{} {}".into(), "not one JSON value"),
        ("[".repeat(200), "127 levels"),
        (" ".repeat(17 << 20), "16 MiB"),
    ] {
        sandbox.feed("handoff checkpoint", &input as &String).says(cause).refusal("invalid-json");
    }
    sandbox.feed("handoff checkpoint", b"\xff\xfe{\0").says("UTF-8").refusal("invalid-json");
    sandbox
        .feed("handoff checkpoint", r#"{"work_id":"w","notes":"a","notes":"b"}"#)
        .says("duplicate field")
        .refusal("invalid-intent");
}

#[test]
fn tasks_follow_their_strategy() {
    let sandbox = repository();
    let task = |slug: &str, more| {
        over(
            json!({ "slug": slug, "intent": "cook", "repo": "/r", "branch": slug, "branch_from": "main", "command": "/cook x" }),
            more,
        )
    };
    let intent = |parallel: Value, tasks: [Value; 2]| {
        later(json!({ "orientation": "Two.", "next": "tasks", "parallel": parallel, "tasks": tasks }))
    };
    let strategy = |name: &str| json!({ "isolation": "git-worktree", "worktree_strategy": name });
    let (plain, at) = (
        || [task("a", json!({})), task("b", json!({}))],
        |slug, folder: &str| task(slug, json!({ "worktree": folder })),
    );
    let cases = [
        (intent(strategy("harness"), plain()), 0),
        (intent(strategy("create"), plain()), 1),
        (intent(over(strategy("create"), json!({ "worktree_root": "/w" })), plain()), 0),
        (intent(strategy("existing"), [at("a", "/1"), task("b", json!({}))]), 1),
        (intent(strategy("existing"), [at("a", "/1"), at("b", "/1/")]), 1),
        (intent(strategy("harness"), [task("a", json!({})), task("b", json!({ "branch": "a" }))]), 1),
        (intent(Value::Null, plain()), 1),
        (intent(Value::Null, [task("a", json!({})), task("b", json!({ "intent": "culture" }))]), 0),
    ];
    for (intent, count) in cases {
        assert_eq!(problems(&sandbox, &intent).len(), count, "{intent}");
    }
    let made = sandbox.save(&intent(strategy("existing"), [at("a", "/1"), at("b", "/2")]));
    assert_eq!(
        sandbox.handoff("resolve --ref w")["projection"]["next_action"],
        made["record"]["next_action"]
    );
}

#[test]
fn moves_and_the_folder_are_settings() {
    let sandbox = repository();
    sandbox.offer(&first(json!({ "next": "ship" }))).says("continue, mold").refusal("invalid-intent");
    sandbox.ok("config set handoff.moves ship");
    sandbox.refused("config set handoff.folder ../out", "INVALID_ARGUMENT");
    sandbox.ok("config set handoff.folder docs/handoffs");
    sandbox.save(&first(json!({ "next": "ship" })));
    assert!(sandbox.read("docs/handoffs/notes/w.md").contains("next: ship\n"));
    sandbox.ok("handoff schema checkpoint-intent").says("\"ship\"");
}

#[test]
fn the_template_is_accepted_as_it_stands() {
    let sandbox = Sandbox::new();
    for number in 1..=2 {
        assert_eq!(
            sandbox.feed("handoff checkpoint", sandbox.ok("handoff template").stdout).ok().json()["revision_number"],
            number
        );
    }
}

#[test]
fn replies_are_one_line_with_sorted_keys() {
    let sandbox = repository();
    sandbox.save(&first(json!({})));
    for line in [
        "show --work w",
        "list",
        "log --work-id w",
        "resolve --ref w",
        "lint none",
        "schema wheypoint-record",
        "schema nothing",
        "show",
    ] {
        let ran = sandbox.run(&format!("handoff {line}"));
        let mut sorted = ran.json();
        sorted.sort_all_objects();
        assert_eq!((ran.stdout, sorted["command"].as_str()), (format!("{sorted}\n"), line.split(' ').next()));
    }
    assert_eq!(
        sandbox.run("handoff schema nothing").refusal("unknown-contract")["known"][0],
        "checkpoint-intent"
    );
    sandbox.run("handoff show --bogus").refusal("usage");
    sandbox.run("handoff show --work-id ../w").refusal("storage-error");
    sandbox.run("handoff log --work-id other").refusal("record-missing");
    assert_eq!(sandbox.run("handoff frobnicate").exits(2).stdout, "");
}

#[test]
fn problems_with_the_record_come_with_the_others_and_nothing_is_echoed_or_stored() {
    let sandbox = repository();
    let mut intent = later(json!({ "next": "cook", "artifact_links": [{ "path": "missing" }] }));
    let problems = sandbox.offer(&intent).refusal("invalid-intent")["problems"].to_string();
    assert!(
        [".artifact:", ".orientation:", ".working_context:", "artifact_links[1].path"]
            .iter()
            .all(|path| problems.contains(path)),
        "{problems}"
    );
    intent["next"] = "continue".into();
    sandbox.offer(&intent).refusal("invalid-intent");
    let token = format!("ghp_{}", "a".repeat(36));
    sandbox
        .feed("handoff checkpoint", format!(r#"{{"work_id":"w","entries":"{token}","entries":[]}}"#))
        .never_says(&token)
        .says("twice");
    sandbox
        .feed("handoff checkpoint", format!(r#"{{"x":[{}0]}}"#, "0,".repeat(100_000)))
        .refusal("invalid-json");
    assert!(!sandbox.outside("store/projects").exists());
    sandbox.save(&first(
        json!({ "notes": "token = parse_next_token(stream), at postgres://user:${PASS}@host" }),
    ));
}
