//! What agents send their hooks.

#![no_main]

use backtrail_agents::{Agent, Payload};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for payload in Agent::ALL.into_iter().filter_map(|agent| Payload::parse(agent, bytes).ok()) {
        drop((payload.event(), payload.reply(Some("context"), Some("message"))));
    }
});
