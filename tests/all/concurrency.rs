//! Many processes at once: ours, Git's, and writers that know nothing of us.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use backtrail_core::RelPath;

use crate::bad_input::mentions;
use crate::support::{Ran, Sandbox, noise};

/// Runs `work` for each number at the same time.
pub fn at_once<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let work = &work;
    std::thread::scope(|scope| {
        (0..count)
            .map(|number| scope.spawn(move || work(number)))
            .collect::<Vec<_>>()
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

#[test]
fn sixteen_processes_capturing_undoing_and_pruning_lose_nothing() {
    let main = Sandbox::repository(&[("shared", "0\n")]);
    main.capture();
    (0..4).for_each(|tree| drop(main.sh(&format!("git worktree add -q ../tree{tree}"))));
    let acknowledged = at_once(16, |worker| {
        let sandbox = main.at(format!("tree{}", worker % 4));
        let run = |line: &str| {
            let ran = sandbox.run(&format!("--json {line}")).never_says("locked");
            assert!(matches!(ran.code, Some(0 | 4)), "{line}: {ran:?}");
            (ran.code == Some(0)).then_some(ran.json())
        };
        let mut acknowledged = Vec::new();
        for round in 0..6 {
            match worker / 4 {
                0 => drop(run("prune --older-than 0s --confirm")),
                1 => drop(run("undo --skip-conflicts --confirm -- stepped")),
                2 => drop(run(&format!("exec -- sh -c 'echo {round} > stepped'"))),
                _ => {
                    let content = noise((worker * 10 + round) as u64, 40_000);
                    sandbox.write("mine", &content);
                    // It is refused for as long as the other worker's command is running there.
                    let done = (0..1000).find_map(|_| run("capture --title kept")).unwrap();
                    acknowledged.push((done["checkpoint"]["id"].as_str().unwrap().to_owned(), content));
                }
            }
        }
        acknowledged
    });
    main.ok("verify").never_says("counters");
    for (id, content) in acknowledged.iter().flatten() {
        assert!(main.ok(&format!("cat {id} mine")).bytes == *content);
    }
}

#[test]
fn sixteen_writers_pass_no_quota() {
    for (quota, limit, field) in [
        ("checkpoints", 9, "checkpoint_count"),
        ("bytes", 60_000, "blob_bytes"),
        ("entries", 30, "entry_count"),
        ("transactions", 5, "transaction_count"),
    ] {
        let main = Sandbox::repository(&[("f", "")]);
        main.ok(&format!("config set quota.{quota} {limit}"));
        (0..16).for_each(|tree| drop(main.sh(&format!("git worktree add -q ../tree{tree}"))));
        let codes = at_once(16, |worker| {
            let sandbox = main.at(format!("tree{worker}"));
            sandbox.write("mine", noise(worker as u64, 10_000));
            sandbox
                .run(if quota == "transactions" { "exec -- rm mine" } else { "capture" })
                .never_says("locked")
                .code
        });
        assert_eq!(BTreeSet::from_iter(codes), [Some(0), Some(8)].into(), "{quota}");
        assert!(main.json("timeline")["storage_usage"][field].as_u64().unwrap() <= limit, "{quota}");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_writer_racing_with_restores_loses_no_line() {
    let sandbox = Sandbox::with(&[("log", ""), ("folder/kept", "")]);
    sandbox.sh("rm -r folder");
    let empty = sandbox.capture();
    let done = AtomicBool::new(false);
    let (written, outcomes) = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mut written = Vec::new();
            for line in (0..).take_while(|_| !done.load(Relaxed)).map(|number| format!("line {number}\n")) {
                let path = if written.len() % 2 == 0 { "log" } else { "folder/log" };
                fs::create_dir(sandbox.path("folder")).ok();
                if let Ok(mut file) = fs::File::options().append(true).create(true).open(sandbox.path(path)) {
                    file.write_all(line.as_bytes()).unwrap();
                    written.push(line);
                }
                std::thread::sleep(Duration::from_micros(fastrand::u64(..30_000)));
            }
            written
        });
        let outcomes: BTreeSet<_> =
            (0..60).map(|_| sandbox.run(&format!("rewind {empty} --confirm")).code).collect();
        done.store(true, Relaxed);
        (writer.join().unwrap(), outcomes)
    });
    assert!(outcomes.contains(&Some(0)) && outcomes.is_subset(&[Some(0), Some(4)].into()), "{outcomes:?}");

    let workspace = sandbox.open();
    let mut found = sandbox.sh("find . -type f -exec cat {} +");
    for checkpoint in workspace.timeline(&backtrail_core::TimelineQuery::newest(10_000)).unwrap().checkpoints
    {
        let read = |path| workspace.read(&checkpoint.id.to_string(), &RelPath::parse(path).unwrap()).ok();
        found.extend(
            ["log", "folder/log"]
                .into_iter()
                .filter_map(read)
                .map(|file| String::from_utf8(file.bytes).unwrap()),
        );
    }
    let found: BTreeSet<_> = found.split_inclusive('\n').collect();
    assert_eq!(
        written.iter().filter(|line| !found.contains(line.as_str())).collect::<Vec<_>>(),
        Vec::<&String>::new()
    );
}

#[test]
fn git_never_meets_a_lock_of_ours_while_captures_run_and_are_killed() {
    let sandbox = Sandbox::repository(&[("f", "")]);
    sandbox.capture();
    let mut git = sandbox.command("sh");
    let mut git = git
        .args(["-ec", "for i in $(seq 60); do echo $i > f$i; git add -A; git commit -qm $i; done"])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    while git.try_wait().unwrap().is_none() {
        let mut capture = sandbox.backtrail("capture").stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(fastrand::u64(..25)));
        capture.kill().unwrap();
        capture.wait().unwrap();
        assert_ne!(sandbox.json("capture")["checkpoint"]["recovery_level"], "unavailable");
    }
    assert_eq!(Ran::from(git.wait_with_output().unwrap()).ok().stderr, "");
    sandbox.ok("verify");
}

#[test]
fn a_large_database_that_changes_a_little_costs_about_the_change() {
    let sandbox = Sandbox::new();
    let mut database = noise(1, 50_000_000);
    let mut stored = |round: usize| {
        database[round * 7_000_000..][..4096].copy_from_slice(&noise(round as u64 + 2, 4096));
        sandbox.write("app.db", &database);
        sandbox.capture();
        sandbox.json("timeline -n 1")["storage_usage"]["blob_bytes"].as_u64().unwrap()
    };
    let (first, _, third) = (stored(0), stored(1), stored(2));
    assert!(first > 50_000_000 && third - first < 700_000, "{first} then {third}");
}

#[test]
fn a_zeroed_database_harms_only_its_own_project() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    let other = sandbox.at("other");
    assert_ne!(sandbox.capture(), other.capture());
    let store = sandbox.store();
    fs::remove_file(store.join("store.sqlite-wal")).unwrap();
    fs::write(store.join("store.sqlite"), vec![0; 200_000]).unwrap();
    mentions(
        &sandbox.refused("capture", "FAILED_PRECONDITION"),
        store.join("store.sqlite").to_str().unwrap(),
        "backtrail init",
    );
    other.step("touch f");
    other.ok("projects").says("is damaged").says(sandbox.root.to_str().unwrap());
    fs::rename(store, sandbox.outside("set-aside")).unwrap();
    sandbox.ok("init");
}
