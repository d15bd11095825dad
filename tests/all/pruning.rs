//! Quotas, pins, pruning and retention.

use serde_json::json;

use crate::bad_input::mentions;
use crate::runs::host;
use crate::support::{Sandbox, noise, strings};

fn checkpoints(sandbox: &Sandbox) -> Vec<String> {
    strings(&sandbox.json("timeline")["checkpoints"], "id").into_iter().map(str::to_owned).collect()
}

fn version(sandbox: &Sandbox, number: usize) -> String {
    sandbox.write("f", number.to_string());
    sandbox.capture()
}

#[test]
fn at_a_quota_capture_is_refused_and_nothing_is_pruned_while_undo_rewind_and_prune_work() {
    let sandbox = Sandbox::new();
    sandbox.ok("config set quota.checkpoints 5");
    let first = version(&sandbox, 0);
    (1..3).for_each(|number| drop(version(&sandbox, number)));
    sandbox.ok("exec -- touch a").says("80% of its quota of checkpoints");
    version(&sandbox, 3);
    sandbox.write("f", "unsaved");
    mentions(&sandbox.refused("capture", "RESOURCE_EXHAUSTED"), "quota of checkpoints", "backtrail prune");
    sandbox.refused("exec -- touch b", "RESOURCE_EXHAUSTED");
    assert_eq!(checkpoints(&sandbox).len(), 5);

    sandbox.undo();
    sandbox.rewind(&first);
    sandbox.ok("prune --confirm");
    version(&sandbox, 4);
    sandbox.ok("undo --dry-run");
}

#[test]
fn pruning_spares_what_is_titled_pinned_a_hosts_or_current() {
    let sandbox = Sandbox::new();
    let (plain, pinned) = (version(&sandbox, 0), version(&sandbox, 1));
    sandbox.ok(&format!("pin {pinned}"));
    let titled = sandbox.json("capture --title kept")["checkpoint"]["id"].as_str().unwrap().to_owned();
    let run = host(&sandbox, "");
    let hosts = ["a", "b"].map(|content| {
        sandbox.write("f", content);
        sandbox.json(&format!("--run {run} capture"))["checkpoint"]["id"].as_str().unwrap().to_owned()
    });
    let (passing, current) = (version(&sandbox, 2), version(&sandbox, 3));

    let all = checkpoints(&sandbox);
    let mut planned = sandbox.json("prune --older-than 0s --dry-run")["checkpoints"].take();
    planned.as_array_mut().unwrap().sort_by_key(|id| *id != plain);
    assert_eq!(planned, json!([plain, passing]));
    sandbox.refused("prune --older-than 0s", "INVALID_ARGUMENT");
    assert_eq!(checkpoints(&sandbox), all);
    sandbox.ok("prune --older-than 0s --confirm");
    assert_eq!(checkpoints(&sandbox), [&current, &hosts[1], &hosts[0], &titled, &pinned].map(String::clone));
    sandbox.ok("timeline").says("pruned 2 checkpoints");

    sandbox.refused("prune @ --confirm", "FAILED_PRECONDITION");
    sandbox.ok(&format!("prune kept {pinned} {run} --confirm"));
    assert_eq!(checkpoints(&sandbox), [current, hosts[1].clone()]);
    sandbox.ok("verify");
}

#[test]
fn a_pinned_step_can_still_be_undone_and_a_pin_can_be_removed() {
    let sandbox = Sandbox::new();
    let kept = sandbox.step("touch a");
    sandbox.step("touch b");
    sandbox.ok(&format!("pin {kept}"));
    sandbox.ok("prune --older-than 0s --confirm");
    assert_eq!(strings(&sandbox.undo()["preview"]["changes"], "path"), ["a"]);
    sandbox.ok(&format!("pin {kept} --remove"));
    sandbox.ok("prune --older-than 0s --confirm");
    assert_eq!(checkpoints(&sandbox).len(), 1);
}

#[test]
fn collection_gives_the_disk_space_back_and_the_stat_cache_stays_true() {
    let sandbox = Sandbox::with(&[("kept/f", "1")]);
    sandbox.write("passing/large", noise(1, 20 << 20));
    crate::support::settle();
    sandbox.capture();
    sandbox.sh("mv passing ../passing");
    sandbox.capture();
    let size = || sandbox.json("projects")["projects"][0]["disk_bytes"].as_u64().unwrap();
    assert!(size() > 20 << 20);
    assert!(sandbox.json("prune --older-than 0s --confirm")["bytes"].as_u64().unwrap() > 20 << 20);
    assert!(size() < 1 << 20, "{}", size());
    sandbox.sh("mv ../passing passing");
    sandbox.capture();
    sandbox.ok("verify").never_says("healed");
}

#[test]
fn history_expires_only_under_the_rule_that_init_writes() {
    let sandbox = Sandbox::new();
    (0..3).for_each(|number| drop(version(&sandbox, number)));
    sandbox.ok("capture --title kept");
    sandbox.age_history(31);
    version(&sandbox, 3);
    assert_eq!(checkpoints(&sandbox).len(), 5);

    sandbox.ok("init").says("expire after 30 days");
    assert!(std::fs::read_to_string(sandbox.store().join("settings.toml")).unwrap().contains("days = 30"));
    version(&sandbox, 4);
    assert_eq!(checkpoints(&sandbox).len(), 3);
    sandbox.ok("timeline").says("retention").says("pruned 3 checkpoints").says("kept");

    sandbox.ok("config set retention.days 0");
    sandbox.ok("init").never_says("expire");
}

#[test]
fn near_a_quota_the_rule_drops_the_oldest_steps_and_work_goes_on() {
    for (quota, limit) in [("checkpoints", "20"), ("bytes", "200kB")] {
        let sandbox = Sandbox::new();
        sandbox.ok("init");
        sandbox.ok(&format!("config set quota.{quota} {limit}"));
        (0..30).for_each(|number| {
            drop(sandbox.step(&format!("echo {number} > f; head -c 10000 /dev/urandom > noise")))
        });
        let steps = sandbox.json("timeline")["transactions"].as_array().unwrap().len();
        assert!((10..20).contains(&steps), "{steps} steps stay under {quota}");
        (0..steps).for_each(|_| drop(sandbox.undo()));
        assert_eq!(sandbox.read("f"), format!("{}\n", 29 - steps));
    }
}

#[test]
fn an_undo_stays_as_long_as_the_step_that_it_took_back() {
    let sandbox = Sandbox::new();
    let step = sandbox.step("touch n");
    sandbox.ok(&format!("pin {step}"));
    sandbox.undo();
    sandbox.write("n", "");
    sandbox.capture();
    sandbox.ok("prune --older-than 0s --confirm");
    sandbox.refused("undo --confirm", "FAILED_PRECONDITION");
}

#[test]
fn no_more_goes_than_was_shown() {
    let sandbox = Sandbox::new();
    (0..3).for_each(|number| drop(sandbox.step(&format!("touch {number}"))));
    let workspace = sandbox.open();
    let mut request = backtrail_core::Prune { names: vec!["@~1".into()], ..Default::default() };
    request.reviewed = Some(workspace.plan_pruning(&request).unwrap());
    sandbox.step("touch later");
    assert_eq!(workspace.prune(&request).unwrap_err().code, backtrail_core::Code::Conflict);
}

#[test]
fn a_pruned_secret_is_gone_from_the_database_file() {
    let sandbox = Sandbox::with(&[(".env", "TOPSECRETVALUE123")]);
    sandbox.ok("protect .env");
    sandbox.step("touch a");
    sandbox.ok("protect --remove .env");
    let holders = || sandbox.sh("grep -rla TOPSECRETVALUE123 ../store || true");
    assert_ne!(holders(), "");
    sandbox.ok("prune --older-than 0s --confirm");
    assert_eq!(holders(), "");
}

#[test]
fn the_plan_names_finished_drafts_and_what_stays_keeps_its_author() {
    let sandbox = Sandbox::with(&[("f", "0")]);
    sandbox.ok("draft new spent");
    sandbox.ok("draft abandon spent");
    sandbox.ok("chore clear-drafts");
    sandbox.session("claude", "one").turn("work", &["touch g"]);
    sandbox.ok("prune --older-than 0s --dry-run").says("spent");
    sandbox.ok("prune --older-than 0s --confirm").says("spent");
    assert!(!sandbox.ok("draft list").stdout.contains("spent"));
    sandbox.ok("show @").says("claude");
}
