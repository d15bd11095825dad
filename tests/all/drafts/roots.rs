//! Extra roots.

use crate::support::{Sandbox, strings};

/// A trunk with one root of each sort beside it, each holding `f`.
pub fn with_roots() -> Sandbox {
    let trunk = Sandbox::repository(&[("f", "1\n")]);
    let roots = [
        ("shared", "search = false"),
        ("frozen", "access = 'read-only'"),
        ("cache", "draft = 'copy-only'"),
        ("lib", "draft = 'copy-and-apply'"),
        ("private", "draft = 'not-allowed'"),
    ];
    roots.iter().for_each(|(name, _)| trunk.at(name).write("f", "1\n"));
    trunk.set_roots(&roots);
    trunk
}

/// The draft's copy of the root `id`.
pub fn copy_of(draft: &Sandbox, id: &str) -> Sandbox {
    let root = draft.open().access().unwrap().roots.into_iter().find(|root| root.id == id).unwrap();
    assert_ne!(root.working, root.trunk);
    draft.at(root.working)
}

#[test]
fn only_copy_and_apply_lands_and_one_undo_takes_every_root_back() {
    let trunk = with_roots();
    let draft = trunk.draft("one");
    [&copy_of(&draft, "cache"), &copy_of(&draft, "lib")].iter().for_each(|root| root.write("f", "2\n"));
    let all = || trunk.sh("cat f ../cache/f ../lib/f | tr -d '\\n'");
    assert_eq!(
        (all(), strings(&trunk.json("draft status one")["other_roots"], "id")),
        ("111".into(), vec!["lib"])
    );
    trunk.ok("draft diff one").says("In the root lib").says("+2");
    trunk.ok("draft apply one --confirm").says("in the root lib").says("copy-only root cache");
    assert_eq!(all(), "112");
    trunk.clear_drafts();
    assert!(trunk.draft_folders().is_empty());
    trunk.undo();
    assert_eq!((all(), copy_of(&draft, "lib").read("f")), ("111".into(), "2\n".into()));
    trunk.ok("redo --confirm");
    assert_eq!(all(), "112");
    trunk.ok("verify");
}

#[test]
fn a_conflict_in_one_root_keeps_all_from_being_written() {
    let trunk = with_roots();
    let draft = trunk.draft("one");
    draft.write("f", "2\n");
    copy_of(&draft, "lib").write("f", "draft\n");
    trunk.at("lib").write("f", "trunk\n");
    let error = trunk.refused("draft apply one --confirm", "CONFLICT");
    assert!(error["message"].as_str().unwrap().contains("in the root lib"));
    trunk.ok("draft sync one --confirm");
    assert!(copy_of(&draft, "lib").read("f").contains("<<<<<<<"));
    trunk.refused("draft apply one --confirm", "CONFLICT");
    copy_of(&draft, "lib").write("f", "both\n");
    trunk.apply("one");
    assert_eq!(trunk.sh("cat f ../lib/f"), "2\nboth\n");
}

#[test]
fn a_root_whose_copy_is_missing_is_withheld() {
    let trunk = with_roots();
    let draft = trunk.draft("one");
    copy_of(&draft, "lib").sh("rm -r \"$PWD\"");
    trunk.at("later").write("f", "1\n");
    trunk.set_roots(&[("lib", "draft = 'copy-and-apply'"), ("later", "draft = 'copy-only'")]);
    assert_eq!(draft.open().access().unwrap().denied_roots(), [trunk.outside("later"), trunk.outside("lib")]);
    trunk.ok("draft apply one --confirm").says("lib is withheld");
    assert_eq!(trunk.at("lib").read("f"), "1\n");
}

#[test]
fn a_copied_repository_cannot_reach_its_original() {
    let trunk = with_roots();
    let cache = trunk.at("cache");
    cache.sh("git init -q; git add f; git commit -qm base");
    copy_of(&trunk.draft("one"), "cache").sh("git commit -q --allow-empty -m mine");
    assert_eq!(cache.sh("git log --format=%s"), "base\n");
}

#[test]
fn bad_roots_are_errors() {
    let trunk = with_roots();
    trunk.capture();
    let cases = [
        ("lib", "draft = 'copy'", "copy-and-apply"),
        ("lib", "acces = 'read-only'", "acces"),
        ("missing", "", "optional"),
        ("", "draft = 'not-allowed'", "holds the workspace"),
    ];
    for (name, rest, cause) in cases {
        trunk.set_roots(&[(name, rest)]);
        assert!(
            trunk.refused("draft new one", "INVALID_ARGUMENT")["message"].as_str().unwrap().contains(cause)
        );
    }
    trunk.set_roots(&[
        ("missing", "optional = true"),
        ("absent", "when.os = 'windows'"),
        ("gone", "when.exists = '/nonexistent'"),
    ]);
    assert_eq!(trunk.draft("one").open().access().unwrap().roots.len(), 1);
}
