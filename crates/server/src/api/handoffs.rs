//! Handoffs.

use axum::http::Method;
use backtrail_core::handoff::{Commit, Committed, Identifier, Intent, LARGEST_INPUT, Mirror, Shown};
use backtrail_core::{Code, Error, Resumption};
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};

use super::endpoint::{Call, Endpoint, Nothing, Outcome, Reply};
use super::paging::{Page, PageQuery};

pub fn endpoints() -> Vec<Endpoint> {
    let at = |tail: &str| format!("/runs/{{run_id}}/handoffs{tail}");
    let writing = Endpoint::reading::<Intent>(
        Method::POST,
        at(""),
        "Commit an intent as the next revision of its record",
        Some(SchemaGenerator::subschema_for::<Committed>),
        Box::new(commit),
    );
    vec![
        Endpoint::new(Method::GET, at(""), "List the handoff records", |call, page: PageQuery| {
            Ok(page.of(call.workspace.handoffs().site().list().items))
        }),
        Endpoint { largest_body: LARGEST_INPUT as usize, ..writing.creating() },
        Endpoint::new(Method::GET, at("/{work_id}"), "Read a record", show),
        Endpoint::new(
            Method::GET,
            at("/{work_id}/revisions"),
            "List a record's revisions, oldest first",
            log,
        ),
        Endpoint::new(
            Method::GET,
            at("/{work_id}/resolution"),
            "Judge whether the work may resume, and list the files changed since",
            resolve,
        ),
        Endpoint::new(
            Method::GET,
            at("/{work_id}/brief"),
            "Get what an agent is told when it resumes",
            brief,
        ),
    ]
}

fn commit(call: &Call<'_>) -> Outcome<Reply> {
    let handoffs = call.workspace.handoffs();
    let intent = handoffs.site().read_intent(&call.body[..])?;
    Ok(Reply::Data(json!(handoffs.commit(&Commit { intent, proof: None, mirror: Mirror::Usual })?)))
}

/// Only an id will do, since any other reference could be a path on the host.
fn work(call: &Call<'_>) -> backtrail_core::Result<Identifier> {
    Identifier::try_from(call.named("work_id").to_owned()).map_err(|problem| {
        Error::new(
            Code::InvalidArgument,
            format!("the work's id: {problem}"),
            "use an id from the list of records",
        )
    })
}

fn show(call: &Call<'_>, _: Nothing) -> Outcome<Shown> {
    Ok(call.workspace.handoffs().site().show(&work(call)?)?)
}

fn log(call: &Call<'_>, page: PageQuery) -> Outcome<Page<Value>> {
    Ok(page.of(call.workspace.handoffs().site().log(&work(call)?)?.revisions))
}

fn resolve(call: &Call<'_>, _: Nothing) -> Outcome<Resumption> {
    let mut resumption = call.workspace.handoffs().resolve(&work(call)?, call.workspace.root(), false);
    resumption.resolved.searched.clear();
    Ok(resumption)
}

/// What an agent is told when it resumes.
#[derive(Serialize, JsonSchema)]
struct Brief {
    /// Under 8,000 characters.
    brief: Option<String>,
}

fn brief(call: &Call<'_>, _: Nothing) -> Outcome<Brief> {
    Ok(Brief { brief: call.workspace.handoffs().brief(Some(&work(call)?), None)? })
}
