//! Kills and full disks while a draft is made or applied.

use super::roots::copy_of;
use crate::faults::{Stage, sweep, write_steps};
use crate::support::{Fault, Mount, Sandbox, noise};

/// A trunk and an extra root in one folder, so that the sweep's pictures cover both.
fn two_roots() -> Stage {
    let top = Sandbox::with(&[("app/edit", "1\n"), ("app/gone", "2\n"), ("lib/edit", "3\n")]);
    top.sh("mkdir .git");
    top.set_roots(&[("work/lib", "draft = 'copy-and-apply'")]);
    let trunk = top.at("work/app");
    let created = trunk
        .open()
        .create_draft(&backtrail_core::NewDraft { label: Some("one".into()), ..Default::default() });
    let draft = trunk.at(created.unwrap().draft.paths.root);
    draft.sh("echo 4 > edit; rm gone");
    copy_of(&draft, "lib").sh("echo 5 > edit; echo 6 > new");
    Stage { sandbox: top, opened_at: "work/app", acknowledged: Vec::new() }
}

#[test]
#[ignore = "needs strace"]
fn apply_over_two_roots() {
    sweep(two_roots, "-C app draft apply one --operation-key k --confirm", |stage| {
        let trunk = stage.sandbox.at("work/app");
        let drafts = trunk.drafts();
        trunk.undo();
        (drafts, stage.sandbox.picture(), trunk.json("draft status one")["other_roots"].take())
    });
}

#[test]
#[ignore = "needs strace"]
fn an_interrupted_apply_is_taken_back_in_every_root() {
    let line = "-C app draft apply one --confirm";
    let calls = two_roots().sandbox.writes_of(line);
    for swap in calls.iter().filter(|call| call.name == "renameat2") {
        let sandbox = two_roots().sandbox;
        let before = sandbox.picture();
        sandbox.with_fault(line, swap, Fault::Kill);
        sandbox.ok("-C app draft list").says("was interrupted").says("is taken back");
        assert_eq!(sandbox.picture(), before, "{swap:?}");
        sandbox.ok("-C app undo --confirm").says("Nothing to change");
    }
}

#[test]
#[ignore = "needs strace"]
fn an_interrupted_sync_never_turns_into_a_change_of_the_draft() {
    let stage = || {
        let trunk = Sandbox::with(&[("a", "1\n"), ("b", "1\n"), ("c", "1\n")]);
        trunk.draft("one").write("mine", "");
        trunk.sh("echo 2 > a; rm b; echo 2 > d; backtrail capture");
        trunk
    };
    let line = "draft sync one --confirm";
    for swap in stage().writes_of(line).iter().filter(|call| call.name == "renameat2") {
        let trunk = stage();
        trunk.with_fault(line, swap, Fault::Kill);
        assert_eq!(
            crate::support::strings(&trunk.json("draft status one")["changes"], "path"),
            ["mine"],
            "{swap:?}"
        );
    }
}

#[test]
#[ignore = "needs strace"]
fn no_fault_leaves_a_half_made_draft() {
    let stage = || {
        let trunk = Sandbox::with(&[("d/f", "1\n")]);
        trunk.sh("git init -q --template=; git add -A; backtrail capture");
        trunk
    };
    let calls = stage().writes_of("draft new one");
    for (call, fault) in
        write_steps(&calls).into_iter().flat_map(|call| [(call, Fault::Kill), (call, Fault::DiskFull)])
    {
        let trunk = stage();
        let before = trunk.picture();
        let ran = trunk.with_fault("draft new one", call, fault);
        let drafts = trunk.drafts();
        assert_eq!(
            (trunk.draft_folders().len(), trunk.picture()),
            (drafts.len(), before.clone()),
            "{call:?} {ran:?}"
        );
        assert!(fault == Fault::Kill || (ran.code == Some(0)) != drafts.is_empty(), "{call:?} {ran:?}");
        let draft = if drafts.is_empty() {
            trunk.draft("one")
        } else {
            trunk.at(trunk.ok("draft path one").stdout.trim())
        };
        assert_eq!(
            (draft.picture(), draft.sh("git status --short")),
            (before, "A  d/f\n".into()),
            "{call:?} {ran:?}"
        );
    }
}

#[test]
#[ignore = "needs root"]
fn a_full_disk_leaves_trunk_as_it_was_and_no_draft() {
    let sandbox = Sandbox::new();
    let _mount = Mount::tmpfs(&sandbox.outside("small"), "3m");
    let trunk = sandbox.at("small/app");
    trunk.write("large", noise(1, 2 << 20));
    trunk.refused("draft new one", "RESOURCE_EXHAUSTED");
    assert!(trunk.drafts().is_empty() && trunk.draft_folders().is_empty());

    trunk.ok("config set drafts.folder ~/drafts");
    trunk.draft("one").write("more", noise(2, 2 << 20));
    trunk.refused("draft apply one --confirm", "RESOURCE_EXHAUSTED");
    assert_eq!(trunk.drafts(), ["one active"]);
}
