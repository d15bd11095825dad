//! Intents, and the masking of credentials in any text.

#![no_main]

use backtrail_handoff::{Intent, credentials};

libfuzzer_sys::fuzz_target!(|text: &str| {
    drop((Intent::read(text.as_bytes(), &[]), credentials::mask(text)));
});
