//! `exec` passes on streams, signals and exit status, and its step is closed whatever happens.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use crate::support::{Sandbox, eventually, strings};

/// Starts a step that runs `script` and then waits for the file `../go`.
pub fn start_step(sandbox: &Sandbox, script: &str) -> Child {
    let script = format!("{script}; touch ../started; until test -e ../go; do sleep 0.02; done");
    let child = sandbox.backtrail("exec -- sh -c").arg(script).process_group(0).spawn().unwrap();
    eventually("the step starts", || std::fs::remove_file(sandbox.outside("started")).is_ok());
    child
}

#[test]
fn streams_and_exit_status_pass_through_and_a_failed_command_is_a_step() {
    let sandbox = Sandbox::new();
    let output = sandbox.sh("echo in | backtrail exec -- sh -c 'cat; echo err >&2; touch made; exit 7' 2>../err || echo $?; cat ../err");
    assert_eq!(output, "in\n7\nerr\n");
    sandbox.undo();
    assert!(!sandbox.exists("made"));
    sandbox.run("exec -- no-such-program").exits(127).says("cannot run no-such-program");
}

#[test]
fn a_step_that_changes_nothing_or_only_builds_leaves_no_step() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    sandbox.capture();
    let usage = sandbox.json("timeline")["storage_usage"].take();
    assert!(sandbox.json("exec -- cat f")["transaction"].is_null());
    assert_eq!(sandbox.json("timeline")["storage_usage"], usage);
    assert!(sandbox.json("exec -- mkdir node_modules")["transaction"].is_null());
}

#[test]
fn a_signal_reaches_the_command_and_comes_back_as_its_end() {
    let sandbox = Sandbox::new();
    let mut trapping = start_step(&sandbox, "trap 'touch cleaned; exit 3' TERM");
    kill_process(Pid::from_child(&trapping), Signal::TERM).unwrap();
    assert_eq!(trapping.wait().unwrap().code(), Some(3));

    let mut dying = start_step(&sandbox, "touch half");
    kill_process(Pid::from_child(&dying), Signal::INT).unwrap();
    assert_eq!(dying.wait().unwrap().signal(), Some(Signal::INT.as_raw()));
    assert_eq!(strings(&sandbox.json("timeline")["transactions"], "status"), ["completed", "completed"]);
}

#[test]
fn while_a_step_runs_capture_and_undo_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.step("touch earlier");
    let mut running = start_step(&sandbox, "touch half");
    sandbox.refused("capture", "CONFLICT");
    sandbox.refused("undo --confirm", "FAILED_PRECONDITION");
    sandbox.ok("status").says("Running");
    sandbox.step_ends(&mut running);
    sandbox.undo();
    assert_eq!(sandbox.sh("ls"), "earlier\n");
}

#[test]
fn commands_that_overlap_are_one_step() {
    let sandbox = Sandbox::new();
    let mut running = start_step(&sandbox, "touch first");
    sandbox.ok("exec -- touch second");
    sandbox.step_ends(&mut running);
    assert_eq!(strings(&sandbox.undo()["preview"]["changes"], "path"), ["first", "second"]);
}

#[test]
fn a_killed_step_is_closed_once_its_command_is_gone_too() {
    let sandbox = Sandbox::with(&[("f", "1\n")]);
    let mut running = start_step(&sandbox, "echo 2 > f");
    let group = Pid::from_child(&running);
    running.kill().unwrap();
    running.wait().unwrap();
    sandbox.refused("undo --confirm", "FAILED_PRECONDITION");
    kill_process_group(group, Signal::KILL).unwrap();
    eventually("the step is closed", || sandbox.ok("timeline").stderr.contains("never ended"));
    assert_eq!(sandbox.json("timeline")["transactions"][0]["status"], "interrupted");
    sandbox.undo();
    assert_eq!(sandbox.read("f"), "1\n");
}

#[test]
fn credentials_in_a_command_are_masked() {
    let sandbox = Sandbox::new();
    let secrets = [
        format!("ghp_{}", "a1".repeat(18)),
        format!("AKIA{}", "A1".repeat(8)),
        format!("sk-ant-{}", "a1".repeat(20)),
        format!("sk_live_{}", "a1".repeat(12)),
        format!("xoxb-{}", "a1".repeat(12)),
        format!("AIza{}a", "a1".repeat(17)),
        format!("eyJ{0}.{0}.{0}", "a1".repeat(8)),
        format!("npm_{}", "a1".repeat(18)),
        format!("https://hooks.slack.com/services/{}", "a1".repeat(12)),
        format!("Authorization: Bearer {}", "a1".repeat(8)),
        format!("postgres://me:{}@db/app", "a1".repeat(4)),
        format!("DB_PASSWORD={}", "a1".repeat(8)),
        format!("--token {}", "a1".repeat(8)),
        format!("-----BEGIN EC PRIVATE {}-----\n{}", "KEY", "a1".repeat(8)),
    ];
    for (number, secret) in secrets.iter().enumerate() {
        sandbox.step(&format!("touch f{number} # {}", secret.replace('\n', "\n#")));
    }
    sandbox.step("touch plain # token: environment");
    let timeline = sandbox
        .ok("timeline --json")
        .says("token: environment")
        .never_says("a1a1a1a1")
        .never_says("A1A1A1A1")
        .json();
    assert_eq!(
        strings(&timeline["transactions"], "title").iter().filter(|title| title.contains("***")).count(),
        secrets.len()
    );
}

impl Sandbox {
    pub fn step_ends(&self, running: &mut Child) {
        self.write("../go", "");
        assert!(running.wait().unwrap().success());
    }
}

#[test]
fn passwords_are_masked_however_short_or_quoted() {
    let sandbox = Sandbox::new();
    sandbox.step("export API_TOKEN=\"hunter2hunter2hunter2\"; PGPASSWORD=hunter2 touch 'f'; : --password hunter2; : curl -u me:hunter2");
    sandbox.ok("timeline --json").says("PGPASSWORD").never_says("hunter2");
}

#[test]
fn a_script_that_cannot_start_gets_the_hint_that_mends_it() {
    let sandbox = Sandbox::with(&[("plain", "#!/bin/sh\n"), ("lost", "#!/no/such\n")]);
    sandbox.sh("chmod +x lost");
    sandbox.run("exec ./plain").exits(126).says("chmod +x");
    sandbox.run("exec ./lost").exits(127).says("interpreter");
}
