//! One suite for every backend.

use std::path::{Path, PathBuf};

use crate::support::{Sandbox, noise, numbered, settle, strings};

/// Where sandboxes are made, and the mechanism that their drafts must then report.
struct Rig {
    folder: PathBuf,
    mechanism: &'static str,
}

impl Rig {
    /// A workspace that `script` has filled.
    fn trunk(&self, script: &str) -> Sandbox {
        let sandbox = Sandbox::within(&self.folder);
        self.make_root(&sandbox, &sandbox.root);
        sandbox.sh(script);
        settle();
        sandbox
    }

    fn make_root(&self, sandbox: &Sandbox, root: &Path) {
        if self.mechanism == "btrfs-snapshot" {
            sandbox.at("").sh(&format!("rm -rf {root:?}; btrfs subvolume create {root:?}"));
        }
    }

    fn repository(&self, script: &str) -> Sandbox {
        self.trunk(&format!("git init -q; {script}; git add -A; git commit -q -m base"))
    }

    #[track_caller]
    fn draft(&self, trunk: &Sandbox, arguments: &str) -> Sandbox {
        let forced = if self.mechanism == "parallel-copy" { "--backend copy" } else { "" };
        let made = trunk.json(&format!("draft new {arguments} {forced}"))["draft"].take();
        assert_eq!(made["mechanism"], self.mechanism);
        trunk.at(made["root"].as_str().unwrap())
    }
}

macro_rules! conformance {
    ($($case:ident),+ $(,)?) => {
        mod copy {
            $(#[test]
            fn $case() {
                super::$case(&super::Rig { folder: std::env::temp_dir(), mechanism: "parallel-copy" });
            })+
        }

        fn on_image(kind: &str, mechanism: &'static str) {
            let outer = Sandbox::new();
            let _mount = crate::support::Mount::image(&outer.outside("disk"), kind);
            let rig = Rig { folder: outer.outside("disk"), mechanism };
            $($case(&rig);)+
        }
    };
}

conformance!(
    a_draft_is_an_exact_and_private_copy,
    an_app_that_needs_its_env_runs,
    what_a_draft_never_had_is_not_deleted,
    moves_modes_and_old_times_all_land,
    an_old_file_moved_into_trunk_stays,
    build_output_stays_behind,
    git_works_and_trunks_git_never_changes,
    a_linked_worktree_gets_its_own_git,
    submodules_get_their_own_git,
    the_first_git_status_reads_no_file,
    a_child_lands_its_parents_work_too,
    an_undone_apply_brings_the_draft_back,
    files_that_change_meanwhile_are_in_the_base_as_copied,
);

#[test]
#[ignore = "needs root and btrfs-progs"]
fn btrfs_snapshots() {
    on_image("btrfs", "btrfs-snapshot");
}

#[test]
#[ignore = "needs root and btrfs-progs"]
fn btrfs_clones() {
    on_image("btrfs", "block-clone");
}

#[test]
#[ignore = "needs root and xfsprogs"]
fn xfs_clones() {
    on_image("xfs", "block-clone");
}

#[test]
#[ignore = "needs root and btrfs-progs"]
fn drafts_are_put_on_trunks_file_system_and_inner_subvolumes_come_along() {
    let sandbox = Sandbox::new();
    let _mount = crate::support::Mount::image(&sandbox.outside("disk"), "btrfs");
    sandbox.at("disk").sh("btrfs subvolume create app; echo 1 > app/f");
    let trunk = sandbox.at("disk/app");
    let first = trunk.json("draft new first")["draft"].take();
    assert_eq!(first["mechanism"], "btrfs-snapshot");
    assert!(
        Path::new(first["root"].as_str().unwrap()).starts_with(sandbox.outside("disk/.backtrail-drafts"))
    );

    trunk.sh("btrfs subvolume create data; echo 2 > data/g");
    trunk.ok("draft backends").says("subvolumes inside it");
    assert_eq!(trunk.draft("second").picture(), trunk.picture());
}

fn a_draft_is_an_exact_and_private_copy(rig: &Rig) {
    let trunk = rig.trunk(
        "mkdir -p a/b empty closed; echo 1 > a/b/f; echo 2 > closed/f; ln -s a/b link; echo 3 > run; chmod 4711 run
         echo 4 > 'odd\nname'; touch -t 200101010000 a/b/f; ln a/b/f twin; chmod 555 closed",
    );
    trunk.write("large", noise(1, 700_000));
    let before = trunk.picture();
    let draft = rig.draft(&trunk, "one");
    assert_eq!(draft.picture(), before);
    assert_eq!(draft.sh("find a/b/f ! -newer run -mtime +1000"), "a/b/f\n");
    assert_eq!(trunk.json("draft status one")["dirty"], false);

    draft.sh("echo more >> run; echo more >> large; rm link");
    assert_eq!(trunk.picture(), before);
    trunk.sh("echo trunk >> 'odd\nname'");
    assert_eq!(draft.read("odd\nname"), "4\n");
    assert_eq!(strings(&trunk.json("draft status one")["changes"], "path"), ["large", "link", "run"]);

    trunk.ok("draft abandon one");
    trunk.clear_drafts();
    assert!(trunk.draft_folders().is_empty());
    trunk.ok("verify");
}

fn an_app_that_needs_its_env_runs(rig: &Rig) {
    let trunk = rig.repository("echo .env > .gitignore; echo KEY=1 > .env; echo '. ./.env; echo $KEY' > app");
    let draft = rig.draft(&trunk, "one");
    assert_eq!(draft.sh("sh app"), "1\n");
    draft.sh("echo KEY=22 > .env; echo '# edit' >> app");
    trunk.ok("draft apply one --confirm").says(".env").says("is kept").never_says("KEY=22");
    assert_eq!((trunk.read(".env"), draft.read(".env")), ("KEY=1\n".into(), "KEY=22\n".into()));
}

fn what_a_draft_never_had_is_not_deleted(rig: &Rig) {
    let trunk = rig.repository(
        "printf 'node_modules\\n*.log\\n' > .gitignore; mkdir -p node_modules/x; echo 1 > node_modules/x/f",
    );
    trunk.write("text", numbered(20));
    trunk.sh("git add text; git commit -qm text; sed -i.log s/^2$/mine/ text; echo 2 > untracked; echo 3 > staged; git add staged");
    for (label, option, line) in [("plain", "", 10), ("clean", "--clean", 15)] {
        let draft = rig.draft(&trunk, &format!("{label} {option}"));
        assert_eq!(draft.exists("node_modules"), rig.mechanism != "parallel-copy");
        assert_eq!((draft.exists("untracked"), draft.exists("text.log")), (option.is_empty(), true));
        assert_eq!(draft.sh("git status --short").is_empty(), !option.is_empty());
        draft.write("text", draft.read("text").replace(&format!("\n{line}\n"), &format!("\n{label}\n")));
        draft.sh("rm -rf node_modules text.log");
        assert_eq!(strings(&trunk.apply(label)["preview"]["changes"], "path"), ["text"]);
    }
    assert_eq!(
        trunk.sh("grep '[a-z]' text; cat node_modules/x/f untracked staged; test -f text.log"),
        "mine\nplain\nclean\n1\n2\n3\n"
    );
}

fn moves_modes_and_old_times_all_land(rig: &Rig) {
    let trunk = rig.repository("echo 1 > a; echo 2 > tool; echo 3 > same; mkdir d; echo 4 > d/f");
    let draft = rig.draft(&trunk, "one");
    draft.sh(
        "mv a b; chmod +x tool; touch -t 199901010000 tool; cp -p tool copy; mv d e
         cp -p same old; echo 5 > same; touch -r old same
         mkdir unpacked; echo 6 > unpacked/f; touch -t 199001010000 unpacked/f; tar cf t.tar unpacked; rm -r unpacked; tar xf t.tar",
    );
    let (wanted, index) = (draft.picture(), trunk.sh("git ls-files --stage; git rev-parse HEAD"));
    trunk.apply("one");
    assert_eq!((trunk.picture(), trunk.sh("git ls-files --stage; git rev-parse HEAD")), (wanted, index));
}

fn an_old_file_moved_into_trunk_stays(rig: &Rig) {
    let trunk = rig.trunk("echo 1 > f; echo 2 > ../old; touch -t 198001010000 ../old");
    rig.draft(&trunk, "one").write("f", "3\n");
    trunk.sh("mv ../old old");
    trunk.apply("one");
    assert_eq!(trunk.sh("cat f old"), "3\n2\n");
}

fn build_output_stays_behind(rig: &Rig) {
    let trunk = rig.repository(
        "printf 'dist\\n*.tmp\\ncache-*\\n' > .gitignore; mkdir dist; echo 1 > dist/kept.js; git add -f dist",
    );
    let draft = rig.draft(&trunk, "one");
    (0..1500).for_each(|number| draft.write(format!("dist/{number}.js"), "built"));
    (0..1500).for_each(|number| draft.write(format!("new/{number}.tmp"), "built"));
    draft.sh("mkdir cache-1; echo 1 > cache-1/f; echo 2 > dist/kept.js");
    let preview = trunk.apply("one")["preview"].take();
    assert_eq!(strings(&preview["changes"], "path"), ["dist/kept.js"]);
    assert_eq!((preview["left_alone"].as_array().unwrap().len(), &preview["truncated"]), (100, &true.into()));
    assert_eq!(trunk.sh("ls . dist"), ".:\ndist\n\ndist:\nkept.js\n");
}

/// All of a repository but its objects, and those by name.
fn git_files(sandbox: &Sandbox) -> String {
    sandbox.sh("cd \"$(git rev-parse --git-common-dir)\"; find . -type f -exec cksum {} + | sort")
}

const GIT_WORK: &str = "echo more >> f; git stash -q; git stash pop -q; git commit -qam more; git switch -qc other; git tag v9
    git config user.name Other; git gc -q --prune=now; git worktree prune; git fsck --no-progress; git status --short";

fn git_works_and_trunks_git_never_changes(rig: &Rig) {
    let trunk = rig.repository("echo 1 > f; git switch -qc build/fix; git config core.hooksPath \"$PWD/hooks\"; git config core.worktree \"$PWD\"");
    trunk.sh("git branch objects/x; git worktree add -q ../linked; touch .git/index.lock .git/refs/heads/x.lock; chmod -R a-w .git/objects/??");
    let before = git_files(&trunk);
    let draft = rig.draft(&trunk, "one");
    assert_eq!(
        draft.sh("git branch --show-current; git worktree list | wc -l | tr -d ' '; git branch x"),
        "build/fix\n1\n"
    );
    assert!(!draft.read(".git/config").contains(&format!("{}/", trunk.root.display())));
    assert_eq!(draft.sh("git rev-parse --show-toplevel").trim(), draft.root.to_str().unwrap());
    assert_eq!(draft.sh(&format!("chmod -R u+w .git/objects/??/.; {GIT_WORK}")), "");
    trunk.apply("one");
    trunk.clear_drafts();
    assert_eq!((git_files(&trunk), trunk.read("f")), (before, "1\nmore\n".into()));
}

fn a_linked_worktree_gets_its_own_git(rig: &Rig) {
    let main = rig.repository("echo 1 > f");
    let trunk = main.at("linked");
    rig.make_root(&main, &trunk.root);
    main.sh("git worktree add -q ../linked; echo 2 > main-only; git add main-only; cd ../linked; echo 3 > staged; git add staged");
    let (state, before) = (trunk.git_state(), git_files(&trunk));
    let draft = rig.draft(&trunk, "one");
    assert!(draft.path(".git").is_dir());
    assert_eq!((draft.git_state(), draft.sh(GIT_WORK)), (state, String::new()));
    trunk.apply("one");
    assert_eq!((git_files(&trunk), trunk.read("f")), (before, "1\nmore\n".into()));
}

fn submodules_get_their_own_git(rig: &Rig) {
    let trunk = rig.repository(
        "git init -q ../lib; echo 1 > ../lib/f; git -C ../lib add f; git -C ../lib commit -qm lib
         git -c protocol.file.allow=always submodule add -q ../lib deps/lib
         echo \"gitdir: $PWD/.git/modules/deps/lib\" > deps/lib/.git",
    );
    let before = git_files(&trunk);
    let draft = rig.draft(&trunk, "one");
    assert_eq!(
        draft.sh(&format!("git status --short; cd deps/lib; {GIT_WORK}; cd ../..; git status --short")),
        " M deps/lib\n"
    );
    trunk.ok("draft apply one --confirm").says(".bundle");
    assert_eq!((git_files(&trunk), trunk.read("deps/lib/f")), (before, "1\nmore\n".into()));
}

fn the_first_git_status_reads_no_file(rig: &Rig) {
    let trunk = rig.repository("echo 1 > a; echo 2 > b; echo 3 > c; touch -t 200101010000 a b c");
    trunk.sh("echo 99 > b; touch -t 200101010000 b");
    // `diff-files` goes by stat data alone.
    assert_eq!(rig.draft(&trunk, "one").sh("git diff-files --name-only"), "b\n");
}

fn a_child_lands_its_parents_work_too(rig: &Rig) {
    let trunk = rig.repository("echo 1 > a; echo 2 > b");
    let parent = rig.draft(&trunk, "parent");
    parent.sh("echo parent > a");
    rig.draft(&trunk, "child --from parent").sh("echo child > b");
    trunk.apply("child");
    assert_eq!((trunk.sh("cat a b"), parent.read("b")), ("parent\nchild\n".into(), "2\n".into()));
    assert_eq!(trunk.drafts(), ["parent active", "child applied"]);
}

fn an_undone_apply_brings_the_draft_back(rig: &Rig) {
    let trunk =
        rig.repository("printf '.env\\n*.log\\n' > .gitignore; echo K=1 > .env; echo 1 > f; echo 2 > gone");
    let draft = rig.draft(&trunk, "one");
    draft.sh("git switch -qc mine; git rm -q gone; git commit -qm mine; echo stashed > f; git stash -q; echo 3 > f; git add f; echo 4 > x.log");
    let git = "git status --short --branch; git log --format=%s; git stash list | wc -l | tr -d ' '; git stash show -p | tail -1";
    let (before, drafted) = (trunk.picture(), (draft.picture(), draft.sh(git)));
    trunk.apply("one");
    trunk.clear_drafts();
    assert!(!draft.root.exists());
    trunk.ok("undo --confirm").says("The draft one is open");
    assert_eq!(trunk.picture(), before);
    assert_eq!((draft.picture(), draft.sh(git).replace(" M f", "M  f")), drafted);
    trunk.apply("one");
    assert_eq!((trunk.read("f"), trunk.exists("gone")), ("3\n".into(), false));
}

fn files_that_change_meanwhile_are_in_the_base_as_copied(rig: &Rig) {
    let trunk =
        rig.trunk("for d in 1 2 3 4; do mkdir $d; for f in 1 2 3 4 5 6 7 8; do echo 0 > $d/$f; done; done");
    trunk.capture();
    let done = std::sync::atomic::AtomicBool::new(false);
    let drafts = std::thread::scope(|scope| {
        scope.spawn(|| {
            for round in (0..).take_while(|_| !done.load(std::sync::atomic::Ordering::Relaxed)) {
                trunk.write(format!("{}/{}", 1 + round % 4, round % 23), round.to_string());
                std::fs::remove_file(trunk.path(format!("{}/{}", 1 + round % 3, round % 17))).ok();
                std::thread::sleep(std::time::Duration::from_millis(1));
            }
        });
        let drafts =
            std::panic::catch_unwind(|| ["a", "b", "c"].map(|label| (label, rig.draft(&trunk, label))));
        done.store(true, std::sync::atomic::Ordering::Relaxed);
        drafts.unwrap()
    });
    for (label, draft) in drafts {
        assert_eq!(trunk.json(&format!("draft status {label}"))["changes"], serde_json::json!([]));
        draft.ok(&format!("export @ {:?}", trunk.outside(label)));
        assert_eq!(trunk.at(label).picture(), draft.picture());
    }
}
