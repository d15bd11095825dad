//! Kills the process, and separately fails the call, at every write step of each operation.

use backtrail_core::Capture;

use crate::support::{Fault, Picture, Sandbox, SystemCall, Thing, noise, picture};

/// A workspace with some history, and what each acknowledged checkpoint must give back.
pub struct Stage {
    pub sandbox: Sandbox,
    /// The workspace, if the sandbox's pictures cover more than that.
    pub opened_at: &'static str,
    pub acknowledged: Vec<(String, Picture)>,
}

impl Stage {
    /// A repository whose last step did one of everything, and a hand edit after it.
    pub fn new() -> Self {
        let sandbox = Sandbox::repository(&[
            ("edit", "1\n"),
            ("gone/deep/f", "2\n"),
            ("swap", "3\n"),
            ("open/f", "4\n"),
        ]);
        let mut stage = Self { sandbox, opened_at: "work", acknowledged: Vec::new() };
        stage.sandbox.write("chunked", noise(1, 600_000));
        stage.acknowledge("start");
        let workspace = stage.sandbox.open();
        let step = workspace.begin_command(&["wreck".into()]).unwrap();
        stage.sandbox.sh("echo 5 > edit; rm -r gone swap chunked; mkdir swap; echo 6 > swap/f; ln -s edit link; chmod 700 open; git add -A");
        step.finish().unwrap();
        stage.acknowledge("wrecked");
        stage.sandbox.write("by-hand", "7\n");
        stage
    }

    pub fn acknowledge(&mut self, title: &str) {
        self.sandbox.open().capture(&Capture { title: Some(title.into()), ..Capture::default() }).unwrap();
        self.acknowledged.push((title.into(), self.sandbox.picture()));
    }

    fn assert_store_is_sound(&self) {
        let workspace = self.sandbox.at(self.opened_at).open();
        let verified = workspace.verify().unwrap();
        assert!(verified.clean && verified.healed.is_empty(), "{verified:?}");
        for (title, expected) in &self.acknowledged {
            let copy = tempfile::tempdir_in(self.sandbox.outside("")).unwrap();
            workspace.export(title, copy.path(), &[]).unwrap();
            assert_eq!(&picture(copy.path()), expected, "checkpoint {title}");
        }
    }
}

/// A run of writes to one file is one step, broken at its beginning, middle and end unless all are asked for.
pub fn write_steps(calls: &[SystemCall]) -> Vec<&SystemCall> {
    let target = |call: &SystemCall| call.text.split(',').next().unwrap().to_owned();
    let runs = calls.chunk_by(|a, b| {
        a.name == "pwrite64"
            && target(a) == target(b)
            && std::env::var_os("BACKTRAIL_TEST_EVERY_WRITE").is_none()
    });
    let points = runs.flat_map(|run| {
        std::collections::BTreeSet::from([0, run.len() / 2, run.len() - 1]).into_iter().map(|at| &run[at])
    });
    points.filter(|call| !call.text.contains("<pipe:")).collect()
}

/// Breaks `line` at each write step. `outcome` describes all that the command should have made of the stage.
pub fn sweep<T: PartialEq + std::fmt::Debug>(
    stage: impl Fn() -> Stage,
    line: &str,
    outcome: impl Fn(&Stage) -> T,
) {
    let model = stage();
    let before = model.sandbox.picture();
    let calls = model.sandbox.writes_of(line);
    let (after, expected) = (model.sandbox.picture(), outcome(&model));
    let (steps, mut failures) = (write_steps(&calls), 0);

    for (call, fault) in steps
        .iter()
        .flat_map(|call| [Fault::Kill, Fault::DiskFull, Fault::BadDisk].map(|fault| (call, fault)))
    {
        let _on_failure = Point(call, fault);
        let stage = stage();
        let ran = stage.sandbox.with_fault(line, call, fault);
        failures += usize::from(ran.code != Some(0));
        assert!(fault == Fault::Kill || matches!(ran.code, Some(0 | 1 | 4 | 6 | 8)), "{ran:?}");

        let mut seen = stage.sandbox.picture();
        seen.retain(|path, _| !path.to_string_lossy().contains(".backtrail-"));
        for (path, thing) in seen.iter().filter(|(_, thing)| !matches!(thing, Thing::Folder(_))) {
            assert!(
                [&before, &after].iter().any(|whole| whole.get(path) == Some(thing)),
                "{path:?} is torn: {thing:?}"
            );
        }
        assert!(
            before.keys().all(|path| seen.contains_key(path) || !after.contains_key(path)),
            "a lasting path is gone"
        );
        match (fault, ran.code) {
            (Fault::Kill, _) => {}
            (_, Some(0)) => assert_eq!(seen, after),
            _ => assert_eq!(seen, before, "an error must roll back: {ran:?}"),
        }

        stage.assert_store_is_sound();
        stage.sandbox.ok(line);
        assert_eq!((stage.sandbox.picture(), &outcome(&stage)), (after.clone(), &expected));
        assert_eq!(stage.sandbox.sh("ls -A .git | grep -e lock -e backtrail || true"), "");
    }
    assert!(failures > steps.len(), "only {failures} faults took effect at {} steps", steps.len());
}

struct Point<'a>(&'a SystemCall, Fault);

impl Drop for Point<'_> {
    #[expect(clippy::print_stderr, reason = "the test harness shows it")]
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("this was {:?} at {:?}", self.1, self.0);
        }
    }
}

/// Git's state after the command, and the folder after one `undo`.
fn state_and_way_back(stage: &Stage, back: &str) -> (String, Picture) {
    let state = stage.sandbox.sh("git status --short; git ls-files --stage");
    stage.sandbox.ok(back);
    (state, stage.sandbox.picture())
}

#[test]
#[ignore = "needs strace"]
fn capture() {
    sweep(Stage::new, "capture --title last --operation-key k", |stage| {
        stage.sandbox.ok("cat last by-hand").stdout
    });
}

#[test]
#[ignore = "needs strace"]
fn first_capture() {
    let stage =
        || Stage { sandbox: Sandbox::repository(&[("f", "1")]), opened_at: "work", acknowledged: Vec::new() };
    sweep(stage, "capture --operation-key k", |stage| stage.sandbox.ok("cat @ f").stdout);
}

#[test]
#[ignore = "needs strace"]
fn rewind() {
    sweep(Stage::new, "rewind start --operation-key k --confirm", |stage| {
        state_and_way_back(stage, "undo --confirm")
    });
}

#[test]
#[ignore = "needs strace"]
fn undo() {
    sweep(Stage::new, "undo --operation-key k --confirm", |stage| {
        state_and_way_back(stage, "redo --confirm")
    });
}

#[test]
#[ignore = "needs strace"]
fn fork() {
    sweep(
        Stage::new,
        "fork start --workspace-root ../fork --branch new --operation-key k --confirm",
        |stage| {
            let fork = stage.sandbox.at("fork");
            let git = fork.sh("git status --short --branch; git worktree list --porcelain | grep -c -e ^worktree -e ^locked");
            (fork.picture(), git, fork.json("timeline")["checkpoints"].as_array().unwrap().len())
        },
    );
}

#[test]
#[ignore = "needs strace"]
fn prune() {
    let stage = || {
        let mut stage = Stage::new();
        stage.sandbox.write("passing", noise(2, 900_000));
        stage.sandbox.open().capture(&Capture::default()).unwrap();
        stage.sandbox.sh("rm passing");
        stage.acknowledge("last");
        stage
    };
    sweep(stage, "prune --older-than 0s --confirm", |stage| {
        let size = stage.sandbox.store().join("store.sqlite").metadata().unwrap().len();
        (stage.sandbox.json("timeline")["storage_usage"]["checkpoint_count"].take(), size < 1_200_000)
    });
}

#[test]
#[ignore = "needs strace"]
fn an_interrupted_rewind_is_announced_and_can_be_taken_back() {
    let line = "rewind start --confirm";
    let swaps: Vec<_> =
        Stage::new().sandbox.writes_of(line).into_iter().filter(|call| call.name == "renameat2").collect();
    for swap in &swaps {
        let sandbox = Stage::new().sandbox;
        let before = (sandbox.picture(), sandbox.git_state());
        sandbox.with_fault(line, swap, Fault::Kill);
        sandbox.ok("timeline").says("was interrupted").says("backtrail undo");
        assert_eq!(sandbox.json("timeline")["transactions"][0]["status"], "interrupted");
        sandbox.undo();
        assert_eq!((sandbox.picture(), sandbox.git_state()), before, "{swap:?}");
    }
    assert!(swaps.len() > 5);
}

#[test]
#[ignore = "needs strace"]
fn a_folder_or_branch_that_a_killed_fork_did_not_make_stays() {
    let line = "fork start --workspace-root ../fork --branch new --confirm";
    let calls = Stage::new().sandbox.writes_of(line);
    let making =
        calls.iter().find(|call| call.name.starts_with("mkdir") && call.text.contains("/fork")).unwrap();
    for (work, check) in
        [("mv ../copy ../fork", "test -f ../fork/edit"), ("git branch new", "git rev-parse new")]
    {
        let sandbox = Stage::new().sandbox;
        sandbox.sh("backtrail export start ../copy");
        sandbox.with_fault(line, making, Fault::Kill);
        sandbox.sh(work);
        sandbox.ok("status").says("was interrupted");
        sandbox.sh(check);
    }
}

#[test]
#[ignore = "needs strace"]
fn a_secret_put_into_a_half_restored_folder_is_not_stored() {
    let stage = || {
        let sandbox = Sandbox::with(&[("d/f", "1")]);
        sandbox.step("rm -r d");
        sandbox
    };
    let calls = stage().writes_of("undo --confirm");
    let after_swap = calls.iter().skip_while(|call| call.name != "renameat2").nth(1).unwrap();
    let sandbox = stage();
    sandbox.with_fault("undo --confirm", after_swap, Fault::Kill);
    sandbox.write("d/.env", "KEY=1");
    sandbox.capture();
    assert_eq!(sandbox.policy("d/.env"), "excluded_sensitive");
}

#[test]
#[ignore = "needs strace"]
fn a_half_made_fork_is_cleared_away_unless_somebody_has_worked_in_it() {
    let line = "fork start --workspace-root ../fork --branch new --operation-key k --confirm";
    let calls = Stage::new().sandbox.writes_of(line);
    let last_file = calls.iter().rfind(|call| call.name == "utimensat").unwrap();
    let drifts = [
        ("echo mine > edit", "edit has been added or changed", "rm edit"),
        ("chmod +x edit", "edit has been added or changed", "rm edit"),
        (": > open/f", "open/f has been added or changed", "rm open/f"),
        ("touch gone/mine", "gone/mine has been added or changed", "rm gone/mine"),
        ("git add edit", "something else is staged", "rm ../work/.git/worktrees/fork/index"),
        (
            "git commit -q --allow-empty -m mine",
            "its branch has moved",
            "git update-ref HEAD HEAD~; rm ../work/.git/worktrees/fork/index",
        ),
    ];
    for (work, notice, way_out) in drifts {
        let sandbox = Stage::new().sandbox;
        sandbox.with_fault(line, last_file, Fault::Kill);
        let fork = sandbox.at("fork");
        fork.sh(work);
        let edited = fork.picture();
        sandbox.ok("status").says(notice);
        sandbox.refused(line, "CONFLICT");
        assert_eq!(fork.picture(), edited);
        let timeline = sandbox.ok("timeline --json").json();
        assert_eq!(timeline["transactions"][0]["status"], "prepared");
        assert!(!timeline["transactions"].to_string().contains(fork.root.to_str().unwrap()));

        fork.sh(way_out);
        sandbox.ok("status").says("is cleared away");
        assert_eq!(
            sandbox
                .sh("test ! -e ../fork; git branch --format='%(refname:short)'; git worktree list | wc -l | tr -d ' '"),
            "main\n1\n"
        );
        sandbox.ok(line);
    }
}

#[test]
#[ignore = "needs strace"]
fn what_killed_captures_of_a_large_file_leave_is_collected() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    sandbox.capture();
    for round in 0..10 {
        sandbox.write("large", noise(round, 12 << 20));
        let call =
            SystemCall { name: "pwrite64".into(), ordinal: 2500 + 150 * round as usize, text: String::new() };
        assert_eq!(sandbox.with_fault("capture", &call, Fault::Kill).code, None);
    }
    sandbox.capture();
    assert_eq!(sandbox.ok("cat @ large").bytes, noise(9, 12 << 20));
    let size = || sandbox.json("projects")["projects"][0]["disk_bytes"].as_u64().unwrap();
    assert!(size() > 50 << 20);
    sandbox.ok("prune");
    assert!(size() < 15 << 20, "{}", size());
}
