//! Reads what a request sends, within a limit, and names the field that is wrong.

use std::fmt::Display;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use backtrail_core::{Code, Error};
use bytesize::ByteSize;
use serde::de::DeserializeOwned;

use super::Refusal;

const LONGEST_COMPLAINT: usize = 400;

pub async fn read_body(
    headers: &HeaderMap,
    body: Body,
    media_type: &str,
    largest: usize,
) -> Result<Bytes, Refusal> {
    let too_large = || {
        let message = format!("the body is over the limit of {}", ByteSize(largest as u64));
        Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            Code::ResourceExhausted,
            message,
            "send less; nothing was changed",
        )
    };
    if body.size_hint().lower() > largest as u64 {
        return Err(too_large());
    }
    let bytes = axum::body::to_bytes(body, largest).await.map_err(|_| too_large())?;
    let sent = headers
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok()?.split(';').next())
        .unwrap_or("none")
        .trim();
    if !bytes.is_empty() && !sent.eq_ignore_ascii_case(media_type) {
        let message = format!("the body's Content-Type is {sent}");
        return Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Code::InvalidArgument,
            message,
            format!("send {media_type}"),
        ));
    }
    Ok(bytes)
}

/// No body counts as an object without fields.
pub fn from_json<T: DeserializeOwned>(body: &[u8]) -> backtrail_core::Result<T> {
    let body = if body.is_empty() { b"{}" } else { body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body) };
    // A struct would also take its fields from a list.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(malformed("body", "expected a JSON object"));
    }
    let mut reader = serde_json::Deserializer::from_slice(body);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| malformed("body", error))?;
    reader.end().map(|()| value).map_err(|error| malformed("body", error))
}

/// A query string, or the body of a form.
pub fn from_form<T: DeserializeOwned>(text: &[u8]) -> backtrail_core::Result<T> {
    serde_path_to_error::deserialize(serde_html_form::Deserializer::from_bytes(text))
        .map_err(|error| malformed("query", error))
}

fn malformed(part: &str, problem: impl Display) -> Error {
    let problem: String = problem.to_string().chars().take(LONGEST_COMPLAINT).collect();
    Error::new(
        Code::InvalidArgument,
        format!("in the {part}: {problem}"),
        "the OpenAPI document describes each field",
    )
}
