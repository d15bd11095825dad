//! The HTTP API. One table of [`Endpoint`]s gives both the routes and the OpenAPI document.

mod checkpoints;
mod drafts;
mod endpoint;
mod envelope;
mod files;
mod handoffs;
mod openapi;
mod paging;
mod runs;
mod tokens;

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequestParts, Path, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};
use backtrail_core::Code;

use self::endpoint::{Call, Endpoint, Reply};
pub use self::openapi::openapi;
pub use self::tokens::Tokens;
use crate::Service;
use crate::http::{Refusal, check_caller, read_body};
use crate::service::blocking;
use crate::veil::Veil;

const BASE: &str = "/api/v1";

fn endpoints() -> Vec<Endpoint> {
    [checkpoints::endpoints, files::endpoints, runs::endpoints, drafts::endpoints, handoffs::endpoints]
        .iter()
        .flat_map(|list| list())
        .collect()
}

/// Every route of the API.
pub fn router(service: Service, tokens: Tokens) -> Router {
    let shared = Arc::new((service, tokens));
    let document = |request: Request| async move {
        check_caller(request.headers()).map_or_else(envelope::refusal, |()| {
            ([(CONTENT_TYPE, "application/json")], openapi()).into_response()
        })
    };
    let mut router = Router::new().route(&format!("{BASE}/openapi.json"), get(document));
    for endpoint in endpoints() {
        let (path, filter) =
            (format!("{BASE}{}", endpoint.path), MethodFilter::try_from(endpoint.method.clone()));
        let (shared, endpoint) = (shared.clone(), Arc::new(endpoint));
        let handler = move |request| async move {
            answer(shared, endpoint, request).await.unwrap_or_else(envelope::refusal)
        };
        router = router.route(&path, on(filter.expect("the table has only the usual methods"), handler));
    }
    let refuse = |status, code, message: &'static str| {
        move || async move {
            envelope::refusal(Refusal::new(status, code, message, "the OpenAPI document lists the endpoints"))
        }
    };
    router
        .fallback(refuse(StatusCode::NOT_FOUND, Code::NotFound, "there is no such endpoint"))
        .method_not_allowed_fallback(refuse(
            StatusCode::METHOD_NOT_ALLOWED,
            Code::InvalidArgument,
            "this endpoint does not take that method",
        ))
}

async fn answer(
    shared: Arc<(Service, Tokens)>,
    endpoint: Arc<Endpoint>,
    request: Request,
) -> Result<Response, Refusal> {
    let (mut head, body) = request.into_parts();
    check_caller(&head.headers)?;
    shared.1.check(&head.method, &head.headers)?;
    let unreadable = |_| {
        Refusal::new(
            StatusCode::BAD_REQUEST,
            Code::InvalidArgument,
            "the path is not UTF-8",
            "check its percent signs",
        )
    };
    let Path(names) =
        Path::<BTreeMap<String, String>>::from_request_parts(&mut head, &()).await.map_err(unreadable)?;
    let body = read_body(&head.headers, body, "application/json", endpoint.largest_body).await?;
    let work = move || {
        let service = &shared.0;
        let scope = names.get("run_id").map(|id| id.parse()).transpose();
        let workspace = match scope.and_then(|scope| service.open(scope)) {
            Ok(workspace) => workspace,
            Err(error) => {
                return envelope::wrap(
                    Err(error.into()),
                    Vec::new(),
                    Some(&Veil::without_store(service.home(), service.place())),
                );
            }
        };
        let call = Call { service, workspace, names, head, body };
        let outcome = match (endpoint.handle)(&call) {
            Ok(Reply::Stream(response)) => return response,
            Ok(Reply::Data(data)) => Ok((endpoint.success, data)),
            Err(refusal) => Err(refusal),
        };
        let home = call.workspace.project().home();
        envelope::wrap(outcome, home.take_notices(), Some(&Veil::new(home, Some(&call.workspace))))
    };
    Ok(blocking(work).await?)
}
