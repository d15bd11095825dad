//! What `undo` and `redo` choose, and what they keep.

use crate::support::{Sandbox, numbered, strings};

#[test]
fn undo_goes_back_to_any_depth_and_redo_comes_forward() {
    let sandbox = Sandbox::with(&[("f", "0\n")]);
    (1..=3).for_each(|version| drop(sandbox.step(&format!("echo {version} > f"))));
    let walk = ["undo", "undo", "undo", "redo", "redo", "undo", "redo", "redo"].map(|command| {
        sandbox.ok(&format!("{command} --confirm"));
        sandbox.read("f")
    });
    assert_eq!(walk.concat(), "2\n1\n0\n1\n2\n1\n2\n3\n");
    sandbox.refused("redo --confirm", "FAILED_PRECONDITION");
}

#[test]
fn a_new_step_ends_redo() {
    let sandbox = Sandbox::new();
    sandbox.step("touch a");
    sandbox.undo();
    sandbox.step("touch b");
    sandbox.refused("redo --confirm", "FAILED_PRECONDITION");
    sandbox.undo();
    sandbox.refused("undo --confirm", "FAILED_PRECONDITION");
}

#[test]
fn changes_outside_steps_are_left_and_the_rewind_is_named() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    let checkpoint = sandbox.capture();
    sandbox.write("f", "2");
    let error = sandbox.refused("undo --confirm", "FAILED_PRECONDITION");
    assert!(
        error["hint"].as_str().unwrap().contains(&format!("backtrail rewind {}", &checkpoint[..8])),
        "{error}"
    );

    sandbox.step("touch g");
    sandbox.write("f", "3");
    sandbox.ok("undo --confirm").says("f: changed outside any step").says("backtrail rewind");
    assert_eq!(sandbox.read("f"), "3");
}

#[test]
fn a_conflict_shows_its_lines_and_can_be_skipped() {
    let sandbox = Sandbox::with(&[("a", "1\nold\n3\n"), ("b", "old\n")]);
    sandbox.step("printf '1\\nagent\\n3\\n' > a; echo agent > b");
    sandbox.write("a", "1\nmine\n3\n");
    let cursor = sandbox.json("timeline")["current"].take();
    sandbox
        .run("undo --confirm")
        .exits(4)
        .says("at line 2")
        .says("| mine")
        .says("| old")
        .says("--skip-conflicts")
        .says("--force");
    assert_eq!(sandbox.json("timeline")["current"], cursor);

    let result = sandbox.json("undo --skip-conflicts --confirm");
    assert_eq!(strings(&result["preview"]["conflicts"], "kind"), ["external_change"]);
    assert_eq!(sandbox.sh("cat a b"), "1\nmine\n3\nold\n");
}

#[test]
fn force_overwrites_only_the_clashing_lines() {
    let sandbox = Sandbox::with(&[("a", &numbered(9))]);
    sandbox.step("sed s/2/agent/ a > t; mv t a");
    sandbox.write("a", sandbox.read("a").replace("agent", "clash").replace('8', "mine"));
    sandbox.ok("undo --force --confirm");
    assert_eq!(sandbox.read("a"), numbered(9).replace('8', "mine"));
}

#[test]
fn force_never_overwrites_what_is_not_stored() {
    let sandbox = Sandbox::with(&[("data", "small"), ("other", "1")]);
    sandbox.ok("config set max_file_size 100B");
    sandbox.step("head -c 200 /dev/zero > data; echo 2 > other");
    let error = sandbox.refused("undo --force --confirm", "CONFLICT");
    assert_eq!(strings(&error["conflicts"], "kind"), ["unrecoverable"]);
    sandbox.sh("mv data ../data");
    sandbox.undo();
    assert_eq!(sandbox.sh("cat data other"), "small1");
}

#[test]
fn an_edit_follows_a_file_that_either_side_renamed() {
    let sandbox = Sandbox::with(&[("a", &numbered(5)), ("x", &numbered(6))]);
    sandbox.step("mv a b; echo agent >> x");
    sandbox.sh("echo mine >> b; mv x y");
    sandbox.undo();
    assert_eq!(sandbox.sh("echo *"), "a y\n");
    assert_eq!((sandbox.read("a"), sandbox.read("y")), (numbered(5) + "mine\n", numbered(6)));
}

#[test]
fn a_later_chmod_and_a_later_file_in_a_new_folder_are_kept() {
    let sandbox = Sandbox::with(&[("run", "old\n")]);
    sandbox.step("echo new > run; mkdir made; touch made/agent");
    sandbox.sh("chmod 750 run; touch made/mine");
    sandbox.undo();
    assert_eq!((sandbox.read("run").as_str(), sandbox.mode("run")), ("old\n", 0o750));
    assert_eq!(sandbox.sh("ls made"), "mine\n");
}

#[test]
fn a_file_deleted_or_redirected_since_is_a_conflict() {
    let sandbox = Sandbox::with(&[("gone", "1"), ("sub/f", "1"), ("binary", "\0one")]);
    sandbox.step("echo 2 > gone; echo 2 > sub/f; printf '\\0two' > binary");
    sandbox.sh("rm gone; mv sub ../sub; ln -s ../sub sub; printf '\\0three' > binary");
    let error = sandbox.refused("undo --confirm", "CONFLICT");
    assert_eq!(
        strings(&error["conflicts"], "kind"),
        ["external_change", "external_change", "redirected_path"]
    );
}

#[test]
fn undo_of_some_paths_leaves_the_rest_for_the_next() {
    let sandbox = Sandbox::with(&[("a", "0\n"), ("b", "0\n")]);
    sandbox.step("echo 1 > a");
    sandbox.step("echo 2 > a; echo 2 > b");
    sandbox.ok("undo --confirm -- a");
    assert_eq!(sandbox.sh("cat a b"), "1\n2\n");
    sandbox.ok("undo --confirm -- a");
    assert_eq!(sandbox.sh("cat a b"), "0\n2\n");
    sandbox.undo();
    assert_eq!(sandbox.sh("cat a b"), "0\n0\n");
}

#[test]
fn ignored_files_need_naming_or_all() {
    let sandbox = Sandbox::repository(&[(".gitignore", "*.db\n"), ("f", "0")]);
    sandbox.sh("echo 0 > app.db; echo 0 > other.db");
    let step = sandbox.step("echo 1 > f; echo 1 > app.db; echo 1 > other.db; echo 1 > new.db");
    sandbox.ok("undo --confirm").says("app.db: ignored by Git").says(&format!("undo {step} --all"));
    assert_eq!(sandbox.sh("cat app.db other.db new.db"), "1\n1\n1\n");
    sandbox.ok(&format!("undo {step} --confirm -- app.db"));
    assert_eq!(sandbox.sh("cat app.db other.db"), "0\n1\n");
    sandbox.ok(&format!("undo {step} --all --confirm"));
    assert_eq!(sandbox.sh("echo *.db; cat other.db"), "app.db other.db\n0\n");
    sandbox.ok("redo --confirm");
    assert_eq!(sandbox.sh("cat other.db new.db"), "1\n1\n");
}

#[test]
fn what_was_staged_since_survives_an_undo_of_the_index() {
    let sandbox = Sandbox::repository(&[("a", "1\n"), ("b", "1\n"), ("c", "1\n")]);
    sandbox.sh("echo 2 > a; git add a; echo new > later; git add -N later");
    sandbox.step("git reset -q; git rm -q c");
    sandbox.sh("echo mine > b; git add b");
    sandbox.undo();
    assert_eq!(
        sandbox.sh("git status --short; git fsck 2>&1 | grep -c error || true"),
        "M  a\nM  b\n A later\n0\n"
    );
}

#[test]
fn a_path_staged_again_since_is_a_conflict_of_the_index() {
    let sandbox = Sandbox::repository(&[("a", &numbered(9))]);
    sandbox.step("sed s/2/agent/ a > t; mv t a; git add a");
    sandbox.sh("echo mine >> a; git add a");
    assert_eq!(strings(&sandbox.refused("undo --confirm", "CONFLICT")["conflicts"], "kind"), ["dirty_index"]);
    sandbox.ok("undo --skip-conflicts --confirm");
    assert_eq!(sandbox.read("a"), numbered(9) + "mine\n");
    assert!(sandbox.sh("git show :a").contains("agent"));
}

#[test]
fn a_step_that_deleted_only_unstored_things_is_not_passed_over() {
    let sandbox = Sandbox::with(&[("f", "0"), (".env", "KEY=1")]);
    sandbox.step("echo 1 > f");
    sandbox.step("rm .env");
    sandbox.ok("undo --confirm").says(".env: was not stored");
    assert_eq!(sandbox.read("f"), "1\n");
    sandbox.undo();
    assert_eq!(sandbox.read("f"), "0");
}

#[test]
fn undo_takes_a_step_and_not_a_checkpoint() {
    let sandbox = Sandbox::new();
    let checkpoint = sandbox.capture();
    let error = sandbox.refused(&format!("undo {checkpoint} --confirm"), "INVALID_ARGUMENT");
    assert!(error["hint"].as_str().unwrap().contains("backtrail rewind"));
    sandbox.refused("undo s99 --confirm", "NOT_FOUND");
}

#[test]
fn a_retry_with_the_missing_option_finishes_the_same_step() {
    let sandbox = Sandbox::repository(&[(".gitignore", "*.log\n"), ("a", "1\n"), ("x.log", "old\n")]);
    sandbox.step("touch good");
    sandbox.step("echo agent > a; echo bad > x.log; touch new");
    sandbox.write("a", "mine\n");
    sandbox.ok("undo --confirm --skip-conflicts");
    sandbox.ok("undo --confirm --force");
    assert_eq!(sandbox.read("a"), "1\n");
    sandbox.ok("undo --confirm --all");
    assert_eq!((sandbox.read("x.log").as_str(), sandbox.exists("good")), ("old\n", true));
    sandbox.ok("undo --confirm --all --force");
    assert!(!sandbox.exists("good"));
}

#[test]
fn an_ignored_file_can_be_named_after_its_step_was_undone() {
    let sandbox = Sandbox::repository(&[(".gitignore", "*.db\n"), ("src/a", "1"), ("src/x.db", "old")]);
    sandbox.step("touch first");
    sandbox.step("printf new > src/x.db; printf 2 > src/a");
    sandbox.ok("undo --confirm -- src");
    assert_eq!(
        [sandbox.read("src/a"), sandbox.read("src/x.db")],
        ["1", "new"],
        "a folder does not name what it ignores"
    );
    sandbox.undo();
    sandbox.ok("undo --confirm -- src/x.db");
    assert_eq!(sandbox.read("src/x.db"), "old");
}

#[test]
fn the_suggested_rewind_takes_back_only_the_hand_edit() {
    let sandbox = Sandbox::with(&[("a", &numbered(9)), ("my file", "kept")]);
    sandbox.step("echo bad >> a");
    sandbox.sh("rm 'my file'; perl -pi -e 's/^1$/mine/' a");
    let left = sandbox.undo()["preview"]["left_alone"].take();
    assert_eq!(strings(&left, "path"), ["my file"]);
    sandbox.sh(&left[0]["command"].as_str().unwrap().replace(" -- ", " --confirm -- "));
    assert_eq!(
        [sandbox.read("a"), sandbox.read("my file")],
        [numbered(9).replacen('1', "mine", 1), "kept".into()]
    );
}

#[test]
fn a_line_is_taken_from_between_lines_that_were_added_later() {
    let sandbox = Sandbox::with(&[("a", "1\n")]);
    let steps = ["A", "B", "C"].map(|line| sandbox.step(&format!("echo {line} >> a")));
    sandbox.ok(&format!("undo {} --confirm", steps[1]));
    assert_eq!(sandbox.read("a"), "1\nA\nC\n");
}

#[test]
fn what_was_not_stored_is_never_deleted_under_its_new_name() {
    let sandbox = Sandbox::repository(&[(".gitignore", "/data\n")]);
    sandbox.sh("echo KEY=hunter2 > .env; mkdir data; cd data; seq 1100 | xargs touch");
    crate::support::settle();
    let step = sandbox.step("mv .env notes.txt; mkdir old; mv data old/data; touch old/new");
    sandbox.ok(&format!("show {step}")).never_says("hunter2");
    sandbox.ok("undo --confirm").says("mv old/data data").says("a secret under a new name");
    assert!(sandbox.exists("notes.txt") && sandbox.exists("old/data/1100") && !sandbox.exists("old/new"));
}

#[test]
fn a_followed_rename_takes_back_its_mode_too() {
    let sandbox = Sandbox::with(&[("a", &numbered(9))]);
    let mode = sandbox.mode("a");
    sandbox.step("mv a b; chmod +x b");
    sandbox.sh("echo mine >> b");
    sandbox.undo();
    assert_eq!((sandbox.read("a"), sandbox.mode("a")), (numbered(9) + "mine\n", mode));
}

#[test]
fn no_reset_is_suggested_for_a_commit_of_the_users() {
    let sandbox = Sandbox::repository(&[]);
    sandbox.step("touch x; git stash");
    sandbox.sh("git commit -q --allow-empty -m mine");
    sandbox.ok("undo --confirm").never_says("git reset").says("stashes");
}

#[test]
fn a_title_does_not_hide_a_step() {
    let sandbox = Sandbox::new();
    let step = sandbox.step("touch a");
    sandbox.ok(&format!("capture --title {step}"));
    sandbox.ok(&format!("undo {step} --confirm"));
    assert!(!sandbox.exists("a"));
}

#[test]
fn an_undo_that_found_nothing_does_not_use_up_a_step_whose_changes_return() {
    let sandbox = Sandbox::repository(&[("a", "0\n"), ("b", "0\n")]);
    sandbox.step("echo 1 > a");
    sandbox.step("echo 1 > b");
    sandbox.sh("git stash -q -- b");
    let said = sandbox.ok("undo --confirm");
    assert!(!said.stdout.contains("outside any step"), "{}", said.stdout);
    sandbox.sh("git stash pop -q");
    sandbox.undo();
    assert_eq!([sandbox.read("a"), sandbox.read("b")], ["1\n", "0\n"]);
    sandbox.undo();
    assert_eq!(sandbox.read("a"), "0\n");
}

#[test]
fn the_reset_is_named_when_one_step_of_a_turn_edited_and_the_next_committed() {
    let sandbox = Sandbox::repository(&[("f", "0\n")]);
    sandbox.capture();
    sandbox.session("claude", "one").turn("work", &["echo 1 > f", "git commit -qam work"]);
    sandbox.ok("undo --confirm").says("git reset ");
}

#[test]
fn an_edit_between_turns_is_not_credited_to_the_agent() {
    let sandbox = Sandbox::with(&[("f", "0\n")]);
    sandbox.capture();
    sandbox.write("f", "mine\n");
    sandbox.session("claude", "one").turn("work", &["touch g"]);
    let events = sandbox.json("timeline")["events"].take();
    let outside = events.as_array().unwrap().iter().find(|event| event["kind"] == "outside").unwrap();
    assert_eq!(outside["who"], "you");
}
