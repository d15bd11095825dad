//! Which folder is the workspace, and where its store lies.

use crate::bad_input::mentions;
use crate::support::{Ran, Sandbox, strings};

fn root_of(sandbox: &Sandbox) -> String {
    sandbox.json("status")["root"].as_str().unwrap().to_owned()
}

#[test]
fn the_root_is_the_nearest_protected_folder_else_the_git_top_level() {
    let sandbox = Sandbox::repository(&[("src/deep/f", "1")]);
    let deep = sandbox.at("work/src/deep");
    assert_eq!(deep.json("status")["protected"], false);
    assert!(!sandbox.outside("store").exists(), "looking made a store");
    mentions(&deep.refused("timeline", "FAILED_PRECONDITION"), "no checkpoints", "backtrail init");
    deep.ok("init");
    deep.sh("git init -q");
    assert_eq!(root_of(&deep), sandbox.root.to_str().unwrap());
    deep.ok("--root . init");
    assert_eq!(root_of(&deep), deep.root.to_str().unwrap());
    assert_eq!(sandbox.at("home").json("-C ../work/src status")["root"], sandbox.root.to_str().unwrap());
}

#[test]
fn the_home_folder_is_refused_unless_named_and_the_store_is_never_captured() {
    let home = Sandbox::new().at("home");
    let run = |line| Ran::of(home.backtrail(line).env_remove("BACKTRAIL_HOME"));
    run("init").exits(2).says("home folder").says("--root");
    run("-C / capture").exits(2).says("--root /");
    run("--root . init").ok().says("Backtrail's own store");
    run("ls @").ok().says(".gitconfig").never_says("store.sqlite");
}

#[test]
fn a_store_inside_the_workspace_is_refused() {
    let sandbox = Sandbox::new();
    Ran::of(sandbox.backtrail("init").env("BACKTRAIL_HOME", sandbox.path(".store")))
        .exits(2)
        .says("BACKTRAIL_HOME");
    assert!(!sandbox.exists(".store"));
}

#[test]
fn only_the_user_can_enter_the_store() {
    let sandbox = Sandbox::new();
    sandbox.sh("umask 000; backtrail init");
    assert_eq!(
        [sandbox.outside("store"), sandbox.store()].map(|folder| sandbox.mode(folder.to_str().unwrap())),
        [0o700; 2]
    );
}

#[test]
fn a_moved_folder_keeps_its_history_and_its_old_place_starts_afresh() {
    let sandbox = Sandbox::repository(&[("f", "1\n")]);
    sandbox.step("echo 2 > f; git add f");
    sandbox.sh("mv ../work ../moved; mkdir ../work");
    let moved = sandbox.at("moved");
    moved.undo();
    assert_eq!(moved.sh("cat f; git status --short"), "1\n");
    assert_eq!(sandbox.json("status")["protected"], false);
}

#[test]
fn a_deleted_root_comes_back_with_files_only() {
    let sandbox = Sandbox::with(&[("d/f", "1")]);
    let (checkpoint, before) = (sandbox.capture(), sandbox.picture());
    crate::support::settle();
    sandbox.sh("rm -rf ../work; mkdir \"$PWD\"");
    assert_eq!(
        strings(&sandbox.refused(&format!("rewind {checkpoint} --confirm"), "CONFLICT")["conflicts"], "kind"),
        ["root_drift"]
    );
    sandbox.ok(&format!("rewind {checkpoint} --files-only --confirm"));
    assert_eq!(sandbox.picture(), before);
}

#[test]
fn a_linked_worktree_shares_the_store_but_not_the_history() {
    let sandbox = Sandbox::repository(&[("f", "1\n"), (".gitignore", "trees/\n")]);
    sandbox.step("echo main > f");
    sandbox.sh("git worktree add -q trees/side");
    let side = sandbox.at("work/trees/side");
    side.step("echo side > f; git add f");
    assert_eq!(side.store(), sandbox.store());
    side.undo();
    assert_eq!((side.sh("git status --short").as_str(), sandbox.read("f").as_str()), ("", "main\n"));
    side.refused("undo --confirm", "FAILED_PRECONDITION");
    sandbox.ok("status").says("another worktree");
}

#[test]
fn processes_that_start_together_make_one_project() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    let ids: Vec<_> = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(|| sandbox.capture())).map(|thread| thread.join().unwrap()).into()
    });
    assert!(ids.iter().all(|id| *id == ids[0]), "{ids:?}");
    assert_eq!(sandbox.sh("ls ../store/projects").lines().count(), 1);
}
