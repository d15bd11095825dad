//! A scratch workspace with a scratch home, and ways to look at it that owe nothing to Backtrail.

mod mount;
mod picture;
mod run;
mod sandbox;
mod session;
mod trace;

use std::time::{Duration, Instant};

pub use mount::Mount;
pub use picture::{Picture, Thing, picture};
pub use run::{Ran, strings};
pub use sandbox::Sandbox;
pub use session::Session;
pub use trace::{Fault, SystemCall};

/// Waits for something that another process is about to do.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Lets timestamps age past the margin within which the stat cache distrusts them.
pub fn settle() {
    std::thread::sleep(Duration::from_millis(80));
}

/// Bytes that do not compress.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// "1\n2\n…", for edits that are far apart.
pub fn numbered(lines: usize) -> String {
    (1..=lines).map(|line| format!("{line}\n")).collect()
}
