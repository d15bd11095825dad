//! Rewind: review, confirmation, retries, drift, and programs that write meanwhile.

use std::fs;
use std::io::Write;
use std::time::{Duration, SystemTime};

use backtrail_store::ObjectId;

use crate::support::{Sandbox, settle, strings};

/// Two checkpoints of `a`, with `b` unchanged.
fn two_versions() -> (Sandbox, String, String) {
    let sandbox = Sandbox::repository(&[("a", "1\n"), ("b", "1\n")]);
    let first = sandbox.capture();
    sandbox.write("a", "2\n");
    let second = sandbox.capture();
    (sandbox, first, second)
}

fn history(sandbox: &Sandbox) -> serde_json::Value {
    let mut timeline = sandbox.json("timeline");
    serde_json::json!([
        timeline["current"].take(),
        timeline["checkpoints"].take(),
        timeline["transactions"].take()
    ])
}

#[test]
fn without_confirmation_or_with_dry_run_nothing_is_written_or_recorded() {
    let (sandbox, first, _) = two_versions();
    sandbox.write("b", "unsaved\n");
    let before = history(&sandbox);
    assert!(
        sandbox.refused(&format!("rewind {first}"), "INVALID_ARGUMENT")["hint"]
            .as_str()
            .unwrap()
            .contains("--confirm")
    );
    let planned = sandbox.json(&format!("rewind {first} --dry-run --confirm"));
    assert_eq!(strings(&planned["preview"]["changes"], "path"), ["a", "b"]);
    assert_eq!((planned["confirmed"].as_bool(), sandbox.read("a").as_str()), (Some(false), "2\n"));
    assert_eq!(history(&sandbox), before);
}

#[test]
fn preview_records_the_present_and_its_id_confirms_the_plan() {
    let (sandbox, first, second) = two_versions();
    sandbox.write("b", "unsaved\n");
    let reviewed =
        sandbox.json(&format!("preview {first}"))["preview"]["expected_current_checkpoint_id"].take();
    let reviewed = reviewed.as_str().unwrap();
    assert_eq!(sandbox.ok(&format!("cat {reviewed} b")).stdout, "unsaved\n");
    let stale = sandbox.refused(&format!("rewind {first} --expected-current {second} --confirm"), "CONFLICT");
    assert_eq!(strings(&stale["conflicts"], "kind"), ["checkpoint_binding"]);
    sandbox.refused(&format!("rewind {first} --expected-current 0123456789abcdef --confirm"), "CONFLICT");
    sandbox.ok(&format!("rewind {first} --expected-current {reviewed} --confirm"));
    assert_eq!(sandbox.sh("cat a b"), "1\n1\n");
}

#[test]
fn after_a_review_a_touched_path_conflicts_and_other_changes_are_kept() {
    let (sandbox, first, second) = two_versions();
    let before = history(&sandbox);
    sandbox.sh("echo 3 > a; echo mine > b");
    let previewed = sandbox.json(&format!("preview {first} --expected-current {second}"));
    assert_eq!(strings(&previewed["preview"]["conflicts"], "kind"), ["external_change"]);
    let rewind = format!("rewind {first} --expected-current {second} --confirm");
    sandbox.refused(&rewind, "CONFLICT");
    assert_eq!(history(&sandbox), before);

    sandbox.write("a", "2\n");
    assert_eq!(strings(&sandbox.json(&rewind)["preview"]["left_alone"], "path"), ["b"]);
    assert_eq!(sandbox.sh("cat a b"), "1\nmine\n");
}

#[test]
fn after_a_review_staging_or_committing_conflicts() {
    let (sandbox, first, second) = two_versions();
    let rewind = format!("rewind {first} --expected-current {second} --confirm");
    sandbox.sh("git add a");
    assert_eq!(strings(&sandbox.refused(&rewind, "CONFLICT")["conflicts"], "kind"), ["dirty_index"]);
    sandbox.sh("git commit -qm two");
    assert_eq!(strings(&sandbox.refused(&rewind, "CONFLICT")["conflicts"], "kind"), ["commit_drift"]);
}

#[test]
fn a_key_replays_and_refuses_other_arguments() {
    let (sandbox, first, second) = two_versions();
    let rewind = format!("rewind @~1 --expected-current {second} --operation-key k --confirm");
    let done = sandbox.json(&rewind);
    sandbox.write("a", "later\n");
    let again = sandbox.json(&rewind);
    assert_eq!((&done["replayed"], &again["replayed"]), (&false.into(), &true.into()));
    assert_eq!(
        (&again["transaction"], &again["preview"]["changes"]),
        (&done["transaction"], &done["preview"]["changes"])
    );
    assert_eq!(sandbox.read("a"), "later\n");
    sandbox.refused(&format!("rewind {first} --operation-key k --confirm"), "CONFLICT");
    sandbox.refused("capture --operation-key k", "CONFLICT");

    let captured = sandbox.json("capture --operation-key c --title one");
    sandbox.write("a", "later still\n");
    let replayed = sandbox.json("capture --operation-key c --title one");
    assert_eq!((&replayed["checkpoint"], &replayed["replayed"]), (&captured["checkpoint"], &true.into()));
    sandbox.refused("capture --operation-key c --title two", "CONFLICT");
}

#[test]
fn another_branch_is_a_conflict_that_names_the_way_back() {
    let (sandbox, first, _) = two_versions();
    sandbox.sh("git switch -qc other; git commit -qam two");
    let error = sandbox.refused(&format!("rewind {first} --force --skip-conflicts --confirm"), "CONFLICT");
    assert_eq!(strings(&error["conflicts"], "kind"), ["branch_drift"]);
    assert!(error["hint"].as_str().unwrap().contains("git switch main"), "{error}");
    sandbox.ok(&format!("rewind {first} --files-only --confirm"));
    assert_eq!(sandbox.sh("cat a; git show :a; git branch --show-current"), "1\n2\nother\n");
}

#[test]
fn a_deleted_or_replaced_repository_needs_files_only() {
    let (sandbox, first, _) = two_versions();
    for damage in ["rm -rf .git", "git init -q; git add -A; git commit -qm again"] {
        sandbox.sh(damage);
        assert_eq!(
            strings(&sandbox.refused(&format!("rewind {first} --confirm"), "CONFLICT")["conflicts"], "kind"),
            ["root_drift"]
        );
    }
    sandbox.sh("rm -rf .git a b");
    sandbox.ok(&format!("rewind {first} --files-only --confirm")).says(".git is gone");
    assert_eq!(sandbox.sh("cat a b"), "1\n1\n");
}

#[test]
fn the_index_stays_when_git_has_dropped_its_objects() {
    let sandbox = Sandbox::repository(&[("f", "1\n")]);
    sandbox.sh("echo staged > f; git add f");
    let checkpoint = sandbox.capture();
    sandbox.sh("git reset -q --hard; git gc -q --prune=now");
    sandbox.ok(&format!("rewind {checkpoint} --confirm")).says("no longer has all the objects");
    assert_eq!(sandbox.sh("cat f; git show :f; git fsck"), "staged\n1\n");
}

#[test]
fn a_restored_index_does_not_hide_an_edit_made_in_its_own_second() {
    let sandbox = Sandbox::repository(&[("f", "one\n")]);
    sandbox.sh("git config core.trustctime false; echo two > f; touch -t 202001010000 f; git add f");
    sandbox.sh("echo six > f; touch -t 202001010000 f .git/index");
    let checkpoint = sandbox.capture();
    sandbox.sh("git reset -q");
    sandbox.rewind(&checkpoint);
    assert_eq!(sandbox.sh("git status --short"), "MM f\n");
}

#[test]
fn paths_narrow_a_rewind_and_its_index() {
    let sandbox = Sandbox::repository(&[("src/a", "1\n"), ("src/b", "1\n"), ("top", "1\n")]);
    let checkpoint = sandbox.capture();
    sandbox.sh("echo 2 | tee src/a src/b src/new top; git add -A");
    sandbox.at("work/src").ok(&format!("rewind {checkpoint} --confirm -- a new ../top"));
    assert_eq!(sandbox.sh("git status --short"), "M  src/b\n");
    sandbox.refused(&format!("rewind {checkpoint} --confirm -- ../elsewhere"), "INVALID_ARGUMENT");
}

#[test]
fn only_planned_files_are_touched_and_they_get_the_present_time() {
    let (sandbox, first, _) = two_versions();
    sandbox.sh("touch -t 200101010000 a b");
    sandbox.rewind(&first);
    let is_recent = |path| {
        sandbox.path(path).metadata().unwrap().modified().unwrap()
            > SystemTime::now() - Duration::from_secs(600)
    };
    assert_eq!(["a", "b"].map(is_recent), [true, false]);
}

#[test]
fn missing_ignored_files_come_back_but_not_locks_or_lone_journals() {
    let sandbox = Sandbox::repository(&[(".gitignore", "run/\n")]);
    sandbox
        .sh("mkdir run; cd run; touch server.pid build.lock gone.db gone.db-wal live.db live.db-wal notes");
    let checkpoint = sandbox.capture();
    sandbox.sh("cd run; rm *; echo newer > live.db");
    sandbox.rewind(&checkpoint);
    assert_eq!(sandbox.sh("cd run; echo *; cat live.db"), "gone.db gone.db-wal live.db notes\nnewer\n");
    sandbox.undo();
    assert_eq!(sandbox.sh("ls run"), "live.db\n");
}

#[test]
fn read_only_folders_come_and_go_for_an_ordinary_user() {
    let sandbox = Sandbox::with(&[("kept/f", "1"), ("locked/deep/f", "1")]).for_ordinary_user();
    sandbox.sh("chmod 444 locked/deep/f; chmod 555 locked/deep locked kept");
    let (checkpoint, before) = (sandbox.capture(), sandbox.picture());
    sandbox.sh("chmod -R u+w .; rm -r locked; echo 2 > kept/f; mkdir -p new/deep; touch new/deep/f; chmod 555 new/deep new");
    let after = sandbox.picture();
    sandbox.rewind(&checkpoint);
    assert_eq!(sandbox.picture(), before);
    sandbox.undo();
    assert_eq!(sandbox.picture(), after);
}

#[test]
fn a_damaged_copy_of_what_is_displaced_is_stored_again_first() {
    let (sandbox, first, _) = two_versions();
    settle();
    sandbox.capture();
    assert_eq!(
        sandbox.database().execute("UPDATE objects SET data = x'00' WHERE id = ?", [ObjectId::of(b"2\n")]),
        Ok(1)
    );
    sandbox.rewind(&first);
    sandbox.undo();
    assert_eq!(sandbox.read("a"), "2\n");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_file_that_is_open_for_writing_loses_nothing() {
    let (sandbox, first, _) = two_versions();
    sandbox.write("b", "2\n");
    let mut log = fs::File::options().append(true).open(sandbox.path("a")).unwrap();
    let error = sandbox.refused(&format!("rewind {first} --confirm"), "CONFLICT");
    assert!(error["message"].as_str().unwrap().contains("open for writing"), "{error}");
    sandbox.ok(&format!("rewind {first} --skip-conflicts --confirm"));
    assert_eq!(sandbox.sh("cat a b"), "2\n1\n");

    sandbox.ok(&format!("rewind {first} --force --confirm")).says("is kept as a.backtrail-");
    log.write_all(b"written later\n").unwrap();
    assert_eq!(sandbox.sh("cat a a.*.kept"), "1\n2\nwritten later\n");
}

#[test]
fn a_rewind_with_nothing_to_do_leaves_no_step() {
    let (sandbox, _, second) = two_versions();
    sandbox.ok(&format!("rewind {second} --confirm")).says("Nothing to change");
    assert_eq!(sandbox.json("timeline")["transactions"], serde_json::json!([]));
}
