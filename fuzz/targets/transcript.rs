//! Agents' histories.

#![no_main]

use std::sync::LazyLock;

use backtrail_agents::Transcript;
use tempfile::NamedTempFile;

static FILE: LazyLock<NamedTempFile> =
    LazyLock::new(|| NamedTempFile::new().expect("there is a temporary folder"));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    std::fs::write(FILE.path(), bytes).expect("the temporary folder has room");
    let read = Transcript { path: FILE.path().into(), session: None }.read(&mut |turn| {
        assert!(!turn.text.trim().is_empty());
        Ok(())
    });
    drop(read);
});
