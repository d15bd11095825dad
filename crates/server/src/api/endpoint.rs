//! One route of the API, with the types that describe it.

use std::collections::BTreeMap;

use axum::body::Bytes;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode};
use axum::response::Response;
use backtrail_core::{Code, Error, Workspace};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Service;
use crate::http::{Refusal, from_form, from_json};

const LARGEST_BODY: usize = 64 << 10;

pub type Outcome<T> = Result<T, Refusal>;
type Describe = fn(&mut SchemaGenerator) -> Schema;
type Handle = Box<dyn Fn(&Call<'_>) -> Outcome<Reply> + Send + Sync>;

pub struct Endpoint {
    pub method: Method,
    pub path: String,
    pub summary: &'static str,
    pub success: StatusCode,
    pub largest_body: usize,
    /// The query of a GET, or else the body.
    pub input: Describe,
    /// `None` for a stream.
    pub output: Option<Describe>,
    pub handle: Handle,
}

pub enum Reply {
    Data(Value),
    Stream(Response),
}

/// A request that has passed the guards.
pub struct Call<'a> {
    pub service: &'a Service,
    pub workspace: Workspace,
    pub names: BTreeMap<String, String>,
    pub head: Parts,
    pub body: Bytes,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

impl Endpoint {
    pub fn new<I: DeserializeOwned + JsonSchema + 'static, O: Serialize + JsonSchema + 'static>(
        method: Method,
        path: impl Into<String>,
        summary: &'static str,
        handle: fn(&Call<'_>, I) -> Outcome<O>,
    ) -> Self {
        Self::reading::<I>(
            method,
            path,
            summary,
            Some(SchemaGenerator::subschema_for::<O>),
            Box::new(move |call| Ok(Reply::Data(json!(handle(call, call.input()?)?)))),
        )
    }

    /// For a handler that reads its input, an `I`, by itself.
    pub fn reading<I: JsonSchema>(
        method: Method,
        path: impl Into<String>,
        summary: &'static str,
        output: Option<Describe>,
        handle: Handle,
    ) -> Self {
        Self {
            method,
            path: path.into(),
            summary,
            success: StatusCode::OK,
            largest_body: LARGEST_BODY,
            input: I::json_schema,
            output,
            handle,
        }
    }

    pub fn creating(self) -> Self {
        Self { success: StatusCode::CREATED, ..self }
    }
}

impl Call<'_> {
    pub fn input<T: DeserializeOwned>(&self) -> backtrail_core::Result<T> {
        let query = self.head.uri.query().unwrap_or_default().as_bytes();
        if self.head.method.is_safe() {
            from_form(query)
        } else {
            from_form(query).and_then(|Nothing {}| from_json(&self.body))
        }
    }

    /// The part of the path that stands for `{name}`.
    pub fn named(&self, name: &str) -> &str {
        self.names.get(name).map_or("", String::as_str)
    }

    /// The key in the body or in the header. If both are given, they must agree.
    pub fn optional_key(&self, in_body: Option<String>) -> backtrail_core::Result<Option<String>> {
        let in_headers = self
            .head
            .headers
            .get_all("idempotency-key")
            .iter()
            .map(|key| String::from_utf8_lossy(key.as_bytes()).into_owned());
        let mut keys = in_body.into_iter().chain(in_headers);
        match keys.next() {
            Some(key) if keys.any(|other| other != key) => Err(Error::new(
                Code::InvalidArgument,
                "`operation_key` and the Idempotency-Key header differ",
                "send one key",
            )),
            key => Ok(key),
        }
    }

    pub fn operation_key(&self, in_body: Option<String>) -> backtrail_core::Result<Option<String>> {
        let missing = || {
            Error::new(
                Code::InvalidArgument,
                "`operation_key` is missing",
                "send it in the body, or as the Idempotency-Key header",
            )
        };
        self.optional_key(in_body)?.ok_or_else(missing).map(Some)
    }
}

/// Must be true.
#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "bool")]
#[schemars(extend("const" = true))]
pub struct Confirm;

impl TryFrom<bool> for Confirm {
    type Error = &'static str;

    fn try_from(confirmed: bool) -> Result<Self, Self::Error> {
        confirmed.then_some(Self).ok_or("must be true")
    }
}
