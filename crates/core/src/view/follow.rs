//! Tells of the timeline's new events as they come.

use std::collections::{BTreeMap, BTreeSet};

use backtrail_store::Staging;

use super::{Event, Summary, TimelineQuery};
use crate::{CheckpointId, Result, Status, StepId, Timestamp, Workspace};

const PAGE: usize = 32;

/// Follows a workspace's timeline. A step that is seen while it is open is told of again when it ends.
pub struct Follower {
    workspace: Workspace,
    after: Timestamp,
    told: BTreeSet<Key>,
    /// These may end after any number of newer steps.
    open: BTreeMap<StepId, Event>,
    version: Option<i64>,
}

type Key = (Timestamp, Option<StepId>, Option<CheckpointId>);

fn key(event: &Event) -> Key {
    (event.at, event.step_id, event.checkpoint_id)
}

impl Workspace {
    /// Follows what happens `after` a moment. It sees what other handles on the store write, so open one for it.
    pub fn follow(self, after: Timestamp) -> Result<Follower> {
        let (mut open, run) = (BTreeMap::new(), self.span().run);
        for step in self
            .ledger()
            .open_steps(self.id())?
            .iter()
            .filter(|step| run.is_none_or(|run| run == step.transaction.run_id))
        {
            open.insert(step.id(), self.step_event(&step.transaction, false)?);
        }
        Ok(Follower { workspace: self, after, told: BTreeSet::new(), open, version: None })
    }
}

impl Follower {
    /// The events that have not been told yet, oldest first. This is cheap while nothing is written.
    pub fn poll(&mut self) -> Result<Vec<Event>> {
        let version = Some(self.workspace.project.store().version()?);
        if version == self.version {
            return Ok(Vec::new());
        }
        let mut news = self.newest()?;
        for event in &news {
            match event.step_id.zip(event.status) {
                Some((id, status)) if status.is_open() => _ = self.open.insert(id, event.clone()),
                Some((id, _)) => _ = self.open.remove(&id),
                None => {}
            }
        }
        for (id, begun) in self.open.clone() {
            if let Some(ended) = self.end_of(id, begun)? {
                self.open.remove(&id);
                self.told.insert(key(&ended));
                news.push(ended);
            }
        }
        // What has fallen out of sight is known by its time from now on.
        while self.told.len() > 4 * PAGE {
            self.after = self.told.pop_first().map_or(self.after, |(at, ..)| at.max(self.after));
        }
        self.version = version;
        news.sort_by_key(|event| event.at);
        Ok(news)
    }

    /// Goes down the timeline as far as the first page with something known on it.
    fn newest(&mut self) -> Result<Vec<Event>> {
        let (mut query, mut news) = (TimelineQuery::newest(PAGE), Vec::new());
        loop {
            let (timeline, known) = (self.workspace.timeline(&query)?, news.len());
            news.extend(
                timeline
                    .events
                    .into_iter()
                    .filter(|event| event.at > self.after && self.told.insert(key(event))),
            );
            match timeline.next_page.filter(|_| news.len() - known == PAGE) {
                Some(page) => query.page = page,
                None => return Ok(news.into_iter().rev().collect()),
            }
        }
    }

    /// A step that changed nothing leaves no record, and so ends without a checkpoint.
    fn end_of(&self, id: StepId, begun: Event) -> Result<Option<Event>> {
        Ok(match self.workspace.ledger().find_step(id)? {
            None => Some(Event { status: Some(Status::Completed), at: Timestamp::now(), ..begun }),
            Some(step) if step.transaction.status.is_open() => None,
            Some(step) => {
                let objects = Staging::scratch(self.workspace.project.store());
                let summary = Summary::between(&objects, step.before, step.after, &step.credit.paths())
                    .unwrap_or_default();
                Some(Event { summary, ..self.workspace.step_event(&step.transaction, false)? })
            }
        })
    }
}
