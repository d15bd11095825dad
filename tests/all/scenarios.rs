//! Faults that users of other tools have met with capture and restore.

use std::fs;

use backtrail_store::ObjectId;

use crate::support::{Sandbox, noise, numbered, picture, settle, strings};

#[test]
fn edits_made_only_through_the_shell_are_undone() {
    let sandbox = Sandbox::repository(&[
        ("a", "one\n"),
        ("b", "two\n"),
        ("make.sh", "mkdir -p new/deep; echo x > new/deep/f"),
    ]);
    let before = sandbox.picture();
    sandbox.step("sed -i.bak s/one/uno/ a; mv b c; sh make.sh");
    sandbox.undo();
    assert_eq!(sandbox.picture(), before);
}

#[test]
fn small_ignored_notes_come_back_after_git_clean() {
    let sandbox = Sandbox::repository(&[(".gitignore", "notes/\n")]);
    sandbox.write("notes/todo.txt", "call back\n");
    let checkpoint = sandbox.capture();
    sandbox.sh("git clean -fdxq; test ! -e notes");
    sandbox.rewind(&checkpoint);
    assert_eq!(sandbox.read("notes/todo.txt"), "call back\n");
}

#[test]
fn staged_and_unstaged_versions_both_survive_a_hard_reset() {
    let sandbox = Sandbox::repository(&[("f", "v1\n")]);
    sandbox.sh("echo v2 > f; git add f; echo v3 > f");
    let checkpoint = sandbox.capture();
    sandbox.sh("git reset -q --hard");
    assert_eq!(sandbox.rewind(&checkpoint)["preview"]["index_changed"], true);
    assert_eq!(sandbox.sh("git show :f; cat f; git status --short"), "v2\nv3\nMM f\n");
}

#[test]
fn newly_ignored_data_survives_a_rewind_to_before_the_rule() {
    let sandbox = Sandbox::repository(&[(".gitignore", "")]);
    let checkpoint = sandbox.capture();
    sandbox.sh("echo data/ >> .gitignore; mkdir data; echo precious > data/x");
    let result = sandbox.rewind(&checkpoint);
    assert_eq!((sandbox.read(".gitignore").as_str(), sandbox.read("data/x").as_str()), ("", "precious\n"));
    assert_eq!(strings(&result["preview"]["left_alone"], "path"), ["data"]);
}

#[test]
fn a_file_over_the_size_limit_is_kept_and_listed() {
    let sandbox = Sandbox::repository(&[("a", "1")]);
    let checkpoint = sandbox.capture();
    sandbox.write("a", "2");
    fs::File::create(sandbox.path("huge.bin")).unwrap().set_len(65 << 20).unwrap();
    sandbox.ok(&format!("rewind {checkpoint} --confirm")).says("huge.bin").says("over the size limit");
    assert_eq!(sandbox.path("huge.bin").metadata().unwrap().len(), 65 << 20);
    assert_eq!(sandbox.read("a"), "1");
}

#[test]
fn after_a_commit_the_files_go_back_and_the_branch_stays() {
    let sandbox = Sandbox::repository(&[("f", "old\n")]);
    let (checkpoint, base) = (sandbox.capture(), sandbox.sh("git rev-parse --short=12 HEAD"));
    let head = sandbox.sh("echo new > f; git commit -qam new; git rev-parse HEAD");
    sandbox
        .ok(&format!("rewind {checkpoint} --confirm"))
        .says("the branch and the index stay")
        .says(&format!("git reset {}", base.trim()));
    assert_eq!(sandbox.sh("git rev-parse HEAD; cat f; git show :f"), format!("{head}old\nnew\n"));
}

#[test]
fn touching_git_status_and_a_build_cause_no_conflict() {
    let sandbox = Sandbox::repository(&[("f", "1"), ("g", "1")]);
    let target = sandbox.capture();
    sandbox.write("g", "2");
    let current = sandbox.capture();
    sandbox.sh("touch -t 200101010000 f; git status");
    assert_eq!(sandbox.capture(), current);
    sandbox.sh("mkdir target; touch target/CACHEDIR.TAG target/app");
    let result = sandbox.json(&format!("rewind {target} --expected-current {current} --confirm"));
    assert_eq!(strings(&result["preview"]["changes"], "path"), ["g"]);
    assert!(sandbox.exists("target/app"));
}

#[test]
fn an_edit_that_keeps_size_and_mtime_is_seen() {
    let sandbox = Sandbox::with(&[("f", "aaaa")]);
    let stamp = sandbox.path("f").metadata().unwrap().modified().unwrap();
    settle();
    let first = sandbox.capture();
    sandbox.write("f", "bbbb");
    fs::File::open(sandbox.path("f")).unwrap().set_modified(stamp).unwrap();
    settle();
    assert_ne!(sandbox.capture(), first);
    assert_eq!(sandbox.ok("cat @ f").stdout, "bbbb");
}

#[test]
fn a_missing_object_names_its_path_and_deletes_nothing() {
    let sandbox = Sandbox::with(&[("docs/lost.txt", "the only copy")]);
    let checkpoint = sandbox.capture();
    sandbox.sh("echo other > docs/lost.txt; echo new > new.txt");
    assert_eq!(
        sandbox.database().execute("DELETE FROM objects WHERE id = ?", [ObjectId::of(b"the only copy")]),
        Ok(1)
    );
    let error = sandbox.refused(&format!("rewind {checkpoint} --confirm"), "FAILED_PRECONDITION");
    assert!(error["message"].as_str().unwrap().contains("docs/lost.txt"), "{error}");
}

#[test]
fn an_unwritable_folder_stops_the_whole_undo() {
    let sandbox = Sandbox::with(&[("a", "1"), ("d/b", "1")]).for_ordinary_user();
    sandbox.step("echo 2 > a; echo 2 > d/b");
    sandbox.sh("chmod 555 d");
    let error = sandbox.refused("undo --confirm", "FAILED_PRECONDITION");
    assert!(error["message"].as_str().unwrap().contains("write in d:"), "{error}");
    sandbox.sh("chmod 755 d");
    sandbox.undo();
    assert_eq!(sandbox.sh("cat a d/b"), "11");
}

#[test]
fn two_repositories_in_a_plain_folder_keep_their_own_rules_and_indexes() {
    let sandbox = Sandbox::with(&[
        ("x/.gitignore", "*.log\n"),
        ("x/f", "x\n"),
        ("y/f", "y\n"),
        (".gitignore", "*.txt\n"),
    ]);
    sandbox.sh("for r in x y; do (cd $r; git init -q; git add -A; git commit -qm base; echo staged > f; git add f); done");
    let states = || ["work/x", "work/y"].map(|top| sandbox.at(top).git_state());
    let before = states();
    sandbox.step("for r in x y; do (cd $r; git reset -q --hard; echo 1 > run.log; echo 1 > new.txt); done");
    sandbox.undo();
    assert_eq!(states(), before);
    assert_eq!(
        ["x/run.log", "y/run.log", "x/new.txt"].map(|path| sandbox.exists(path)),
        [true, false, false]
    );
}

#[test]
fn bytes_are_exact_and_no_filter_runs() {
    let sandbox = Sandbox::repository(&[(".gitattributes", "* text=auto\n*.bin filter=lfs\n")]);
    sandbox.write("crlf.txt", "a\r\nb\nc");
    sandbox.write("gbk.txt", b"\xd6\xd0\xce\xc4\r\n");
    sandbox.write("empty", "");
    sandbox.write("model.bin", noise(1, 3000));
    sandbox.sh("git add -A 2>/dev/null");
    sandbox.sh("for f in clean smudge; do git config filter.lfs.$f 'touch ../ran; cat'; done; git config core.fsmonitor 'touch ../ran'");
    let (checkpoint, before) = (sandbox.capture(), sandbox.picture());
    sandbox.sh("rm crlf.txt gbk.txt empty model.bin .git/index");
    assert_eq!(sandbox.rewind(&checkpoint)["preview"]["index_changed"], true);
    assert_eq!(sandbox.picture(), before);
    assert!(!sandbox.outside("ran").exists());
}

#[test]
fn modes_and_empty_folders_come_back_and_a_private_file_is_never_open() {
    let sandbox = Sandbox::new();
    sandbox.write("private", noise(2, 20 << 20));
    sandbox.sh("echo x > tool; chmod 755 tool; chmod 600 private; mkdir -m 700 empty");
    let (checkpoint, before) = (sandbox.capture(), sandbox.picture());
    sandbox.sh("rm -r tool private empty");

    let mut rewind = sandbox
        .backtrail(&format!("rewind {checkpoint} --confirm"))
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    while rewind.try_wait().unwrap().is_none() {
        for found in fs::read_dir(&sandbox.root).unwrap().filter_map(|entry| entry.ok()?.metadata().ok()) {
            use std::os::unix::fs::PermissionsExt;
            assert!(!found.is_file() || found.len() <= 2 || found.permissions().mode() & 0o077 == 0);
        }
    }
    assert_eq!(sandbox.picture(), before);
}

#[test]
fn a_folder_that_became_a_link_is_restored_without_following_it() {
    let sandbox = Sandbox::with(&[("sub/f", "inside")]);
    let checkpoint = sandbox.capture();
    sandbox.sh("mkdir ../elsewhere; echo outside > ../elsewhere/f; rm -r sub; ln -s ../elsewhere sub");
    let outside = picture(&sandbox.outside("elsewhere"));
    sandbox.rewind(&checkpoint);
    assert!(sandbox.path("sub").symlink_metadata().unwrap().is_dir());
    assert_eq!(sandbox.read("sub/f"), "inside");
    assert_eq!(picture(&sandbox.outside("elsewhere")), outside);
}

#[test]
fn files_and_folders_that_traded_places_are_put_right() {
    let sandbox = Sandbox::with(&[("was-folder/f", "1"), ("was-file", "2")]);
    let (checkpoint, before) = (sandbox.capture(), sandbox.picture());
    sandbox.sh(
        "rm -r was-folder was-file; echo 3 > was-folder; mkdir -p was-file/deep; echo 4 > was-file/deep/g",
    );
    let after = sandbox.picture();
    sandbox.rewind(&checkpoint);
    assert_eq!(sandbox.picture(), before);
    sandbox.undo();
    assert_eq!(sandbox.picture(), after);
}

#[test]
fn source_that_looks_generated_or_secret_is_stored() {
    let rules = "dist/\n*.dat\n!keep.dat\n";
    let sandbox = Sandbox::repository(&[
        (".gitignore", rules),
        ("src/build/m.rs", "1"),
        ("auth.py", "token = 'abcdefghijklmnopqrstuvwxyz'"),
    ]);
    sandbox.sh("mkdir dist src/bin; echo 1 > dist/a.js; git add -f dist/a.js; echo 1 > dist/b.js; echo 1 > keep.dat; echo 1 > src/bin/m.rs");
    sandbox.capture();
    for path in ["src/build/m.rs", "dist/a.js", "keep.dat", "auth.py", "src/bin/m.rs"] {
        assert_eq!(sandbox.policy(path), "stored", "{path}");
    }
    assert_eq!(sandbox.policy("dist/b.js"), "excluded_generated");
}

#[test]
fn undo_removes_only_the_agents_lines() {
    let sandbox = Sandbox::repository(&[("a", &numbered(9)), ("b", "b\n")]);
    sandbox.step("sed s/2/agent/ a > t; mv t a");
    sandbox.write("a", sandbox.read("a").replace('8', "user"));
    sandbox.write("b", "user\n");
    assert_eq!(sandbox.undo()["preview"]["merged"][0], "a");
    assert_eq!((sandbox.read("a"), sandbox.read("b")), (numbered(9).replace('8', "user"), "user\n".into()));
}

#[test]
fn undoing_the_third_of_five_keeps_the_later_ones() {
    let sandbox = Sandbox::with(&[("all", &numbered(9))]);
    let steps = [1, 3, 5, 7, 9]
        .map(|line| sandbox.step(&format!("sed s/^{line}$/step/ all > t; mv t all; touch f{line}")));
    sandbox.ok(&format!("undo {} --confirm", steps[2]));
    assert_eq!(sandbox.read("all"), "step\n2\nstep\n4\n5\n6\nstep\n8\nstep\n");
    assert_eq!(sandbox.sh("echo f*"), "f1 f3 f7 f9\n");
}

#[test]
fn redo_brings_back_a_hand_edit_that_force_overwrote() {
    let sandbox = Sandbox::with(&[("a", "original\n")]);
    sandbox.step("echo agent > a");
    sandbox.write("a", "by hand\n");
    sandbox.refused("undo --confirm", "CONFLICT");
    sandbox.ok("undo --force --confirm");
    assert_eq!(sandbox.read("a"), "original\n");
    sandbox.ok("redo --confirm");
    assert_eq!(sandbox.read("a"), "by hand\n");
}

#[test]
fn undo_in_one_project_leaves_another_alone() {
    let first = Sandbox::with(&[("f", "1")]);
    let second = first.at("other/work");
    second.ok("init");
    first.step("echo 2 > f");
    second.refused("undo --confirm", "FAILED_PRECONDITION");
    assert_eq!(first.read("f"), "2\n");
}

#[test]
fn a_wrecked_repository_comes_back_with_the_same_git_status() {
    let sandbox = Sandbox::new();
    (0..600).for_each(|file| {
        sandbox.write(format!("drivers/{}/{}/{file}.c", ["net", "usb"][file % 2], file % 17), numbered(file))
    });
    sandbox.sh("chmod 755 drivers/net/0/0.c; ln -s 0/0.c drivers/net/link; git init -q; git add -A; git commit -qm base");
    sandbox.sh("echo staged >> drivers/net/2/2.c; echo new > drivers/usb/new.c; git rm -q drivers/usb/1/1.c; git add -A");
    sandbox.sh(
        "echo unstaged >> drivers/net/2/2.c; echo untracked > drivers/net/mine; chmod 600 drivers/net/4/4.c",
    );
    let before = (sandbox.picture(), sandbox.git_state());
    sandbox.step("rm -rf drivers/net; git reset --hard");
    sandbox.undo();
    assert_eq!((sandbox.picture(), sandbox.git_state()), before);
}
