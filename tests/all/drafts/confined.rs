//! `draft run`, for an ordinary user.

use std::process::Stdio;

use super::roots::with_roots;
use crate::support::{Ran, Sandbox, eventually};

fn inside(trunk: &Sandbox, script: &str) -> Ran {
    trunk.run(&format!("draft run one -- sh -ec {}", shlex::try_quote(script).unwrap()))
}

#[test]
#[ignore = "needs user namespaces"]
fn the_draft_stands_at_trunks_path() {
    let trunk = Sandbox::repository(&[("sub/f", "1\n")]).for_ordinary_user();
    let draft = trunk.draft("one");
    let port = trunk.json("draft status one")["draft"]["port"].take();
    let seen = inside(
        &trunk.at("work/sub"),
        &format!("/bin/pwd; echo $PORT; id -u; echo 2 > {:?}; git commit -qam mine", trunk.path("sub/f")),
    );
    assert_eq!(seen.ok().stdout, format!("{}\n{port}\n{}", trunk.path("sub").display(), trunk.sh("id -u")));
    assert_eq!(
        (trunk.sh("cat sub/f; git log --format=%s"), draft.read("sub/f")),
        ("1\nbase\n".into(), "2\n".into())
    );
    assert_eq!(draft.ok("cat @ sub/f").stdout, "2\n");
    inside(&trunk, "exit 7").exits(7);
    trunk.run("draft run one -- ./no-such-program").exits(127);
    assert_eq!(trunk.feed("draft run one", "cat sub/f").ok().stdout, "2\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn backtrail_knows_where_it_is_without_variables() {
    let trunk = Sandbox::repository(&[("f", "1\n")]).for_ordinary_user();
    let draft = trunk.draft("one");
    let bare = "env -i PATH=$PATH HOME=$HOME BACKTRAIL_HOME=$BACKTRAIL_HOME backtrail";
    inside(
        &trunk,
        &format!(
            "{bare} exec -- sh -c 'echo 2 > f'; {bare} exec -- rm f; {bare} undo -y; {bare} draft status"
        ),
    )
    .ok()
    .says("modify f");
    for command in [
        "draft apply -y",
        "draft sync -y",
        "draft abandon",
        "draft new two",
        "draft run -- true",
        "--run r1 capture",
    ] {
        inside(&trunk, &format!("{bare} {command}")).exits(5).says("inside `backtrail draft run`");
    }
    let event = |name: &str| {
        format!(
            r#"echo '{{"hook_event_name":"{name}","session_id":"s","cwd":"'$PWD'","prompt":"go","tool_name":"Bash","tool_use_id":"c","tool_input":{{"command":"make"}}}}' | {bare} hook claude"#
        )
    };
    inside(
        &trunk,
        &[
            event("UserPromptSubmit"),
            event("PreToolUse"),
            "echo 3 > new".into(),
            event("PostToolUse"),
            event("Stop"),
        ]
        .join(";"),
    )
    .ok();
    trunk.ok("timeline").never_says("make");
    draft.ok("timeline").says("make");
    draft.write("from-outside", "");
    trunk.apply("one");
    assert_eq!(trunk.sh("cat f new from-outside"), "2\n3\n");
}

#[test]
#[ignore = "needs user namespaces"]
fn each_root_is_as_its_policy_says() {
    let trunk = with_roots().for_ordinary_user();
    trunk.draft("one");
    let script = "for root in shared frozen cache lib private; do cat ../$root/f || echo hidden; echo 2 > ../$root/f || echo refused; done";
    assert_eq!(inside(&trunk, script).ok().stdout, "1\n1\nrefused\n1\n1\nhidden\nrefused\n");
    let all = || trunk.sh("cd ..; cat shared/f frozen/f cache/f lib/f private/f | tr -d '\\n'");
    assert_eq!(all(), "21111");
    trunk.apply("one");
    assert_eq!(all(), "21121");
}

#[test]
#[ignore = "needs user namespaces and Python"]
fn an_editable_install_tests_the_draft() {
    let trunk = Sandbox::repository(&[
        ("src/app.py", "def two(): return 2\n"),
        (".gitignore", ".venv\n__pycache__\n"),
    ])
    .for_ordinary_user();
    trunk.sh("python3 -m venv --without-pip .venv; echo \"$PWD/src\" > \"$(echo .venv/lib/python*/site-packages)/__editable__.app.pth\"");
    trunk.ok("draft new bare --backend copy").says("editable Python install").says("--with-generated");
    trunk.ok("draft new one --with-generated").says("the virtualenv .venv");
    inside(&trunk, "echo 'def two(): return 33' > src/app.py").ok();
    let test = "-- .venv/bin/python -B -c 'import app; assert app.two() == 2'";
    trunk.run(&format!("draft run one {test}")).exits(1).says("AssertionError");
    trunk.ok(&format!("draft run one --unconfined {test}"));
}

#[test]
#[ignore = "needs user namespaces"]
fn without_a_namespace_it_refuses() {
    let trunk = Sandbox::with(&[("f", "1\n")]).for_ordinary_user();
    let draft = trunk.draft("one");
    // A user who has no id in their own namespace can make no further one.
    let unmapped = |option: &str| {
        Ran::of(trunk.command("unshare").args([
            "-U",
            "sh",
            "-c",
            &format!("backtrail draft run one {option} -- touch ran"),
        ]))
    };
    unmapped("").exits(6).says("--unconfined");
    assert!(!draft.exists("ran"));
    unmapped("--unconfined").ok();
    assert!(draft.exists("ran") && !trunk.exists("ran"));
}

#[test]
fn a_draft_in_use_is_not_finished() {
    let trunk = Sandbox::with(&[("f", "1\n")]);
    let draft = trunk.draft("one");
    let mut shell = trunk
        .backtrail("draft run one --unconfined -- sh -c 'touch ready; cat'")
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    eventually("it runs", || draft.exists("ready"));
    trunk.refused("draft apply one --confirm", "FAILED_PRECONDITION");
    trunk.refused("draft abandon one --force", "FAILED_PRECONDITION");
    trunk.ok("draft sync one --confirm");
    drop(shell.stdin.take());
    shell.wait().unwrap();
    trunk.apply("one");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_repository_around_trunk_cannot_be_changed() {
    let outer = Sandbox::repository(&[("package/f", "1\n")]).for_ordinary_user();
    let trunk = outer.at("work/package");
    trunk.draft("one --root .");
    assert_ne!(inside(&trunk, "echo 2 > f; git commit -qam mine").code, Some(0));
    assert_eq!(outer.sh("git log --format=%s; git status --short"), "base\n");
}
