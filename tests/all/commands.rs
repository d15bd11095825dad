//! The commands that look at history, and the settings.

use serde_json::json;

use crate::support::{Sandbox, numbered, picture, strings};

#[test]
fn a_checkpoint_has_many_names() {
    let sandbox = Sandbox::with(&[("f", "0")]);
    let first = sandbox.json("capture --title 'Before the refactor'")["checkpoint"]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let step = sandbox.step("printf 1 > f");
    sandbox.step("printf 2 > f");
    let read = |name: &str| sandbox.ok(&format!("cat '{name}' f")).stdout;
    for name in [
        &first,
        &first[..6],
        &first.to_uppercase(),
        "Before the refactor",
        "@~2",
        &format!("before:{step}"),
        &format!("{step}~"),
    ] {
        assert_eq!(read(name), "0", "{name}");
    }
    assert_eq!([&step, "@~1", "@", "@~0", "2999-01-01T00:00:00Z"].map(read), ["1", "1", "2", "2", "2"]);
    std::thread::sleep(std::time::Duration::from_millis(2100));
    sandbox.step("printf 3 > f");
    let made: jiff::Timestamp =
        sandbox.json("timeline")["current"]["updated_at"].as_str().unwrap().parse().unwrap();
    let since = jiff::Timestamp::now().duration_since(made).as_millis();
    assert_eq!(read(&format!("{} ms ago", since + 1000)), "2");
    sandbox.refused("cat '10 min ago' f", "NOT_FOUND");
}

#[test]
fn a_capture_of_nothing_new_adds_a_checkpoint_only_for_a_title() {
    let sandbox = Sandbox::with(&[("f", "1")]);
    let first = sandbox.capture();
    let again = sandbox.json("capture");
    assert_eq!(
        (&again["checkpoint"]["id"], &again["created"], &again["replayed"]),
        (&json!(first), &json!(false), &json!(false))
    );
    assert_eq!(sandbox.json("capture --title kept")["checkpoint"]["parent_checkpoint_id"], first);
}

#[test]
fn the_timeline_says_when_who_what_and_how_much() {
    let sandbox = Sandbox::with(&[("a", &numbered(5))]);
    sandbox.ok("init");
    sandbox.step("seq 3 7 > a");
    sandbox.write("b", "1\n2");
    sandbox.step("seq 2 > c; rm b");
    sandbox.undo();
    let text = sandbox.ok("timeline").stdout;
    let lines: Vec<_> = text
        .lines()
        .map(|line| {
            line[12..]
                .split("  ")
                .map(str::trim)
                .filter(|cell| !cell.is_empty() && !cell.ends_with("now") && !cell.ends_with("ago"))
                .collect::<Vec<_>>()
                .join("|")
        })
        .collect();
    let expected = [
        "s3|you|undo s2: sh -ec 'seq 2 > c; rm b'|2 files +2 -2",
        "s2|you|sh -ec 'seq 2 > c; rm b'|2 files +2 -2 (undone)",
        "you|changes outside any step|b +2",
        "s1|you|sh -ec 'seq 3 7 > a'|a +2 -2",
        "you|first checkpoint|a +5",
    ];
    assert_eq!(lines, expected, "{text}");
    assert!(text.starts_with('@'));

    let timeline = sandbox.json("timeline --limit 2");
    assert_eq!(
        (strings(&timeline["transactions"], "kind"), &timeline["more"]),
        (vec!["undo", "command_batch"], &json!(true))
    );
    assert_eq!(timeline["current"]["current_checkpoint_id"], timeline["checkpoints"][0]["id"]);
    assert_eq!(timeline["storage_usage"]["checkpoint_count"], 5);
    assert_eq!(strings(&sandbox.json("timeline -- a")["transactions"], "id"), ["s1"]);
}

#[test]
fn show_and_diff_name_each_kind_of_change() {
    let sandbox = Sandbox::repository(&[
        ("edit", "1\n"),
        ("gone", "2\n"),
        ("moved", "3\n"),
        ("mode", "4\n"),
        ("twin1", "5\n"),
        ("twin2", "5\n"),
    ]);
    let step = sandbox.step("echo 9 > edit; rm gone twin1 twin2; mv moved there; chmod 755 mode; printf '\\0' > binary; echo 5 > twin3; git add edit");
    let shown = sandbox.json(&format!("show {step}"));
    assert_eq!(
        strings(&shown["changes"], "path"),
        ["binary", "edit", "gone", "mode", "there", "twin1", "twin2", "twin3"]
    );
    assert_eq!(
        strings(&shown["changes"], "kind"),
        ["create", "modify", "delete", "metadata", "rename", "delete", "delete", "create"]
    );
    assert_eq!(
        (&shown["changes"][0]["content"], &shown["repositories"][0]["index_changed"]),
        (&json!("binary"), &json!(true))
    );
    assert_eq!((&shown["transaction"]["recovery_level"], &shown["who"]), (&json!("partial"), &json!("you")));
    sandbox.ok(&format!("show {step} -- edit")).says("-1\n+9\n").says("no watcher").never_says("gone b/");

    sandbox.write("edit", "unsaved\n");
    sandbox.ok("diff").says("-9\n+unsaved\n");
    sandbox.ok("diff @~1 @ --stat").says("rename moved -> there");
    assert_eq!(sandbox.json("status")["unsaved"]["paths"], json!(["edit"]));
    assert_eq!(sandbox.ok("cat @ edit").stdout, "9\n", "looking recorded something");
}

#[test]
fn cat_gives_exact_bytes() {
    let sandbox = Sandbox::new();
    sandbox.write("d/raw", b"\xff\r\n\0");
    sandbox.capture();
    assert_eq!(sandbox.at("work/d").ok("cat @ raw").bytes, b"\xff\r\n\0");
    assert_eq!(sandbox.json("cat @ d/raw")["content"], "/w0KAA==");
    sandbox.refused("cat @ d", "INVALID_ARGUMENT");
}

#[test]
fn export_writes_a_new_folder_and_never_overwrites() {
    let sandbox = Sandbox::repository(&[("a", "1"), ("d/b", "2")]);
    sandbox.write(".env", "A=1");
    sandbox.capture();
    sandbox.ok("export @ ../all").says("2 files").says(".env: was not stored");
    sandbox.ok("export @ ../some -- d");
    assert_eq!(picture(&sandbox.outside("some")).len(), 2);
    sandbox.refused("export @ .", "CONFLICT");
    sandbox.refused("export @ a", "CONFLICT");
    sandbox.refused("export @ ../none -- nothing", "NOT_FOUND");
}

#[test]
fn settings_are_layered_keep_comments_and_never_come_from_the_workspace() {
    let sandbox = Sandbox::with(&[("settings.toml", "max_file_size = 1")]);
    sandbox.ok("config set --global max_file_size 1MiB");
    sandbox.ok("config set --global protect .env");
    sandbox.ok("init");
    std::fs::write(sandbox.store().join("settings.toml"), "\u{feff}# why\r\n\r\nprotect = [\"*.pem\"]\r\n")
        .unwrap();
    sandbox.ok("config set Quota.Checkpoints 50");
    assert!(std::fs::read_to_string(sandbox.store().join("settings.toml")).unwrap().contains("# why"));
    let setting = |key| sandbox.json(&format!("config get {key}"));
    assert_eq!(
        (&setting("max_file_size")["value"], &setting("max_file_size")["layer"]),
        (&json!("1.0 MiB"), &json!("global"))
    );
    assert_eq!(setting("protect")["value"], json!([".env", "*.pem"]));
    assert_eq!(sandbox.json("status")["quotas"]["checkpoints"], 50);
    sandbox.ok("config unset quota.checkpoints");
    assert_eq!(setting("quota.checkpoints")["value"], 10_000);
}

#[test]
fn completions_are_valid_shell() {
    let sandbox = Sandbox::new();
    assert!(
        sandbox
            .sh("backtrail completions bash > ../c; bash -c '. ../c; complete -p backtrail'")
            .contains("backtrail")
    );
    sandbox.ok("completions zsh").says("--skip-conflicts");
}

#[test]
fn each_commands_help_begins_with_what_it_does() {
    let sandbox = Sandbox::new();
    let overview = sandbox.ok("--help").stdout;
    let listed =
        overview.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for (name, purpose) in
        listed.filter_map(|line| line.trim().split_once("  ")).filter(|(name, _)| *name != "help")
    {
        assert_eq!(sandbox.ok(&format!("{name} -h")).stdout.lines().next(), Some(purpose.trim()), "{name}");
    }
}

#[test]
fn a_mistyped_path_is_not_found() {
    let sandbox = Sandbox::with(&[("a", "1")]);
    sandbox.capture();
    sandbox.refused("rewind @ --confirm -- nope", "NOT_FOUND");
}

#[test]
fn git_refuses_our_patch_rather_than_empty_a_binary_file() {
    let sandbox = Sandbox::repository(&[]);
    sandbox.capture();
    sandbox.sh("printf 'x\\0y' > binary; backtrail diff > ../patch; rm binary; ! git apply ../patch");
    assert!(!sandbox.exists("binary"));
}
