//! The wrapping of every reply.

use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use backtrail_core::Error;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::paging::LONGEST_LIST;
use crate::http::Refusal;
use crate::secret::random_name;
use crate::veil::Veil;

/// What every reply has.
#[derive(Serialize, JsonSchema)]
pub struct Envelope {
    /// Always `api.v1`.
    version: &'static str,
    /// Tells this reply from every other.
    request_id: String,
    /// What the user should be told: a recovery after a crash, a quota that is nearly full.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notices: Vec<String>,
}

/// Why a request failed.
#[derive(Serialize, JsonSchema)]
pub struct Failure {
    #[serde(flatten)]
    error: Error,
    /// A handoff's own refusal, with its `code` and any `problems`.
    #[serde(skip_serializing_if = "Option::is_none")]
    handoff: Option<Value>,
}

/// For a refusal that was made before the store was opened, and so names none of the host's paths.
pub fn refusal(refusal: Refusal) -> Response {
    wrap(Err(refusal), Vec::new(), None)
}

pub fn wrap(
    outcome: Result<(StatusCode, Value), Refusal>,
    notices: Vec<String>,
    veil: Option<&Veil>,
) -> Response {
    let mut body = json!(Envelope { version: "api.v1", request_id: random_name(), notices });
    let (status, field, content) = match outcome {
        Ok((status, data)) => (status, "data", data),
        Err(Refusal { status, mut error, handoff }) => {
            error.conflicts.truncate(LONGEST_LIST);
            (
                status,
                "error",
                json!(Failure { error: *error, handoff: handoff.map(|refusal| json!(refusal)) }),
            )
        }
    };
    body[field] = content;
    veil.inspect(|veil| veil.json(&mut body));
    let headers = [
        (CONTENT_TYPE, "application/json"),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let mut response = (status, headers, body.to_string()).into_response();
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}
