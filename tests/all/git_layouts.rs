//! Every way in which Git may keep a repository.

use crate::support::Sandbox;

/// After `set_up`, stages work and wrecks it; takes that back with the raw index, and then entry by entry.
fn survives_a_wreck(init: &str, set_up: &str) {
    let sandbox = Sandbox::with(&[("a", "1\n"), ("in/b", "1\n"), ("out/deep/c", "1\n"), ("z", "1\n")]);
    sandbox.sh(&format!("git init -q {init}; git add -A; git commit -qm base; {set_up}"));
    sandbox.sh("echo staged > a; echo new > in/new; git add a in/new; echo unstaged > a");
    let before = (sandbox.picture(), sandbox.git_state());
    let checkpoint = sandbox.json("capture")["checkpoint"].take();
    assert_eq!(checkpoint["base_commit"], sandbox.sh("git rev-parse HEAD").trim());
    assert_eq!((&checkpoint["branch"], &checkpoint["recovery_level"]), (&"main".into(), &"complete".into()));
    let raw = std::fs::read(sandbox.path(".git/index")).unwrap();

    sandbox.step("git reset -q --hard; git -c core.splitIndex=false update-index --no-split-index; rm -f .git/sharedindex.*");
    sandbox.undo();
    assert_eq!(std::fs::read(sandbox.path(".git/index")).unwrap(), raw);
    assert_eq!((sandbox.picture(), sandbox.git_state()), before);

    sandbox.step("git reset -q --hard");
    sandbox.sh("echo mine > z; git add z");
    sandbox.undo();
    assert_eq!(sandbox.sh("git status --short"), "MM a\nA  in/new\nM  z\n");
    sandbox.sh("git checkout -q HEAD -- z; git fsck --no-dangling");
    assert_eq!((sandbox.picture(), sandbox.git_state()), before);

    sandbox.sh("git commit -qm moved");
    assert_eq!(sandbox.json("capture")["checkpoint"]["base_commit"], sandbox.sh("git rev-parse HEAD").trim());
}

#[test]
fn packed_references() {
    survives_a_wreck("", "git pack-refs --all");
}

#[test]
fn index_version_4() {
    survives_a_wreck("", "git update-index --index-version 4");
}

#[test]
fn an_index_without_its_checksum() {
    survives_a_wreck("", "git config feature.manyFiles true; git config index.skipHash true");
}

#[test]
fn a_split_index() {
    survives_a_wreck("", "git config splitIndex.maxPercentChange 100; git update-index --split-index");
}

#[test]
fn a_sparse_index() {
    survives_a_wreck("", "git sparse-checkout set --sparse-index in; git ls-files --sparse | grep -qx out/");
}

#[test]
fn sha256() {
    survives_a_wreck("--object-format=sha256", "true");
}

#[test]
#[ignore = "needs Git 2.45 or later"]
fn reftable() {
    survives_a_wreck("--ref-format=reftable", "test -d .git/reftable");
}

#[test]
fn no_commit_yet() {
    let sandbox = Sandbox::with(&[("a", "1")]);
    sandbox.sh("git init -q");
    assert_eq!(sandbox.json("capture")["checkpoint"]["base_commit"], "unborn");
    sandbox.step("git add a");
    sandbox.undo();
    assert_eq!(sandbox.sh("git status --short"), "?? a\n");
    sandbox.ok("redo --confirm");
    assert_eq!(sandbox.sh("git status --short"), "A  a\n");
}

#[test]
fn a_merge_under_way() {
    let sandbox = Sandbox::repository(&[("f", "base\n")]);
    sandbox.sh("git switch -qc side; echo side > f; git commit -qam side; git switch -q main; echo main > f; git commit -qam main");
    let clean = sandbox.capture();
    sandbox.sh("! git merge -q side");
    let conflicted = (sandbox.picture(), sandbox.git_state());
    sandbox.step("echo resolved > f; git add f");
    sandbox.undo();
    assert_eq!((sandbox.picture(), sandbox.git_state()), conflicted);
    sandbox
        .ok(&format!("rewind {clean} --confirm"))
        .says("still in the middle of a merge")
        .says("git merge --quit");
    assert_eq!(sandbox.sh("git status --short; cat f"), "main\n");
}

#[test]
fn a_submodule_has_its_own_index_and_head() {
    let sandbox = Sandbox::repository(&[("top", "1")]);
    sandbox.at("library").sh("git init -q; echo 1 > f; git add f; git commit -qm base");
    sandbox.sh("git -c protocol.file.allow=always submodule add -q ../library lib; git commit -qm lib; cd lib; echo 2 > f; git add f");
    let inner = sandbox.at("work/lib");
    let before = (sandbox.picture(), sandbox.git_state(), inner.git_state());
    sandbox.step("cd lib; git reset -q --hard");
    inner.undo();
    assert_eq!((sandbox.picture(), sandbox.git_state(), inner.git_state()), before);
}

#[test]
fn a_damaged_index_does_not_stop_a_capture_and_can_be_rewound_from() {
    let sandbox = Sandbox::repository(&[("f", "1")]);
    let (good, state) = (sandbox.capture(), sandbox.git_state());
    sandbox.sh("echo garbage > .git/index; echo 2 > f");
    let damaged = sandbox.json("capture")["checkpoint"].take();
    assert_eq!(damaged["recovery_level"], "unavailable");
    sandbox.rewind(&good);
    assert_eq!(sandbox.git_state(), state);
    let damaged = damaged["id"].as_str().unwrap();
    sandbox.refused(&format!("rewind {damaged} --confirm"), "FAILED_PRECONDITION");
    sandbox.ok(&format!("rewind {damaged} --files-only --confirm"));
    assert_eq!(sandbox.read("f"), "2\n");
}

#[test]
fn inherited_git_variables_lead_nowhere() {
    let sandbox = Sandbox::repository(&[("f", "1\n")]);
    sandbox.sh("echo 2 > f; git add f");
    sandbox.step("git reset -q --hard");
    sandbox.sh("GIT_DIR=/nonexistent GIT_INDEX_FILE=../other GIT_OBJECT_DIRECTORY=/nonexistent backtrail undo --confirm");
    assert_eq!(sandbox.sh("git status --short; test ! -e ../other"), "M  f\n");
}
