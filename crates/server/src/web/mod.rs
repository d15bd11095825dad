//! The pages of `backtrail ui`. They are rendered here, and work without the script, which only makes them live.

mod coverage;
mod detail;
mod drafts;
mod files;
mod fork;
mod handoffs;
mod highlight;
mod layout;
mod patch;
mod plan;
mod runs;
mod session;
mod timeline;
mod visit;
mod words;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequestParts, Path, Request};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, get, on};
use backtrail_core::{Code, Result};

use self::session::Session;
use self::visit::{Answer, Visit};
use crate::Service;
use crate::http::{Refusal, check_caller, event_stream, read_body};
use crate::service::blocking;
use crate::veil::Veil;

/// Room for thousands of ticked files.
const LARGEST_FORM: usize = 4 << 20;
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
form-action 'self'; frame-ancestors 'none'; base-uri 'none'";
const ASSETS: [(&str, &str, &str); 3] = [
    ("/style.css", "text/css; charset=utf-8", include_str!("assets/style.css")),
    ("/script.js", "text/javascript; charset=utf-8", include_str!("assets/script.js")),
    ("/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

type Page = fn(&Visit<'_>) -> Result<Answer>;

const PAGES: [(MethodFilter, &str, Page); 17] = [
    (MethodFilter::GET, "/", |visit| Ok(Answer::Redirect(visit.url("")))),
    (MethodFilter::GET, "/{scope}", detail::page),
    (MethodFilter::GET, "/{scope}/timeline", timeline::part),
    (MethodFilter::GET, "/{scope}/patch", files::one_patch),
    (MethodFilter::GET, "/{scope}/events", |visit| {
        event_stream(visit.workspace.clone(), visit.headers).map(Answer::Stream)
    }),
    (MethodFilter::POST, "/{scope}/capture", timeline::capture),
    (MethodFilter::GET, "/{scope}/preview", plan::preview),
    (MethodFilter::POST, "/{scope}/confirm", plan::confirm),
    (MethodFilter::GET, "/{scope}/fork", fork::preview),
    (MethodFilter::POST, "/{scope}/fork", fork::confirm),
    (MethodFilter::GET, "/{scope}/drafts", drafts::list),
    (MethodFilter::GET, "/{scope}/drafts/{name}", drafts::review),
    (MethodFilter::POST, "/{scope}/drafts/{name}/abandon", drafts::abandon),
    (MethodFilter::GET, "/{scope}/handoffs", handoffs::list),
    (MethodFilter::GET, "/{scope}/handoffs/{name}", handoffs::record),
    (MethodFilter::GET, "/{scope}/coverage", coverage::page),
    (MethodFilter::GET, "/{scope}/runs", runs::page),
];

/// The pages for one person, who gets in by a link that works once.
#[derive(Clone)]
pub struct Site(Arc<(Service, Session)>);

impl Site {
    /// Pages that nobody can see until a [link](Self::new_link) is made.
    pub fn new(service: Service) -> Self {
        Self(Arc::new((service, Session::new())))
    }

    /// A link that lets one browser in at `address`. Any earlier one that is unused stops working.
    pub fn new_link(&self, address: SocketAddr) -> String {
        format!("http://{address}/enter?key={}", self.0.1.new_key())
    }

    /// Every route of the site.
    pub fn router(&self) -> Router {
        let site = self.clone();
        let enter = move |request: Request| async move {
            check_caller(request.headers())
                .and_then(|()| site.0.1.enter(request.uri()))
                .unwrap_or_else(|refusal| layout::shut_out(&refusal))
        };
        let mut router = Router::new().route("/enter", get(enter));
        for (path, media_type, content) in ASSETS {
            router = router.route(path, get(move || async move { ([(CONTENT_TYPE, media_type)], content) }));
        }
        for (method, path, page) in PAGES {
            let site = self.clone();
            let handler = move |request| async move {
                site.answer(page, request).await.unwrap_or_else(|refusal| layout::shut_out(&refusal))
            };
            router = router.route(&format!("{}{path}", self.0.1.prefix()), on(method, handler));
        }
        router
            .fallback(async || layout::shut_out(&session::stranger(StatusCode::NOT_FOUND)))
            .layer(axum::middleware::map_response(confine))
    }

    async fn answer(self, page: Page, request: Request) -> std::result::Result<Response, Refusal> {
        let (mut head, body) = request.into_parts();
        check_caller(&head.headers)?;
        self.0.1.check_cookie(&head.headers)?;
        let unreadable =
            |_| Refusal::new(StatusCode::NOT_FOUND, Code::NotFound, "there is no such page", "go back");
        let Path(names) =
            Path::<BTreeMap<String, String>>::from_request_parts(&mut head, &()).await.map_err(unreadable)?;
        let mut input = head.uri.query().unwrap_or_default().as_bytes().to_vec();
        if !head.method.is_safe() {
            input = read_body(&head.headers, body, "application/x-www-form-urlencoded", LARGEST_FORM)
                .await?
                .into();
            self.0.1.check_form(&input)?;
        }
        let work = move || {
            let (service, session) = &*self.0;
            let visit = Visit::new(service, session, &head, &names, &input).map_err(|mut error| {
                error.message = Veil::without_store(service.home(), service.place()).sentence(&error.message);
                error
            })?;
            Ok(layout::respond(&visit, page(&visit)))
        };
        blocking(work).await?
    }
}

async fn confine(response: impl IntoResponse) -> Response {
    let mut response = response.into_response();
    let headers = [
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
        (CACHE_CONTROL, "no-store"),
    ];
    response.headers_mut().extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
