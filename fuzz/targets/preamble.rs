//! A preamble that is accepted is written so that it reads back the same.

#![no_main]

use backtrail_handoff::{Dispatch, Preamble};

libfuzzer_sys::fuzz_target!(|text: &str| {
    drop(Dispatch::parse(text));
    if let Ok(preamble) = Preamble::parse(text) {
        let written = preamble.to_string();
        assert_eq!(Preamble::parse(&written).map(|again| again.to_string()), Ok(written));
    }
});
