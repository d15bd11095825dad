//! A fork is the checkpoint in a new place, with nothing else.

use serde_json::json;

use crate::runs::{CONTROL, host};
use crate::support::{Ran, Sandbox, strings};

#[test]
fn a_fork_has_the_checkpoints_commit_files_and_index_and_the_source_stays() {
    let sandbox =
        Sandbox::repository(&[("a", "1\n"), ("same-size", "1\n"), ("d/b", "1\n"), (".gitignore", "*.log\n")]);
    sandbox.sh("echo 2 > a; git add a; echo 3 > a; echo 2 > same-size; echo x > new; echo x > run.log; mkdir -m 700 empty; ln -s a link");
    let (checkpoint, files, state) = (sandbox.capture(), sandbox.picture(), sandbox.git_state());
    sandbox.sh("echo 4 > a; echo 1 > same-size; git commit -qam later; echo A=1 > .env");
    let cursor = sandbox.capture();
    sandbox.write("unsaved", "");
    let source = (sandbox.picture(), sandbox.git_state());

    let line = format!(
        "fork {checkpoint} --workspace-root ../fork --branch try/it --workspace-name Try --goal 'go on' --operation-key k --confirm"
    );
    let forked = sandbox.json(&line);
    let fork = sandbox.at("fork");
    assert_eq!(
        (fork.picture(), fork.git_state()),
        (files, state.replace("branch.head main", "branch.head try/it"))
    );
    assert_eq!((&forked["workspace"]["name"], &forked["run"]["goal"]), (&json!("Try"), &json!("go on")));
    assert_eq!((sandbox.picture(), sandbox.git_state()), source);
    let timeline = sandbox.json("timeline");
    assert_eq!(
        (&timeline["current"]["current_checkpoint_id"], &timeline["transactions"][0]["kind"]),
        (&json!(cursor), &json!("fork"))
    );
    assert!(!timeline.to_string().contains(fork.root.to_str().unwrap()));

    let replayed = sandbox.json(&line);
    assert_eq!((&replayed["replayed"], &replayed["run"]), (&json!(true), &forked["run"]));
    assert_eq!(fork.capture(), forked["checkpoint"]["id"]);
    fork.step("git reset -q --hard");
    fork.undo();
    assert_eq!(fork.read("a"), "3\n");
    sandbox.refused("undo --confirm", "FAILED_PRECONDITION");
    sandbox.sh("git worktree remove --force ../fork");
}

#[test]
fn a_forks_index_vouches_only_for_files_that_git_knew_to_be_clean() {
    let sandbox = Sandbox::with(&[("clean", "1\n"), ("d/dirty", "1\n")]);
    sandbox.sh(
        "touch -t 202001010000 clean d/dirty; git init -q; git add -A; git commit -qm base; echo 2 > d/dirty",
    );
    crate::support::settle();
    sandbox.capture();
    sandbox.ok("fork @ --workspace-root ../fork --branch b --confirm");
    assert_eq!(
        sandbox.at("fork").sh("git diff-files --name-only; git status --short"),
        "d/dirty\n M d/dirty\n"
    );
}

#[test]
fn a_fork_takes_over_the_stat_cache_only_where_the_source_has_not_moved_on() {
    let sandbox =
        Sandbox::repository(&[("same/f", "1\n"), ("edited/f", "1\n"), ("x/f", "x\n"), ("y/f", "y\n")]);
    let (checkpoint, files) = (sandbox.capture(), sandbox.picture());
    sandbox.sh("echo 2 > edited/f; mv x z; mv y x; mv z y; chmod 700 .");
    crate::support::settle();
    sandbox.capture();
    let forked = sandbox.json(&format!("fork {checkpoint} --workspace-root ../fork --branch b --confirm"));

    let fork = sandbox.at("fork");
    assert_eq!(fork.mode("."), 0o700);
    assert_eq!((fork.picture(), json!(fork.capture())), (files, forked["checkpoint"]["id"].clone()));
    fork.sh("cp -p same/f ../stamp; echo 3 > same/f; touch -r ../stamp same/f");
    fork.capture();
    for (path, content) in [("same/f", "3\n"), ("edited/f", "1\n"), ("x/f", "x\n")] {
        assert_eq!(fork.ok(&format!("cat @ {path}")).stdout, content);
    }
}

#[test]
fn bad_destinations_and_branches_are_refused_with_nothing_made() {
    let sandbox = Sandbox::repository(&[("f", "1")]);
    sandbox.capture();
    sandbox.sh("mkdir ../taken; ln -s taken ../link; ln -s nowhere ../dangling; git branch held/below");
    let cases = [
        ("../taken --branch b", "CONFLICT"),
        ("../dangling --branch b", "CONFLICT"),
        ("../missing/fork --branch b", "INVALID_ARGUMENT"),
        ("../link/fork --branch b", "INVALID_ARGUMENT"),
        ("inside --branch b", "INVALID_ARGUMENT"),
        ("../fork", "INVALID_ARGUMENT"),
        ("../fork --branch main", "CONFLICT"),
        ("../fork --branch 'a b'", "INVALID_ARGUMENT"),
        ("../fork --branch --detach", "INVALID_ARGUMENT"),
        ("../fork --branch '@{-1}'", "INVALID_ARGUMENT"),
        ("../fork --branch HEAD", "INVALID_ARGUMENT"),
        ("../fork --branch held", "FAILED_PRECONDITION"),
        ("../fork --branch b --expected-current 0123456789abcdef", "CONFLICT"),
    ];
    for (options, code) in cases {
        sandbox.refused(&format!("fork @ --confirm --workspace-root {options}"), code);
    }
    sandbox.refused("fork @ --workspace-root ../fork --branch b", "INVALID_ARGUMENT");
    assert_eq!(
        sandbox
            .sh("test ! -e ../fork; git branch | wc -l | tr -d ' '; git worktree list | wc -l | tr -d ' '"),
        "2\n1\n"
    );
}

#[test]
fn git_gets_literal_arguments_and_none_of_our_variables_and_runs_no_hook() {
    let sandbox = Sandbox::repository(&[("f", "1")]);
    sandbox.capture();
    sandbox.sh("cd .git/hooks; for h in post-checkout reference-transaction; do printf '#!/bin/sh\\ntouch %s/ran' \"$HOME\" > $h; chmod +x $h; done");
    let mut fork = sandbox
        .backtrail("fork @ --workspace-root '../-f $(touch x); y' --branch '$(touch${IFS}x);y' --confirm");
    Ran::of(fork.env("GIT_DIR", "/nonexistent").env("GIT_INDEX_FILE", sandbox.outside("other"))).ok();
    assert_eq!(
        sandbox.at("-f $(touch x); y").sh("git branch --show-current; git status --short; ls"),
        "$(touch${IFS}x);y\nf\n"
    );
    assert!(["work/x", "other", "home/ran"].iter().all(|path| !sandbox.outside(path).exists()));
}

#[test]
fn a_plain_folder_forks_without_a_branch() {
    let sandbox = Sandbox::with(&[("f", "1"), (".env", "A=1")]);
    sandbox.capture();
    sandbox.refused("fork @ --workspace-root ../fork --branch b --confirm", "INVALID_ARGUMENT");
    assert_eq!(
        strings(&sandbox.json("fork @ --workspace-root ../fork --confirm")["left_out"], "path"),
        [".env"]
    );
    assert_eq!(
        (sandbox.at("fork").sh("ls -A").as_str(), sandbox.at("fork").store()),
        ("f\n", sandbox.store())
    );
}

#[test]
fn a_fork_needs_the_commit_and_what_was_staged() {
    let sandbox = Sandbox::repository(&[("f", "1\n")]);
    sandbox.sh("echo staged > f; git add f");
    let checkpoint = sandbox.capture();
    sandbox.sh("git reset -q --hard; git gc -q --prune=now");
    sandbox.refused(
        &format!("fork {checkpoint} --workspace-root ../fork --branch b --confirm"),
        "FAILED_PRECONDITION",
    );
}

#[test]
fn a_hosts_fork_passes_the_gate_and_inherits_no_authority() {
    let sandbox = Sandbox::repository(&[("f", "1")]);
    let foreign = sandbox.capture();
    let run = host(&sandbox, "--permission auto");
    sandbox.ok(&format!("--run {run} capture --capability-generation 9"));
    let fork = |name: &str, flags: &str| {
        format!("--run {run} fork {name} --workspace-root ../fork --branch b {flags}")
    };
    sandbox.refused(&fork("@", CONTROL), "FAILED_PRECONDITION");
    sandbox.ok(&format!("run pause {run}"));
    sandbox.refused(&fork("@", "--confirm"), "POLICY_DENIED");
    sandbox.refused(&fork(&foreign, CONTROL), "FAILED_PRECONDITION");

    let forked = sandbox.json(&fork("@", CONTROL));
    let new = &forked["run"];
    assert_eq!(
        json!([new["state"], new["permission"], new["lease"], forked["checkpoint"]["capability_generation"]]),
        json!(["created", "read_only", null, null])
    );
    assert_eq!(
        sandbox.json(&format!("--run {} status", new["id"].as_str().unwrap()))["root"],
        forked["workspace"]["root"]
    );
}

#[test]
fn removing_a_fork_by_its_path_keeps_the_rest_of_the_project() {
    let sandbox = Sandbox::repository(&[("a", "1")]);
    sandbox.ok("capture --title precious");
    sandbox.ok("fork @ --workspace-root ../fork --branch fork --confirm");
    sandbox.sh("git worktree remove ../fork");
    sandbox.ok("projects remove ../fork --confirm");
    sandbox.ok("projects").never_says("missing");
    sandbox.ok("prune --older-than 0s --confirm");
    sandbox.ok("cat precious a");
    sandbox.ok("verify");
}

#[test]
fn edits_that_no_capture_has_seen_do_not_reach_a_fork() {
    let sandbox = Sandbox::repository(&[("d/edited", "1\n"), ("d/same", "2\n"), ("e/swapped", "3\n")]);
    crate::support::settle();
    let (checkpoint, files) = (sandbox.capture(), sandbox.picture());
    sandbox.sh("echo 4 > d/edited; touch -r d/same d/edited; mv e old; cp -a d e; mv e/same e/swapped");
    sandbox.ok(&format!("fork {checkpoint} --workspace-root ../fork --branch b --confirm"));
    assert_eq!(sandbox.at("fork").picture(), files);
}

#[test]
fn an_export_or_fresh_draft_of_a_private_folder_is_private() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    sandbox.sh("chmod 700 .");
    sandbox.ok(&format!("export {} ../new/export", sandbox.capture()));
    assert_eq!([sandbox.at("new/export").mode("."), sandbox.draft("empty --fresh").mode(".")], [0o700; 2]);
}
