//! Random trees, edits, rewinds, undos and redos, compared with independent pictures of the folder.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use backtrail_core::{Capture, Code, Restore, Target, Workspace};
use fastrand::Rng;

use crate::support::{Picture, Sandbox, Thing, noise, picture};

/// `BACKTRAIL_TEST_SEEDS=1000` searches further than the usual run.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("BACKTRAIL_TEST_SEEDS").map_or(usual, |count| count.parse().unwrap())
}

fn name(random: &mut Rng) -> OsString {
    // File systems on macOS refuse names that are not UTF-8, and fold letter case.
    let awkward: &[&[u8]] =
        if cfg!(target_os = "linux") { &[b"A", b".GIT", b"\xff\xfe", b"\xc3"] } else { &[b"e"] };
    let usual: &[&[u8]] =
        &[b"a", b"b", b"c", b"a.b", b"a-", b"-rf", b" ", b"x\ny", b"\x1b[2J", b"*", b"\\", "日本".as_bytes()];
    OsString::from_vec(match random.u8(..12) {
        0 => random.choice(awkward).unwrap().to_vec(),
        1 if cfg!(target_os = "linux") => (0..random.usize(3..=255))
            .map(|_| random.u8(1..))
            .map(|byte| if byte == b'/' { b'_' } else { byte })
            .collect(),
        _ => random.choice(usual).unwrap().to_vec(),
    })
}

fn content(random: &mut Rng) -> Vec<u8> {
    match random.u8(..40) {
        0 => noise(random.u64(..3), 700_000 + random.usize(..3)),
        1..4 => Vec::new(),
        4..10 => noise(random.u64(..), random.usize(..300)),
        _ => (0..random.usize(..8))
            .flat_map(|_| {
                format!("{}{}", random.u8(..5), random.choice(["\n", "\r\n"]).unwrap()).into_bytes()
            })
            .collect(),
    }
}

fn remove(path: &Path) {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path).unwrap(),
        Ok(_) => fs::remove_file(path).unwrap(),
        Err(_) => {}
    }
}

/// Makes one random change under `root`.
pub fn mutate(random: &mut Rng, root: &Path) {
    let things = picture(root);
    let shallow = |path: &&PathBuf| path.as_os_str().len() < 600;
    let folders = things
        .iter()
        .filter(|(_, thing)| matches!(thing, Thing::Folder(_)))
        .map(|(path, _)| path)
        .filter(shallow);
    let folders: Vec<_> = folders.map(|path| root.join(path)).chain([root.to_owned()]).collect();
    let fresh = random.choice(&folders).unwrap().join(name(random));
    let existing = random.choice(things.iter()).map(|(path, thing)| (root.join(path), thing));
    let set_mode = |path: &Path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    match (random.u8(..14), existing) {
        (0, Some((path, _))) => remove(&path),
        (1 | 2, Some((path, Thing::File(..)))) => fs::write(path, content(random)).unwrap(),
        (3, Some((path, Thing::File(..)))) => {
            set_mode(&path, random.choice([0o600, 0o644, 0o755, 0o640, 0o4711]).unwrap())
        }
        (3, Some((path, Thing::Folder(_)))) => {
            set_mode(&path, random.choice([0o700, 0o755, 0o1777]).unwrap())
        }
        (4, Some((path, _))) if !fresh.starts_with(&path) && !path.starts_with(&fresh) => {
            remove(&fresh);
            fs::rename(path, fresh).unwrap();
        }
        (choice, existing) => {
            // Taking an existing path swaps files, folders and links for each other.
            let path = existing.filter(|_| random.u8(..5) == 0).map_or(fresh, |(path, _)| path);
            remove(&path);
            match choice {
                5 => {
                    symlink(random.choice(["a", "..", "/nonexistent", "../b/c", "."]).unwrap(), path).unwrap()
                }
                6..9 => fs::create_dir(path).unwrap(),
                _ => fs::write(path, content(random)).unwrap(),
            }
        }
    }
}

/// What the folder should look like, kept without Backtrail's help.
#[derive(Default)]
struct Model {
    checkpoints: Vec<(String, Picture)>,
    /// The pictures before and after each step that stands.
    done: Vec<[Picture; 2]>,
    undone: Vec<[Picture; 2]>,
}

impl Model {
    fn did(&mut self, before: Picture, after: Picture) {
        if before != after {
            self.done.push([before, after]);
            self.undone.clear();
        }
    }
}

fn act(random: &mut Rng, sandbox: &Sandbox, workspace: &Workspace, model: &mut Model) {
    let before = sandbox.picture();
    let restore = |target| workspace.restore(&Restore::new(target));
    match random.u8(..10) {
        0..4 => {
            let step = workspace.begin_command(&["mutate".into()]).unwrap();
            (0..random.usize(1..12)).for_each(|_| mutate(random, &sandbox.root));
            let recorded = step.finish().unwrap().transaction;
            assert_eq!(recorded.is_some(), sandbox.picture() != before);
            model.did(before, sandbox.picture());
            model.checkpoints.push((
                workspace.capture(&Capture::default()).unwrap().checkpoint.id.to_string(),
                sandbox.picture(),
            ));
        }
        4 | 5 => {
            let Some((checkpoint, expected)) = random.choice(&model.checkpoints).cloned() else { return };
            restore(Target::Rewind(checkpoint)).unwrap();
            assert_eq!(sandbox.picture(), expected);
            model.did(before, expected);
        }
        choice => {
            let (target, from, to, side) = match choice {
                6..8 => (Target::Undo(None), &mut model.done, &mut model.undone, 0),
                _ => (Target::Redo, &mut model.undone, &mut model.done, 1),
            };
            let outcome = restore(target).map(drop).map_err(|error| error.code);
            let step = from.pop();
            assert_eq!(outcome, if step.is_some() { Ok(()) } else { Err(Code::FailedPrecondition) });
            assert_eq!(&sandbox.picture(), step.as_ref().map_or(&before, |step| &step[side]));
            to.extend(step);
        }
    }
}

#[test]
fn any_history_of_steps_rewinds_undos_and_redos_gives_the_expected_folder() {
    for seed in seeds(12) {
        let (mut random, sandbox, mut model) = (Rng::with_seed(seed), Sandbox::new(), Model::default());
        let workspace = sandbox.open();
        let _on_failure = Seed(seed);
        (0..40).for_each(|_| mutate(&mut random, &sandbox.root));
        (0..50).for_each(|_| act(&mut random, &sandbox, &workspace, &mut model));
        for (number, (checkpoint, expected)) in model.checkpoints.iter().enumerate().step_by(5) {
            let copy = sandbox.outside(format!("copy{number}"));
            workspace.export(checkpoint, &copy, &[]).unwrap();
            assert_eq!(&picture(&copy), expected);
        }
    }
}

#[test]
fn an_undo_over_hand_edits_touches_only_the_steps_paths_and_redo_reverses_it() {
    for seed in seeds(12) {
        let (mut random, sandbox) = (Rng::with_seed(seed), Sandbox::new());
        let workspace = sandbox.open();
        let _on_failure = Seed(seed);
        (0..30).for_each(|_| mutate(&mut random, &sandbox.root));
        for _ in 0..12 {
            let before = sandbox.picture();
            let step = workspace.begin_command(&["mutate".into()]).unwrap();
            (0..6).for_each(|_| mutate(&mut random, &sandbox.root));
            let Some(step) = step.finish().unwrap().transaction else { continue };
            let after = sandbox.picture();
            (0..6).for_each(|_| mutate(&mut random, &sandbox.root));
            let edited = sandbox.picture();

            let (force, skip_conflicts) = (random.u8(..3) == 0, random.bool());
            let outcome = workspace.restore(&Restore {
                force,
                skip_conflicts,
                ..Restore::new(Target::Undo(Some(step.id.to_string())))
            });
            let undone = sandbox.picture();
            let Ok(outcome) = outcome else {
                assert!(!force && !skip_conflicts && undone == edited);
                continue;
            };
            let renamed: Vec<_> =
                outcome.preview.changes.iter().filter_map(|change| change.previous_path.as_ref()).collect();
            for (path, thing) in
                edited.iter().filter(|(_, thing)| !matches!(thing, Thing::Folder(_)) && !force)
            {
                // What was written by hand is still there, unless it was merged or went with a renamed file.
                let (by_hand, by_step) =
                    (after.get(path) != Some(thing), before.get(path) != after.get(path));
                let moved_by_hand = by_hand
                    && matches!(thing, Thing::File(_, bytes) if after.values().any(|old| matches!(old, Thing::File(_, same) if same == bytes)));
                assert!(
                    by_step || moved_by_hand || undone.get(path) == Some(thing),
                    "{path:?} changed, with renames of {renamed:?}"
                );
            }
            workspace.restore(&Restore::new(Target::Redo)).unwrap();
            assert_eq!(sandbox.picture(), edited);
        }
    }
}

/// Names the seed when a test fails.
pub struct Seed(pub u64);

impl Drop for Seed {
    #[expect(clippy::print_stderr, reason = "the test harness shows it")]
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("this was seed {}", self.0);
        }
    }
}
