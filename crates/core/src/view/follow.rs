//! Tells of the timeline's new events as they come.

use std::collections::BTreeSet;

use super::{Event, TimelineQuery};
use crate::{CheckpointId, Result, StepId, Timestamp, Workspace};

/// More than can be open at once, so that a step which ends late is still among the newest.
const PAGE: usize = 32;

/// Follows a workspace's timeline. A step is told of when it begins, and again when it ends.
pub struct Follower {
    workspace: Workspace,
    after: Timestamp,
    told: BTreeSet<(Timestamp, Option<StepId>, Option<CheckpointId>)>,
    version: Option<i64>,
}

impl Workspace {
    /// Follows what happens `after` a moment. It sees what other handles on the store write, so open one for it.
    pub fn follow(self, after: Timestamp) -> Follower {
        Follower { workspace: self, after, told: BTreeSet::new(), version: None }
    }
}

impl Follower {
    /// The events that have not been told yet, oldest first. This is cheap while nothing is written.
    pub fn poll(&mut self) -> Result<Vec<Event>> {
        let version = Some(self.workspace.project.store().version()?);
        if version == self.version {
            return Ok(Vec::new());
        }
        let (mut query, mut news, mut seen) = (TimelineQuery::newest(PAGE), Vec::new(), BTreeSet::new());
        loop {
            let timeline = self.workspace.timeline(&query)?;
            let mut is_all_new = timeline.events.len() == PAGE;
            for event in timeline.events {
                let key = (event.at, event.step_id, event.checkpoint_id);
                let is_new = seen.insert(key) && event.at > self.after && !self.told.contains(&key);
                is_all_new &= is_new;
                news.extend(is_new.then_some(event));
            }
            match timeline.next_page.filter(|_| is_all_new) {
                Some(page) => query.page = page,
                None => break,
            }
        }
        // What has fallen out of sight is known by its time from now on.
        self.told.extend(seen);
        while self.told.len() > 4 * PAGE {
            self.after = self.told.pop_first().map_or(self.after, |(at, ..)| at.max(self.after));
        }
        self.version = version;
        news.reverse();
        Ok(news)
    }
}
