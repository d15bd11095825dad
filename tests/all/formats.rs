//! What a release has stored opens in every later one. `scripts/make-fixture` made these archives.

use crate::support::{Sandbox, numbered, strings};

#[test]
fn format_1_opens_whole_and_restores() {
    let sandbox = Sandbox::new();
    sandbox.sh(concat!("tar -xzof '", env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1.tar.gz' -C .."));
    let project = sandbox.json("projects")["projects"][0]["name"].take();
    sandbox.ok(&format!("projects relink {project}"));
    sandbox.ok("verify");
    assert_eq!(strings(&sandbox.json("timeline")["turns"], "title"), ["change things"]);
    assert_eq!(strings(&sandbox.json("draft list")["drafts"], "state"), ["abandoned"]);
    sandbox.ok("run list").says("host");
    assert_eq!(sandbox.ok("handoff resolve --ref w").json()["outcome"], "authoritative");
    sandbox.ok("handoff brief --work-id w").says("keep the lines").says("Later.");
    sandbox.feed("handoff checkpoint", r#"{"work_id": "w", "notes": "Now."}"#).ok();

    sandbox.ok("undo t1 --confirm");
    assert_eq!(
        [sandbox.read("link"), sandbox.read("large")],
        [numbered(9), "a file of several chunks\n".repeat(30_000)]
    );
    assert_eq!(sandbox.sh("git diff --cached --name-only"), "");
    sandbox.sh("rm -r src empty script binary");
    sandbox.rewind("first");
    assert_eq!(
        (sandbox.mode("script"), std::fs::read(sandbox.path("binary")).unwrap()),
        (0o755, vec![0, 255])
    );
    assert!(sandbox.exists("empty") && sandbox.read("src/lines") == numbered(9));
}
