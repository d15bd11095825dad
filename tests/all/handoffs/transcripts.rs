//! `turns`. The real agents' own histories are read in `real_agents`.

use backtrail_store::rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Sandbox, strings};

fn lines(records: &[Value]) -> String {
    records.iter().map(|record| format!("{record}\r\n")).collect()
}

fn turns(sandbox: &Sandbox, options: &str) -> String {
    strings(&sandbox.handoff(&format!("turns {options}"))["turns"], "text").join("|")
}

#[test]
fn claude_with_mid_turn_prompts_and_without_injected_text() {
    let sandbox = Sandbox::new();
    let user = |text: &str, more: Value| {
        super::over(json!({ "type": "user", "message": { "content": text } }), more)
    };
    let queued = |kind: &str| json!({ "type": "attachment", "attachment": { "type": "queued_command", "prompt": "mid-turn", "commandMode": "prompt", "origin": { "kind": kind } } });
    let rejection = "The user doesn't want to proceed with this tool use. Rejected. To tell you how to proceed, the user said:\nnot the lockfile";
    let image = json!([{ "type": "image", "source": { "data": "x".repeat(6 << 20) } }, { "type": "text", "text": "see this" }]);
    let history = lines(&[
        user("<system-reminder>x</system-reminder> first", json!({ "origin": { "kind": "human" } })),
        queued("human"),
        queued("task"),
        user("summary", json!({ "isCompactSummary": true })),
        user("skill", json!({ "isMeta": true })),
        user("task", json!({ "isSidechain": true })),
        user("<bash-input>ls</bash-input>", json!({})),
        user("<command-name>/compact</command-name><command-args></command-args>", json!({})),
        user(
            "<command-message>fix</command-message><command-name>/fix</command-name><command-args>the parser</command-args>",
            json!({}),
        ),
        json!({ "type": "user", "message": { "content": image } }),
        user(
            "<system-reminder><command-args>not mine</command-args></system-reminder><ide_opened_file>x</ide_opened_file>",
            json!({}),
        ),
        user("[Request interrupted by user]\nstop token=abcdefghijklmnop", json!({ "isMeta": null })),
        json!({ "type": "user", "message": { "content": [{ "type": "tool_result", "content": rejection }] } }),
        json!({ "type": "system", "message": "of another shape", "content": 1 }),
        json!({ "type": "user", "message": { "content": [{ "type": "tool_result", "content": [{ "type": "text", "text": "output" }] }] } }),
    ]);
    let folder = sandbox.root.to_str().unwrap().replace(|next: char| !next.is_ascii_alphanumeric(), "-");
    let cut = r#"{"type":"user","message":{"content":"half \ud83d"}}"#;
    sandbox.at("home").write(
        format!(".claude/projects/{folder}/abc.jsonl"),
        format!("\u{feff}{history}{cut}\n{{\"type\":"),
    );
    assert!(turns(&sandbox, "--session abc").starts_with(
        "first|mid-turn|/fix the parser|see this|stop token=***|not the lockfile|half \u{fffd}"
    ));
    assert_eq!(sandbox.handoff("turns --session abc")["skipped_lines"], 1);
    assert_eq!(sandbox.run("handoff turns").refusal("session-required")["candidates"][0]["session"], "abc");
    sandbox.run("handoff turns --session ../abc").refusal("invalid-session");
    sandbox.run("handoff turns --session other").refusal("transcript-missing");
}

#[test]
fn codex_counts_each_prompt_once() {
    let sandbox = Sandbox::new();
    let content = json!([{ "type": "text", "text": "Fix it" }]);
    let history = lines(&[
        json!({ "type": "response_item", "payload": { "type": "message", "role": "user", "content": content } }),
        json!({ "type": "event_msg", "payload": { "type": "item_completed", "item": { "type": "UserMessage", "content": content } } }),
        json!({ "type": "event_msg", "payload": { "type": "item_completed", "item": { "type": "AgentMessage", "content": content } } }),
        json!({ "type": "compacted", "payload": { "message": "summary", "replacement_history": [{ "content": content }] } }),
    ]);
    sandbox.at("home").write(".codex/sessions/2027/01/02/rollout-time-abc.jsonl", &history);
    sandbox.write(
        "sub",
        lines(&[json!({ "type": "session_meta", "payload": { "thread_source": "subagent" } })]) + &history,
    );
    assert_eq!([turns(&sandbox, "--session abc"), turns(&sandbox, "--transcript sub")], ["Fix it", ""]);
}

#[test]
fn gemini_keeps_early_prompts_and_does_not_double_late_ones() {
    let sandbox = Sandbox::new();
    let message = |id: u32, kind: &str, text: &str, second: u32| json!({ "id": id.to_string(), "type": kind, "timestamp": format!("2027-01-02T00:00:0{second}Z"), "content": [{ "text": text }] });
    let history = lines(&[
        json!({ "sessionId": "abcdefgh-1234", "kind": "main" }),
        message(0, "user", "<session_context>x</session_context>", 0),
        message(1, "user", "early<hook_context>x</hook_context>", 1),
        message(2, "user", "again", 2),
        message(2, "user", "again", 2),
        message(3, "user", "an unmarked summary", 3),
        message(4, "gemini", "Got it. Thanks for the additional context!", 3),
        message(5, "user", "again", 3),
        json!({ "$patch": { "removeIds": ["1", "2"] } }),
        message(6, "user", "System: continue", 4),
        message(7, "user", "again", 5),
    ]);
    sandbox.at("home").write(".gemini/tmp/work/chats/session-time-abcdefgh.jsonl", history);
    assert_eq!(turns(&sandbox, "--session abcdefgh-1234"), "early|again|again");
}

#[test]
fn opencode_from_its_database_or_an_export() {
    let sandbox = Sandbox::new();
    let database = Connection::open(sandbox.at("home/.local/share/opencode").path("opencode.db")).unwrap();
    let sql = r#"
        CREATE TABLE session (id, parent_id, time_created); CREATE TABLE message (id, session_id, time_created, data); CREATE TABLE part (id, message_id, data);
        INSERT INTO session VALUES ('ses_A', NULL, 1), ('ses_B', 'ses_A', 2);
        INSERT INTO message VALUES ('1', 'ses_A', 1, '{"role":"user"}'), ('2', 'ses_A', 2, '{"role":"assistant"}'), ('3', 'ses_A', 3, '{"role":"user"}'), ('4', 'ses_B', 4, '{"role":"user"}');
        INSERT INTO part SELECT id, id, '{"type":"text","text":"said ' || id || '"}' FROM message WHERE id != '3';
        INSERT INTO part VALUES ('5', '3', '{"type":"compaction"}'), ('6', '1', '{"type":"text","text":"file","synthetic":true}')"#;
    database.execute_batch(sql).unwrap();
    let parts =
        json!([{ "type": "text", "text": "typed" }, { "type": "text", "text": "file", "synthetic": true }]);
    sandbox.write(
        "export",
        format!("{:#}", json!({ "info": {}, "messages": [{ "info": { "role": "user" }, "parts": parts }] })),
    );
    assert_eq!(
        ["--session ses_A", "--session ses_B", "--transcript export"].map(|options| turns(&sandbox, options)),
        ["said 1", "", "typed"]
    );
}
