//! One distinct type for each kind of id.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use backtrail_store::rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Code, Error};

/// Makes a type travel as the text of its `Display` and `FromStr`.
macro_rules! as_text {
    ($name:ident, $schema:tt) => {
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}
pub(crate) use as_text;

/// An id that is a letter and a number, counted within one project and never reused.
macro_rules! numbered_id {
    ($name:ident, $letter:literal, $noun:literal) => {
        #[doc = concat!("Names ", $noun, " within its project, as in `", $letter, "7`.")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub(crate) i64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&format!("{}{}", $letter, self.0))
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                let digits = text.strip_prefix([$letter, $letter.to_ascii_uppercase()]);
                let number = digits.filter(|digits| !digits.starts_with(['+', '-'])).and_then(|digits| digits.parse().ok());
                number.map(Self).ok_or_else(|| malformed(text, $noun, concat!($letter, "7")))
            }
        }

        impl ToSql for $name {
            fn to_sql(&self, assign: Assign<'_>) -> backtrail_store::rusqlite::Result<()> {
                self.0.to_sql(assign)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                value.as_i64().map(Self)
            }
        }

        as_text!($name, { "type": "string", "pattern": concat!("^", $letter, "[0-9]+$") });
    };
}

numbered_id!(WorkspaceId, 'w', "a workspace");
numbered_id!(RunId, 'r', "a Run");
numbered_id!(StepId, 's', "a step");
numbered_id!(TurnId, 't', "a turn");

/// Names a checkpoint: sixteen random hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CheckpointId(u64);

impl CheckpointId {
    pub(crate) fn random() -> Self {
        Self(random())
    }

    /// The first eight digits, which is how people see it.
    pub fn short(self) -> String {
        format!("{:08x}", self.0 >> 32)
    }
}

impl fmt::Display for CheckpointId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for CheckpointId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 16);
        number.map(Self).ok_or_else(|| malformed(text, "a checkpoint", "3f9a1c0b5e7d2468"))
    }
}

impl ToSql for CheckpointId {
    fn to_sql(&self, assign: Assign<'_>) -> backtrail_store::rusqlite::Result<()> {
        assign.assign_transient_text(self.to_string())
    }
}

impl FromSql for CheckpointId {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_str()?.parse().map_err(FromSqlError::other)
    }
}

as_text!(CheckpointId, { "type": "string", "pattern": "^[0-9a-f]{16}$" });

fn malformed(text: &str, noun: &str, example: &str) -> Error {
    Error::new(
        Code::NotFound,
        format!("{text:?} is not the id of {noun}"),
        format!("such an id looks like {example}"),
    )
}

pub(crate) fn random() -> u64 {
    getrandom::u64().expect("the system has a source of randomness")
}
