//! The watcher only narrows scans: with it, a capture is what a full scan would find.

use std::os::unix::fs::PermissionsExt;

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};

use crate::property::{mutate, seeds};
use crate::support::{Sandbox, eventually, settle};

fn start(sandbox: &Sandbox) -> Pid {
    Pid::from_raw(sandbox.json("watch start")["watcher"]["pid"].as_i64().unwrap() as i32).unwrap()
}

/// Captures, and has a store that never had a watcher do the same.
#[track_caller]
fn assert_as_full_scan(sandbox: &Sandbox, what: &str) {
    let digests = sandbox.sh("for store in store full; do BACKTRAIL_HOME=../$store backtrail --json capture | grep manifest_digest; done");
    let digests: Vec<_> = digests.lines().collect();
    assert_eq!(
        digests[0],
        digests[1],
        "{what}:\n{}",
        sandbox
            .sh("BACKTRAIL_HOME=../full backtrail ls --json > ../listed; backtrail ls --json | diff -U4 - ../listed || true")
    );
}

#[test]
fn a_watched_capture_equals_a_full_scan_after_random_bursts() {
    let bursts = [
        "mkdir -p new/a/b/c/d/e/f; date +%N > new/a/b/c/d/e/f/leaf",
        "mkdir -p new/a; mv new moved-$$; date +%N > moved-$$/a/after-the-move",
        "mkdir -p x/1 y/2; mv x z; mv y x; mv z y; date +%N | tee x/in y/in",
        "mkdir -p ../away/d; date +%N > ../away/d/f; rm -rf came; mv ../away came; echo more >> came/d/f",
        "mkdir -p went/d; mv went ../went-$$; date +%N > ../went-$$/d/f",
        "rm -rf new x y; mkdir x; date +%N > x/again",
        "echo '*.log' >> .gitignore; date +%N > a.log",
        "rm -f .gitignore",
        "echo build > .gitignore; mkdir -p build/d; date +%N > build/d/f",
        "mkdir -p build/d; date +%N > build/d/f",
        "mkdir -p node_modules/m; date +%N > node_modules/m/f; git add -f node_modules",
        "mkdir -p node_modules/m; date +%N > node_modules/m/f",
        "mkdir -p cache; touch cache/CACHEDIR.TAG; date +%N > cache/f",
        "rm -f cache/CACHEDIR.TAG",
        "touch linked; ln -f linked second-name",
        "touch linked; ln -f linked ../outside-name; date +%N >> linked",
        "date +%N >> ../outside-name",
        "git add -A 2>/dev/null || true",
    ];
    for seed in seeds(2) {
        let (mut random, sandbox) = (Rng::with_seed(seed), Sandbox::repository(&[]));
        assert_as_full_scan(&sandbox, "at first");
        let mut watcher = start(&sandbox);
        for round in 0..40 {
            let mut what = format!("seed {seed}, round {round}");
            for _ in 0..random.usize(1..4) {
                let burst = bursts[random.usize(..bursts.len())];
                what = format!("{what}; {burst}");
                if random.bool() {
                    drop(sandbox.sh(burst))
                } else {
                    mutate(&mut random, &sandbox.at("work/random").root)
                }
            }
            match random.u8(..20) {
                0 => {
                    kill_process(watcher, Signal::KILL).unwrap();
                    sandbox.sh("date +%N > while-it-was-dead");
                    watcher = start(&sandbox);
                }
                1 => overflow(&sandbox, watcher),
                2..8 => settle(),
                _ => {}
            }
            assert_as_full_scan(&sandbox, &what);
        }
        assert!(
            sandbox.json("watch status")["watcher"]["folders"].as_u64() > Some(1),
            "the watcher was blind"
        );
    }
}

/// Fills the kernel's queue while the watcher is stopped, so that the last changes raise no event.
fn overflow(sandbox: &Sandbox, watcher: Pid) {
    let room: usize =
        std::fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
    kill_process(watcher, Signal::STOP).unwrap();
    (0..room).for_each(|event| sandbox.write(format!("busy-{}", event % 2), "x"));
    sandbox.sh("mkdir -p unseen-$$/d; date +%N > unseen-$$/d/f");
    kill_process(watcher, Signal::CONT).unwrap();
}

#[test]
fn an_overflow_or_a_stalled_watcher_means_a_full_scan() {
    let sandbox = Sandbox::with(&[("d/f", "1")]);
    assert_as_full_scan(&sandbox, "at first");
    let watcher = start(&sandbox);
    sandbox.capture();
    overflow(&sandbox, watcher);
    assert_as_full_scan(&sandbox, "after the overflow");
    sandbox.sh("echo more | tee -a unseen-*/d/f");
    assert_as_full_scan(&sandbox, "in a folder that was made during it");
    kill_process(watcher, Signal::STOP).unwrap();
    sandbox.write("d/f", "2");
    assert_as_full_scan(&sandbox, "while it is stopped");
    kill_process(watcher, Signal::CONT).unwrap();
}

#[test]
#[ignore = "needs strace"]
fn a_watched_capture_looks_only_at_what_changed_and_a_prompt_at_everything() {
    let sandbox = Sandbox::with(&[("quiet/f", "1"), ("busy/f", "1")]);
    settle();
    sandbox.capture();
    start(&sandbox);
    sandbox.capture();
    sandbox.write("busy/f", "2");
    let looks =
        |line: &str| sandbox.sh(&format!("{line} 2>&1 | grep -oE '\"(quiet|busy)\"' | sort -u | xargs"));
    assert_eq!(looks("strace -f backtrail capture"), "busy\n");
    assert_eq!(
        looks(r#"echo '{"hook_event_name":"UserPromptSubmit"}' | strace -f backtrail hook claude"#),
        "busy quiet\n"
    );
}

#[test]
#[ignore = "needs root, to lower a limit in a namespace"]
fn at_the_limit_of_watches_every_scan_is_full() {
    let sandbox = Sandbox::with(&[("a/f", "1"), ("b/f", "1"), ("c/f", "1")]);
    assert_as_full_scan(&sandbox, "at first");
    let said = sandbox.sh(
        "unshare --map-root-user sh -c 'echo 2 > /proc/sys/user/max_inotify_watches; backtrail watch start'",
    );
    assert!(said.contains("max_user_watches"), "{said}");
    sandbox.capture();
    sandbox.sh("echo 2 | tee */f");
    assert_as_full_scan(&sandbox, "at the limit");
}

#[test]
fn hooks_start_one_private_watcher_which_vouches_for_commands() {
    let sandbox = Sandbox::new();
    sandbox.ok("init --no-hooks");
    let agent = sandbox.session("claude", "one");
    agent.prompt("go");
    eventually("the watcher answers", || sandbox.json("watch status")["running"] == true);
    let watcher = start(&sandbox);
    assert_eq!(sandbox.store().join("w1.sock").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    agent.shell("touch a");
    assert_eq!(
        (start(&sandbox), &sandbox.json("timeline")["transactions"][0]["recovery_level"]),
        (watcher, &"complete".into())
    );

    assert_eq!(sandbox.json("watch stop")["running"], false);
    sandbox.ok("config set watcher.idle_minutes 0");
    agent.shell("touch b");
    assert_eq!(sandbox.json("timeline")["transactions"][0]["recovery_level"], "partial");
    sandbox.refused("watch start", "UNAVAILABLE");
}

#[test]
fn the_watcher_leaves_with_its_folder_and_when_another_version_asks() {
    use std::io::Write;
    let sandbox = Sandbox::new();
    sandbox.capture();
    start(&sandbox);
    let socket = sandbox.store().join("w1.sock");
    writeln!(
        std::os::unix::net::UnixStream::connect(&socket).unwrap(),
        r#"{{"version":"99","question":"Status"}}"#
    )
    .unwrap();
    eventually("it has made way", || !socket.exists());
    start(&sandbox);
    sandbox.sh("mv ../work ../moved");
    eventually("it has left", || !socket.exists());
}

#[test]
#[ignore = "takes a minute"]
fn the_watcher_leaves_when_it_is_idle() {
    let sandbox = Sandbox::new();
    sandbox.ok("config set watcher.idle_minutes 1");
    start(&sandbox);
    let socket = sandbox.store().join("w1.sock");
    std::thread::sleep(std::time::Duration::from_secs(50));
    assert!(socket.exists());
    eventually("it has left", || !socket.exists());
}

#[test]
fn what_no_watcher_can_see_is_found_by_a_title_and_at_the_end_of_the_turn() {
    let sandbox = Sandbox::with(&[("d/f", "0")]);
    settle();
    sandbox.capture();
    start(&sandbox);
    sandbox.capture();
    let unseen = "ln d/f ../outside; printf 1 >> ../outside; rm ../outside";
    sandbox.sh(unseen);
    settle();
    sandbox.ok("capture --title safe");
    assert_eq!(sandbox.ok("cat safe d/f").stdout, "01");
    sandbox.session("claude", "one").turn("go", &[unseen]);
    sandbox.ok("undo --confirm --all");
    assert_eq!(sandbox.read("d/f"), "01");
}

#[test]
fn amendments_to_the_stat_cache_that_are_lost_or_garbled_hide_no_edit() {
    let sandbox = Sandbox::with(&[("d/a", "1"), ("d/b", "1"), ("d/e/c", "1")]);
    settle();
    assert_as_full_scan(&sandbox, "at first");
    start(&sandbox);
    for damage in [
        "DELETE FROM amendments WHERE row IN (SELECT row FROM folder_cache WHERE path != x'')",
        "UPDATE amendments SET tail = substr(tail, 2)",
        "DELETE FROM amendments",
    ] {
        assert_as_full_scan(&sandbox, damage);
        sandbox.sh("echo 2 >> d/a; echo 2 >> d/e/c");
        assert_as_full_scan(&sandbox, damage);
        assert!(sandbox.database().execute(damage, []).unwrap() > 0, "{damage}");
        sandbox.sh("echo 3 >> d/b");
        assert_as_full_scan(&sandbox, damage);
    }
}
