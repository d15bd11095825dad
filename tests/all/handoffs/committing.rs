//! Revisions, replays, proofs and the note.

use std::fs;

use serde_json::{Value, json};

use super::{first, gate, later, repository};
use crate::support::{Sandbox, strings};

fn decision(summary: &str) -> Value {
    json!({ "kind": "decision", "summary": summary })
}

#[test]
fn what_is_left_out_is_carried_and_entries_change_only_by_transition() {
    let sandbox = repository();
    let made =
        sandbox.save(&first(json!({ "entries": [decision("s")], "next": "cook", "artifact": "spec.md" })));
    assert_eq!(made["record"]["decisions"][0]["entry_id"], "d-ffd5217baa50");
    let replace = json!({ "entry_id": "d-ffd5217baa50", "action": "supersede", "rationale": "Faster.", "target_entry_id": "new-1" });
    let next = sandbox.save(&later(json!({ "orientation": "Now this.", "working_context": [], "entries": [decision("t")], "transitions": [replace] })));
    let record = &next["record"];
    assert_eq!(
        [&record["title"], &record["notes"], &record["next_action"]["artifact"]],
        ["Title", "Notes.", "spec.md"]
    );
    assert_eq!(record["decisions"][0]["superseded_by"], record["decisions"][1]["entry_id"]);
    assert_eq!(
        (strings(&record["decisions"], "state"), &record["working_context"]),
        (vec!["superseded", "active"], &json!([]))
    );
    assert!(
        next["markdown"]
            .as_str()
            .unwrap()
            .starts_with("status: ok\nnext: cook\nartifact: spec.md\nNow this.\n")
    );

    let wrong = later(
        json!({ "transitions": [replace], "remove_artifact_links": ["a"], "artifact_links": [{ "path": "../x" }], "entries": gate()["entries"] }),
    );
    assert_eq!(sandbox.offer(&wrong).refusal("commit-refused")["problems"].as_array().unwrap().len(), 4);
    assert_eq!(
        sandbox.save(&later(json!({ "next": "done" })))["record"]["next_action"]["artifact"],
        Value::Null
    );
}

#[test]
fn a_refused_first_intent_leaves_nothing() {
    let sandbox = repository();
    assert_eq!(
        sandbox.offer(&later(json!({}))).refusal("invalid-intent")["problems"].as_array().unwrap().len(),
        4
    );
    sandbox.offer(&first(json!({ "notes": null }))).refusal("commit-refused");
    sandbox.offer(&first(json!({ "base_revision_id": "rev-000000000000" }))).refusal("commit-refused");
    assert_eq!((sandbox.handoff("list")["items"].take(), sandbox.exists(".cheese")), (json!([]), false));
}

#[test]
fn repeats_replay_and_never_put_an_old_note_back() {
    let sandbox = repository();
    let intent = first(json!({ "base_revision_id": "genesis", "entries": [decision("s")] }));
    sandbox.save(&intent);
    sandbox.offer(&first(json!({ "base_revision_id": "genesis" }))).refusal("genesis-conflict");
    let second = later(json!({ "entries": [decision("t")], "session": { "harness": "claude" } }));
    let made = sandbox.save(&second);
    sandbox.write("src/a.txt", "changed");
    assert_eq!([&sandbox.save(&second)["replayed"], &sandbox.save(&intent)["replayed"]], [true, true]);
    assert_eq!(sandbox.read(".cheese/notes/w.md"), made["markdown"]);
    sandbox.offer(&later(json!({ "base_revision_id": made["parent_revision_id"] }))).refusal("stale-parent");
    fs::remove_file(sandbox.work_folder().join("record.json")).unwrap();
    sandbox.offer(&first(json!({}))).refusal("genesis-conflict");
    assert_eq!(sandbox.handoff("list")["lines"], json!(["w\t-\tno-record\t-\t-"]));
}

#[test]
fn settled_entries_do_not_fill_a_record() {
    let sandbox = repository();
    let many: Vec<_> = (0..64).map(|number| decision(&number.to_string())).collect();
    let id = sandbox.save(&first(json!({ "entries": many })))["record"]["decisions"][0]["entry_id"].take();
    sandbox.offer(&later(json!({ "entries": [decision("more")] }))).refusal("commit-refused");
    sandbox.save(&later(json!({ "entries": [decision("more")], "transitions": [{ "entry_id": id, "action": "withdraw", "rationale": "No." }] })));
}

#[test]
fn show_gives_all_that_a_proof_needs() {
    let sandbox = repository();
    sandbox.save(&first(json!({ "entries": [decision("s")] })));
    let prove = |proof: &str, notes: &str| {
        sandbox.at("").write("proof.json", proof);
        sandbox.feed(
            "handoff checkpoint --compacted ../proof.json",
            later(json!({ "notes": notes })).to_string(),
        )
    };
    let proof = |ids: bool| {
        let shown = sandbox.handoff("show --work-id w");
        let ids = if ids { strings(&shown["record"]["decisions"], "entry_id") } else { Vec::new() };
        json!({ "rehydrated_from_revision_id": shown["revision_id"], "rehydrated_record_digest": shown["record_digest"], "reconciled_entry_ids": ids }).to_string()
    };
    prove("{", "a").refusal("compaction-proof-unreadable");
    prove("{}", "a").refusal("invalid-compaction-proof");
    prove(&proof(false), "a").says("lacks d-").refusal("commit-refused");
    let (old, earlier) = (proof(true), prove(&proof(true), "a").ok().json());
    sandbox.save(&later(json!({})));
    prove(&old, "b").refusal("commit-refused");
    assert_eq!(
        prove(&proof(true), "b").ok().json()["revision"]["compaction"]["prior_compaction_revision_id"],
        earlier["revision_id"]
    );
    assert_eq!(sandbox.verdict("w"), "authoritative");
}

#[test]
fn a_handwritten_note_is_never_overwritten() {
    let sandbox = repository();
    sandbox.write(".cheese/notes/w.md", "mine");
    sandbox.offer(&first(json!({}))).refusal("note-unwritable");
    assert_eq!(
        sandbox.feed("handoff checkpoint --no-note --note-dir x", first(json!({})).to_string()).ok().json()["durability"],
        "canonical-local"
    );
    assert_eq!(sandbox.sh("cat .cheese/notes/w.md; rm .cheese/notes/w.md"), "mine");

    let markdown = sandbox.save(&later(json!({})))["markdown"].as_str().unwrap().to_owned();
    sandbox.write(".cheese/notes/w.md", markdown.clone() + "my addition\n");
    sandbox.offer(&later(json!({ "notes": "x" }))).refusal("note-unwritable");
    sandbox.write(".cheese/notes/w.md", format!("\u{feff}{}", markdown.replace('\n', "\r\n")));
    sandbox.save(&later(json!({ "notes": "x" })));

    sandbox.sh("rm -r .cheese; ln -s ../home .cheese");
    sandbox.offer(&later(json!({ "notes": "y" }))).says("leads out").refusal("note-unwritable");
}

#[test]
fn damage_is_refused_untouched() {
    let sandbox = repository();
    let made = sandbox.save(&first(json!({})));
    let folder = sandbox.at(sandbox.work_folder());
    let record = folder.read("record.json");
    for (text, cause) in
        [("{".into(), "EOF"), (record.replace("\"schema_version\":3", "\"schema_version\":4"), "upgrade")]
    {
        folder.write("record.json", &text as &String);
        sandbox.offer(&later(json!({}))).says(cause).refusal("record-unreadable");
        assert_eq!(
            (folder.read("record.json"), sandbox.handoff("list")["items"][0]["status"].take()),
            (text, "unreadable".into())
        );
    }
    folder.write("record.json", record);
    folder.write(
        "pending.json",
        json!({ "revision_id": made["revision_id"], "revision_number": 1, "request_digest": "other" })
            .to_string(),
    );
    sandbox.offer(&later(json!({}))).refusal("pending-corrupt");
    folder.sh("rm pending.json; for file in revisions/*; do echo > $file; done");
    sandbox.run("handoff log --work-id w").refusal("store-inconsistent");
    sandbox.offer(&later(json!({}))).refusal("store-inconsistent");
}

#[test]
fn a_store_that_cannot_be_written_points_to_mcp() {
    let sandbox = repository().for_ordinary_user();
    sandbox.save(&first(json!({})));
    sandbox.sh("chmod -R a-w ../store");
    sandbox.offer(&later(json!({}))).says("MCP").refusal("storage-error");
    assert_eq!(sandbox.verdict("w"), "authoritative");
}

#[test]
fn a_failed_capture_leaves_the_checkpoint_null() {
    let sandbox = repository();
    sandbox.ok("config set quota.bytes 1");
    let made = sandbox.offer(&first(json!({}))).ok().says("could not be captured").json();
    assert_eq!(
        (&made["revision"]["checkpoint_id"], &sandbox.handoff("resolve --ref w")["changed_since"]),
        (&Value::Null, &Value::Null)
    );
}

#[test]
fn of_sixteen_writers_on_one_parent_one_wins() {
    let sandbox = repository();
    for (mut base, loss) in [(json!("genesis"), "genesis-conflict"), (Value::Null, "stale-parent")] {
        if base.is_null() {
            base = sandbox.handoff("show --work-id w")["revision_id"].take();
        }
        let offer = |number: usize| {
            sandbox.offer(&first(json!({ "base_revision_id": base, "notes": format!("{number}") })))
        };
        let ran: Vec<_> = std::thread::scope(|scope| {
            Vec::from_iter((0..16).map(|number| scope.spawn(move || offer(number))))
                .into_iter()
                .map(|writer| writer.join().unwrap())
                .collect()
        });
        let (won, lost): (Vec<_>, Vec<_>) = ran.into_iter().partition(|ran| ran.code == Some(0));
        lost.into_iter().for_each(|ran| drop(ran.refusal(loss)));
        assert_eq!(
            (won.len(), sandbox.read(".cheese/notes/w.md")),
            (1, won[0].json()["markdown"].as_str().unwrap().into())
        );
    }
    assert_eq!(
        (sandbox.handoff("log --work-id w")["lines"].as_array().unwrap().len(), sandbox.verdict("w")),
        (2, "authoritative".into())
    );
}

#[test]
#[ignore = "needs strace"]
fn a_fault_leaves_the_old_revision_or_the_new() {
    use crate::support::Fault;
    let stage = || {
        let sandbox = Sandbox::with(&[("src/a.txt", "1"), (".git/HEAD", "ref: refs/heads/main\n")]);
        sandbox.save(&first(json!({})));
        sandbox.at("").write("input", later(json!({ "entries": [decision("new")] })).to_string());
        sandbox
    };
    let (calls, mut seen) = (stage().writes_of("handoff checkpoint"), [0; 2]);
    for (call, fault) in crate::faults::write_steps(&calls)
        .into_iter()
        .flat_map(|call| [Fault::Kill, Fault::DiskFull].map(|fault| (call, fault)))
    {
        let sandbox = stage();
        let ran = sandbox.with_fault("handoff checkpoint", call, fault);
        let number = sandbox.handoff("show --work-id w")["revision_number"].as_u64().unwrap();
        seen[number as usize - 1] += 1;
        assert!(
            sandbox.verdict("w").starts_with("authoritative") && (ran.code != Some(0) || number == 2),
            "{call:?} {ran:?}"
        );
        let retried = sandbox.save(&later(json!({ "entries": [decision("new")] })));
        assert_eq!(
            (&retried["revision_number"], sandbox.verdict("./.cheese/notes/w.md")),
            (&2.into(), "authoritative".into()),
            "{call:?}"
        );
        assert_eq!(sandbox.sh("ls -A .cheese/notes"), "w.md\n");
    }
    assert!(seen[0] > 10 && seen[1] > 0, "{seen:?}");
}

#[test]
#[ignore = "needs strace"]
fn a_panic_is_answered_as_an_internal_error() {
    let sandbox = repository();
    sandbox.save(&first(json!({})));
    // The standard library panics when it gets no random bytes for its first hash table.
    let broken = "strace -o /dev/null -e inject=getrandom:error=EIO:when=1..2 backtrail handoff list";
    let said = sandbox.sh(&format!("{broken} || echo $?"));
    assert!(said.contains(r#""code":"internal-error""#) && said.ends_with("}\n3\n"), "{said}");
}
