//! Names and contents that give away secrets.

use std::sync::LazyLock;

use bstr::ByteSlice;
use memchr::memmem::Finder;

const SECRET_FOLDERS: &[&str] = &[".aws", ".azure", ".gnupg", ".kube", ".secrets", ".ssh"];

const SECRET_FILES: &[&str] = &[
    ".dev.vars",
    ".env",
    ".envrc",
    ".env~",
    ".git-credentials",
    ".htpasswd",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".secrets",
    "_netrc",
    "credentials",
    "credentials.json",
    "credentials.toml",
    "id_dsa",
    "id_ecdsa",
    "id_ecdsa_sk",
    "id_ed25519",
    "id_ed25519_sk",
    "id_rsa",
    "kubeconfig",
    "secrets.json",
    "secrets.toml",
    "secrets.yaml",
    "secrets.yml",
    "service-account.json",
];

const SECRET_ENDINGS: &[&str] =
    &[".env", ".jks", ".kdbx", ".key", ".keystore", ".p12", ".pem", ".pfx", ".ppk", ".tfstate", ".tfvars"];

/// `.env.example` and its kin are made to be shared.
const TEMPLATE_ENDINGS: &[&str] = &[".defaults", ".dist", ".example", ".sample", ".template"];

/// Shorter than any line of a real key, and longer than a placeholder.
const SHORTEST_KEY_LINE: usize = 40;
/// Leaves room for the headers of an encrypted or armoured key.
const KEY_BODY_WINDOW: usize = 320;

static KEY_HEADER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("PRIVATE KEY"));

pub fn is_secret_folder(name: &[u8]) -> bool {
    SECRET_FOLDERS.iter().any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
}

pub fn is_secret_file(name: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending.as_bytes()));
    SECRET_FILES.iter().any(|known| known.as_bytes() == name)
        || ends_in(SECRET_ENDINGS)
        || (name.starts_with(b".env.") && !ends_in(TEMPLATE_ENDINGS))
}

/// Whether a private key's header stands here with a body. Code that only mentions the header does not count.
pub fn holds_private_key(bytes: &[u8]) -> bool {
    const LONGEST_OPENING: usize = "-----BEGIN ENCRYPTED ".len();
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    KEY_HEADER.find_iter(bytes).any(|at| {
        let (before, after) = bytes.split_at(at);
        let body = &after[..after.len().min(KEY_BODY_WINDOW)];
        let closed = body.find("-----END ").is_some_and(|end| body[..end].contains(&b'\n'));
        before[at.saturating_sub(LONGEST_OPENING)..].contains_str("-----BEGIN ")
            && (closed || body.split(|byte| !is_base64(byte)).any(|run| run.len() >= SHORTEST_KEY_LINE))
    })
}
