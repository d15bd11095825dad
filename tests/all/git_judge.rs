//! Real Git judges the ignore rules, the merges and the patches.

use std::collections::BTreeSet;

use backtrail_core::{Capture, ConflictKind, Restore, Target};
use fastrand::Rng;

use crate::support::{Ran, Sandbox};

const NAMES: [&str; 9] = ["a", "b", "ab", "B", "a.x", "b.y", "a b", "#c", "!d"];

fn pattern(random: &mut Rng) -> String {
    let pieces = [
        "a", "b", "B", "*", "**", "?", "*.x", "*.y", "a*", "[ab]", "[!a]*", "a\\ b", "\\#c", "\\!d", "#c",
        "ab ",
    ];
    let names: Vec<_> =
        (0..random.usize(1..=3).min(random.usize(1..=3))).map(|_| random.choice(pieces).unwrap()).collect();
    let mut sometimes = |text, one_in| if random.u8(..one_in) == 0 { text } else { "" };
    format!(
        "{}{}{}{}{}\n",
        sometimes("!", 3),
        sometimes("/", 4),
        names.join("/"),
        sometimes("/", 4),
        sometimes("\r", 8)
    )
}

fn patterns(random: &mut Rng) -> String {
    let mark = if random.u8(..6) == 0 { "\u{feff}" } else { "" };
    (0..random.usize(..4)).fold(mark.to_owned(), |text, _| text + &pattern(random))
}

#[test]
fn ignored_files_are_exactly_those_that_git_ignores() {
    let mut ignored_in_all = 0;
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let sandbox = Sandbox::new();
        sandbox.sh(&format!("git init -q; git config core.ignoreCase {}", seed % 5 == 4));
        let mut folders = vec![String::new()];
        for _ in 0..50 {
            let path = format!("{}{}", random.choice(&folders).unwrap(), random.choice(NAMES).unwrap());
            match random.u8(..3) {
                _ if sandbox.exists(&path) => {}
                0 => {
                    sandbox.write(format!("{path}/f"), "");
                    folders.push(path + "/");
                }
                _ => sandbox.write(path, ""),
            }
        }
        // The rules change under a warm cache.
        for _ in 0..3 {
            for folder in random.choose_multiple(&folders, 3).into_iter().chain(&folders[..1]) {
                sandbox.write(format!("{folder}.gitignore"), patterns(&mut random));
            }
            sandbox.write(".git/info/exclude", patterns(&mut random));
            sandbox.write("../home/.config/git/ignore", patterns(&mut random));
            sandbox.sh(&format!(
                "git ls-files -z --others | perl -0 -ne 'print if $. <= {}' | git update-index -z --add --stdin",
                random.u8(..3)
            ));

            let workspace = sandbox.open();
            workspace.capture(&Capture::default()).unwrap();
            let ours: BTreeSet<_> = workspace
                .list("@", &[])
                .unwrap()
                .iter()
                .filter(|listed| listed.ignored)
                .map(|listed| listed.path.to_text())
                .collect();
            let gits = sandbox.sh("git ls-files -z --others --ignored --exclude-standard");
            assert_eq!(ours, gits.split_terminator('\0').map(str::to_owned).collect(), "seed {seed}");
            ignored_in_all += ours.len();
        }
    }
    assert!(ignored_in_all > 500, "the patterns hardly matched");
}

/// Replaces, inserts and deletes a few lines. Every new line is unique, so only one alignment is right.
fn edit(random: &mut Rng, lines: &[String], author: &str) -> (Vec<String>, BTreeSet<usize>) {
    let places: BTreeSet<_> = (0..random.usize(1..=3)).map(|_| random.usize(..lines.len())).collect();
    let edited = lines.iter().enumerate().flat_map(|(place, line)| {
        match places.contains(&place).then(|| random.u8(..3)) {
            None => vec![line.clone()],
            Some(0) => vec![],
            Some(1) => vec![format!("{author} {place}\n")],
            Some(_) => vec![line.clone(), format!("{author} {place}\r\n")],
        }
    });
    (edited.collect(), places)
}

#[test]
fn merges_agree_with_git_merge_file() {
    let sandbox = Sandbox::new();
    let workspace = sandbox.open();
    let (mut clean, mut conflicted) = (0, 0);
    for seed in 0..250 {
        let mut random = Rng::with_seed(seed);
        let after: Vec<_> = (0..random.usize(4..25)).map(|line| format!("line {seed} {line}\n")).collect();
        let ((before, theirs), (mine, ours)) =
            (edit(&mut random, &after, "before"), edit(&mut random, &after, "mine"));
        for (name, lines) in
            [("../after", &after), ("../before", &before), ("../mine", &mine), ("f", &before)]
        {
            sandbox.write(name, lines.concat());
        }
        let step = workspace.begin_command(&["edit".into()]).unwrap();
        sandbox.write("f", after.concat());
        step.finish().unwrap();
        sandbox.write("f", mine.concat());

        let git =
            Ran::of(sandbox.command("git").args(["merge-file", "-p", "../mine", "../after", "../before"]));
        match (workspace.restore(&Restore::new(Target::Undo(None))), git.code) {
            (Ok(_), Some(0)) => {
                assert_eq!(sandbox.read("f"), git.stdout, "seed {seed}");
                clean += 1;
            }
            (Err(error), Some(1..)) => {
                assert_eq!(
                    (error.conflicts[0].kind, sandbox.read("f")),
                    (ConflictKind::ExternalChange, mine.concat()),
                    "seed {seed}"
                );
                conflicted += 1;
            }
            // Git also refuses edits that only touch. We merge those, and must then have lost no new line of either.
            (Ok(_), _) => {
                assert!(ours.iter().any(|a| theirs.iter().any(|b| a.abs_diff(*b) <= 1)), "seed {seed}");
                let expected =
                    |line: &&String| !after.contains(line) || (mine.contains(line) && before.contains(line));
                let merged: BTreeSet<_> =
                    sandbox.read("f").split_inclusive('\n').map(str::to_owned).collect();
                assert_eq!(
                    merged,
                    mine.iter().chain(&before).filter(expected).cloned().collect(),
                    "seed {seed}"
                );
            }
            (Err(error), _) => panic!("seed {seed}: Git merges this, and we say {error}"),
        }
    }
    assert!(clean > 80 && conflicted > 20, "{clean} clean, {conflicted} conflicted");
}

#[test]
fn a_last_line_without_newline_is_never_glued_to_an_added_one() {
    let sandbox = Sandbox::with(&[("f", "1\n2\n3")]);
    sandbox.step("printf '1\\n2\\n3\\n' > f");
    sandbox.write("f", "1\n2\n3\nmine\n");
    sandbox.refused("undo --confirm", "CONFLICT");
}

#[test]
fn git_applies_our_patches() {
    let sandbox = Sandbox::repository(&[
        ("edit", "1\n2\r\n3"),
        ("gone", "x\n"),
        ("moved", "same\n"),
        ("mode", "m\n"),
        ("sp ace/q\"t\n", "1\n"),
    ]);
    sandbox.capture();
    sandbox.sh("cp -a . ../copy; printf '0\\n1\\n2\\r\\n\\033[31m\\n' > edit; rm gone; mv moved there; chmod 755 mode; ln -s edit link");
    sandbox.sh("echo new > 'ü new'; touch empty; for f in sp*/*; do echo 2 >> \"$f\"; done");
    sandbox.sh("backtrail diff > ../patch; cd ../copy; git apply --whitespace=nowarn ../patch");
    assert_eq!(sandbox.at("copy").picture(), sandbox.picture());
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs a user whose home all can enter")]
fn a_users_name_in_the_path_of_the_ignore_file_leads_to_their_home() {
    let sandbox = Sandbox::repository(&[]);
    sandbox.write("../ignore", "*.big\n");
    sandbox.write("f.big", vec![0; 9 << 20]);
    let up = "/..".repeat(4);
    for (user, policy) in [("daemon", "excluded_ignored"), ("no-such-user", "stored")] {
        sandbox.sh(&format!(
            "git config core.excludesFile '~{user}{up}{}'",
            sandbox.outside("ignore").display()
        ));
        sandbox.capture();
        assert_eq!(sandbox.policy("f.big"), policy);
    }
}

#[test]
fn settings_that_are_included_on_a_condition_count_when_git_counts_them() {
    for (references, condition, holds) in [
        ("files", "onbranch:main", true),
        ("reftable", "onbranch:main", true),
        ("files", "onbranch:other", false),
        ("files", "hasconfig:remote.*.url:/srv/**", true),
        ("files", "hasconfig:remote.*.url:/other/**", false),
    ] {
        let sandbox = Sandbox::with(&[("kept", "")]);
        sandbox.sh(&format!(
            "git init -qb main --ref-format {references}; git remote add origin /srv/x; echo live.db > ../ignore
            git config -f ../included core.excludesFile $PWD/../ignore
            git config --global 'includeIf.{condition}.path' $PWD/../included"
        ));
        let checkpoint = sandbox.capture();
        sandbox.write("live.db", "data");
        assert_eq!(sandbox.sh("git check-ignore live.db || true") == "live.db\n", holds, "{condition}");
        sandbox.rewind(&checkpoint);
        assert_eq!(sandbox.exists("live.db"), holds, "{condition}");
    }
}
