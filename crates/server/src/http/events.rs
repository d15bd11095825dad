//! The timeline's new events, as server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use backtrail_core::{Follower, Result, Timestamp, Workspace};
use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::service::blocking;
use crate::veil::Veil;

const POLL: Duration = Duration::from_millis(150);

/// Begins now, or after the `Last-Event-ID` of a client that has reconnected. It ends if the store fails.
pub fn event_stream(workspace: Workspace, headers: &HeaderMap) -> Result<Response> {
    let resumed = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let (veil, after) =
        (Veil::new(workspace.project().home(), Some(&workspace)), resumed.unwrap_or_else(Timestamp::now));
    let poll = |mut follower: Follower| async {
        tokio::time::sleep(POLL).await;
        blocking(|| Some((follower.poll().ok()?, follower))).await.ok()?
    };
    let events = stream::unfold(workspace.follow(after)?, poll).flat_map(stream::iter).map(move |event| {
        let mut data = json!(event);
        veil.json(&mut data);
        Event::default().id(event.at.to_string()).data(data.to_string())
    });
    let opening = stream::iter([Event::default().id(after.to_string()).comment("following")]);
    Ok(Sse::new(opening.chain(events).map(Ok::<_, Infallible>))
        .keep_alive(KeepAlive::default())
        .into_response())
}
