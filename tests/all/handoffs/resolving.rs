//! Outcomes, findings, and the tie to the files.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{first, gate, later, repository};
use crate::support::{Sandbox, strings};

fn digest(text: &str) -> String {
    Sha256::digest(text).iter().fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}"))
}

/// Three revisions, of which the last has a proof; and the work's folder.
fn history() -> (Sandbox, Sandbox) {
    let sandbox = repository();
    sandbox.save(&first(json!({ "entries": [{ "kind": "decision", "summary": "s" }] })));
    let second = sandbox.save(&later(json!({ "notes": "Second." })));
    let proof = json!({ "rehydrated_from_revision_id": second["revision_id"], "rehydrated_record_digest": second["revision"]["record_digest"], "reconciled_entry_ids": ["d-ffd5217baa50"] });
    sandbox.at("").write("proof", proof.to_string());
    sandbox.feed("handoff checkpoint --compacted ../proof", later(json!({})).to_string()).ok();
    (sandbox.clone(), sandbox.at(sandbox.work_folder()))
}

#[test]
fn each_kind_of_damage_has_its_finding() {
    let edit = |file: &str, from: &str, to: &str| {
        format!("for f in {file}; do sed 's/{from}/{to}/' $f > t; mv t $f; done")
    };
    let cases = [
        (edit("record.json", "Second", "Edited"), "gated store-inconsistent projection-record-mismatch"),
        (edit("record.json", "schema_version\":3", "schema_version\":9"), "gated runtime-behind"),
        ("echo > record.json".into(), "error store-inconsistent"),
        ("rm projections/3-*".into(), "gated projection-unreadable"),
        (edit("projections/3-*", "Second", "Edited"), "gated projection-digest-mismatch"),
        ("cp projections/2-* projections/3-*".into(), "gated projection-record-mismatch"),
        ("rm revisions/1-*".into(), "gated parent-unresolved"),
        (edit("revisions/1-*", "\"branch\":\"main", "\"branch\":\"other"), "gated parent-digest-mismatch"),
        (edit("revisions/1-*", "revision_number\":1", "revision_number\":7"), "gated parent-not-contiguous"),
        (edit("revisions/1-*", "d-ffd5", "d-0000"), "gated parent-digest-mismatch entry-dropped"),
        (
            edit("revisions/2-*", "\"record_digest\":\"", "\"record_digest\":\"x"),
            "gated parent-digest-mismatch compaction-parent-unresolved",
        ),
        ("echo > revisions/4-rev-000000000000.json".into(), "authoritative revision-incomplete"),
    ];
    for (script, verdict) in cases {
        let (sandbox, folder) = history();
        folder.sh(&script);
        assert_eq!(sandbox.verdict("w"), verdict, "{script}");
    }
}

#[test]
fn lint_looks_at_the_file_and_then_at_the_record() {
    let sandbox = repository();
    let tricky = "Go.\n\nwork_id: x\n\n# Wheypoint x @ y\n\n## Gates\n\n- q-1 — no\r\nlast\r";
    let made = sandbox.save(&super::over(
        first(json!({ "orientation": tricky, "notes": "## Gates\r\n\n# Wheypoint " })),
        gate(),
    ));
    let (markdown, lint) =
        (made["markdown"].as_str().unwrap(), |file: &str| sandbox.handoff(&format!("lint {file}")));
    let projection = lint(".cheese/notes/w.md")["projection"].take();
    assert_eq!(
        (&projection["decision_dossier"], &projection["gating_entry_ids"][0]),
        (&made["record"]["decision_dossier"], &made["record"]["questions"][0]["entry_id"])
    );
    assert_eq!(
        (lint(".cheese/notes/w.md")["clean"].take(), sandbox.verdict("w")),
        (true.into(), "gated".into())
    );

    let own = format!(" {}", made["revision"]["projection_digest"].as_str().unwrap());
    let forged = format!("status: ok\n{}", markdown.split_once('\n').unwrap().1);
    sandbox.write("forged.md", forged.replace(&own, &format!(" {}", digest(&forged.replace(&own, "")))));
    sandbox.write("old.md", markdown);
    sandbox.feed("handoff checkpoint --no-note", later(json!({})).to_string()).ok();
    assert_eq!(strings(&lint("forged.md")["findings"], "code"), ["projection-status-mismatch"]);
    assert_eq!(
        strings(&lint("old.md")["findings"], "code"),
        ["durability-local-only", "projection-record-mismatch"]
    );
    assert_eq!(sandbox.at("elsewhere").verdict("../work/old.md"), "gated record-missing");
    sandbox.run("handoff resolve --ref src/a.txt").refusal("invalid-reference");
}

#[test]
fn links_gate_and_pointers_advise() {
    let sandbox = repository();
    let link = json!([{ "path": "src/a.txt", "covers_entry_ids": ["d-ffd5217baa50"] }]);
    sandbox.write("odd#name", "");
    let context = ["src/a.txt#1-2", "odd#name", "PR#4", "/etc/hosts", "../out", "src"];
    sandbox.save(&first(json!({ "entries": [{ "kind": "decision", "summary": "s" }], "artifact_links": link, "working_context": context })));
    let findings = sandbox.handoff("resolve --ref w")["findings"].take();
    assert_eq!(
        strings(&findings, "detail"),
        ["/etc/hosts is absolute", "../out leads out of the workspace", "src is not a file"]
    );
    assert_eq!(sandbox.verdict("w"), format!("authoritative{}", " grounded-path-missing".repeat(3)));
    sandbox.save(&later(json!({ "working_context": [] })));
    sandbox.write("src/a.txt", "beta");
    assert_eq!(sandbox.verdict("w"), "gated stale-artifact-link artifact-coverage-invalid");
    sandbox.save(&later(json!({ "remove_artifact_links": ["./src/a.txt"] })));
    assert_eq!(sandbox.verdict("w"), "authoritative");
}

#[test]
fn the_recorded_commit_is_compared_with_head() {
    let sandbox = repository();
    let made = sandbox.save(&first(json!({})));
    assert_eq!(
        made["revision"]["repository"],
        json!({ "branch": "main", "commit": sandbox.sh("git rev-parse HEAD").trim() })
    );
    sandbox.sh("git commit -q --allow-empty -m later");
    assert_eq!(sandbox.verdict("w"), "authoritative");
    sandbox.sh("git reset -q HEAD~; git commit -q --amend -m other");
    assert_eq!(sandbox.verdict("w"), "authoritative stale-commit");
    sandbox.sh("git reflog expire --expire=now --all; rm .git/ORIG_HEAD; git gc -q --prune=now");
    assert_eq!(sandbox.verdict("w"), "gated git-object-missing");
}

#[test]
fn a_revision_is_a_checkpoint_and_the_files_changed_since_are_listed() {
    let sandbox = repository();
    let old = sandbox.save(&first(json!({})))["revision_id"].take();
    sandbox.write("src/a.txt", "noted\n");
    sandbox.at("").write("intent", later(json!({})).to_string());
    sandbox.sh("backtrail exec -- sh -c 'backtrail handoff checkpoint < ../intent'; echo later > src/a.txt; touch new");
    assert_eq!(
        strings(&sandbox.handoff("resolve --ref w")["changed_since"]["changes"], "path"),
        ["new", "src/a.txt"]
    );
    assert_eq!(sandbox.ok(&format!("cat {old} src/a.txt")).stdout, "alpha\n");

    sandbox.capture();
    sandbox.ok("prune --older-than 0s --confirm");
    sandbox.refused(&format!("cat {old} src/a.txt"), "NOT_FOUND");
    sandbox.rewind("handoff:w");
    assert_eq!((sandbox.read("src/a.txt"), sandbox.exists("new")), ("noted\n".into(), false));
}

#[test]
fn worktrees_and_drafts_share_the_corpus_and_other_projects_do_not() {
    let sandbox = repository();
    sandbox.save(&first(json!({})));
    sandbox.sh("git worktree add -q ../linked");
    assert_eq!(sandbox.at("linked").verdict("w"), "authoritative");
    let draft = sandbox.draft("one");
    draft.sh("git commit -q --allow-empty -m mine");
    assert_eq!(draft.save(&later(json!({})))["revision_number"], 2);
    assert_eq!(sandbox.verdict("w"), "authoritative stale-commit");

    let (other, corpus) = (sandbox.at("other"), sandbox.handoff("list")["corpus_root"].take());
    assert_eq!(other.verdict("w"), "not-found");
    assert!(other.verdict(&format!("w --corpus-root {corpus}")).starts_with("gated project-mismatch"));
    other
        .feed(
            &format!("handoff checkpoint --corpus-root {corpus}"),
            later(json!({ "notes": "x" })).to_string(),
        )
        .refusal("commit-refused");
    assert_eq!(sandbox.handoff("wheypoint-resolve --ref w")["command"], Value::from("wheypoint-resolve"));
}
