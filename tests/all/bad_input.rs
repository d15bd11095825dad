//! Each failure names its cause and the next step, and loses nothing.

use std::fs;

use backtrail_store::ObjectId;
use serde_json::Value;

use crate::support::{Mount, Ran, Sandbox, noise, settle};

#[track_caller]
pub fn mentions(error: &Value, cause: &str, next: &str) {
    assert!(
        error["message"].as_str().unwrap().contains(cause) && error["hint"].as_str().unwrap().contains(next),
        "{error}"
    );
}

#[test]
fn an_unknown_checkpoint() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    sandbox.capture();
    for name in ["nonsense", "abcdef12", "@~5", "'3 years ago'", "before:nothing", "'%'", "\"' OR 1 --\""] {
        mentions(
            &sandbox.refused(&format!("rewind {name} --confirm"), "NOT_FOUND"),
            "",
            "backtrail timeline",
        );
    }
    for command in [
        "show nonsense",
        "diff nonsense",
        "ls nonsense",
        "cat nonsense f",
        "cat @ g",
        "export nonsense ../x",
        "preview nonsense",
        "--run r9 timeline",
    ] {
        sandbox.refused(command, "NOT_FOUND");
    }
}

#[test]
fn too_few_open_files_are_not_blamed_on_the_disk() {
    let sandbox = Sandbox::with(&[(&format!("{}f", "d/".repeat(40)), "1")]);
    assert!(sandbox.sh("ulimit -n 30; backtrail capture 2>&1 || test $? = 8").contains("ulimit -n"));
}

#[test]
fn usage_errors_are_json_too() {
    let sandbox = Sandbox::new();
    sandbox.capture();
    mentions(&sandbox.refused("draft", "INVALID_ARGUMENT"), "subcommand", "--help");
    for command in [
        "frobnicate",
        "rewind",
        "timeline --limit many",
        "timeline --limit 0",
        "capture --title ' '",
        "capture --operation-key ''",
    ] {
        sandbox.refused(command, "INVALID_ARGUMENT");
    }
    mentions(&sandbox.refused("-C missing status", "NOT_FOUND"), "missing", "path");
}

#[test]
fn a_bad_setting_names_its_file_and_line_and_can_be_mended() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    sandbox.capture();
    for (key, value) in [
        ("max_file_size", "lots"),
        ("max_file_size", "9TiB"),
        ("quota.checkpoints", "-1"),
        ("quota.checkpoints", "0"),
    ] {
        mentions(
            &sandbox.refused(&format!("config set {key} {value}"), "INVALID_ARGUMENT"),
            key,
            "backtrail config",
        );
    }
    mentions(&sandbox.refused("config set colour red", "INVALID_ARGUMENT"), "colour", "max_file_size");

    let file = sandbox.store().join("settings.toml");
    fs::write(&file, "# mine\n\nMax_File_Size = 3\n").unwrap();
    mentions(
        &sandbox.refused("capture", "INVALID_ARGUMENT"),
        "settings.toml: line 3: unknown field `Max_File_Size`",
        "config unset",
    );
    sandbox.ok("config unset Max_File_Size");
    sandbox.capture();
    fs::write(&file, b"\xff\xfem\0").unwrap();
    mentions(&sandbox.refused("status", "INVALID_ARGUMENT"), "UTF-8", "mend that file");
}

#[test]
fn an_unreadable_file_is_reported_and_never_taken_for_absent() {
    let sandbox = Sandbox::with(&[("f", "1"), ("closed", "old"), ("shut/inner", "old")]).for_ordinary_user();
    let readable = sandbox.capture();
    sandbox.sh("echo new > closed; echo 2 > f; touch shut/new; chmod 000 closed shut");
    sandbox
        .ok("capture")
        .says("closed is not stored: no permission")
        .says("shut is not stored")
        .says("backtrail status");
    sandbox.ok("status").says("chmod");
    assert_eq!(sandbox.policy("closed"), "unreadable");
    let unreadable = sandbox.capture();
    sandbox
        .run(&format!("rewind {readable} --force --confirm"))
        .exits(4)
        .says("closed")
        .says("no permission");

    sandbox.sh("chmod 700 closed shut; echo 3 > f");
    sandbox.rewind(&unreadable);
    assert_eq!(sandbox.sh("cat f closed; ls shut"), "2\nnew\ninner\nnew\n");
}

#[test]
fn a_damaged_object_is_never_written_out() {
    let sandbox = Sandbox::with(&[("f", "true bytes")]);
    let checkpoint = sandbox.capture();
    sandbox.write("f", "newer");
    let sql = "UPDATE objects SET data = CAST('fake bytes' AS BLOB) WHERE id = ?";
    assert_eq!(sandbox.database().execute(sql, [ObjectId::of(b"true bytes")]), Ok(1));
    for command in [
        format!("rewind {checkpoint} --confirm"),
        format!("cat {checkpoint} f"),
        format!("export {checkpoint} ../copy"),
    ] {
        mentions(&sandbox.refused(&command, "FAILED_PRECONDITION"), "stored copy of f", "backtrail verify");
    }
    assert!(!sandbox.outside("copy").exists());
    sandbox.ok("timeline").says("failed");
}

#[test]
fn a_damaged_tree_does_not_stop_the_present_from_being_saved() {
    let sandbox = Sandbox::with(&[("kept/a", "1"), ("b", "1")]);
    settle();
    sandbox.capture();
    assert_eq!(sandbox.database().execute("UPDATE objects SET data = x'00' WHERE entries > 0", []), Ok(2));
    sandbox.write("b", "2");
    sandbox.ok("capture").says("backtrail verify");
    sandbox.ok("export @ ../copy");
    assert_eq!(sandbox.at("copy").picture(), sandbox.picture());
}

#[test]
fn a_held_index_lock_stops_a_restore_and_is_left_in_place() {
    let sandbox = Sandbox::repository(&[("f", "1\n")]);
    sandbox.step("echo 2 > f; git add f");
    sandbox.write(".git/index.lock", "theirs");
    sandbox.capture();
    mentions(&sandbox.refused("undo --confirm", "FAILED_PRECONDITION"), ".git/index.lock", "--files-only");
    assert_eq!(sandbox.sh("cat .git/index.lock; rm .git/index.lock"), "theirs");
    sandbox.undo();
    assert_eq!(sandbox.sh("git status --short; ls -A .git | grep -c -e lock -e backtrail || true"), "0\n");
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    sandbox.capture();
    sandbox.database().execute_batch("PRAGMA user_version = 99").unwrap();
    let before = fs::read(sandbox.store().join("store.sqlite")).unwrap();
    mentions(&sandbox.refused("capture", "FAILED_PRECONDITION"), "format 99", "upgrade");
    assert_eq!(fs::read(sandbox.store().join("store.sqlite")).unwrap(), before);
}

#[test]
#[ignore = "needs root, to mount"]
fn a_full_disk_under_the_store() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    let _small = Mount::tmpfs(&sandbox.outside("store"), "4m");
    let checkpoint = sandbox.capture();
    sandbox.write("big", noise(1, 20 << 20));
    for command in
        ["capture".to_owned(), format!("rewind {checkpoint} --confirm"), "exec -- touch ran".into()]
    {
        mentions(&sandbox.refused(&command, "RESOURCE_EXHAUSTED"), "store.sqlite", "free some space");
    }
    sandbox.sh("rm big; echo 2 > f");
    sandbox.rewind(&checkpoint);
    assert_eq!(sandbox.read("f"), "1");
}

#[test]
#[ignore = "needs root, to mount"]
fn a_small_capture_takes_little_of_a_nearly_full_disk() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    let _small = Mount::tmpfs(&sandbox.outside("store"), "4m");
    sandbox.capture();
    sandbox.write("f", noise(1, 30_000));
    sandbox.capture();
    fs::write(sandbox.outside("store/other"), noise(2, 3 << 20)).unwrap();
}

#[test]
fn a_small_capture_stays_under_a_limit_on_the_size_of_files() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    sandbox.capture();
    sandbox.write("f", noise(1, 30_000));
    assert!(sandbox.sh("ulimit -f 2000; backtrail capture").starts_with("Checkpoint"));
}

#[test]
#[ignore = "needs root, to mount"]
fn a_full_disk_under_the_workspace() {
    let sandbox = Sandbox::new();
    let _small = Mount::tmpfs(&sandbox.root, "3m");
    sandbox.write("a", "1");
    sandbox.write("big", noise(1, 2 << 20));
    let (checkpoint, before) = (sandbox.capture(), sandbox.picture());
    sandbox.write("a", "2");
    sandbox.write("big", noise(2, 2 << 20));
    let rewind = format!("rewind {checkpoint} --operation-key k --confirm");
    mentions(&sandbox.refused(&rewind, "RESOURCE_EXHAUSTED"), "big", "free some space");
    sandbox.sh("mount -o remount,size=8m .");
    sandbox.ok(&rewind);
    assert_eq!(sandbox.picture(), before);
}

#[test]
#[ignore = "needs root"]
fn too_many_names_are_refused_under_a_memory_cap_before_most_are_read() {
    let outer = Sandbox::new();
    let _mount = Mount::new(&outer.outside("many"), &["-t", "tmpfs", "-o", "nr_inodes=0", "tmpfs"]);
    let sandbox = outer.at("many");
    let fill = |folder: &str, names: std::ops::Range<u32>| {
        sandbox.write(format!("{folder}/first"), folder);
        let dir = fs::File::open(sandbox.path(folder)).unwrap();
        for name in names {
            rustix::fs::linkat(&dir, "first", &dir, name.to_string(), rustix::fs::AtFlags::empty()).unwrap();
        }
    };
    let refused = |reason: &str| {
        let mut capped = sandbox.command("prlimit");
        // Threads reserve 64 MB of stack each, which counts as data.
        capped.args(["--data=800000000", env!("CARGO_BIN_EXE_backtrail"), "capture"]);
        Ran::of(&mut capped).exits(8).says(reason).says("--root");
        assert_eq!(
            sandbox.database().query_row("SELECT checkpoints FROM usage", (), |row| row.get(0)),
            Ok(0)
        );
    };

    (0..100).for_each(|folder| fill(&format!("part{folder}"), 0..50_000));
    refused("more than 5000000 files and folders");
    sandbox.sh("mkdir node_modules; mv part* node_modules");
    fill("flat", 0..1_000_000);
    // A name that scans skip must not make a listing that was cut short pass for whole.
    sandbox.write("flat/.backtrail-0123456789abcdef-1.tmp", "");
    refused("flat holds more than 1000000 names");
    sandbox.sh("mv flat node_modules");
    sandbox.ok("capture");
}
