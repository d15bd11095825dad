//! Handwritten notes and projections.

#![no_main]

use backtrail_handoff::{LegacyNote, Projection};

libfuzzer_sys::fuzz_target!(|text: &str| {
    drop((LegacyNote::parse(text), Projection::parse(text)));
});
