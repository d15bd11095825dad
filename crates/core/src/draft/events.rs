use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use super::Draft;
use crate::Home;

/// Something that has happened to a draft, through this [`Home`].
#[derive(Clone, Debug)]
pub enum DraftEvent {
    /// It was made.
    Spawned(Draft),
    /// Some or all of it landed in trunk.
    Applied(Draft),
    /// It was finished, by being applied whole or abandoned.
    Discarded(Draft),
}

pub type Listener = Arc<dyn Fn(&DraftEvent) + Send + Sync>;

impl Home {
    /// Calls `listener` after each event, with no lock held. If it panics, the operation stands all the same.
    pub fn on_draft(&self, listener: impl Fn(&DraftEvent) + Send + Sync + 'static) {
        self.listeners().lock().push(Arc::new(listener));
    }

    pub(super) fn tell(&self, event: &DraftEvent) {
        let listeners = self.listeners().lock().clone();
        listeners.iter().for_each(|listener| drop(catch_unwind(AssertUnwindSafe(|| listener(event)))));
    }
}
