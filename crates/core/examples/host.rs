//! A host that uses Backtrail as its recovery layer: `cargo run -p backtrail-core --example host`.
#![expect(clippy::print_stdout, reason = "it shows what happens")]

use std::fs;

use backtrail_core::{Authority, Home, Lease, NewRun, NewStep, Place, Restore, Target, TransactionKind};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scratch = tempfile::tempdir()?;
    let (root, file) = (scratch.path().join("project"), scratch.path().join("project/parser.rs"));
    fs::create_dir(&root)?;
    fs::write(&file, "fn parse() {}\n")?;

    // Open the folder, and create a Run for the agent.
    let home = Home::at(&scratch.path().join("store"), std::env::vars_os().collect())?;
    let run = home.open_or_create(&Place::Root(root))?.create_run(&NewRun::new("my-agent"))?;
    run.start()?;

    // While a worker holds the lease, nothing in the workspace can be restored under it.
    let lease = run.acquire_lease("worker-1", Lease::TERM)?.claim();
    let step = run.begin_step(&NewStep {
        lease: Some(lease.clone()),
        ..NewStep::new(TransactionKind::CommandBatch, "rewrite the parser")
    })?;
    fs::write(&file, "oops\n")?;
    println!("{} changed {} file", step.id, run.end_step(Some(step.id))?.summary.files);
    run.release_lease(&lease)?;
    run.pause()?;

    // Show the plan to a person, then confirm exactly that plan.
    let request = Restore::new(Target::Rewind(step.before_checkpoint_id.to_string()));
    let preview = run.preview(&request)?.preview;
    preview.changes.iter().for_each(|change| println!("would {:?} {}", change.kind, change.path));
    run.restore(&Restore {
        expected_current: Some(preview.expected_current_checkpoint_id.to_string()),
        operation_key: Some("rewind-parser-1".into()),
        authority: Authority::control("the operator"),
        ..request
    })?;

    assert_eq!(fs::read_to_string(&file)?, "fn parse() {}\n");
    println!("parser.rs is back");
    Ok(())
}
