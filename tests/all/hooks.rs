//! What hooks record, whatever order their events come in.

use std::time::Duration;

use backtrail_store::{FileLock, LockMode};
use serde_json::{Value, json};

use crate::support::{Mount, Sandbox, eventually, numbered, strings};

fn protected(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::repository(files);
    sandbox.ok("init --no-hooks");
    sandbox
}

fn titles(sandbox: &Sandbox, list: &str) -> Vec<String> {
    strings(&sandbox.json("timeline")[list], "title").into_iter().map(Into::into).collect()
}

#[test]
fn a_turn_is_undone_whole_and_hand_edits_between_its_steps_stay() {
    let sandbox = protected(&[("f", &numbered(9))]);
    let agent = sandbox.session("claude", "one");
    agent.turn("first", &["touch first"]);
    agent.prompt("second, with ghp_0123456789abcdefghijklmnop");
    agent.edit("f", "perl -pi -e s/^1$/agent/ f; touch by-hand-meanwhile");
    sandbox.sh("perl -pi -e s/^5$/mine/ f");
    agent.shell("echo agent >> f; touch new");
    agent.shell("ls");
    agent.stop();
    assert_eq!(titles(&sandbox, "turns"), ["second, with ***", "first"]);
    assert_eq!(titles(&sandbox, "transactions"), ["echo agent >> f; touch new", "edit f", "touch first"]);

    sandbox.undo();
    assert_eq!(sandbox.read("f"), numbered(9).replace('5', "mine"));
    assert!(sandbox.exists("first") && sandbox.exists("by-hand-meanwhile") && !sandbox.exists("new"));
    let told = agent.prompt("third")["hookSpecificOutput"].take();
    assert_eq!(told["hookEventName"], "UserPromptSubmit");
    assert!(told["additionalContext"].as_str().unwrap().ends_with("out of date: f, new"), "{told}");
    assert_eq!(agent.prompt("fourth"), Value::Null);
}

#[test]
fn overlapping_and_doubled_events_make_one_step() {
    let sandbox = protected(&[]);
    let agent = sandbox.session("codex", "one");
    (0..2).for_each(|_| drop(agent.prompt("go")));
    ["touch a", "touch a", "touch b"].iter().for_each(|script| drop(agent.before(script)));
    sandbox.sh("touch a");
    agent.after("touch a");
    sandbox.refused("undo --confirm", "FAILED_PRECONDITION");
    sandbox.sh("touch b");
    (0..2).for_each(|_| drop(agent.after("touch b")));
    assert_eq!(
        [titles(&sandbox, "turns"), titles(&sandbox, "transactions")],
        [["go"], ["touch a & touch b"]]
    );
    sandbox.undo();
    assert!(!sandbox.exists("a") && !sandbox.exists("b"));
}

#[test]
fn a_lost_end_is_made_up_for_by_the_end_of_the_turn() {
    let sandbox = protected(&[]);
    let agent = sandbox.session("claude", "one");
    agent.prompt("go");
    agent.before("touch a");
    sandbox.sh("touch a");
    agent.send("Interrupt", json!({}));
    sandbox.undo();
    assert!(!sandbox.exists("a"));
}

#[test]
fn without_any_end_or_beginning_the_changes_are_uncertain() {
    let sandbox = protected(&[]);
    let agent = sandbox.session("claude", "one");
    for lose_the_end in [true, false] {
        agent.prompt(&format!("go {lose_the_end}"));
        lose_the_end.then(|| agent.before("touch a"));
        sandbox.sh("touch a");
        (!lose_the_end).then(|| agent.after("touch a"));
        agent.prompt(&format!("next {lose_the_end}"));
        sandbox.ok("undo --confirm").says("a: changed during");
        assert!(sandbox.exists("a"));
        sandbox.ok("undo --confirm --all");
        assert!(!sandbox.exists("a"));
    }
}

#[test]
fn a_denied_call_does_not_stay_open() {
    let sandbox = protected(&[]);
    let agent = sandbox.session("claude", "one");
    agent.before("rm -rf .");
    agent.send("PostToolBatch", json!({ "tool_calls": [{ "tool_name": "Bash", "tool_use_id": "rm -rf .", "tool_input": { "command": "rm -rf ." } }] }));
    assert_eq!(sandbox.json("timeline")["transactions"], json!([]));
}

#[test]
fn two_agents_in_one_folder_keep_their_own_work() {
    let sandbox = protected(&[]);
    let (claude, codex) = (sandbox.session("claude", "same"), sandbox.session("codex", "same"));
    claude.prompt("claude's");
    codex.prompt("codex's");
    claude.before("make");
    codex.edit("by-codex", "touch by-codex");
    sandbox.sh("touch by-claude");
    claude.after("make");
    let timeline = sandbox.json("timeline");
    let [by_codex, by_claude] = [0, 1].map(|newest| &timeline["transactions"][newest]);
    assert_ne!(by_codex["run_id"], by_claude["run_id"]);
    sandbox.ok("undo --dry-run").says("claude's").never_says("outside any step");
    sandbox
        .ok(&format!("undo {} --confirm", by_claude["id"].as_str().unwrap()))
        .says("perhaps by somebody else");
    assert!(sandbox.exists("by-codex") && sandbox.exists("by-claude"));
    sandbox.ok(&format!("undo {} --confirm", by_codex["id"].as_str().unwrap()));
    assert!(!sandbox.exists("by-codex") && sandbox.exists("by-claude"));
}

#[test]
fn a_subagent_works_within_its_parents_turn() {
    let sandbox = protected(&[]);
    let agent = sandbox.session("codex", "one");
    agent.prompt("delegate");
    agent.send("PreToolUse", json!({ "tool_name": "spawn_agent", "tool_use_id": "1" }));
    agent.send("UserPromptSubmit", json!({ "prompt": "a task", "turn_id": "other", "agent_id": "child" }));
    let patch = json!({ "tool_name": "apply_patch", "tool_use_id": "2", "agent_id": "child", "tool_input": { "command": "*** Begin Patch\n*** Update File: a\n*** Move to: d/b\n" } });
    agent.send("PreToolUse", patch.clone());
    sandbox.sh("mkdir d; touch d/b unnamed");
    agent.send("PostToolUse", patch);
    assert_eq!(
        [titles(&sandbox, "turns"), titles(&sandbox, "transactions")],
        [["delegate"], ["edit a and 1 more"]]
    );
    sandbox.undo();
    assert!(!sandbox.exists("d") && sandbox.exists("unnamed"));
}

#[test]
fn an_agents_own_call_to_backtrail_can_undo() {
    let sandbox = protected(&[]);
    let agent = sandbox.session("claude", "one");
    agent.turn("wrong", &["touch a"]);
    agent.turn("take it back", &["backtrail undo --confirm | tail -n 3"]);
    assert!(!sandbox.exists("a"));
}

#[test]
fn gemini_has_no_call_ids_and_puts_hook_text_in_the_prompt() {
    let sandbox = protected(&[]);
    let agent = sandbox.session("gemini", "one");
    agent.send("BeforeAgent", json!({ "prompt": "<hook_context>injected</hook_context>\n\nmy words" }));
    let call = json!({ "tool_name": "write_file", "tool_input": { "file_path": "a", "content": "" } });
    agent.send("BeforeTool", call.clone());
    sandbox.sh("touch a");
    agent.send("AfterTool", call);
    assert_eq!([titles(&sandbox, "turns"), titles(&sandbox, "transactions")], [["my words"], ["edit a"]]);
    assert_eq!(sandbox.json("timeline")["transactions"][0]["status"], "completed");
}

#[test]
fn cursor_is_recorded_from_its_documented_payloads_whichever_hook_it_runs() {
    let sandbox = protected(&[]);
    let elsewhere = sandbox.at("home/.cursor");
    let send = |hook: &str, event: &str, mut fields: Value| {
        let common = json!({ "conversation_id": "c", "generation_id": "g", "hook_event_name": event, "cursor_version": "3.20.17", "workspace_roots": [sandbox.root], "transcript_path": null });
        fields.as_object_mut().unwrap().extend(common.as_object().unwrap().clone());
        elsewhere.feed(&format!("hook {hook}"), format!("\u{feff}{fields}\r\n")).ok().stdout
    };
    let call = |id: &str| json!({ "tool_name": "Shell", "tool_use_id": id, "tool_input": { "command": id }, "cwd": "" });
    for hook in ["cursor", "claude"] {
        assert_eq!(send(hook, "beforeSubmitPrompt", json!({ "prompt": "go" })), "{\"continue\":true}\n");
    }
    sandbox.sh("touch a");
    send("cursor", "postToolUse", call("only its end"));
    assert_eq!(send("claude", "preToolUse", call("both ends")), "{\"permission\":\"allow\"}\n");
    sandbox.sh("touch b");
    ["cursor", "claude"].iter().for_each(|hook| drop(send(hook, "postToolUse", call("both ends"))));
    send("cursor", "stop", json!({ "status": "completed" }));
    assert_eq!(titles(&sandbox, "turns"), ["go"]);
    assert_eq!(titles(&sandbox, "transactions"), ["both ends", "only its end"]);
    sandbox.undo();
    assert!(!sandbox.exists("a") && !sandbox.exists("b"));
}

#[test]
fn hooks_act_only_in_protected_folders_and_their_worktrees() {
    let sandbox = Sandbox::repository(&[]);
    sandbox.session("claude", "one").turn("go", &["touch a"]);
    assert!(!sandbox.outside("store").exists());
    sandbox.ok("init --no-hooks");
    sandbox.sh("git worktree add -q ../linked");
    let linked = sandbox.at("linked");
    linked.session("claude", "two").turn("go", &["touch b"]);
    linked.undo();
    assert!(!linked.exists("b"));
}

#[test]
fn an_agent_inside_exec_is_one_step() {
    let sandbox = protected(&[]);
    let event = |name: &str| {
        format!(
            r#"echo '{{"hook_event_name":"{name}","tool_name":"Bash","tool_use_id":"1"}}' | backtrail hook claude"#
        )
    };
    sandbox.step(&format!("{}; touch a; {}", event("PreToolUse"), event("PostToolUse")));
    sandbox.undo();
    assert!(!sandbox.exists("a"));
}

#[test]
fn bad_arguments_and_bad_input_never_block_the_agent() {
    let sandbox = protected(&[]);
    for line in
        ["hook", "hook nobody", "hook claude --what", "-C /nowhere hook claude", "--json hook claude extra"]
    {
        assert_eq!(sandbox.feed(line, r#"{"hook_event_name":"New"}"#).ok().stdout, "", "{line}");
    }
    sandbox.step("touch a");
    for input in [&b""[..], b"{", b"[]", b"\xff\x00", &[b'['; 100_000], br#"{"hook_event_name":7}"#] {
        sandbox.feed("hook claude", input).ok();
    }
    sandbox.ok("status").says("6 checkpoints");
    sandbox.undo();
    sandbox
        .feed("hook claude", br#"{"hook_event_name":"UserPromptSubmit","prompt":"half \ud83d"}"#)
        .ok()
        .never_says("missed");
}

#[test]
fn a_damaged_store_is_reported_and_blocks_nothing() {
    let sandbox = protected(&[]);
    sandbox.sh("for file in ../store/projects/*/store.sqlite*; do echo junk > $file; done");
    let reply = sandbox.session("claude", "one").before("touch a");
    assert!(reply["systemMessage"].as_str().unwrap().contains("store.sqlite"), "{reply}");
}

#[test]
fn a_hook_that_cannot_get_its_turn_leaves_a_gap_that_undo_stops_at() {
    let sandbox = protected(&[]);
    let agent = sandbox.session("claude", "one");
    agent.turn("good", &["touch good"]);
    let lock = FileLock::acquire(&sandbox.store().join("w1.lock"), LockMode::Exclusive).unwrap();
    // The lock is held until these return, so they must give up by themselves.
    agent.prompt("bad");
    agent.shell("touch bad");
    drop(lock);
    eventually("the background capture is done", || sandbox.policy("bad") == "stored");

    let error = sandbox.refused("undo --confirm", "FAILED_PRECONDITION");
    assert!(error["message"].as_str().unwrap().contains("two seconds"), "{error}");
    sandbox.ok("status").says("Missed");
    assert!(agent.prompt("next")["systemMessage"].as_str().unwrap().contains("missed a checkpoint"));
    let rewind = error["hint"].as_str().unwrap().split('`').nth(1).unwrap();
    sandbox.sh(&format!("{rewind} --confirm"));
    assert!(sandbox.exists("good") && !sandbox.exists("bad"));
}

#[test]
#[ignore = "needs root, to mount a small file system"]
fn a_full_disk_is_reported_and_blocks_nothing() {
    let sandbox = Sandbox::repository(&[]);
    let _mount = Mount::tmpfs(&sandbox.at("store").root, "4m");
    sandbox.ok("init --no-hooks");
    sandbox.ok("config set watcher.idle_minutes 0");
    sandbox.sh("cat /dev/zero > ../store/filler 2>/dev/null || true");
    sandbox.write("large", crate::support::noise(1, 1 << 20));
    assert!(
        sandbox.session("claude", "one").before("touch a")["systemMessage"]
            .as_str()
            .unwrap()
            .contains("full")
    );
    sandbox.sh("rm ../store/filler");
    sandbox.ok("status").says("the disk was full");
}

#[test]
fn near_a_quota_old_turns_collapse_and_can_still_be_undone() {
    let sandbox = protected(&[]);
    let agent = sandbox.session("claude", "one");
    for turn in ["a", "b", "c"] {
        let scripts = [1, 2, 3, 4].map(|step| format!("touch {turn}{step}"));
        agent.turn(turn, &scripts.each_ref().map(String::as_str));
        std::thread::sleep(Duration::from_millis(2));
    }
    sandbox.ok("config set quota.transactions 12");
    assert_eq!(sandbox.json("prune --confirm")["collapsed_turns"], json!(["t1"]));
    let left = [(); 3].map(|()| {
        sandbox.undo();
        sandbox.sh("ls | wc -l | tr -d ' '")
    });
    assert_eq!(left.concat(), "8\n4\n0\n");
}

#[test]
fn a_call_that_never_ran_takes_no_hand_edits() {
    let sandbox = protected(&[]);
    let agent = sandbox.session("codex", "one");
    agent.prompt("go");
    agent.before("refused");
    sandbox.sh("touch by-hand-1");
    agent.send("PostToolBatch", json!({ "tool_calls": [{ "tool_name": "Bash", "tool_use_id": "refused" }] }));
    agent.send(
        "PreToolUse",
        json!({ "tool_name": "Edit", "tool_use_id": "fails", "tool_input": { "file_path": "missing" } }),
    );
    sandbox.sh("touch by-hand-2");
    agent.shell("touch a");
    sandbox.sh("touch by-hand-3");
    agent.shell("touch b");
    agent.stop();
    sandbox.undo();
    assert_eq!(sandbox.sh("ls | xargs"), "by-hand-1 by-hand-2 by-hand-3\n");
}

#[test]
fn turns_stay_apart_when_a_prompt_is_repeated_or_missed() {
    let sandbox = protected(&[]);
    let agent = sandbox.session("gemini", "one");
    for file in ["a", "b", "c"] {
        (file != "c").then(|| agent.send("BeforeAgent", json!({ "prompt": "continue" })));
        agent.shell(&format!("touch {file}"));
        agent.stop();
    }
    assert_eq!(titles(&sandbox, "turns"), ["(its prompt was not seen)", "continue", "continue"]);
}

#[test]
fn a_session_is_followed_when_its_shell_leaves_the_workspace() {
    let sandbox = protected(&[]);
    let (inside, elsewhere) = (sandbox.session("claude", "one"), sandbox.at("elsewhere"));
    inside.turn("first", &["touch a"]);
    elsewhere.session("claude", "one").turn("second", &["touch ../work/b"]);
    elsewhere.session("claude", "stranger").turn("third", &["touch here"]);
    assert_eq!(titles(&sandbox, "turns"), ["second", "first"]);

    let patch = json!({ "tool_name": "apply_patch", "tool_input": { "command": "*** Add File: note\n*** Add File: ../work/c" } });
    let stranger = elsewhere.session("codex", "stranger");
    stranger.send("PreToolUse", patch.clone());
    sandbox.sh("touch c");
    stranger.send("PostToolUse", patch);
    sandbox.undo();
    assert_eq!(sandbox.sh("ls | xargs"), "a b\n");
}

#[test]
fn cursors_parallel_edits_are_each_recorded() {
    let sandbox = protected(&[]);
    let agent = sandbox.session("cursor", "one");
    agent.prompt("go");
    sandbox.sh("touch a b");
    for file in ["a", "b", "b"] {
        agent.send("postToolUse", json!({ "tool_name": "Write", "tool_use_id": file, "tool_input": { "file_path": file }, "workspace_roots": null }));
    }
    assert_eq!(titles(&sandbox, "transactions"), ["edit b", "edit a"]);
    sandbox.undo();
    assert_eq!(sandbox.sh("ls"), "");
}

#[test]
fn hooks_record_again_once_the_exec_that_started_the_agent_is_over() {
    let sandbox = protected(&[]);
    sandbox.step("echo $BACKTRAIL_STEP_IN > marker");
    sandbox.sh(r#"echo '{"hook_event_name":"UserPromptSubmit"}' | BACKTRAIL_STEP_IN=$(cat marker) backtrail hook claude"#);
    assert_eq!(sandbox.json("doctor")["agents"][0]["firing"], true);
}
