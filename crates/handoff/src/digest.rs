//! Canonical JSON, and the digests and ids that follow from it.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::Identifier;

/// With sorted keys and no spaces.
pub fn canonical(value: &impl Serialize) -> String {
    let mut value = to_value(value);
    value.sort_all_objects();
    value.to_string()
}

pub fn to_value(value: &impl Serialize) -> Value {
    serde_json::to_value(value).expect("records are plain data")
}

pub fn of_value(value: &impl Serialize) -> String {
    of_text(&canonical(value))
}

pub fn of_text(text: &str) -> String {
    finish(Sha256::new_with_prefix(text))
}

pub fn of_file(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher) = (BufReader::with_capacity(64 << 10, File::open(path)?), Sha256::new());
    loop {
        let length = file.fill_buf().inspect(|piece| hasher.update(piece))?.len();
        if length == 0 {
            return Ok(finish(hasher));
        }
        file.consume(length);
    }
}

fn finish(hasher: Sha256) -> String {
    hasher.finalize().iter().fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}"))
}

/// `prefix`, a hyphen, and the first twelve digits of the digest of `value`.
pub fn id(prefix: &str, value: &Value) -> Identifier {
    Identifier::derived(prefix, &of_value(value)["sha256:".len()..][..12])
}
