//! What people see on a terminal, and what other programs see in a pipe.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use crate::support::{Ran, Sandbox, numbered, strings};

/// Runs `command` on a terminal, calls `on_question` and types its answer if asked, and returns all that was shown.
pub fn on_terminal(
    mut command: Command,
    mut on_question: impl FnMut() -> &'static str,
) -> (Option<i32>, String) {
    let mut master = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
    rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let name = ptsname(&master, Vec::new()).unwrap();
    let terminal =
        || File::options().read(true).write(true).open(std::ffi::OsStr::from_bytes(name.as_bytes())).unwrap();
    let mut child =
        command.env("TERM", "xterm").stdin(terminal()).stdout(terminal()).stderr(terminal()).spawn().unwrap();
    drop(command);
    let (mut shown, mut buffer) = (Vec::new(), [0; 4096]);
    while let Ok(length @ 1..) = master.read(&mut buffer) {
        shown.extend_from_slice(&buffer[..length]);
        if shown.ends_with(b"[y/N] ") {
            master.write_all(on_question().as_bytes()).unwrap();
        }
    }
    (child.wait().unwrap().code(), String::from_utf8_lossy(&shown).into_owned())
}

fn shown(sandbox: &Sandbox, line: &str, variables: &[(&str, &str)]) -> String {
    let mut command = sandbox.backtrail(line);
    command.env("PAGER", "").envs(variables.iter().copied());
    on_terminal(command, || panic!("nothing should be asked")).1
}

#[test]
fn a_terminal_is_shown_the_plan_and_asked() {
    let sandbox = Sandbox::with(&[("f", "old\n")]);
    sandbox.step("echo new > f");
    let (code, screen) = on_terminal(sandbox.backtrail("undo"), || "\n");
    assert!(code == Some(1) && screen.contains("modify") && sandbox.read("f") == "new\n", "{screen}");
    let (code, screen) = on_terminal(sandbox.backtrail("undo"), || "Y\n");
    assert!(code == Some(0) && screen.contains("backtrail redo") && sandbox.read("f") == "old\n", "{screen}");
}

#[test]
fn consent_covers_only_the_plan_that_was_shown() {
    let sandbox = Sandbox::with(&[("f", "old\n")]);
    let checkpoint = sandbox.capture();
    sandbox.write("f", "new\n");
    let (code, screen) = on_terminal(sandbox.backtrail(&format!("rewind {checkpoint}")), || {
        sandbox.write("typed-meanwhile", "");
        "y\n"
    });
    assert!(code == Some(4) && sandbox.exists("typed-meanwhile") && sandbox.read("f") == "new\n", "{screen}");
}

#[test]
fn init_asks_about_the_secrets_that_it_finds() {
    let sandbox = Sandbox::with(&[("odd [1]/.env", "A=1"), ("odd 1/x", "")]);
    on_terminal(sandbox.backtrail("init"), || "n\n");
    assert_eq!(sandbox.policy("'odd [1]/.env'"), "excluded_sensitive");
    on_terminal(sandbox.backtrail("init"), || "y\n");
    assert_eq!(sandbox.policy("'odd [1]/.env'"), "stored");
}

#[test]
fn colour_is_for_terminals_without_no_color() {
    let sandbox = Sandbox::with(&[("f", "old\n")]);
    sandbox.step("echo new > f");
    assert!(shown(&sandbox, "show", &[]).contains("\x1b[32m+new"));
    assert!(!shown(&sandbox, "show", &[("NO_COLOR", "1")]).contains('\x1b'));
    assert!(!shown(&sandbox, "undo s9", &[("NO_COLOR", "1")]).contains('\x1b'));
    sandbox.ok("show").never_says("\x1b");
}

#[test]
fn long_output_goes_through_the_pager_on_a_terminal_only() {
    let sandbox = Sandbox::with(&[("f", "1\n")]);
    sandbox.capture();
    assert!(shown(&sandbox, "timeline", &[("PAGER", "sed 's/^/paged:/'")]).starts_with("paged:"));
    assert!(shown(&sandbox, "timeline", &[("PAGER", "cat | sed 's/^/paged:/'")]).starts_with("paged:"));
    assert!(shown(&sandbox, "timeline", &[("PAGER", "no-such-pager")]).contains("first checkpoint"));
    Ran::of(sandbox.backtrail("timeline").env("PAGER", "sed 's/^/paged:/'")).ok().never_says("paged:");
}

#[test]
fn a_wait_shows_progress_on_a_terminal() {
    let sandbox = Sandbox::with(&[("f", "1\n")]);
    sandbox.capture();
    let lock = File::open(sandbox.store().join("w1.lock")).unwrap();
    lock.lock().unwrap();
    let screen = std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(std::time::Duration::from_secs(3));
            lock.unlock().unwrap();
        });
        shown(&sandbox, "capture", &[])
    });
    assert!(screen.contains("Waiting for another Backtrail command"), "{screen}");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn names_titles_and_contents_cannot_steer_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.capture();
    sandbox.write(std::ffi::OsStr::from_bytes(b"evil\x1b[2J\n\xff\xe2\x80\xae"), "\x1b]0;title\x07\n");
    sandbox.ok("capture --title '\x1b[2Jtitle'");
    for command in
        ["timeline", "show", "ls", "rewind @~1 --dry-run", "diff @~1 --stat", "show '\x1b[2Jnothing'"]
    {
        let screen = shown(&sandbox, command, &[("NO_COLOR", "1")]);
        assert!(
            screen.contains("\\x1b") && !screen.contains(['\x1b', '\x07', '\u{202e}']),
            "{command}: {screen:?}"
        );
    }
    assert_eq!(strings(&sandbox.json("ls")["entries"], "path"), ["evil\x1b[2J\n\0ff\u{202e}"]);
}

#[test]
fn a_closed_pipe_is_a_quiet_success() {
    let sandbox = Sandbox::with(&[("f", &numbered(100_000))]);
    sandbox.capture();
    for command in ["show", "show --json", "cat @ f"] {
        let mut child =
            sandbox.backtrail(command).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        assert_eq!(Ran::from(child.wait_with_output().unwrap()).ok().stderr, "");
    }
}

#[test]
fn output_for_a_closed_stream_lands_in_no_file() {
    let sandbox = Sandbox::with(&[("f", "1\n")]);
    sandbox.sh("backtrail exec -- sh -c 'test -c /dev/stdout && test -c /dev/stderr' >&- 2>&-");
    sandbox.ok("verify");
}
