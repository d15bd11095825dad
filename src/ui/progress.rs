use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use backtrail_core::{Activity, Progress};
use indicatif::ProgressBar;

use crate::render::words::{count, size};

/// Work that ends sooner than this shows nothing.
const DELAY: Duration = Duration::from_millis(250);
const TICK: Duration = Duration::from_millis(80);

pub fn show_during<T>(progress: &Progress, work: impl FnOnce() -> T) -> T {
    let (running, done) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let show = move || {
            let spinner = ProgressBar::new_spinner();
            let mut pause = DELAY;
            while done.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                spinner.set_message(describe(progress));
                spinner.tick();
                pause = TICK;
            }
            if pause == TICK {
                spinner.finish_and_clear();
            }
        };
        // The work matters more than the display.
        std::thread::Builder::new().spawn_scoped(scope, show).ok();
        let result = work();
        drop(running);
        result
    })
}

fn describe(progress: &Progress) -> String {
    match progress.now() {
        (Activity::Idle, ..) => "Working".into(),
        (Activity::Waiting, ..) => "Waiting for another Backtrail command".into(),
        (Activity::Reading, 0, _) => "Looking for changes".into(),
        (Activity::Reading, files, bytes) => format!("Reading: {}, {}", count(files, "file"), size(bytes)),
        (Activity::Writing, files, bytes) => format!("Writing: {}, {}", count(files, "file"), size(bytes)),
        (Activity::Checking, objects, bytes) => {
            format!("Checking: {}, {}", count(objects, "object"), size(bytes))
        }
    }
}
