//! Apply and sync.

use crate::support::{Sandbox, numbered, strings};

fn edit(sandbox: &Sandbox, line: &str, text: &str) {
    sandbox.write("text", sandbox.read("text").replace(&format!("\n{line}\n"), &format!("\n{text}\n")));
}

fn pair() -> (Sandbox, Sandbox) {
    let trunk = Sandbox::repository(&[
        ("text", &numbered(30)),
        ("other", "1\n"),
        ("binary", "\0 1"),
        (".gitignore", ".env\n*.log\n"),
    ]);
    let draft = trunk.draft("one");
    (trunk, draft)
}

fn changed(trunk: &Sandbox) -> String {
    strings(&trunk.json("draft status one")["changes"], "path").join(" ")
}

#[test]
fn apply_merges_onto_uncommitted_work_and_can_be_undone_and_redone() {
    let (trunk, draft) = pair();
    edit(&trunk, "3", "trunk");
    trunk.sh("git add text; mv other renamed");
    edit(&draft, "20", "draft");
    draft.write("other", "2\n");
    trunk.ok("draft diff one").says("+draft").never_says("+trunk");
    let before = (trunk.picture(), trunk.git_state());
    trunk.refused("draft apply one", "INVALID_ARGUMENT");
    trunk.ok("draft apply one --dry-run").says("other edits are kept");

    let applied = trunk.apply("one");
    assert_eq!([&applied["transaction"]["kind"], &applied["draft"]["state"]], ["apply", "applied"]);
    assert_eq!(trunk.sh("grep '[a-z]' text; cat renamed"), "trunk\ndraft\n2\n");
    let after = trunk.picture();
    trunk.undo();
    assert_eq!(((trunk.picture(), trunk.git_state()), trunk.drafts()), (before, vec!["one active".into()]));
    trunk.ok("redo --confirm");
    assert_eq!(trunk.picture(), after);
}

#[test]
fn a_conflict_changes_nothing_and_sync_is_the_way_out() {
    let (trunk, draft) = pair();
    edit(&trunk, "3", "trunk");
    edit(&draft, "3", "draft");
    trunk.sh("echo a > both; echo new > from-trunk");
    draft.sh("echo b > both; echo 2 > other");
    let error = trunk.refused("draft apply one --confirm", "CONFLICT");
    assert!(error["hint"].as_str().unwrap().contains("draft sync"));

    let unsynced = draft.picture();
    assert_eq!(draft.json("draft sync --confirm")["preview"]["marked"], serde_json::json!(["both", "text"]));
    assert!(draft.read("text").contains("2\n<<<<<<< draft\ndraft\n=======\ntrunk\n>>>>>>> trunk\n4\n"));
    assert_eq!(changed(&trunk), "both other text");
    let error = trunk.refused("draft apply one --confirm --overwrite", "CONFLICT");
    assert_eq!(strings(&error["conflicts"], "kind"), ["unresolved"; 2]);

    draft.undo();
    assert_eq!(draft.picture(), unsynced);
    assert_eq!(changed(&trunk), "both other text");
    trunk.refused("draft apply one --confirm", "CONFLICT");
    draft.ok("redo --confirm");
    draft.sh("grep -v -e '^[<=>]' text > t; mv t text; echo ab > both");
    trunk.apply("one");
    assert_eq!(trunk.sh("grep '[a-z]' text; cat both other from-trunk"), "draft\ntrunk\nab\n2\nnew\n");
}

#[test]
fn markers_follow_the_files_line_endings_and_stand_on_lines_of_their_own() {
    let trunk = Sandbox::with(&[("f", "a\r\nb")]);
    let draft = trunk.draft("one");
    trunk.write("f", "a\r\ntrunk");
    draft.write("f", "a\r\ndraft");
    trunk.ok("draft sync one --confirm").says("conflict markers");
    assert_eq!(draft.read("f"), "a\r\n<<<<<<< draft\r\ndraft\r\n=======\r\ntrunk\r\n>>>>>>> trunk\r\n");
    trunk.refused("draft apply one --confirm", "CONFLICT");
}

#[test]
fn what_markers_cannot_show_needs_a_side() {
    for (side, binary, has_other) in [("--ours", "\0 draft", true), ("--theirs", "\0 trunk", false)] {
        let (trunk, draft) = pair();
        trunk.sh("printf '\\0 trunk' > binary; rm other");
        draft.sh("printf '\\0 draft' > binary; echo 2 > other");
        let error = draft.refused("draft sync --confirm", "CONFLICT");
        assert_eq!(strings(&error["conflicts"], "path"), ["binary", "other"]);
        draft.ok(&format!("draft sync {side} --confirm"));
        trunk.apply("one");
        assert_eq!((&*trunk.read("binary"), trunk.exists("other")), (binary, has_other));
    }
}

#[test]
fn a_rewind_across_a_sync_takes_the_base_back_with_the_files() {
    let (trunk, draft) = pair();
    edit(&draft, "20", "draft");
    let before = draft.capture();
    trunk.sh("echo 2 > other; echo 3 > new");
    draft.ok("draft sync --confirm");
    draft.ok(&format!("rewind {before} --confirm -- new"));
    assert_eq!((changed(&trunk), draft.read("other")), ("text".into(), "2\n".into()));
    draft.rewind(&before);
    trunk.ok("prune --older-than 0s --confirm");
    trunk.ok("verify");
    trunk.apply("one");
    assert_eq!(trunk.sh("cat other new; grep draft text"), "2\n3\ndraft\n");
}

#[test]
fn named_paths_land_and_the_draft_goes_on() {
    let (trunk, draft) = pair();
    edit(&draft, "20", "first");
    draft.write("other", "2\n");
    trunk.refused("draft apply one --confirm -- missing", "NOT_FOUND");
    trunk.ok("draft apply one --confirm -- text").says("stays open");
    assert_eq!((changed(&trunk), trunk.read("other")), ("other".into(), "1\n".into()));

    edit(&draft, "first", "second");
    draft.ok(&format!("draft apply --confirm -- {:?}", draft.path("text")));
    edit(&trunk, "second", "polished");
    trunk.ok("prune --older-than 0s --confirm");
    trunk.apply("one");
    assert_eq!(trunk.sh("grep '[a-z]' text; cat other"), "polished\n2\n");
}

#[test]
fn what_was_landed_and_taken_back_lands_again() {
    for way_back in ["backtrail undo --confirm", "backtrail rewind @~1 --confirm", "git checkout text"] {
        let (trunk, draft) = pair();
        edit(&draft, "20", "draft");
        trunk.ok("draft apply one --confirm -- text");
        trunk.sh(way_back);
        edit(&trunk, "3", "trunk");
        assert_eq!(changed(&trunk), "text");
        trunk.apply("one");
        assert_eq!(trunk.sh("grep '[a-z]' text"), "trunk\ndraft\n");
    }
}

#[test]
fn conflicts_can_be_skipped_or_overwritten() {
    let (trunk, draft) = pair();
    edit(&trunk, "3", "trunk");
    edit(&draft, "3", "draft");
    draft.write("other", "2\n");
    trunk.ok("draft apply one --confirm --skip-conflicts").says("stays open");
    assert_eq!((changed(&trunk), trunk.read("other")), ("text".into(), "2\n".into()));
    let before = trunk.picture();
    trunk.ok("draft apply one --confirm --overwrite");
    assert_eq!(trunk.sh("grep '[a-z]' text"), "draft\n");
    trunk.undo();
    assert_eq!(trunk.picture(), before);
}

#[test]
fn ignored_files_and_secrets_land_only_by_name() {
    let trunk =
        Sandbox::repository(&[(".gitignore", ".env\n*.log\n"), (".env", "KEY=old\n"), ("a.log", "1\n")]);
    let draft = trunk.draft("one");
    draft.sh("echo KEY=hunter2 > .env; echo 2 > a.log; echo 3 > b.log");
    assert_eq!(strings(&trunk.json("draft status one")["left_alone"], "path"), [".env", "a.log", "b.log"]);
    trunk.ok("draft apply one --dry-run -- .env").says("would be stored");
    assert_eq!(trunk.json("protect")["patterns"], serde_json::json!([]));
    trunk.ok("draft apply one --confirm -- .env a.log").says("is stored from now on").never_says("hunter2");
    assert_eq!((trunk.sh("cat .env a.log"), trunk.exists("b.log")), ("KEY=hunter2\n2\n".into(), false));
    trunk.ok("show s1").never_says("hunter2");
    trunk.undo();
    assert_eq!(trunk.sh("cat .env a.log"), "KEY=old\n1\n");

    trunk.write(".env", "KEY=newer\n");
    trunk.refused("draft apply one --confirm -- .env", "CONFLICT");
}

#[test]
fn a_fresh_draft_and_its_children_never_delete() {
    let trunk = Sandbox::repository(&[("old", "1\n"), ("dir/old", "2\n"), ("same", "3\n"), ("moved", "4\n")]);
    trunk.sh("touch -d 1970-01-01T00:00:00Z old dir/old");
    let parent = trunk.draft("parent --fresh");
    assert!(parent.picture().is_empty());
    parent.sh("echo a > same; mkdir dir; echo b > dir/new; echo c > old");
    let child = trunk.draft("child --from parent");
    child.sh("rm old; echo d > moved");
    trunk.write("moved", "changed since\n");
    trunk.refused("draft sync child --confirm", "FAILED_PRECONDITION");
    assert_eq!(
        strings(&trunk.refused("draft apply child --confirm", "CONFLICT")["conflicts"], "path"),
        ["moved"]
    );
    child.sh("rm moved");
    trunk.apply("child");
    assert_eq!(trunk.sh("cat old dir/old same dir/new moved"), "1\n2\na\nb\nchanged since\n");

    parent.sh("rm -r dir; echo file > dir");
    trunk.refused("draft apply parent --confirm --overwrite", "CONFLICT");
}

#[test]
fn a_retry_replays_even_though_the_draft_is_finished() {
    let (trunk, draft) = pair();
    draft.write("other", "2\n");
    let line = "draft apply one --confirm --operation-key k";
    assert_eq!([trunk.json(line)["replayed"].take(), trunk.json(line)["replayed"].take()], [false, true]);
    trunk.refused("draft apply one --confirm", "FAILED_PRECONDITION");
    trunk.undo();
    trunk.ok(line);
    assert_eq!((trunk.drafts(), trunk.read("other")), (vec!["one active".into()], "1\n".into()));
}

#[test]
fn eight_drafts_of_this_project_are_edited_at_once_and_all_land() {
    let trunk = Sandbox::new();
    trunk.sh(&format!(
        "cd {:?}; cp -R Cargo.toml src crates tests {:?}",
        env!("CARGO_MANIFEST_DIR"),
        trunk.root
    ));
    trunk.sh("git init -q; git add -A; git commit -qm base; echo '// uncommitted' >> src/main.rs");
    let expected = trunk.at("expected");
    expected.sh("cp -Rp ../work/. .");
    let work = |number: usize| {
        format!(
            "awk 'NR == {line} {{ print \"# draft {number}\" }} {{ print }}' Cargo.toml > t; cat t > Cargo.toml; rm t
             echo 'fn f{number}() {{}}' > src/new{number}.rs; rm src/commands/{gone}.rs",
            line = 80 - 9 * number,
            gone = ["cat", "ls", "pin", "show", "diff", "fork", "exec", "init"][number]
        )
    };
    std::thread::scope(|scope| {
        for number in 0..8 {
            let (trunk, work) = (&trunk, &work);
            scope.spawn(move || trunk.draft(&format!("d{number}")).step(&work(number)));
        }
    });
    for number in 0..8 {
        expected.sh(&work(number));
        trunk.apply(&format!("d{number}"));
        assert_eq!(trunk.picture(), expected.picture());
    }
    trunk.ok("verify");
}

#[test]
fn a_landing_that_is_undone_after_a_sync_lands_again() {
    let (trunk, draft) = pair();
    edit(&draft, "2", "draft");
    trunk.ok("draft apply one --confirm -- text");
    edit(&trunk, "18", "trunk");
    trunk.ok("draft sync one --confirm");
    assert_eq!(changed(&trunk), "");
    trunk.undo();
    trunk.apply("one");
    assert_eq!(trunk.sh("grep '[a-z]' text"), "draft\ntrunk\n");
}

#[test]
fn relatives_merge_from_where_they_parted() {
    for order in [["one", "child", "sibling"], ["child", "sibling", "one"], ["sibling", "one", "child"]] {
        let (trunk, parent) = pair();
        parent.sh("echo 1 > debug; echo parent >> other");
        edit(&parent, "2", "bad");
        let child = trunk.draft("child --from one");
        child.sh("rm debug; echo child >> other");
        edit(&child, "bad", "2");
        edit(&parent, "10", "later");
        edit(&trunk.draft("sibling --from one"), "20", "sibling");
        order.iter().for_each(|label| drop(trunk.apply(label)));
        assert_eq!(
            trunk.sh("grep '[a-z]' text; cat other; test ! -e debug"),
            "later\nsibling\n1\nparent\nchild\n",
            "{order:?}"
        );
    }
}

#[test]
fn markers_neither_nest_nor_land_under_another_name() {
    let (trunk, draft) = pair();
    edit(&trunk, "3", "trunk");
    edit(&draft, "3", "draft");
    draft.ok("draft sync --confirm");
    edit(&trunk, "trunk", "again");
    draft.refused("draft sync --confirm", "CONFLICT");
    draft.sh("mv text renamed");
    trunk.refused("draft apply one --confirm --overwrite", "CONFLICT");
}

#[test]
fn a_reset_that_takes_back_a_sync_is_told_of() {
    let (trunk, draft) = pair();
    trunk.sh("echo 2 > other; git commit -qam trunk");
    draft.ok("draft sync --confirm");
    trunk.ok("draft apply one --dry-run").never_says("takes back");
    draft.sh("git reset -q --hard");
    trunk.ok("draft apply one --dry-run").says("in other, the draft takes back what a sync had brought");
}

#[test]
fn what_is_not_stored_is_refused_by_name_and_listed_otherwise() {
    let trunk = Sandbox::repository(&[(".gitignore", "build\n.env\n"), (".env", "K=1")]);
    let draft = trunk.draft("one");
    draft.sh("mkdir build; echo by hand > build/release.sh; rm .env");
    ["build/release.sh", ".env"].iter().for_each(|path| {
        drop(trunk.refused(&format!("draft apply one --confirm -- {path}"), "FAILED_PRECONDITION"))
    });
    trunk.ok("draft apply one --confirm").says(".env");
    trunk.clear_drafts();
    trunk.ok("draft resume one --reopen");
    assert_eq!(draft.read("build/release.sh"), "by hand\n");
}
