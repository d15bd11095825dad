//! Lists, a page at a time.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const LONGEST_LIST: usize = 2000;

/// The most entries in a page.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "usize")]
#[schemars(extend("minimum" = 1, "maximum" = LONGEST_LIST, "default" = 100))]
pub struct Limit(pub usize);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PageQuery {
    #[serde(default)]
    pub limit: Limit,
    /// The `next_page` of the page before.
    #[serde(default)]
    pub page: usize,
}

/// One page of a list.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PageOf{T}")]
pub struct Page<T> {
    /// The entries.
    pub items: Vec<T>,
    /// How many there are in all pages.
    pub total: usize,
    /// Where the next page begins, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_page: Option<usize>,
}

impl Default for Limit {
    fn default() -> Self {
        Self(100)
    }
}

impl TryFrom<usize> for Limit {
    type Error = String;

    fn try_from(limit: usize) -> Result<Self, String> {
        (1..=LONGEST_LIST)
            .contains(&limit)
            .then_some(Self(limit))
            .ok_or_else(|| format!("must be from 1 to {LONGEST_LIST}"))
    }
}

impl PageQuery {
    pub fn of<T>(&self, all: Vec<T>) -> Page<T> {
        let total = all.len();
        self.holding(all.into_iter().skip(self.page).take(self.limit.0).collect(), total)
    }

    pub fn holding<T>(&self, items: Vec<T>, total: usize) -> Page<T> {
        let end = self.page.saturating_add(items.len());
        Page { items, total, next_page: (end < total).then_some(end) }
    }
}
