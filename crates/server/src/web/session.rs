//! Who may see the pages: a link that works once becomes a cookie, and each form also carries a token.

use axum::http::header::{COOKIE, SET_COOKIE};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{Html, IntoResponse, Response};
use backtrail_core::Code;
use cookie::{Cookie, SameSite};
use maud::{DOCTYPE, html};
use parking_lot::Mutex;
use serde::Deserialize;

use crate::http::{Refusal, from_form};
use crate::secret::{Secret, random_name};

const COOKIE_NAME: &str = "backtrail";

pub struct Session {
    /// A browser sends a host's cookies to every port. Bound to a path that only we know, ours goes to no other server.
    prefix: String,
    key: Mutex<Option<Secret>>,
    cookie: Secret,
    form_token: Secret,
}

impl Session {
    pub fn new() -> Self {
        Self {
            prefix: format!("/{}", random_name()),
            key: Mutex::default(),
            cookie: Secret::random(),
            form_token: Secret::random(),
        }
    }

    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    pub fn form_token(&self) -> &str {
        self.form_token.reveal()
    }

    pub fn new_key(&self) -> String {
        self.key.lock().insert(Secret::random()).reveal().to_owned()
    }

    pub fn enter(&self, link: &Uri) -> Result<Response, Refusal> {
        let offered = link.query().and_then(|query| query.strip_prefix("key=")).unwrap_or_default();
        self.key
            .lock()
            .take_if(|key| key.matches(offered))
            .ok_or_else(|| stranger(StatusCode::UNAUTHORIZED))?;
        let cookie = Cookie::build((COOKIE_NAME, self.cookie.reveal()))
            .path(&*self.prefix)
            .http_only(true)
            .same_site(SameSite::Strict);
        // A redirect would count as coming from wherever the link was clicked, and go without the strict cookie.
        let page = html! { (DOCTYPE) meta http-equiv="refresh" content={ "0; url=" (self.prefix) "/" }; title { "Backtrail" } link rel="icon" href="/icon.svg"; };
        Ok(([(SET_COOKIE, cookie.to_string())], Html(page.into_string())).into_response())
    }

    pub fn check_cookie(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        cookies(headers, COOKIE_NAME)
            .any(|offered| self.cookie.matches(&offered))
            .then_some(())
            .ok_or_else(|| stranger(StatusCode::UNAUTHORIZED))
    }

    pub fn check_form(&self, form: &[u8]) -> Result<(), Refusal> {
        #[derive(Deserialize)]
        struct Signed {
            token: String,
        }
        let forged = || {
            Refusal::new(
                StatusCode::FORBIDDEN,
                Code::PolicyDenied,
                "this form did not come from these pages",
                "reload the page, and try again",
            )
        };
        from_form(form)
            .is_ok_and(|Signed { token }| self.form_token.matches(&token))
            .then_some(())
            .ok_or_else(forged)
    }
}

pub fn cookies(headers: &HeaderMap, name: &str) -> impl Iterator<Item = String> {
    let lines =
        headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()).into_owned());
    lines
        .flat_map(Cookie::split_parse)
        .flatten()
        .filter(move |cookie| cookie.name() == name)
        .map(|cookie| cookie.value().to_owned())
}

pub fn stranger(status: StatusCode) -> Refusal {
    Refusal::new(
        status,
        Code::PolicyDenied,
        "this link has been used, or is not one of this server's",
        "press Enter where `backtrail ui` runs to get a new one",
    )
}
