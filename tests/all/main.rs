//! Tests of the whole product, on real files, real Git and real processes. They link into one binary.

mod bad_input;
mod commands;
mod concurrency;
mod docs;
mod drafts;
mod durability;
mod exec;
mod faults;
mod forks;
mod formats;
mod git_judge;
mod git_layouts;
mod handoffs;
mod hooks;
mod installing;
mod letter_case;
mod output;
mod policies;
mod property;
mod pruning;
#[cfg(target_os = "linux")]
mod real_agents;
mod restoring;
mod runs;
mod scenarios;
mod serving;
mod support;
mod undoing;
mod verifying;
#[cfg(target_os = "linux")]
mod watching;
mod workspaces;

#[test]
fn every_test_file_is_listed_above() {
    let listing = include_str!("main.rs");
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/all")).unwrap() {
        let name = entry.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        assert!(name == "main" || listing.contains(&format!("mod {name};")), "{name} is never run");
    }
}
