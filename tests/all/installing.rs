//! `init`, `doctor` and `uninstall` in agents' settings.

use serde_json::{Value, json};

use crate::support::{Sandbox, picture};

const ALL: &str = "--agent claude --agent codex --agent gemini --agent opencode --agent cursor";
const SETTINGS: &str = "\u{feff}{\r\n  // mine\r\n  \"model\": \"x\", /* too */\r\n  \"hooks\": {\r\n    \"Stop\": [\r\n      { \"hooks\": [{ \"type\": \"command\", \"command\": \"say done\" }] }\r\n    ]\r\n  }\r\n}\r\n";

fn diagnosis(sandbox: &Sandbox, agent: &str) -> Value {
    sandbox.json("doctor")["agents"]
        .as_array()
        .unwrap()
        .iter()
        .find(|found| found["agent"] == agent)
        .unwrap()
        .clone()
}

#[test]
fn init_keeps_all_else_can_be_run_twice_and_is_taken_back_exactly() {
    let sandbox = Sandbox::repository(&[]);
    let home = sandbox.at("home");
    home.write("dotfiles/claude.json", SETTINGS);
    home.sh("chmod 640 dotfiles/claude.json; mkdir -p .claude .codex .gemini .cursor .config/opencode/plugins; ln -s ../dotfiles/claude.json .claude/settings.json");
    let before = picture(&home.root);

    sandbox.ok("init").says(".codex/hooks.json").says("hook codex").says("--confirm");
    assert_eq!(picture(&home.root), before);
    sandbox.ok("init --confirm");
    let (installed, text) = (picture(&home.root), home.read("dotfiles/claude.json"));
    assert!(
        text.starts_with("\u{feff}{\r\n  // mine\r\n")
            && text.contains("say done")
            && text.contains("hook claude"),
        "{text}"
    );
    assert_eq!(
        (text.matches('\n').count(), home.mode("dotfiles/claude.json")),
        (text.matches("\r\n").count(), 0o640)
    );
    assert_eq!(sandbox.sh("git status --porcelain"), "");

    sandbox.ok(&format!("init --confirm {ALL}"));
    assert_eq!(picture(&home.root), installed);
    sandbox.ok("uninstall");
    assert_eq!(picture(&home.root), before);
}

#[test]
fn the_installed_line_records_and_is_harmless_once_the_program_is_gone() {
    let sandbox = Sandbox::new();
    sandbox.ok("init --confirm --agent claude");
    let settings: Value = serde_json::from_str(&sandbox.read("../home/.claude/settings.json")).unwrap();
    let line = settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"].as_str().unwrap();
    let fire = || {
        sandbox.sh(&format!(
            r#"unset BACKTRAIL_HOME; echo '{{"hook_event_name":"UserPromptSubmit"}}' | ({line}) 2>&1"#
        ))
    };
    assert_eq!((fire().as_str(), &diagnosis(&sandbox, "claude")["firing"]), ("", &json!(true)));
    sandbox.sh("rm ../bin/backtrail");
    assert_eq!(fire(), "");
}

#[test]
fn a_broken_settings_file_is_named_and_not_touched() {
    let sandbox = Sandbox::new();
    for broken in ["{ \"hooks\": ", "[]", "{ \"hooks\": 1 }", "{ \"hooks\": {}, \"hooks\": {} }"] {
        sandbox.write("../home/.gemini/settings.json", broken);
        let error = sandbox.refused("init --confirm --agent gemini", "INVALID_ARGUMENT");
        assert!(error["message"].as_str().unwrap().contains(".gemini/settings.json"), "{error}");
        assert_eq!(sandbox.read("../home/.gemini/settings.json"), broken);
    }
}

#[test]
fn doctor_leads_from_missing_through_unapproved_to_firing() {
    let sandbox = Sandbox::new();
    sandbox.write("../home/.codex/config.toml", "");
    sandbox.ok("init --no-hooks");
    let fix = || diagnosis(&sandbox, "codex")["fix"].as_str().unwrap_or("none").to_owned();
    assert!(fix().contains("init --agent codex"));
    sandbox.ok("init --confirm --agent codex").says("/hooks");
    assert!(fix().contains("/hooks"));
    let file = sandbox.outside("home/.codex/hooks.json");
    let approval =
        |event| format!("[hooks.state.\"{}:{event}:0:0\"]\ntrusted_hash = \"sha256:0\"\n", file.display());
    sandbox.write(
        "../home/.codex/config.toml",
        [
            "session_start",
            "user_prompt_submit",
            "pre_tool_use",
            "post_tool_use",
            "stop",
            "interrupt",
            "session_end",
        ]
        .map(approval)
        .concat(),
    );
    assert!(fix().contains("new session"));
    sandbox.session("codex", "one").prompt("go");
    assert_eq!(fix(), "none");
    sandbox.ok("doctor").says("fired just now");

    crate::support::settle();
    sandbox.sh("perl -pi -e s/BACKTRAIL_HOME=/BACKTRAIL_HOME=old/ ../home/.codex/hooks.json");
    sandbox.ok("init --confirm --agent codex").says("in place of").says("/hooks");
}

#[test]
fn uninstall_keeps_comments_and_goes_on_past_a_broken_file() {
    let sandbox = Sandbox::new();
    sandbox.write("../home/.gemini/settings.json", "{ \"hooks\": { \"BeforeTool\": [ // off for now\n] } }");
    sandbox.write("../home/.claude/settings.json", "{");
    sandbox.run("init --confirm").exits(2).says("Gemini CLI has its hooks");
    sandbox.run("uninstall").exits(2).says(".claude/settings.json");
    let left = sandbox.read("../home/.gemini/settings.json");
    assert!(left.contains("off for now") && !left.contains("backtrail"), "{left}");
}

#[test]
fn the_mcp_server_is_registered_beside_the_users_own_and_keeps_added_flags() {
    const CODEX: &str =
        "\u{feff}# mine\r\nmodel = \"x\"\r\n\r\n[mcp_servers.other]\r\ncommand = \"other\"\r\n";
    const OWN: &str = r#"{ "mcpServers": { "backtrail": { "command": "my-wrapper" } } }"#;
    let sandbox = Sandbox::new();
    let home = sandbox.at("home");
    home.write(".codex/config.toml", CODEX);
    home.write(".cursor/mcp.json", OWN);
    sandbox.ok(&format!("init --confirm {ALL}"));
    assert!(home.read(".codex/config.toml").starts_with(&format!("{CODEX}\r\n[mcp_servers.backtrail]\r\n")));
    home.sh(r#"perl -pi -e 's/"mcp"/"mcp", "--enable-permission-control"/' .claude.json .codex/config.toml"#);
    let edited = picture(&home.root);
    sandbox.ok(&format!("init --confirm {ALL}"));
    assert_eq!(picture(&home.root), edited);
    sandbox.ok("uninstall");
    assert_eq!([home.read(".codex/config.toml"), home.read(".cursor/mcp.json")], [CODEX, OWN]);
    assert!(!home.exists(".claude.json"));
}
