//! Random edits on both sides: none is lost, and `undo` gives trunk back exactly.

use backtrail_core::{Code, NewDraft, Restore, Side, Target};
use fastrand::Rng;

use crate::property::{mutate, seeds};
use crate::support::{Picture, Sandbox, Thing};

/// What `side` wrote and `result` does not hold: a file's lines that its base lacked, or a link's target.
fn lost(base: &Picture, side: &Picture, result: &Picture) -> Vec<String> {
    let lines = |thing: &Thing| match thing {
        Thing::File(_, bytes) => {
            bytes.split(|&byte| byte == b'\n').map(<[u8]>::to_vec).filter(|line| !line.is_empty()).collect()
        }
        Thing::Link(target) => vec![target.as_os_str().as_encoded_bytes().to_vec()],
        _ => Vec::new(),
    };
    let everywhere =
        |picture: &Picture| picture.values().flat_map(lines).collect::<std::collections::BTreeSet<_>>();
    let (before, after) = (everywhere(base), everywhere(result));
    let lacks =
        |thing: &Thing| lines(thing).iter().any(|line| !before.contains(line) && !after.contains(line));
    side.iter().filter(|(_, thing)| lacks(thing)).map(|(path, _)| format!("{path:?}")).collect()
}

/// Random changes, and lines that exist nowhere else.
fn work(random: &mut Rng, sandbox: &Sandbox) {
    (0..random.usize(..5)).for_each(|_| mutate(random, &sandbox.root));
    for name in ["t1", "t2"]
        .iter()
        .filter(|name| sandbox.path(name).symlink_metadata().is_ok_and(|found| found.is_file()))
    {
        let Ok(text) = std::fs::read_to_string(sandbox.path(name)) else { continue };
        let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
        lines.insert(random.usize(..=lines.len()), format!("line {}", random.u64(..)));
        sandbox.write(name, lines.join("\n") + "\n");
    }
}

#[test]
fn no_edit_is_lost_and_undo_is_exact() {
    let (mut landed, mut refused) = (0, 0);
    for seed in seeds(60) {
        let (random, text) = (&mut Rng::with_seed(seed), crate::support::numbered(40));
        let trunk = Sandbox::with(&[("t1", &text), ("t2", &text)]);
        (0..15).for_each(|_| mutate(random, &trunk.root));
        let workspace = trunk.open();
        let draft = trunk.at(workspace
            .create_draft(&NewDraft { label: Some("d".into()), ..NewDraft::default() })
            .unwrap()
            .draft
            .paths
            .root);
        let base = trunk.picture();
        assert_eq!(draft.picture(), base, "seed {seed}");
        work(random, &trunk);
        work(random, &draft);
        let (ours, theirs) = (trunk.picture(), draft.picture());

        if random.bool() {
            let sync = Restore::new(Target::Sync { draft: "d".into(), settle: Some(Side::Ours) });
            let synced = workspace.restore(&sync).unwrap().transaction;
            assert_eq!(
                (lost(&base, &theirs, &draft.picture()), trunk.picture()),
                (Vec::new(), ours.clone()),
                "seed {seed}"
            );
            synced.map(|step| {
                workspace
                    .enter_draft("d")
                    .unwrap()
                    .restore(&Restore::new(Target::Undo(Some(step.id.to_string()))))
                    .unwrap()
            });
            assert_eq!(draft.picture(), theirs, "seed {seed}");
        }

        let apply = Restore::new(Target::Apply { draft: "d".into(), discard_unsaved: false });
        let step = match workspace.restore(&apply) {
            Ok(applied) => {
                let result = trunk.picture();
                assert_eq!(
                    [lost(&base, &ours, &result), lost(&base, &theirs, &result)].concat(),
                    [""; 0],
                    "seed {seed}"
                );
                for path in base.keys().chain(ours.keys()).chain(theirs.keys()) {
                    let [was, trunks, drafts] = [&base, &ours, &theirs]
                        .map(|side| side.get(path).filter(|thing| !matches!(thing, Thing::Folder(_))));
                    let is_a_copy = |thing| base.values().any(|old| Some(old) == thing);
                    // A file that one side renamed takes the other's edit with it.
                    if (was == trunks && !is_a_copy(drafts)) || (was == drafts && !is_a_copy(trunks)) {
                        let expected = if was == trunks { drafts } else { trunks };
                        assert_eq!(
                            result.get(path).filter(|thing| !matches!(thing, Thing::Folder(_))),
                            expected,
                            "seed {seed}, {path:?}"
                        );
                    }
                }
                landed += 1;
                applied.transaction
            }
            Err(error) => {
                assert_eq!(
                    (error.code, trunk.picture()),
                    (Code::Conflict, ours.clone()),
                    "seed {seed}: {error}"
                );
                refused += 1;
                workspace.restore(&Restore { force: true, ..apply }).unwrap().transaction
            }
        };
        if step.is_some() {
            random.bool().then(|| workspace.clear_finished_drafts().unwrap());
            workspace.restore(&Restore::new(Target::Undo(None))).unwrap();
            assert_eq!((trunk.picture(), draft.picture()), (ours, theirs), "seed {seed}");
        }
    }
    assert!(landed > 10 && refused > 3, "{landed} landed, {refused} were refused");
}
