//! What a checkpoint stores, what it leaves out, and how it is graded.

use std::os::unix::fs::MetadataExt;

use crate::support::{Mount, Sandbox, noise, picture, settle};

fn private_key() -> String {
    format!(
        "-----BEGIN OPENSSH PRIVATE {0}-----\n{1}\n-----END OPENSSH PRIVATE {0}-----\n",
        "KEY",
        "QUJD".repeat(16)
    )
}

#[test]
fn each_kind_of_path_gets_its_policy() {
    let sandbox = Sandbox::repository(&[
        (".gitignore", "*.log\n*.o\nbuild/\nmany/\nheavy/\n"),
        ("deleted", ""),
        ("tracked/.env", "A=1"),
    ]);
    sandbox.ok("config set max_file_size 40MiB");
    sandbox.sh("rm deleted; mkfifo pipe; mkdir -p node_modules/x cache env build many heavy src/build .ssh");
    sandbox.sh("touch cache/CACHEDIR.TAG env/pyvenv.cfg build/x main.o src/build/x small.log .env .ENV.local .env.example .ssh/config");
    sandbox.sh("cd many; seq 1001 | xargs touch");
    sandbox.write("notes.txt", private_key());
    sandbox.write("parser.rs", format!("if line == \"-----BEGIN RSA PRIVATE {}-----\" {{}}", "KEY"));
    for (path, mebibytes) in [
        ("big.log", 9),
        ("huge", 41),
        ("heavy/1", 7),
        ("heavy/2", 7),
        ("heavy/3", 7),
        ("heavy/4", 7),
        ("heavy/5", 7),
    ] {
        std::fs::File::create(sandbox.path(path)).unwrap().set_len(mebibytes << 20).unwrap();
    }
    sandbox.capture();
    let expected = [
        ("stored", "tracked/.env small.log src/build/x .env.example parser.rs"),
        ("missing", "deleted"),
        ("excluded_generated", "node_modules cache env build main.o"),
        ("excluded_ignored", "big.log many heavy"),
        ("excluded_sensitive", ".env .ENV.local .ssh/config notes.txt"),
        ("excluded_large", "huge"),
        ("excluded_special", "pipe"),
    ];
    for (policy, paths) in expected {
        paths.split(' ').for_each(|path| assert_eq!(sandbox.policy(path), policy, "{path}"));
    }
    sandbox
        .ok("status")
        .says("named like a secret: .ENV.local, .env")
        .says("holds a private key: notes.txt")
        .says("backtrail protect");
}

#[test]
fn an_exclusion_lowers_the_grade_only_when_it_changes() {
    let sandbox = Sandbox::with(&[(".env", "A=1"), ("f", "1")]);
    let grade = || sandbox.json("capture")["checkpoint"].take();
    assert_eq!(grade()["recovery_level"], "complete");
    sandbox.write("f", "2");
    assert_eq!(grade()["recovery_level"], "complete");
    sandbox.write(".env", "A=22");
    let lowered = grade();
    assert_eq!(
        (&lowered["recovery_level"], &lowered["incomplete_reasons"][0]),
        (&"partial".into(), &".env is not stored: named like a secret".into())
    );
    assert_eq!(lowered["incomplete_reasons"].as_array().unwrap().len(), 1);
    sandbox.sh("git init -q; git add .env");
    assert_eq!(grade()["incomplete_reasons"][0], ".env was not stored before: named like a secret");
}

#[test]
fn what_was_stored_stays_stored_when_it_becomes_ignored() {
    let sandbox = Sandbox::repository(&[]);
    sandbox.sh("mkdir dist many; echo 1 > dist/old; cd many; seq 1100 | xargs touch");
    sandbox.write("large", noise(1, 9 << 20));
    sandbox.capture();
    sandbox.sh("printf 'dist/\\nmany/\\nlarge\\n' > .gitignore; echo 2 > dist/old; touch dist/new many/new");
    sandbox.capture();
    let policies =
        ["dist/old", "many/1100", "large", "dist/new", "many/new"].map(|path| sandbox.policy(path));
    assert_eq!(policies, ["stored", "stored", "stored", "excluded_generated", "excluded_ignored"]);
    assert_eq!(sandbox.ok("cat @ dist/old").stdout, "2\n");
}

#[test]
fn tracking_a_path_changes_its_verdict_although_its_stat_does_not() {
    let sandbox = Sandbox::repository(&[(".gitignore", "out/\n")]);
    sandbox.sh("mkdir -p deep/out; echo 1 > deep/out/page; echo A=1 > deep/.env");
    settle();
    sandbox.capture();
    sandbox.sh("git add -f deep/out/page deep/.env");
    sandbox.capture();
    assert_eq!(["deep/out/page", "deep/.env"].map(|path| sandbox.policy(path)), ["stored", "stored"]);
}

#[test]
fn a_protected_secret_is_restored_but_never_shown() {
    let sandbox = Sandbox::with(&[(".env", "PASSWORD=hunter2\n")]);
    sandbox.ok("init").says("named like a secret: .env");
    sandbox.refused("cat @ .env", "NOT_FOUND");
    sandbox.ok("protect .env").says("Nothing is left out");
    let step = sandbox.step("echo PASSWORD=hunter3 > .env");
    sandbox.write(".env", "PASSWORD=hunter4\n");
    for command in [
        &format!("show {step}"),
        "diff",
        "diff --json",
        "show --json",
        "undo --confirm",
        "undo --confirm --json",
    ] {
        sandbox.run(command).says(".env").never_says("hunter2").never_says("hunter4");
    }
    sandbox.ok("undo --force --confirm");
    assert_eq!(sandbox.read(".env"), "PASSWORD=hunter2\n");
    sandbox.ok("protect --remove .env").says("named like a secret: .env");
}

#[test]
fn an_unprotected_secret_never_reaches_the_store() {
    let sandbox = Sandbox::with(&[
        (".env", "needle-one"),
        ("key.txt", &(private_key() + "needle-two")),
        ("plain", "needle-three"),
    ]);
    sandbox.capture();
    let stored = |text: &str| {
        let sql = "SELECT count(*) FROM objects WHERE id = ?";
        sandbox
            .database()
            .query_row(sql, [backtrail_store::ObjectId::of(sandbox.read(text).as_bytes())], |row| {
                row.get::<_, i64>(0)
            })
            .unwrap()
    };
    assert_eq!([".env", "key.txt", "plain"].map(stored), [0, 0, 1]);
}

#[test]
fn a_capture_writes_nothing_in_the_workspace_or_in_git() {
    let sandbox = Sandbox::repository(&[("a", "1"), ("d/b", "2")]);
    sandbox.sh("touch -t 200101010000 a; echo 3 > new");
    let stamps = || {
        let listed = sandbox.sh("find . | sort");
        let stamp = |path: &str| {
            sandbox
                .path(path)
                .symlink_metadata()
                .map(|found| (path.to_owned(), found.ctime(), found.ctime_nsec()))
                .unwrap()
        };
        listed.lines().map(stamp).collect::<Vec<_>>()
    };
    let before = stamps();
    settle();
    ["init", "capture", "status", "diff", "preview @"].iter().for_each(|command| drop(sandbox.ok(command)));
    assert_eq!(stamps(), before);
}

#[test]
fn the_store_needs_nothing_from_git_to_give_files_back() {
    let sandbox = Sandbox::repository(&[("a", "1"), ("d/b", "2")]);
    let (checkpoint, before) = (sandbox.capture(), sandbox.picture());
    sandbox.sh("rm -rf .git a d");
    sandbox.ok(&format!("export {checkpoint} ../copy"));
    assert_eq!(picture(&sandbox.outside("copy")), before);
}

#[test]
fn deleting_or_garbling_the_stat_cache_changes_no_result() {
    let sandbox = Sandbox::repository(&[(".gitignore", "logs/\nout/\n"), ("src/a", "1")]);
    sandbox.sh("mkdir logs out; touch logs/1 out/1 .env");
    settle();
    let checkpoint = sandbox.capture();
    for damage in [
        "DELETE FROM folder_cache WHERE path = x''",
        "UPDATE folder_cache SET data = substr(data, 2)",
        "DELETE FROM folder_cache",
    ] {
        assert!(sandbox.database().execute(damage, []).unwrap() > 0);
        assert_eq!(sandbox.capture(), checkpoint, "{damage}");
    }
}

#[test]
fn a_folder_too_deep_is_left_out_and_named() {
    let sandbox = Sandbox::new();
    sandbox.write("d/".repeat(200) + "f", "1");
    sandbox.write("d/".repeat(201) + "f", "1");
    sandbox.ok("init").says("over 200 folders deep");
    assert_eq!(sandbox.policy(&("d/".repeat(200) + "f")), "stored");
}

#[test]
#[ignore = "needs root, to mount"]
fn a_mount_point_is_neither_stored_nor_emptied() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    let checkpoint = sandbox.capture();
    let _mounted = Mount::tmpfs(&sandbox.path("disk"), "1m");
    sandbox.write("disk/theirs", "1");
    sandbox.ok(&format!("rewind {checkpoint} --all --force --confirm")).says("a mount point");
    assert_eq!((sandbox.policy("disk").as_str(), sandbox.exists("disk/theirs")), ("excluded_link", true));
}

#[test]
fn a_protected_secret_stays_hidden_when_it_is_copied_or_staged() {
    let sandbox = Sandbox::repository(&[]);
    sandbox.write(".env", "KEY=hunter2\n");
    sandbox.ok("protect .env");
    let step = sandbox.step("cp .env copy.txt; git add .env");
    sandbox.ok(&format!("show {step}")).says("copy.txt").never_says("hunter2");
    sandbox.step("echo KEY=hunter3 > .env");
    sandbox.write(".env", "KEY=hunter4\n");
    sandbox.ok("diff").says(".env").never_says("hunter");
}

#[test]
fn a_git_folder_by_another_name_is_never_rewound() {
    let sandbox = Sandbox::with(&[("a", "1")]);
    sandbox.sh("git init -q --separate-git-dir=.bare; git add a; git commit -qm one");
    let checkpoint = sandbox.capture();
    let head = sandbox.sh("echo 2 > a; git commit -qam two; git rev-parse HEAD");
    sandbox.rewind(&checkpoint);
    assert_eq!((sandbox.read("a").as_str(), sandbox.sh("git fsck && git rev-parse HEAD")), ("1", head));
}

#[test]
fn a_stray_dot_git_does_not_lift_the_ignore_rules() {
    let sandbox = Sandbox::repository(&[(".gitignore", "data\n"), ("data/db", "1"), ("data/.git", "")]);
    let checkpoint = sandbox.capture();
    sandbox.write("data/db", "2");
    sandbox.rewind(&checkpoint);
    assert_eq!(sandbox.read("data/db"), "2");
}

#[test]
fn an_ignored_lockfile_of_dependencies_comes_back() {
    let sandbox =
        Sandbox::repository(&[(".gitignore", "*.lock\n"), ("Cargo.lock", "pins"), ("server.lock", "1")]);
    sandbox.step("git clean -fdxq");
    sandbox.undo();
    assert!(sandbox.exists("Cargo.lock") && !sandbox.exists("server.lock"));
}
