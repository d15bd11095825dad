use std::borrow::Cow;
use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::Duration;

use backtrail_store::rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use jiff::tz::TimeZone;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ids::as_text;

pub(crate) const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// A moment, to the millisecond. In JSON it is RFC 3339 text in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(jiff::Timestamp);

impl Timestamp {
    /// The present.
    pub fn now() -> Self {
        let now = jiff::Timestamp::now();
        Self(jiff::Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now))
    }

    /// Reads "10 min ago", "2 days ago", or RFC 3339.
    pub fn parse_moment(text: &str) -> Option<Self> {
        let ago =
            || Some(Self::now() - Self::parse_duration(text.to_lowercase().strip_suffix("ago")?.trim())?);
        text.parse().ok().or_else(ago)
    }

    /// Reads a length of time such as "30 days", "2h" or "500ms".
    pub fn parse_duration(text: &str) -> Option<Duration> {
        let span: jiff::Span = text.to_lowercase().parse().ok()?;
        span.to_duration(&Self::now().0.to_zoned_datetime(TimeZone::UTC)).ok()?.try_into().ok()
    }

    /// How long ago it was; zero if it is yet to come.
    pub fn age(self) -> Duration {
        Self::now().0.duration_since(self.0).try_into().unwrap_or_default()
    }

    /// Whether it has come.
    pub fn has_passed(self) -> bool {
        self <= Self::now()
    }
}

impl From<Timestamp> for jiff::Timestamp {
    fn from(moment: Timestamp) -> Self {
        moment.0
    }
}

impl From<Timestamp> for std::time::SystemTime {
    fn from(moment: Timestamp) -> Self {
        Self::UNIX_EPOCH + Duration::from_millis(moment.0.as_millisecond().unsigned_abs())
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.checked_add(duration).unwrap_or(jiff::Timestamp::MAX))
    }
}

impl Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self(self.0.checked_sub(duration).unwrap_or(jiff::Timestamp::MIN))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.0)
    }
}

impl FromStr for Timestamp {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, jiff::Error> {
        text.parse().map(Self)
    }
}

impl ToSql for Timestamp {
    fn to_sql(&self, assign: Assign<'_>) -> backtrail_store::rusqlite::Result<()> {
        assign.assign_int(self.0.as_millisecond())
    }
}

impl FromSql for Timestamp {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        jiff::Timestamp::from_millisecond(value.as_i64()?).map(Self).map_err(FromSqlError::other)
    }
}

as_text!(Timestamp, { "type": "string", "format": "date-time" });
