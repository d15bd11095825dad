//! `verify` and `projects`.

use backtrail_store::ObjectId;
use serde_json::json;

use crate::bad_input::mentions;
use crate::support::{Sandbox, noise, settle};

#[test]
fn damage_is_named_by_checkpoint_and_path_and_healed_from_the_workspace() {
    let sandbox = Sandbox::with(&[("d/lost", "old"), ("d/still", "here")]);
    let first = sandbox.capture();
    sandbox.write("d/lost", "new");
    settle();
    sandbox.capture();
    for (sql, content) in [
        ("UPDATE objects SET data = x'00' WHERE id = ?", "old"),
        ("DELETE FROM objects WHERE id = ?", "here"),
    ] {
        assert_eq!(sandbox.database().execute(sql, [ObjectId::of(content.as_bytes())]), Ok(1));
    }
    let report = sandbox.run("verify --json").exits(4).json();
    assert_eq!(
        (&report["healed"], &report["damaged"]),
        (&json!(["d/still"]), &json!([{ "path": "d/lost", "checkpoints": [first] }]))
    );
    mentions(&report["error"], "1 path", "backtrail prune");
    assert_eq!(sandbox.ok("cat @ d/still").stdout, "here");

    sandbox.write("found-in-a-backup", "old");
    sandbox.ok("verify").says("healed from the workspace: d/lost");
    assert_eq!(sandbox.ok(&format!("cat {first} d/lost")).stdout, "old");
}

#[test]
fn chunks_nodes_and_the_index_are_healed_too() {
    let sandbox = Sandbox::repository(&[("d/f", "1")]);
    sandbox.write("large", noise(1, 2 << 20));
    settle();
    sandbox.capture();
    assert!(sandbox.database().execute("UPDATE objects SET data = x'00' WHERE form != 2", []).unwrap() > 10);
    sandbox.ok("verify").says("healed");
    sandbox.ok("export @ ../copy");
    assert_eq!(sandbox.at("copy").picture(), sandbox.picture());
}

#[test]
fn a_checkpoint_whose_tree_is_lost_stops_collection_until_it_is_pruned_by_name() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    let first = sandbox.json("capture --title broken")["checkpoint"]["manifest_digest"].take();
    sandbox.write("f", "2");
    sandbox.capture();
    assert_eq!(
        sandbox.database().execute("DELETE FROM objects WHERE id = unhex(?)", [first.as_str()]),
        Ok(1)
    );
    mentions(&sandbox.refused("prune --confirm", "FAILED_PRECONDITION"), "missing", "backtrail verify");
    sandbox.run("verify").exits(4).says("lost: .");
    sandbox.ok("prune broken --confirm");
    sandbox.ok("verify");
}

#[test]
fn a_broken_link_in_the_ledger_is_found() {
    let sandbox = Sandbox::new();
    sandbox.step("touch f");
    sandbox.database().execute("DELETE FROM checkpoints WHERE sequence = 1", []).unwrap();
    sandbox.run("verify").exits(4).says("step s1 names the missing checkpoint");
}

#[test]
fn a_copied_folder_is_relinked_and_keeps_its_history() {
    let sandbox = Sandbox::repository(&[("f", "1\n")]);
    sandbox.step("echo 2 > f; git add f");
    sandbox.sh("cp -a . ../copy; rm -rf \"$PWD\"");
    let copy = sandbox.at("copy");
    copy.ok("projects").says("missing");
    copy.refused("projects relink nothing", "NOT_FOUND");
    copy.ok("projects relink ../work").never_says("missing");
    copy.undo();
    assert_eq!(copy.sh("cat f; git status --short"), "1\n");
}

#[test]
fn removing_a_project_needs_consent_and_touches_no_folder() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    let other = sandbox.at("other");
    assert_ne!(sandbox.capture(), other.capture());
    other.refused("projects relink ../work", "CONFLICT");
    sandbox.refused("projects remove .", "INVALID_ARGUMENT");
    sandbox.ok("projects remove . --confirm");
    assert_eq!((sandbox.read("f").as_str(), &sandbox.json("status")["protected"]), ("1", &json!(false)));
    assert_eq!(other.json("projects")["projects"].as_array().unwrap().len(), 1);
}

#[test]
fn a_lost_file_can_be_skipped() {
    let sandbox = Sandbox::with(&[("d/lost", "one"), ("d/sound", "two")]);
    let checkpoint = sandbox.capture();
    sandbox.sh("rm -r d");
    assert_eq!(sandbox.database().execute("DELETE FROM objects WHERE id = ?", [ObjectId::of(b"one")]), Ok(1));
    sandbox.run(&format!("rewind {checkpoint} --confirm")).exits(4).says("--skip-conflicts");
    sandbox
        .ok(&format!("rewind {checkpoint} --confirm --skip-conflicts"))
        .says("d/lost: its stored copy is damaged");
    assert_eq!((sandbox.read("d/sound").as_str(), sandbox.exists("d/lost")), ("two", false));
}

#[test]
fn an_object_that_the_index_has_lost_is_found_again() {
    let sandbox = Sandbox::with(&[("f", "only in the store")]);
    let checkpoint = sandbox.capture();
    sandbox.sh("rm f");
    assert!(sandbox.database().execute("DELETE FROM names", []).unwrap() > 1);
    sandbox.ok("verify").says("whole again");
    sandbox.ok(&format!("rewind {checkpoint} --confirm"));
    assert_eq!(sandbox.read("f"), "only in the store");
}
