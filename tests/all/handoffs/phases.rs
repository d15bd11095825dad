//! The phase writer, and entry resolution.

use backtrail_core::handoff::{Moment, Phase, PhaseWrite, Preamble, Session};

use super::repository;
use crate::support::{Ran, Sandbox};

fn phase(sandbox: &Sandbox, rest: &str) -> Ran {
    sandbox.run(&format!("handoff phase --slug w --artifact '' --orientation Done. {rest}"))
}

const COOK: &str = "--phase cook --next press --status ok --grounded src/a.txt#1-1";

#[test]
fn a_phase_writes_its_artifact_and_one_revision() {
    let sandbox = repository();
    sandbox.at("").write("body", "# Report\n");
    let mut command = sandbox
        .at("work/src")
        .backtrail(&format!("handoff phase --slug w --orientation Done. --body-file ../../body {COOK}"));
    let ran =
        Ran::of(command.envs([("CHEESE_HARNESS", "codex"), ("EASY_CHEESE_SESSION_ID", "Not Valid")])).ok();
    assert_eq!(ran.stdout.trim(), sandbox.path(".cheese/cook/w.md").to_str().unwrap());
    ran.says("wheypoint: ignoring EASY_CHEESE_SESSION_ID").says("revision_number=1 retried=false");
    assert_eq!(sandbox.read(".cheese/cook/w.md"), "status: ok\nnext: press\nartifact: \nDone.\n\n# Report\n");

    phase(&sandbox, "--phase press --next age --status 'halt: red'").ok();
    let resolved = sandbox.handoff("wheypoint-resolve --ref w");
    assert_eq!([&resolved["outcome"], &resolved["record"]["working_context"][0]], ["gated", "src/a.txt#1-1"]);
    phase(&sandbox, "--phase age --next cure --status ok").ok();
    assert!(sandbox.verdict("w").starts_with("gated"), "another phase does not settle the halt");
    phase(&sandbox, "--phase press --next age --status ok").ok();
    assert_eq!((sandbox.verdict("w"), sandbox.exists(".cheese/notes")), ("authoritative".into(), false));
    sandbox.write(".cheese/cook/w.md", "edited");
    assert_eq!(sandbox.verdict("w"), "gated stale-artifact-link");
}

#[test]
fn a_bad_request_writes_nothing() {
    let sandbox = repository();
    let many = " --grounded src/a.txt".repeat(16);
    let cases = [
        ("--phase cook --next press --status ok".into(), 2),
        (format!("{COOK}{many}"), 2),
        (format!("{COOK} --grounded src/a.txt#2-1"), 2),
        (format!("{COOK} --grounded ../home/.gitconfig"), 2),
        (format!("{COOK} --baseline password=abcdefghijklmnop"), 2),
        (COOK.replace("cook --next press", "mold --next cook"), 2),
        (COOK.replace("press", "cure"), 3),
        (COOK.replace("--status ok", "--status halt"), 3),
    ];
    for (rest, code) in cases {
        phase(&sandbox, &rest).exits(code).says("ERROR: ");
    }
    assert!(!sandbox.exists(".cheese"));
    phase(&sandbox, "--phase mold --next cook --status ok").ok().never_says("wheypoint:");
    sandbox.at(sandbox.work_folder()).write("record.json", "{");
    phase(&sandbox, COOK).exits(4);
    assert_eq!(sandbox.sh("ls .cheese"), "mold\n");
}

#[test]
fn an_orphaned_artifact_gates() {
    let sandbox = repository().for_ordinary_user();
    phase(&sandbox, COOK).ok();
    let folder = sandbox.at(sandbox.work_folder());
    folder.sh("chmod a-w revisions");
    phase(&sandbox, "--phase press --next age --status ok").exits(5).says("wheypoint: artifact-orphaned /");
    assert_eq!(sandbox.verdict("w"), "gated stale-artifact-link");
    folder.sh("chmod u+w revisions");
    phase(&sandbox, "--phase press --next age --status ok").ok();
    assert_eq!(sandbox.verdict("w"), "authoritative");
}

#[test]
fn a_writer_that_comes_between_costs_one_retry() {
    let sandbox = repository();
    phase(&sandbox, COOK).ok();
    let handoffs = sandbox.open().handoffs();
    let preamble = Preamble::new("ok", "age", None, "Done.").unwrap();
    let request = PhaseWrite {
        slug: "w".into(),
        phase: Phase::Press,
        preamble,
        body: String::new(),
        grounded: Vec::new(),
        session: Session::default(),
    };
    let told = std::sync::Mutex::new(Vec::new());
    crate::support::eventually("two writers have met", || {
        let write = || {
            handoffs
                .site()
                .write_phase(&request, &Moment::default, &mut |line| told.lock().unwrap().push(line))
                .map(drop)
                .unwrap()
        };
        std::thread::scope(|scope| {
            scope.spawn(write);
            let other =
                super::later(serde_json::json!({ "notes": fastrand::u64(..).to_string() })).to_string();
            let intent = backtrail_core::handoff::Intent::read(other.as_bytes(), &[]).unwrap();
            let commit = backtrail_core::handoff::Commit {
                intent,
                proof: None,
                mirror: backtrail_core::handoff::Mirror::None,
            };
            handoffs.site().commit(&commit, &Moment::default).unwrap();
        });
        !told.lock().unwrap().is_empty()
    });
    let told = told.into_inner().unwrap();
    assert!(
        told[0].starts_with("retry work_id=w phase=press stale_parent=rev-")
            && told[1] == "retry outcome=committed",
        "{told:?}"
    );
}

#[test]
fn without_a_record_the_latest_readable_artifact_is_context() {
    let preamble = |next: &str| format!("status: ok\nnext: {next}\nartifact:\nGo.\n");
    let sandbox = Sandbox::with(&[
        (".cheese/cure/w.md", "broken"),
        (".cheese/press/w.md", &preamble("age")),
        (".cheese/cook/w.md", &preamble("press")),
    ]);
    let resolved = sandbox.handoff("wheypoint-resolve --ref w");
    assert_eq!(
        [&resolved["outcome"], &resolved["source"], &resolved["phase_slug"]["next"]],
        ["legacy", "phase-artifact", "age"]
    );
    sandbox.sh("rm -r .cheese/press .cheese/cook");
    assert_eq!(sandbox.verdict("w"), "error");
}
