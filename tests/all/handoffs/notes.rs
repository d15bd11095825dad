//! Handwritten notes and preambles.

use serde_json::json;

use super::repository;
use crate::support::Sandbox;

fn verdict_on(note: &str) -> String {
    let sandbox =
        Sandbox::with(&[(".cheese/notes/w.md", note), (".cheese/notes/other.md", ""), ("spec.md", "")]);
    let reply = sandbox.run("handoff resolve --ref w").json();
    format!(
        "{} {}",
        reply["outcome"].as_str().unwrap(),
        reply["legacy_slug"]["orientation"].as_str().unwrap_or("-")
    )
}

#[test]
fn headers_are_read_as_people_write_them() {
    let with = |lines: &str| format!("status: ok\nnext: cook\nartifact: spec.md\n{lines}");
    let cases = [
        (format!("\u{feff}\r\n{}", with("Go.\n").replace('\n', "\r\n")), "legacy Go."),
        ("Status: OK\nNext:/cook\nArtifact:\nGo.".into(), "legacy Go."),
        (format!("## Handoff slug\n\n````text\n{}\n````\nBody", with("Go.")), "legacy Go."),
        (with("mode: the cache is next\n\nBody"), "legacy mode: the cache is next"),
        (with("parents: [other, \"https://example.invalid/a,b\"]\nGo."), "legacy Go."),
        (
            "status: ok\nnext: [briesearch \"a\", culture \"b\"]\nartifact:\norder: parallel\nGo.".into(),
            "legacy Go.",
        ),
        ("status: ok\nnext: [cook \"a\"]\nartifact:\nGo.".into(), "error -"),
        (with("order: random\nGo."), "error -"),
        (with("colour: red\nGo."), "error -"),
        (with("\nGo."), "error -"),
        (with("parents: nobody\nGo."), "gated Go."),
        (with("Go.").replace("spec.md", "../spec.md"), "gated Go."),
        (with("Go.").replace("cook", "affinage"), "gated Go."),
        (with("Go.").replace("ok\n", "halt\n").replace("cohalt", "cook"), "gated Go."),
        (with("Go.").replace("status: ok", "status: needs-context: logs"), "gated Go."),
    ];
    for (note, verdict) in cases {
        assert_eq!(verdict_on(&note), verdict, "{note}");
    }
}

#[test]
fn notes_are_found_in_every_worktree_and_recency_never_decides() {
    let sandbox = repository();
    sandbox.sh("git worktree add -q ../linked");
    let note = "status: ok\nnext: cook\nartifact:\nGo.\n";
    sandbox.at("linked").write(".cheese/notes/w.md", note);
    assert_eq!([sandbox.verdict("w"), sandbox.verdict("../linked/.cheese/notes/w.md")], ["legacy"; 2]);
    sandbox.write(".cheese/notes/w.md", b"\xff");
    assert_eq!(sandbox.handoff("resolve --ref w --legacy")["matches"].as_array().unwrap().len(), 2);
    sandbox.run("handoff resolve --ref .cheese/notes/w.md").says("UTF-8").refusal("invalid-reference");
    sandbox.ok("handoff resolve --ref absent").says("linked/.cheese/notes/absent.md").says("not-found");
}

#[test]
fn join_and_split_record_their_parents_and_overwrite_nothing() {
    let sandbox = repository();
    sandbox.write(
        ".cheese/notes/a.md",
        "status: ok\nnext: cook\nartifact:\nbaseline: two fail\nFirst.\n\nBody of a.\n",
    );
    sandbox.write(".cheese/notes/b.md", "status: halt: red\nnext: age\nartifact:\nSecond.\n");
    sandbox.handoff("join a b --into both");
    let joined = sandbox.handoff("resolve --ref both")["legacy_slug"].take();
    assert_eq!(
        [&joined["status"], &joined["next_skill"], &joined["parents"], &joined["baseline"]],
        ["halt", "hold", "[a, b]", "two fail"]
    );
    assert!(
        joined["git"].as_str().unwrap().starts_with("main@")
            && sandbox.read(".cheese/notes/both.md").contains("Body of a.")
    );

    sandbox.run("handoff split a --into left b").refusal("note-unwritable");
    sandbox.run("handoff split nobody --into left").refusal("invalid-reference");
    sandbox.handoff("split a --into left right");
    assert_eq!(
        (sandbox.verdict("right"), sandbox.handoff("resolve --ref left")["legacy_slug"]["parents"].take()),
        ("legacy".into(), "[a]".into())
    );
    assert_eq!(sandbox.handoff("list")["items"], serde_json::json!([]));
}

#[test]
fn a_rendered_preamble_parses_back() {
    let sandbox = Sandbox::new();
    let rendered = sandbox.ok("handoff render --status 'Halt: disk: full' --next /age --mode parallel --taste-test pass --orientation 'baseline: text'").stdout;
    assert_eq!(
        rendered,
        "status: halt: disk: full\nnext: age\nmode: parallel\nartifact: \ntaste_test: pass\nbaseline: text\n"
    );
    sandbox.write("h.md", format!("\u{feff}{rendered}\nBody").replace('\n', "\r\n"));
    let parsed = sandbox.handoff("parse --file h.md");
    assert_eq!(
        [&parsed["reason"], &parsed["disposition"], &parsed["orientation"], &parsed["next_skill"]],
        ["disk: full", "stop", "baseline: text", "age"]
    );
    assert_eq!(
        sandbox.handoff("dispatch ' /age  x --hard'"),
        serde_json::json!({ "skill": "age", "args": ["x", "--hard"] })
    );
    for (line, code) in [
        ("render --status halt --next a --orientation o", 3),
        ("render --status ok --next a --orientation 'a\nb'", 3),
        ("render", 2),
        ("parse --file none", 2),
        ("dispatch age", 2),
    ] {
        let ran = sandbox.run(&format!("handoff {line}")).exits(code);
        assert!(ran.stdout.is_empty() && ran.stderr.starts_with("ERROR: "), "{ran:?}");
    }
}

#[test]
fn a_clone_keeps_the_committed_note_and_a_draft_does_not_conflict_over_it() {
    let sandbox = repository();
    sandbox.save(&super::first(super::gate()));
    sandbox.sh("git add -A; git commit -qm note; git clone -q . ../clone; backtrail draft new try");
    let clone = sandbox.at("clone");
    assert!(
        clone.offer(&super::first(json!({}))).refusal("note-unwritable")["message"]
            .to_string()
            .contains("another store")
    );
    assert_eq!(clone.git_state().lines().filter(|line| line.starts_with("1 ")).count(), 0);

    sandbox
        .at(sandbox.ok("draft path try").stdout.trim())
        .save(&super::later(json!({ "notes": "In the draft." })));
    sandbox.save(&super::later(json!({ "notes": "In trunk." })));
    sandbox.ok("draft apply try --confirm");
    assert!(sandbox.read(".cheese/notes/w.md").contains("In trunk."));
}
