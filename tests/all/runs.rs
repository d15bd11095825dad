//! Hosts' Runs: states, leases, steps, and the gate before a restore.

use std::time::Duration;

use backtrail_core::{Code, NewRun, RunChange, RunState};
use serde_json::json;

use crate::bad_input::mentions;
use crate::support::{Sandbox, strings};

pub const CONTROL: &str = "--confirm --enable-permission-control";

/// A running Run, made with these options.
pub fn host(sandbox: &Sandbox, options: &str) -> String {
    let run = sandbox.json(&format!("run create {options}"))["run"]["id"].as_str().unwrap().to_owned();
    sandbox.ok(&format!("run start {run}"));
    run
}

/// Acquires the lease, and returns the options that claim it.
fn lease(sandbox: &Sandbox, run: &str, options: &str) -> String {
    let lease = sandbox.json(&format!("run lease acquire {run} {options}"))["lease"].take();
    format!("--lease {} --generation {}", lease["id"].as_str().unwrap(), lease["generation"])
}

fn step(sandbox: &Sandbox, run: &str, options: &str, script: &str) -> serde_json::Value {
    sandbox.ok(&format!("--run {run} run step begin {options}"));
    sandbox.sh(script);
    sandbox.json(&format!("--run {run} run step end"))["transaction"].take()
}

#[test]
fn a_run_moves_only_along_its_transitions() {
    use RunState::*;
    let all = [Created, Preparing, Running, WaitingApproval, Paused, Completed, Failed, Cancelled];
    let allowed: [(&[RunState], &[RunState]); 8] = [
        (&[Created], &[Preparing, Cancelled]),
        (&[Preparing], &[Running, Failed, Cancelled]),
        (&[Preparing, Running], &[WaitingApproval, Paused, Completed, Failed, Cancelled]),
        (&[Preparing, Running, WaitingApproval], &[Running, Paused, Failed, Cancelled]),
        (&[Preparing, Running, Paused], &[Running, Failed, Cancelled]),
        (&[Preparing, Running, Completed], &[]),
        (&[Preparing, Failed], &[]),
        (&[Cancelled], &[]),
    ];
    let sandbox = Sandbox::new();
    let workspace = sandbox.open();
    for ((way, next), state) in allowed.iter().flat_map(|row| all.map(|state| (row, state))) {
        let run = workspace.create_run(&NewRun::new("host")).unwrap();
        let move_to = |state| {
            run.change_run(RunChange { state: Some(state), ..RunChange::default() })
                .map(|run| run.policy.unwrap().state)
        };
        way.iter().for_each(|&state| assert_eq!(move_to(state).unwrap(), state));
        let expected = if next.contains(&state) || way.last() == Some(&state) {
            Ok(state)
        } else {
            Err(Code::FailedPrecondition)
        };
        assert_eq!(move_to(state).map_err(|error| error.code), expected, "{way:?} to {state}");
    }
    sandbox.refused("run pause", "FAILED_PRECONDITION");
}

#[test]
fn a_lease_has_one_holder_and_rising_generations() {
    let sandbox = Sandbox::new();
    let run = host(&sandbox, "");
    let first = lease(&sandbox, &run, "--owner a");
    sandbox.refused(&format!("run lease acquire {run} --owner b"), "CONFLICT");
    sandbox.ok(&format!("run lease renew {run} {first} --ttl 100ms"));
    std::thread::sleep(Duration::from_millis(120));
    sandbox.refused(&format!("run lease renew {run} {first}"), "CONFLICT");
    let second = lease(&sandbox, &run, "--owner b");
    assert!(first.ends_with(" 1") && second.ends_with(" 2"));
    for command in ["run lease renew", "run lease release", "run step begin"] {
        sandbox.refused(&format!("--run {run} {command} {first}"), "CONFLICT");
    }
    for term in ["99ms", "25h"] {
        sandbox.refused(&format!("run lease acquire {run} --owner b --ttl {term}"), "INVALID_ARGUMENT");
    }
    sandbox.ok(&format!("run pause {run}"));
    sandbox.refused(&format!("--run {run} run step begin {second}"), "FAILED_PRECONDITION");
    assert_eq!(sandbox.json(&format!("run lease release {run} {second}"))["lease"]["status"], "released");
    sandbox.ok(&format!("run finish {run} --state cancelled"));
    sandbox.refused(&format!("run lease acquire {run} --owner b"), "FAILED_PRECONDITION");
    sandbox.refused(&format!("--run {run} run step begin"), "FAILED_PRECONDITION");
}

#[test]
fn the_gate_checks_operator_pause_lease_mode_and_permission_in_that_order() {
    let sandbox = Sandbox::with(&[("f", "1\n")]);
    let run = host(&sandbox, "--phase plan --surface cyber --permission read_only");
    step(&sandbox, &run, "", "echo 2 > f");
    let claim = lease(&sandbox, &run, "--owner worker");
    let undo = |options: &str, code, cause| {
        mentions(&sandbox.refused(&format!("--run {run} undo {options}"), code), cause, "")
    };

    undo(&format!("{CONTROL} --operator ''"), "POLICY_DENIED", "operator");
    undo(CONTROL, "FAILED_PRECONDITION", "must be paused");
    sandbox.ok(&format!("run pause {run}"));
    undo(CONTROL, "FAILED_PRECONDITION", "holds the lease");
    mentions(&sandbox.refused("undo --confirm", "FAILED_PRECONDITION"), "holds the lease", "release");
    sandbox.ok(&format!("run lease release {run} {claim}"));
    undo(CONTROL, "POLICY_DENIED", "cyber/plan");
    sandbox.ok(&format!("run set {run} --surface code"));
    undo(CONTROL, "POLICY_DENIED", "code/plan");
    sandbox.ok(&format!("run set {run} --phase deliver"));
    undo(&format!("{CONTROL} --enable-danger-full-access --confirm-full"), "POLICY_DENIED", "read_only");

    for permission in ["ask", "auto"] {
        sandbox.ok(&format!("run set {run} --permission {permission}"));
        undo("--confirm", "POLICY_DENIED", "grants this process nothing");
        undo("--enable-permission-control", "INVALID_ARGUMENT", "no terminal");
        sandbox.ok(&format!("--run {run} undo {CONTROL}"));
        sandbox.ok(&format!("--run {run} redo {CONTROL}"));
    }
}

#[test]
fn full_permission_is_activated_anew_for_each_write_and_never_for_looking() {
    let sandbox = Sandbox::with(&[("f", "1\n")]);
    let run = host(&sandbox, "--permission full");
    step(&sandbox, &run, "", "echo 2 > f");
    sandbox.ok(&format!("run pause {run}"));
    for looking in ["timeline", "capture", "preview @~1", "undo --dry-run"] {
        sandbox.ok(&format!("--run {run} {looking}"));
    }
    for flags in [
        CONTROL,
        &format!("{CONTROL} --confirm-full"),
        &format!("{CONTROL} --enable-danger-full-access"),
        "--confirm --enable-danger-full-access --confirm-full",
    ] {
        sandbox.refused(&format!("--run {run} undo {flags}"), "POLICY_DENIED");
    }
    let done = sandbox.json(&format!(
        "--run {run} undo {CONTROL} --enable-danger-full-access --confirm-full --operator dana"
    ));
    assert_eq!(done["after"]["requested_by"], "dana");
    sandbox.refused(&format!("--run {run} redo {CONTROL}"), "POLICY_DENIED");
}

#[test]
fn a_restore_brings_back_no_permission_or_lease() {
    let sandbox = Sandbox::with(&[("f", "1\n")]);
    let run = host(&sandbox, "--permission full");
    let claim = lease(&sandbox, &run, "--owner worker");
    step(&sandbox, &run, &claim, "echo 2 > f");
    sandbox.ok(&format!("run lease release {run} {claim}"));
    let before = sandbox.json(&format!("run set {run} --state paused --permission ask"));
    let history = sandbox.json(&format!("--run {run} timeline"))["checkpoints"].take();
    sandbox.ok(&format!("--run {run} rewind --checkpoint @~1 {CONTROL}"));
    assert_eq!(sandbox.json(&format!("run show {run}")), before);
    assert_eq!(
        sandbox.json(&format!("--run {run} timeline"))["checkpoints"].as_array().unwrap()[1..],
        history.as_array().unwrap()[..]
    );
}

#[test]
fn a_run_has_one_open_step_and_no_capture_inside_it() {
    let sandbox = Sandbox::new();
    let run = host(&sandbox, "");
    let begin = format!(
        "--run {run} run step begin --receipt call-1 --attempt a7 --capability-generation 3 --kind git_mutation"
    );
    let open = sandbox.json(&begin)["transaction"].take();
    assert_eq!((&open["status"], &sandbox.json(&begin)["transaction"]), (&json!("prepared"), &open));
    for command in ["run step begin --receipt call-2", "capture", "exec -- true", "run remove"] {
        sandbox.refused(&format!("--run {run} {command}"), "CONFLICT");
    }
    sandbox.write("f", "1");
    sandbox.capture();

    let end = format!("--run {run} run step end {}", open["id"].as_str().unwrap());
    let closed = sandbox.json(&end);
    assert_eq!(
        (&closed["transaction"]["trigger_receipt_id"], &sandbox.json(&end)),
        (&json!("call-1"), &closed)
    );
    for (checkpoint, phase) in sandbox.json(&format!("--run {run} timeline"))["checkpoints"]
        .as_array()
        .unwrap()
        .iter()
        .zip(["after", "before"])
    {
        let fields =
            ["run_id", "trigger", "phase", "trigger_receipt_id", "attempt_id", "capability_generation"]
                .map(|field| checkpoint[field].clone());
        assert_eq!(json!(fields), json!([run, "git_mutation", phase, "call-1", "a7", 3]));
    }
    sandbox.refused(&format!("--run {run} run step end"), "NOT_FOUND");
}

#[test]
fn a_file_tool_is_complete_and_is_credited_only_with_its_paths() {
    let sandbox = Sandbox::with(&[("a", "1\n"), ("b", "1\n"), (".gitignore", "a\n")]);
    let run = host(&sandbox, "");
    assert_eq!(
        step(&sandbox, &run, "--kind file_tool -- a", "echo 2 | tee a b")["recovery_level"],
        "complete"
    );
    assert!(step(&sandbox, &run, "--kind file_tool -- a", "echo 3 > b").is_null());
    sandbox.undo();
    assert_eq!(sandbox.sh("cat a b"), "1\n3\n");
}

#[test]
fn two_agents_in_turn_are_undone_apart() {
    let sandbox = Sandbox::with(&[("a", "1\n"), ("b", "1\n")]);
    let [first, second] = ["one", "two"].map(|name| host(&sandbox, &format!("--name {name}")));
    step(&sandbox, &first, "", "echo 2 > a");
    let theirs = step(&sandbox, &second, "", "echo 2 > b");
    sandbox.ok(&format!("run pause {first}"));
    sandbox.refused(&format!("--run {first} undo {} {CONTROL}", theirs["id"].as_str().unwrap()), "NOT_FOUND");
    sandbox.refused(
        &format!("--run {first} rewind {} {CONTROL}", theirs["after_checkpoint_id"].as_str().unwrap()),
        "NOT_FOUND",
    );
    sandbox.ok(&format!("--run {first} undo {CONTROL}"));
    assert_eq!(sandbox.sh("cat a b"), "1\n2\n");
    assert_eq!(strings(&sandbox.json("timeline")["transactions"], "run_id"), [&first, &second, &first]);
}

#[test]
fn changes_during_another_runs_step_are_uncertain() {
    let sandbox = Sandbox::new();
    let run = host(&sandbox, "");
    sandbox.ok(&format!("--run {run} run step begin"));
    let mine = sandbox.step("touch a b");
    sandbox.ok(&format!("--run {run} run step end"));
    assert_eq!(
        strings(&sandbox.json(&format!("undo {mine} --confirm"))["preview"]["left_alone"], "kind"),
        ["uncertain"; 2]
    );
    sandbox.ok(&format!("undo {mine} --confirm -- a"));
    assert_eq!(sandbox.sh("ls"), "b\n");
    sandbox.ok(&format!("undo {mine} --all --confirm"));
    assert_eq!(sandbox.sh("ls"), "");
}

#[test]
fn an_open_step_is_closed_only_once_its_lease_has_expired_and_a_late_end_is_recorded() {
    let sandbox = Sandbox::new();
    let run = host(&sandbox, "");
    let claim = lease(&sandbox, &run, "--owner worker --ttl 1h");
    let open = sandbox.json(&format!("--run {run} run step begin {claim}"))["transaction"]["id"].take();
    sandbox.write("early", "");
    let newest = || sandbox.json(&format!("--run {run} timeline"));
    sandbox.capture();
    assert_eq!(newest()["transactions"][0]["status"], "prepared");

    sandbox.ok(&format!("run lease renew {run} {claim} --ttl 100ms"));
    std::thread::sleep(Duration::from_millis(120));
    let timeline = newest();
    let closed = &timeline["transactions"][0];
    assert_eq!((&closed["status"], &closed["recovery_level"]), (&json!("interrupted"), &json!("partial")));
    assert_eq!(timeline["current"]["current_checkpoint_id"], closed["after_checkpoint_id"]);

    sandbox.write("late", "");
    let end = format!("--run {run} run step end {}", open.as_str().unwrap());
    assert_eq!(sandbox.json(&end), sandbox.json(&end));
    assert_eq!(strings(&sandbox.undo()["preview"]["changes"], "path"), ["early", "late"]);
}

#[test]
fn sqlite_itself_keeps_history_immutable() {
    let sandbox = Sandbox::new();
    sandbox.step("touch f");
    for sql in ["UPDATE checkpoints SET title = 'x'", "UPDATE transactions SET record = '{}'"] {
        assert!(sandbox.database().execute(sql, []).unwrap_err().to_string().contains("immutable"));
    }
}
