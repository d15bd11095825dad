//! Recognises credentials in text.

use std::sync::OnceLock;

use regex_lite::Regex;

/// One kind of credential. The pattern's first group, or else all of it, is the secret.
struct Rule {
    /// Lower-case text that every match holds, which spares most texts the pattern.
    clues: &'static [&'static str],
    pattern: &'static str,
    compiled: OnceLock<Regex>,
}

const fn rule(clues: &'static [&'static str], pattern: &'static str) -> Rule {
    Rule { clues, pattern, compiled: OnceLock::new() }
}

static RULES: [Rule; 14] = [
    rule(&["private key"], r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:.*?-----END [A-Z ]*-----|.*)"),
    rule(
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        r"\b(?:gh[pousr]_\w{20,}|github_pat_\w{20,})",
    ),
    rule(&["akia", "asia"], r"\bA[KS]IA[0-9A-Z]{16}\b"),
    rule(&["sk-"], r"\bsk-[\w-]{20,}"),
    rule(&["k_live_", "k_test_"], r"\b[sr]k_(?:live|test)_\w{16,}"),
    rule(&["xox"], r"\bxox[abeoprs]-[\w-]{10,}"),
    rule(&["hooks.slack.com"], r"hooks\.slack\.com/services/([\w/]{16,})"),
    rule(&["aiza"], r"\bAIza[\w-]{35}"),
    rule(&["eyj"], r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"),
    rule(
        &["authorization"],
        r#"(?i)authorization["']?\s*[:=]\s*["']?(?:bearer|basic|token)\s+([\w.~+/=-]{8,})"#,
    ),
    rule(&["://"], r"://[^\s/:@]*:([^\s/@]+)@"),
    rule(&["npm_"], r"\bnpm_[A-Za-z0-9]{30,}"),
    rule(
        &["passw", "token", "key", "secret"],
        r#"(?i)(?:passw(?:or)?d|token|(?:api|secret|access)[ _-]?key|secret)["']?\s*[=:]\s*["']?([\w.~+/=-]{12,})"#,
    ),
    rule(
        &["--passw", "--token", "--api-key", "--secret"],
        r#"--(?:passw(?:or)?d|token|api-key|secret)\s+["']?([\w.~+/=-]{12,})"#,
    ),
];

/// Too eager to refuse a text for, but a title loses little by them.
static SHORT_PASSWORDS: [Rule; 6] = [
    rule(&["sshpass", " login "], r#"\b(?:sshpass|(?:docker|podman) login)\b.*?\s-p ?["']?([^\s"'$]+)"#),
    rule(&["password is"], r#"(?i)password is:? ["'`]?(\S*\d[^\s"'`]*)"#),
    rule(
        &["pass", "token", "secret", "_key"],
        r#"(?:PASSW(?:OR)?D|_PASS|TOKEN|SECRET|_KEY)=["']?([^\s"'$]+)"#,
    ),
    rule(
        &["--passw", "--token", "--api-key", "--secret"],
        r#"--(?:passw(?:or)?d|token|api-key|secret)[= ]["']?([^\s"'$-][^\s"']*)"#,
    ),
    rule(&["curl"], r#"\bcurl\b.*?\s(?:-u|--user)[= ]["']?[^\s:]+:([^\s"'$]+)"#),
    rule(&["mysql", "mariadb"], r#"\b(?:mysql|mariadb)\w*\b.*?\s-p["']?([^\s"'$]+)"#),
];

/// `text` with every credential replaced by three stars.
pub fn mask(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let mut masked = text.to_owned();
    for rule in
        RULES.iter().chain(&SHORT_PASSWORDS).filter(|rule| rule.clues.iter().any(|clue| lower.contains(clue)))
    {
        let regex = rule.compiled.get_or_init(|| Regex::new(rule.pattern).expect("the patterns are tested"));
        let secrets = regex.captures_iter(&masked).filter_map(|found| found.get(1).or(found.get(0)));
        for range in secrets.map(|secret| secret.range()).collect::<Vec<_>>().into_iter().rev() {
            masked.replace_range(range, "***");
        }
    }
    masked
}
