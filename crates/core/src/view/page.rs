//! A place in the timeline. History that is added or pruned between two pages does not shift it.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ids::as_text;
use crate::{Code, Error};

/// Where a page of the timeline begins. The default is the newest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TimelinePage {
    /// For the lists of checkpoints and of steps, which each fill a page.
    pub(super) lists: Marks,
    /// For the events, which mingle those and so advance more slowly.
    pub(super) events: Marks,
    pub(super) pruning: Mark,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Marks {
    pub checkpoint: Mark,
    pub step: Mark,
}

/// Only rows below this number are yet to be listed.
pub(super) type Mark = Option<i64>;

impl TimelinePage {
    /// Fixes each mark that is still open just above the newest row of its list, so that no later one gets below it.
    pub(super) fn pin(&mut self, checkpoint: Mark, step: Mark, pruning: Mark) {
        let pin = |mark: &mut Mark, newest: Mark| *mark = mark.or(Some(newest.unwrap_or(0) + 1));
        for marks in [&mut self.lists, &mut self.events] {
            pin(&mut marks.checkpoint, checkpoint);
            pin(&mut marks.step, step);
        }
        pin(&mut self.pruning, pruning);
    }
}

impl fmt::Display for TimelinePage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { lists, events, pruning } = *self;
        let marks = [lists.checkpoint, lists.step, events.checkpoint, events.step, pruning];
        f.write_str(&marks.map(|mark| mark.unwrap_or(0).to_string()).join("."))
    }
}

impl FromStr for TimelinePage {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mark = |digits: &str| digits.parse().ok().map(|row: i64| (row > 0).then_some(row));
        match text.split('.').map(mark).collect::<Option<Vec<_>>>().as_deref() {
            Some(&[checkpoint, step, event_checkpoint, event_step, pruning]) => Ok(Self {
                lists: Marks { checkpoint, step },
                events: Marks { checkpoint: event_checkpoint, step: event_step },
                pruning,
            }),
            _ => Err(Error::new(
                Code::InvalidArgument,
                "that is not a page of the timeline",
                "use the `next_page` of the one before",
            )),
        }
    }
}

as_text!(TimelinePage, { "type": "string", "pattern": r"^[0-9]{1,18}(\.[0-9]{1,18}){4}$" });
