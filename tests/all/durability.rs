//! What a kill cannot show: that things reach the disk, and in the right order.

use crate::faults::Stage;
use crate::support::{Mount, Ran, Sandbox, SystemCall, noise, settle};

fn is_sync_of(call: &SystemCall, path_end: &str) -> bool {
    matches!(call.name.as_str(), "fsync" | "fdatasync") && call.text.contains(&format!("{path_end}>"))
}

fn is_log_write(call: &SystemCall) -> bool {
    call.name == "pwrite64" && call.text.contains("store.sqlite-wal>")
}

/// Whether all that `calls` wrote to the store's log had been synced by their end.
fn log_is_synced(calls: &[SystemCall]) -> bool {
    calls.iter().rposition(|call| is_sync_of(call, "store.sqlite-wal")) > calls.iter().rposition(is_log_write)
}

#[test]
#[ignore = "needs strace"]
fn a_capture_syncs_before_it_answers_and_only_if_something_changed() {
    let sandbox = Stage::new().sandbox;
    let calls = sandbox.writes_of("capture");
    assert!(log_is_synced(&calls[..calls.iter().position(|call| call.text.starts_with("write(1")).unwrap()]));
    settle();
    sandbox.capture();
    let calls = sandbox.writes_of("capture");
    assert!(!calls.iter().any(|call| call.name.contains("sync") || is_log_write(call)), "{calls:#?}");
}

#[test]
#[ignore = "needs strace"]
fn a_rewind_syncs_each_stage_before_the_next_relies_on_it() {
    let calls = Stage::new().sandbox.writes_of("rewind start --confirm");
    let in_workspace = |call: &SystemCall| call.text.contains("/work") && !call.text.contains("/store/");
    let first_touch = calls.iter().position(in_workspace).unwrap();
    assert!(log_is_synced(&calls[..first_touch]), "the present and the journal come first");

    let last_swap = calls.iter().rposition(|call| call.name == "renameat2").unwrap();
    let commit = last_swap + calls[last_swap..].iter().position(is_log_write).unwrap();
    for (at, swap) in calls
        .iter()
        .enumerate()
        .filter(|(_, call)| call.name == "renameat2" && !call.text.contains("index.lock"))
    {
        let (folder, from) =
            (swap.text.split(['<', '>']).nth(1).unwrap(), swap.text.split('"').nth(1).unwrap());
        let made = calls[..at].iter().filter(|call| call.name == "openat" && call.text.contains(from));
        for file in made.map(|call| call.text.rsplit('<').next().unwrap().trim_end_matches('>')) {
            assert!(calls[..at].iter().any(|call| is_sync_of(call, file)), "{file} was swapped in unsynced");
        }
        assert!(
            calls[at..commit].iter().any(|call| is_sync_of(call, folder)),
            "{folder} was unsynced when the step was recorded"
        );
    }
    let first_removal = calls.iter().position(|call| call.name == "unlinkat" && in_workspace(call)).unwrap();
    assert!(first_removal > commit && log_is_synced(&calls[..first_removal]), "old content goes last");
}

#[test]
#[ignore = "needs root, to mount"]
fn what_was_acknowledged_survives_a_power_cut() {
    let outer = Sandbox::new();
    let (disk, store) = (outer.outside("disk"), outer.outside("disk/store"));
    let mounted = Mount::image(&disk, "ext4");
    let sandbox = outer.at("disk/work");
    let run = |line: &str| Ran::of(sandbox.backtrail(line).env("BACKTRAIL_HOME", &store)).ok();
    (0..100).for_each(|file| sandbox.write(format!("d{}/{file}", file % 7), noise(file, 9000)));
    let first = sandbox.picture();
    run("capture --title first");
    sandbox.sh("rm -r d1; for f in d2/* d3/*; do echo more >> $f; done; echo only copy > unsaved");
    let unsaved = sandbox.picture();
    run("rewind first --confirm");

    // The image holds what the kernel has sent to the disk, and nothing that is only in memory.
    outer.sh("cp --sparse=always ../disk.img ../cut.img");
    drop(mounted);
    let _rebooted = Mount::new(&disk, &["-o", "loop", outer.outside("cut.img").to_str().unwrap()]);
    run("verify");
    let survived = sandbox.picture();
    assert_eq!(survived.keys().collect::<Vec<_>>(), first.keys().collect::<Vec<_>>());
    assert!(["d1", "d2", "d3"].iter().all(|folder| {
        first
            .iter()
            .filter(|(path, _)| path.starts_with(folder))
            .all(|(path, thing)| survived[path] == *thing)
    }));
    run("export before:s1 ../../before");
    assert_eq!(outer.at("before").picture(), unsaved);
}
