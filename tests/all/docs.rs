//! The manual is true: its examples run, its links lead somewhere, and the release archive works.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Ran, Sandbox, numbered};

const TOP: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(PathBuf, String)> {
    let files = [TOP.into(), Path::new(TOP).join("docs")]
        .into_iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap());
    let pages = files
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

#[test]
fn the_command_reference_is_the_help() {
    assert!(
        Sandbox::new().ok("manual").stdout == include_str!("../../docs/commands.md"),
        "run `cargo run -- manual > docs/commands.md`"
    );
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (path, page) in pages() {
        for link in page
            .split("](")
            .skip(1)
            .map(|rest| rest.split_once(')').unwrap().0)
            .filter(|link| !link.contains("://"))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let text =
                String::from_utf8_lossy(&fs::read(target).unwrap_or_else(|_| panic!("{link} in {path:?}")))
                    .to_lowercase();
            let is_it = |line: &str| {
                line.starts_with('#') && line.trim_start_matches(['#', ' ']).replace(' ', "-") == anchor
            };
            assert!(anchor.is_empty() || text.lines().any(is_it), "{link} in {path:?}");
        }
    }
}

#[test]
fn the_settings_in_the_examples_are_accepted() {
    let examples: Vec<_> =
        pages().iter().flat_map(|(_, page)| blocks(page, "toml")).map(String::from).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let sandbox = Sandbox::new();
        sandbox.capture();
        sandbox.write(sandbox.json("config path")["path"].as_str().unwrap(), example);
        sandbox.ok("status");
    }
}

/// Runs `script` on a terminal that answers yes, in a network and a process tree of its own.
fn as_a_person(sandbox: &Sandbox, script: &str) -> Ran {
    sandbox.write("../example", format!("ip link set lo up\n{script}"));
    let mut command = sandbox.command("unshare");
    command.args([
        "--net",
        "--pid",
        "--fork",
        "--mount-proc",
        "sh",
        "-c",
        "yes | head -n 9 | script -qec 'bash -e ../example' /dev/null",
    ]);
    Ran::of(command.envs([("PAGER", "cat"), ("NO_COLOR", "1")]))
}

#[test]
#[ignore = "needs root, curl and jq"]
fn every_example_runs() {
    let pages = pages();
    // Cargo's and the scripts' commands need the checkout, which a sandbox lacks.
    let is_a_users = |block: &&str| !block.starts_with("cargo ") && !block.starts_with("scripts/");
    let examples: Vec<_> = pages.iter().flat_map(|(_, page)| blocks(page, "sh")).filter(is_a_users).collect();
    assert!(examples.len() > 6);
    for example in examples {
        let sandbox = Sandbox::repository(&[("src/main.rs", &numbered(9))]);
        sandbox.sh("for name in migrate.sh ../bin/codex; do printf '#!/bin/sh\\necho 1 >> changed\\n' > $name; chmod +x $name; done");
        (1..=7).for_each(|number| {
            drop(sandbox.step(&format!("touch {number}; [ {number} = 7 ] || echo {number} >> src/main.rs")))
        });
        let ran = as_a_person(&sandbox, example);
        assert_eq!(ran.code, Some(0), "{example}\n{}", ran.stdout);
    }
}

#[test]
#[ignore = "needs root"]
fn the_transcript_in_the_readme_is_real() {
    let sandbox = Sandbox::repository(&[
        ("src/main.rs", &numbered(40)),
        ("src/parser.rs", &numbered(200)),
        ("notes.md", ""),
    ]);
    sandbox.sh("echo 41 >> src/main.rs; git add src; backtrail init --no-hooks");
    let transcript = blocks(include_str!("../../README.md"), "console")[0];
    let (commands, shown): (Vec<_>, Vec<_>) = transcript.lines().partition(|line| line.starts_with("$ "));
    let printed =
        as_a_person(&sandbox, &commands.iter().map(|line| format!("{}\n", &line[2..])).collect::<String>())
            .ok()
            .stdout;
    let is_an_id = |word: &&str| word.len() >= 7 && word.bytes().all(|digit| digit.is_ascii_hexdigit());
    let words = |text: &str| {
        text.split_whitespace().filter(|word| *word != "y" && !is_an_id(word)).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(words(&printed), words(&shown.join("\n")), "{printed}");
}

#[test]
fn the_release_archive_does_the_main_job_where_it_is_unpacked() {
    let sandbox = Sandbox::repository(&[("src/f", "1\n")]);
    let before = sandbox.picture();
    sandbox.sh(&format!(
        "archive=$(BINARY='{}' '{TOP}/scripts/release' ../dist); rm ../bin/backtrail; tar -xzf \"$archive\" -C .. --strip-components 1
         backtrail init; backtrail exec -- rm -r src; test ! -e src; backtrail undo --confirm
         grep -q overwrite ../share/man/man1/backtrail-draft-apply.1; grep -q rewind ../share/zsh/site-functions/_backtrail",
        env!("CARGO_BIN_EXE_backtrail")
    ));
    assert_eq!(sandbox.picture(), before);
}
