//! What hooks hand back after a compaction.

use serde_json::{Value, json};

use super::{first, gate, later, over, repository};
use crate::support::{Sandbox, Session};

fn context(reply: &Value) -> String {
    reply["hookSpecificOutput"]["additionalContext"]
        .as_str()
        .or(reply["additional_context"].as_str())
        .unwrap_or_default()
        .into()
}

fn compact(session: &Session<'_>) -> String {
    context(&session.send("SessionStart", json!({ "source": "compact" })))
}

fn protected() -> Sandbox {
    let sandbox = repository();
    sandbox.ok("config set watcher.idle_minutes 0");
    sandbox.capture();
    sandbox
}

fn rule(work: &str, quote: &str) -> Value {
    first(
        json!({ "work_id": work, "entries": [{ "kind": "directive", "summary": "A rule.", "quote": quote }] }),
    )
}

#[test]
fn an_early_rule_comes_back_after_two_compactions_even_without_a_note() {
    let sandbox = protected();
    let session = sandbox.session("claude", "s");
    assert_eq!(compact(&session), "");
    session.turn("Never add a dependency. The password=abcdefghijklmnop", &["echo 1 > first"]);
    (0..3).for_each(|number| session.turn(&format!("{number} {}", "long words ".repeat(390)), &[]));
    assert_eq!(context(&session.send("SessionStart", json!({ "source": "startup" }))), "");
    for brief in [compact(&session), compact(&session)] {
        assert!(
            brief.contains("Never add a dependency.")
                && brief.contains("changed 1 file: first")
                && !brief.contains("abcdef"),
            "{brief}"
        );
        assert!(brief.len() < 8000 && brief.contains("- 2 long"));
    }
    assert_eq!(sandbox.ok("handoff brief").stdout, compact(&session));
}

#[test]
fn the_brief_lists_the_files_changed_since_the_note() {
    let sandbox = protected();
    let session = sandbox.session("codex", "s");
    session.turn("go", &["echo 1 > before"]);
    sandbox.save(&over(rule("w", "keep the API"), json!({ "session": { "session_id": "s" } })));
    sandbox.save(&later(gate()));
    session.shell("echo 2 > src/a.txt");
    let brief = context(&session.send("SessionStart", json!({ "source": "resume" })));
    let places = ["Port?", "\"keep the API\"", "continue", "- src/a.txt (modify)"]
        .map(|part| brief.find(part).unwrap());
    assert!(places.is_sorted() && !brief.contains("before"), "{brief}");
}

#[test]
fn two_agents_each_resume_their_own() {
    let sandbox = protected();
    let sessions = [sandbox.session("claude", "One"), sandbox.session("codex", "two")];
    let lines = ["left", "right"].map(|work| {
        sandbox.at("").write(work, rule(work, &format!("rule of {work}")).to_string());
        format!("backtrail handoff checkpoint < ../{work}")
    });
    sessions.iter().zip(&lines).for_each(|(session, line)| drop(session.before(line)));
    lines.iter().for_each(|line| drop(sandbox.sh(line)));
    let [left, right] = sessions.each_ref().map(compact);
    assert!(
        left.contains("rule of left") && right.contains("rule of right") && !left.contains("rule of right")
    );
    assert_eq!(compact(&sandbox.session("claude", "third")), "");
    sandbox.ok("handoff brief --session two").says("rule of right");
}

#[test]
fn a_full_record_still_fits_with_every_part() {
    let sandbox = repository();
    let entries = |kind: &str| {
        Value::from_iter((0..64).map(|number| json!({ "kind": kind, "summary": "长".repeat(2000), "quote": format!("{kind} {number} {}", "x".repeat(1900)), "blocks_continuation": kind == "blocker" })))
    };
    sandbox.save(&first(gate()));
    ["directive", "decision", "blocker"]
        .iter()
        .for_each(|kind| drop(sandbox.save(&later(json!({ "entries": entries(kind) })))));
    (0..500).for_each(|number| sandbox.write(format!("changed/{number}"), ""));
    let brief = sandbox.ok("handoff brief --work-id w").stdout;
    assert!(brief.len() < 8000, "{}", brief.len());
    for part in [
        "Port?",
        "directive 0 ",
        "directive 63 ",
        "decision 0 ",
        "continue",
        "changed/0",
        "more are left out",
    ] {
        assert!(brief.contains(part), "{part}\n{brief}");
    }
}

#[test]
fn agents_that_cannot_take_it_at_once_get_it_with_the_next_event() {
    let sandbox = protected();
    let cursor = sandbox.session("cursor", "c");
    cursor.send("beforeSubmitPrompt", json!({ "prompt": "my rule" }));
    assert_eq!(cursor.send("preCompact", json!({})), Value::Null);
    let read = json!({ "tool_name": "Read" });
    assert_eq!(
        [(); 2].map(|()| context(&cursor.send("postToolUse", read.clone())).contains("my rule")),
        [true, false]
    );

    let gemini = sandbox.session("gemini", "g");
    gemini.send("BeforeAgent", json!({ "prompt": "my rule" }));
    assert_eq!(gemini.send("SessionStart", json!({ "source": "resume" })), Value::Null);
    assert!(context(&gemini.send("BeforeAgent", json!({ "prompt": "more" }))).contains("my rule"));
    sandbox.at("").write(
        "chat",
        r#"{"id":"m9","type":"gemini","content":[{"text":"Got it. Thanks for the additional context!"}]}"#,
    );
    let read = json!({ "tool_name": "read_file", "transcript_path": sandbox.outside("chat") });
    assert_eq!(
        [(); 2].map(|()| context(&gemini.send("AfterTool", read.clone())).contains("my rule")),
        [true, false]
    );
}

#[test]
fn the_skill_is_installed_and_its_example_is_accepted() {
    let sandbox = Sandbox::repository(&[("src/retry.rs", "")]);
    sandbox.ok("init --agent claude --confirm");
    let skill = sandbox.at("home").read(".claude/skills/backtrail-handoff/SKILL.md");
    sandbox.feed("handoff checkpoint", skill.split("```").nth(1).unwrap().trim_start_matches("json")).ok();
    sandbox.ok("uninstall");
    assert!(!sandbox.at("home").exists(".claude/skills/backtrail-handoff"));
}

#[test]
fn a_session_keeps_the_rules_of_all_that_it_wrote_or_resumed_and_its_newest_words() {
    let sandbox = protected();
    let (session, bystander) = (sandbox.session("claude", "s"), sandbox.session("claude", "b"));
    sandbox.save(&rule("old", "rule of old"));
    session.turn("go", &["echo 1 > wrong"]);
    sandbox.undo();
    let brief = compact(&session);
    assert!(
        brief.contains("- old: Title") && brief.contains("(since undone)") && !brief.contains("rule of old"),
        "{brief}"
    );

    session.shell("backtrail handoff resolve --ref old");
    let decisions =
        Value::from_iter((0..40).map(|_| json!({ "kind": "decision", "summary": "x".repeat(300) })));
    sandbox.write("../intent", first(json!({ "entries": decisions })).to_string());
    bystander.before("backtrail handoff list");
    sandbox.sh("CLAUDE_CODE_SESSION_ID=s backtrail handoff checkpoint < ../intent");
    session.turn("NEVER touch prod", &[]);
    let brief = compact(&session);
    assert!(
        ["note \"w\"", "rule of old", "NEVER touch prod"].iter().all(|part| brief.contains(part)),
        "{brief}"
    );
    assert_eq!(compact(&bystander), "");

    sandbox.at(sandbox.work_folder()).sh("rm revisions/*");
    assert!(compact(&session).contains("store-inconsistent"));
}
