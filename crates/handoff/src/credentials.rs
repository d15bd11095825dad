//! Recognises credentials in text.

use std::sync::OnceLock;

use regex_lite::Regex;

/// One kind of credential. The pattern's first group, or else all of it, is the secret.
struct Rule {
    kind: &'static str,
    /// Lower-case text that every match holds, which spares most texts the pattern.
    clues: &'static [&'static str],
    pattern: &'static str,
    compiled: OnceLock<Regex>,
}

const fn rule(kind: &'static str, clues: &'static [&'static str], pattern: &'static str) -> Rule {
    Rule { kind, clues, pattern, compiled: OnceLock::new() }
}

static RULES: [Rule; 15] = [
    rule(
        "a private key",
        &["private key"],
        r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:.*?-----END [A-Z ]*-----|.*)",
    ),
    rule(
        "a GitHub token",
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        r"\b(?:gh[pousr]_\w{20,}|github_pat_\w{20,})",
    ),
    rule("a GitLab token", &["glpat-"], r"\bglpat-[\w-]{20,}"),
    rule("an AWS key id", &["akia", "asia"], r"\bA[KS]IA[0-9A-Z]{16}\b"),
    rule("an API key", &["sk-"], r"\bsk-[\w-]{20,}"),
    rule("a Stripe key", &["k_live_", "k_test_"], r"\b[sr]k_(?:live|test)_\w{16,}"),
    rule("a Slack token", &["xox"], r"\bxox[abeoprs]-[\w-]{10,}"),
    rule("a Slack webhook", &["hooks.slack.com"], r"hooks\.slack\.com/services/([\w/]{16,})"),
    rule("a Google API key", &["aiza"], r"\bAIza[\w-]{35}"),
    rule("a JSON web token", &["eyj"], r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"),
    rule(
        "an Authorization header",
        &["authorization"],
        r#"(?i)authorization["']?\s*[:=]\s*["']?(?:bearer|basic|token)\s+([\w.~+/=-]{8,})"#,
    ),
    rule("a URL with a password", &["://"], r"://[^\s/:@]*:([^\s/@$<*{][^\s/@]*)@"),
    rule("an npm token", &["npm_"], r"\bnpm_[A-Za-z0-9]{30,}"),
    rule(
        "an assigned password, token or key",
        &["passw", "token", "key", "secret"],
        r#"(?i)(?:passw(?:or)?d|token|(?:api|secret|access)[ _-]?key|secret)["']?\s*[=:]\s*["']?([\w.~+/=-]{12,})(?:[^\w.~+/=(-]|$)"#,
    ),
    rule(
        "a password, token or key in an option",
        &["--passw", "--token", "--api-key", "--secret"],
        r#"--(?:passw(?:or)?d|token|api-key|secret)\s+["']?([\w.~+/=-]{12,})"#,
    ),
];

/// Too eager to refuse a text for, but a title loses little by them.
static SHORT_PASSWORDS: [Rule; 6] = [
    rule(
        "a password",
        &["sshpass", " login "],
        r#"\b(?:sshpass|(?:docker|podman) login)\b.*?\s-p ?["']?([^\s"'$]+)"#,
    ),
    rule("a password", &["password is"], r#"(?i)password is:? ["'`]?(\S*\d[^\s"'`]*)"#),
    rule(
        "a password",
        &["pass", "token", "secret", "_key"],
        r#"(?:PASSW(?:OR)?D|_PASS|TOKEN|SECRET|_KEY)=["']?([^\s"'$]+)"#,
    ),
    rule(
        "a password",
        &["--passw", "--token", "--api-key", "--secret"],
        r#"--(?:passw(?:or)?d|token|api-key|secret)[= ]["']?([^\s"'$-][^\s"']*)"#,
    ),
    rule("a password", &["curl"], r#"\bcurl\b.*?\s(?:-u|--user)[= ]["']?[^\s:]+:([^\s"'$]+)"#),
    rule("a password", &["mysql", "mariadb"], r#"\b(?:mysql|mariadb)\w*\b.*?\s-p["']?([^\s"'$]+)"#),
];

/// Those of `rules` that `text` gives cause to try, each with its pattern.
fn candidates<'a>(rules: &'a [Rule], text: &str) -> Vec<(&'static str, &'a Regex)> {
    let lower = text.to_ascii_lowercase();
    let compile = |rule: &'a Rule| {
        (rule.kind, rule.compiled.get_or_init(|| Regex::new(rule.pattern).expect("the patterns are tested")))
    };
    rules.iter().filter(|rule| rule.clues.iter().any(|clue| lower.contains(clue))).map(compile).collect()
}

/// The first kind of credential that `text` holds, in words.
pub fn kind_in(text: &str) -> Option<&'static str> {
    candidates(&RULES, text).into_iter().find(|(_, regex)| regex.is_match(text)).map(|(kind, _)| kind)
}

/// `text` with every credential replaced by three stars.
pub fn mask(text: &str) -> String {
    let mut masked = text.to_owned();
    for (_, regex) in [candidates(&RULES, text), candidates(&SHORT_PASSWORDS, text)].concat() {
        let secrets = regex.captures_iter(&masked).filter_map(|found| found.get(1).or(found.get(0)));
        for range in secrets.map(|secret| secret.range()).collect::<Vec<_>>().into_iter().rev() {
            masked.replace_range(range, "***");
        }
    }
    masked
}
