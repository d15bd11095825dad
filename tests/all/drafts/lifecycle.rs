//! Making, naming, parking and finishing drafts.

use std::fs;

use crate::support::{Sandbox, noise, strings};

fn trunk() -> Sandbox {
    Sandbox::repository(&[("f", "1\n")])
}

#[test]
fn bad_requests_leave_nothing_behind() {
    let trunk = trunk();
    trunk.draft("Taken");
    for label in ["''", "../up", "a/b", "'a\nb'", "-- -x", ".", "w7", &"x".repeat(65)] {
        trunk.refused(&format!("draft new {label}"), "INVALID_ARGUMENT");
    }
    trunk.refused("draft new taken", "CONFLICT");
    trunk.refused("draft new x --from nobody", "NOT_FOUND");
    trunk.refused("draft new x --backend nobody", "NOT_FOUND");
    trunk.refused("draft new x --clean --fresh", "INVALID_ARGUMENT");
    trunk.refused("draft apply nobody --confirm", "NOT_FOUND");
    trunk.refused("draft abandon", "INVALID_ARGUMENT");
    assert_eq!((trunk.drafts().len(), trunk.draft_folders().len()), (1, 1));

    for script in ["true", "git init -q"] {
        let uncommitted = Sandbox::with(&[("f", "1")]);
        uncommitted.sh(script);
        uncommitted.refused("draft new x --clean", "FAILED_PRECONDITION");
        assert!(uncommitted.drafts().is_empty());
    }
}

#[test]
fn the_list_puts_the_last_focused_first_and_the_finished_last() {
    let trunk = trunk();
    ["a", "b", "c", "'试 验'"].iter().for_each(|label| drop(trunk.draft(label)));
    trunk.ok("draft abandon c --reason 'too slow'");
    trunk.ok("draft resume A");
    trunk.ok("draft label b better");
    trunk.refused("draft label better a", "CONFLICT");
    assert_eq!(trunk.drafts(), ["a active", "试 验 active", "better active", "c abandoned"]);
    trunk.ok("draft list --finished").says("too slow").never_says("better");
    assert_eq!(trunk.ok("draft path").stdout, trunk.ok("draft path a").stdout);
    assert_eq!(trunk.json("draft label better")["draft"]["label"], "w3");
    let drafts = trunk.json("draft list --active")["drafts"].take();
    assert_eq!(
        drafts
            .as_array()
            .unwrap()
            .iter()
            .map(|draft| draft["port"].as_u64())
            .collect::<std::collections::BTreeSet<_>>()
            .len(),
        3
    );

    trunk.draft("c");
    trunk.refused("draft resume w4", "FAILED_PRECONDITION");
    assert_eq!(trunk.json("draft resume w4 --reopen")["draft"]["label"], "c-w4");
}

#[test]
fn projects_with_one_name_do_not_mix() {
    let top = Sandbox::new();
    let [first, second] = ["a/app", "b/app"].map(|folder| top.at(folder));
    first.write("f", "first");
    second.write("f", "second");
    first.draft("x").write("new", "1");
    assert_eq!(second.draft("x").read("f"), "second");
    second.apply("x");
    assert_eq!((second.exists("new"), first.drafts()), (false, vec!["x active".into()]));
}

#[test]
fn generated_trees_come_when_asked_for() {
    let trunk = Sandbox::repository(&[(".gitignore", "node_modules\ntarget\n")]);
    trunk.sh("mkdir -p node_modules/x web/node_modules target/debug; touch node_modules/x/f web/node_modules/f target/debug/f");
    let has = |draft: Sandbox| {
        ["node_modules/x/f", "web/node_modules/f", "target/debug/f"].map(|path| draft.exists(path))
    };
    trunk.ok("draft new none --backend copy").says("web/node_modules").says("--with-generated");
    assert_eq!(strings(&trunk.json("draft status none")["draft"]["left_out"], "path").len(), 3);
    assert_eq!(has(trunk.draft("all --with-generated")), [true; 3]);
    assert_eq!(has(trunk.draft("child --from all")), [true; 3]);
    trunk.write(".worktreeinclude", "\u{feff}target/debug/**\r\n\r\n/web\r\n");
    assert_eq!(has(trunk.draft("some --backend copy")), [false, true, true]);
}

#[test]
fn a_vanished_draft_is_never_read_as_deletions() {
    for script in ["rm -rf \"$PWD\"", "rm -rf \"$PWD\"; mkdir \"$PWD\"", "rm -rf .git ./*", "rm ./*"] {
        let trunk = trunk();
        let draft = trunk.draft("one");
        draft.step("echo 2 > new");
        let saved = draft.picture();
        draft.sh(script);
        trunk.refused("draft apply one --confirm", "FAILED_PRECONDITION");
        if script.contains("PWD") {
            trunk.ok("draft list").says("vanished");
            trunk.refused("draft path one", "FAILED_PRECONDITION");
            trunk.refused("draft sync one --confirm", "FAILED_PRECONDITION");
            assert_eq!(strings(&trunk.json("draft status one")["changes"], "path"), ["new"]);
            trunk.ok("draft resume one");
            assert_eq!((draft.picture(), draft.sh("git status --short")), (saved, "?? new\n".into()));
            draft.undo();
            assert!(!draft.exists("new"));
        }
        trunk.ok("draft abandon one");
    }
}

#[test]
fn abandoning_keeps_files_commits_and_stashes() {
    let trunk = trunk();
    let draft = trunk.draft("one");
    draft.sh(
        "echo 2 > f; git commit -qam mine; echo 3 > f; git stash -q; echo 4 > f; git stash -q; echo 5 > f",
    );
    trunk.sh("git commit -q --allow-empty -m later");
    let bundle = trunk.json("draft abandon one")["draft"]["bundles"][0].take();
    trunk.clear_drafts();
    assert!(trunk.draft_folders().is_empty());
    trunk.ok("draft diff one").says("+5");
    trunk.sh(&format!("git fetch -q {bundle} '+refs/*:refs/kept/*'"));
    assert_eq!(
        trunk.sh("for ref in heads/main backtrail/stash/0000 stash; do git show refs/kept/$ref:f; done"),
        "2\n3\n4\n"
    );

    trunk.draft("plain").write("f", "6\n");
    assert_eq!(trunk.json("draft abandon plain")["draft"]["bundles"], serde_json::json!([]));
}

#[test]
fn a_folder_with_unstored_work_stays_unless_forced() {
    let trunk = Sandbox::repository(&[("f", "1\n"), (".gitignore", "data\n")]);
    trunk.ok("config set max_file_size 1MiB");
    trunk.write("old-large", noise(1, 2 << 20));
    (0..1100).for_each(|number| trunk.write(format!("data/deep/{number}"), "1"));
    for (label, script) in [
        ("large", "cat old-large > new-large"),
        ("secret", "echo K=1 > .env"),
        ("deep", "echo 2 > data/deep/7"),
    ] {
        let draft = trunk.draft(label);
        draft.sh(script);
        trunk.ok(&format!("draft abandon {label}")).says("is kept");
        trunk.clear_drafts();
        assert!(draft.exists("f"));
        trunk.refused(&format!("projects remove {:?} --confirm", trunk.root), "FAILED_PRECONDITION");
        trunk.ok(&format!("draft abandon {label} --force"));
    }
    trunk.draft("untouched");
    trunk.ok("draft abandon untouched").never_says("is kept");
    trunk.clear_drafts();
    assert!(trunk.draft_folders().is_empty());
}

#[test]
fn work_that_arrives_after_the_apply_opens_the_draft_again() {
    use backtrail_core::{Restore, Target};
    let trunk = trunk();
    let draft = trunk.draft("one");
    let mut late = fs::File::create(draft.path("late")).unwrap();
    trunk
        .open()
        .restore(&Restore::new(Target::Apply { draft: "one".into(), discard_unsaved: false }))
        .unwrap();
    std::io::Write::write_all(&mut late, b"more").unwrap();
    trunk.clear_drafts();
    assert_eq!((trunk.drafts(), draft.read("late")), (vec!["one active".into()], "more".into()));
}

#[test]
fn a_lineage_is_abandoned_only_on_request() {
    let trunk = trunk();
    ["a", "b --from a", "c --from b", "d --from b"].iter().for_each(|arguments| drop(trunk.draft(arguments)));
    trunk.ok("draft abandon d");
    trunk.ok("draft abandon c --lineage");
    assert_eq!(trunk.drafts(), ["a abandoned", "b abandoned", "c abandoned", "d abandoned"]);
}

#[test]
fn a_draft_has_one_run_at_a_time() {
    let trunk = trunk();
    let [first, second] =
        [(); 2].map(|()| trunk.json("run create")["run"]["id"].as_str().unwrap().to_owned());
    let place_of =
        |run: &str| trunk.json(&format!("--run {run} status"))["root"].as_str().unwrap().to_owned();
    let draft = trunk.draft(&format!("one --run {first}"));
    assert_eq!(place_of(&first), draft.root.to_str().unwrap());
    trunk.refused(&format!("draft resume one --run {second}"), "CONFLICT");
    trunk.refused(&format!("draft new two --run {first}"), "FAILED_PRECONDITION");
    trunk.refused(&format!("run set {first} --workspace-root ."), "FAILED_PRECONDITION");
    trunk.refused("draft new two --run r1", "FAILED_PRECONDITION");

    assert_eq!(trunk.json(&format!("draft stash --run {first}"))["draft"]["run_id"], serde_json::Value::Null);
    assert_eq!(place_of(&first), trunk.root.to_str().unwrap());
    trunk.sh("git worktree add -q ../linked");
    trunk.ok(&format!("run set {first} --workspace-root ../linked"));
    trunk.refused(&format!("draft resume one --run {first}"), "NOT_FOUND");
    trunk.ok(&format!("draft resume one --run {second}"));

    draft.write("f", "2\n");
    trunk.ok(&format!("run start {second}"));
    let apply = format!("draft apply --run {second} --confirm");
    trunk.refused(&apply, "FAILED_PRECONDITION");
    trunk.ok(&format!("run pause {second}"));
    trunk.refused(&apply, "POLICY_DENIED");
    trunk.ok(&format!("{apply} --enable-permission-control"));
    assert_eq!((place_of(&second), trunk.read("f")), (trunk.root.to_str().unwrap().into(), "2\n".into()));
}

#[test]
fn removing_a_run_releases_its_drafts() {
    let trunk = trunk();
    let run = trunk.json("run create")["run"]["id"].as_str().unwrap().to_owned();
    trunk.draft(&format!("parent --run {run}"));
    trunk.draft(&format!("child --from parent --run {run}"));
    let own = trunk.json("draft new own")["draft"]["run_id"].take();
    trunk.ok(&format!("run remove {run}"));
    trunk.ok(&format!("run remove {own}"));
    trunk.clear_drafts();
    assert_eq!(trunk.drafts(), ["own abandoned", "parent abandoned", "child abandoned"]);
    assert_eq!(
        (strings(&trunk.json("run list")["runs"], "id"), trunk.draft_folders()),
        (vec!["r1"], Vec::new())
    );
}

#[test]
fn hooks_and_undo_work_inside_a_draft() {
    let trunk = trunk();
    let draft = trunk.draft("one");
    let session = draft.session("claude", "s");
    session.turn("first", &["echo 2 > f"]);
    session.turn("second", &["echo 3 > f"]);
    draft.ok("status").says("Draft");
    draft.undo();
    session.before("sleep");
    trunk.refused("draft apply one --confirm", "FAILED_PRECONDITION");
    trunk.refused("draft abandon one", "FAILED_PRECONDITION");
    session.stop();
    trunk.ok("timeline").never_says("second");
    trunk.apply("one");
    assert_eq!(trunk.read("f"), "2\n");
}

#[test]
fn the_place_and_the_set_up_command_are_settings() {
    let trunk = trunk();
    trunk.refused("config set drafts.folder relative", "INVALID_ARGUMENT");
    trunk.ok(&format!("config set drafts.folder {:?}", trunk.path("inside")));
    trunk.refused("draft new one", "INVALID_ARGUMENT");
    trunk.ok("config set drafts.folder '~/my drafts'");
    trunk.ok("config set drafts.setup 'echo $PORT > port; echo set up'");
    let made = trunk.json("draft new one")["draft"].take();
    let draft = trunk.at(made["root"].as_str().unwrap());
    assert!(draft.root.starts_with(trunk.outside("home/my drafts")) && !trunk.exists("port"));
    assert_eq!(draft.read("port").trim(), made["port"].to_string());

    trunk.ok("config set drafts.setup 'exit 3'");
    trunk.ok("draft new two").says("set-up command `exit 3` failed");
}

#[test]
fn a_finished_drafts_history_expires_and_an_open_ones_stays() {
    let trunk = trunk();
    trunk.draft("open").write("f", "2\n");
    trunk.draft("done").write("large", noise(1, 500_000));
    trunk.ok("draft abandon done");
    trunk.clear_drafts();
    trunk.sh("echo 3 > other");
    (0..2).for_each(|_| drop(trunk.ok("prune --older-than 0s --confirm")));
    assert!(trunk.json("timeline")["storage_usage"]["blob_bytes"].as_u64().unwrap() < 100_000);
    assert_eq!(trunk.drafts(), ["open active"]);
    trunk.ok("verify");
    trunk.apply("open");
    assert_eq!(trunk.read("f"), "2\n");
}

#[test]
fn links_to_trunk_and_unreadable_files_are_told_of() {
    let trunk = Sandbox::with(&[("f", "1"), ("closed/f", "2")]).for_ordinary_user();
    trunk.sh("ln -s \"$PWD/f\" absolute; ln -s /etc elsewhere; chmod 0 closed; mkfifo pipe");
    trunk
        .ok("draft new one")
        .says("the link absolute points at trunk")
        .says("closed")
        .says("pipe")
        .never_says("elsewhere");
    assert_eq!(trunk.apply("one")["preview"]["changes"], serde_json::json!([]));
}

#[test]
fn unstored_work_that_was_moved_in_or_inherited_keeps_the_folder() {
    let trunk = Sandbox::repository(&[(".gitignore", ".env\n"), (".env", "K=1")]);
    trunk.at("data").write(".env", "older than the draft");
    trunk.draft("moved").sh(&format!("mv {:?} .", trunk.outside("data")));
    trunk.ok("draft apply moved --confirm").says("stored nowhere else: data/.env;");
    trunk.draft("parent").write(".env", "K=22");
    trunk.draft("child --from parent");
    trunk.ok("draft abandon parent --force");
    trunk.ok("draft apply child --confirm").says("stored nowhere else: .env;");
}

#[test]
fn a_folder_from_a_backup_can_be_taken_for_the_draft() {
    let trunk = trunk();
    trunk
        .draft("one")
        .sh("echo 2 > f; cp -Rp . ../backup; folder=$PWD; cd ..; rm -rf \"$folder\"; mv backup \"$folder\"");
    trunk.refused("draft resume one", "CONFLICT");
    trunk.ok("draft resume one --reopen");
    trunk.apply("one");
    assert_eq!(trunk.read("f"), "2\n");
}

#[test]
fn links_and_urls_in_trunks_git_do_not_lead_back() {
    let trunk = trunk();
    trunk.sh("mv .git/refs/heads ../heads; ln -s \"$PWD/../heads\" .git/refs/heads; git remote add origin \"ssh://host.invalid$PWD\"");
    let (before, draft) = (trunk.sh("git rev-parse HEAD; git remote -v"), trunk.draft("one"));
    assert_eq!(draft.sh("git rev-parse HEAD; git remote -v"), before);
    let dropped = draft.sh("git commit -q --allow-empty -m a; git switch -q --detach; git commit -q --allow-empty -m b; git rev-parse HEAD; git switch -q main");
    assert_eq!(trunk.sh("git rev-parse HEAD; git remote -v"), before);
    let bundle = trunk.json("draft abandon one")["draft"]["bundles"][0].take();
    assert!(trunk.sh(&format!("git bundle list-heads {bundle}")).contains(dropped.trim()));
}
