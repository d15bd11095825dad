//! One request for a page: whose history, in which language, and how to link on from it.

use std::collections::BTreeMap;

use axum::http::HeaderMap;
use axum::http::header::ACCEPT_LANGUAGE;
use axum::http::request::Parts;
use axum::response::Response;
use backtrail_core::{Result, Workspace};
use maud::{Html, html};
use serde::de::DeserializeOwned;

use super::session::{Session, cookies};
use crate::Service;
use crate::http::from_form;
use crate::service::Scope;
use crate::veil::Veil;

pub struct Visit<'a> {
    pub service: &'a Service,
    pub workspace: Workspace,
    pub scope: Scope,
    pub headers: &'a HeaderMap,
    pub veil: Veil,
    pub is_chinese: bool,
    pub was_posted: bool,
    /// The draft or the work that the path names.
    pub name: &'a str,
    session: &'a Session,
    input: &'a [u8],
}

pub enum Answer {
    Page(Section, Html),
    /// The right-hand pane, beside a timeline in which the entry with this name is selected.
    History(String, Html),
    /// A piece that the script puts into a page.
    Part(Html),
    Redirect(String),
    Stream(Response),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Section {
    History,
    Drafts,
    Handoffs,
    Coverage,
    Runs,
}

impl<'a> Visit<'a> {
    pub fn new(
        service: &'a Service,
        session: &'a Session,
        Parts { headers, method, .. }: &'a Parts,
        names: &'a BTreeMap<String, String>,
        input: &'a [u8],
    ) -> Result<Self> {
        let scope = names.get("scope").map(|scope| scope.parse()).transpose()?;
        let workspace = service.open(scope)?;
        let accepted = || Some(headers.get(ACCEPT_LANGUAGE)?.to_str().ok()?.to_lowercase());
        Ok(Self {
            service,
            scope: scope.unwrap_or_else(|| service.usual_scope(&workspace)),
            veil: Veil::new(service.home(), Some(&workspace)),
            workspace,
            headers,
            is_chinese: cookies(headers, "backtrail-language")
                .next()
                .or_else(accepted)
                .is_some_and(|language| language.starts_with("zh")),
            name: names.get("name").map_or("", String::as_str),
            was_posted: !method.is_safe(),
            session,
            input,
        })
    }

    /// The query, or the form that was sent.
    pub fn input<T: DeserializeOwned>(&self) -> Result<T> {
        from_form(self.input)
    }

    /// Whether the script asked, and wants no frame around the answer.
    pub fn wants_part(&self) -> bool {
        self.headers.contains_key("backtrail-part")
    }

    pub fn say<T>(&self, english: T, chinese: T) -> T {
        if self.is_chinese { chinese } else { english }
    }

    pub fn url(&self, tail: &str) -> String {
        self.url_in(self.scope, tail)
    }

    pub fn url_in(&self, scope: Scope, tail: &str) -> String {
        format!("{}/{scope}{tail}", self.session.prefix())
    }

    /// Empty values are left out.
    pub fn link(&self, tail: &str, query: &[(&str, &str)]) -> String {
        let given: Vec<_> = query.iter().filter(|(_, value)| !value.is_empty()).collect();
        format!("{}?{}", self.url(tail), serde_html_form::to_string(given).unwrap_or_default())
    }

    /// Goes into each form that is posted.
    pub fn token(&self) -> Html {
        html! { input type="hidden" name="token" value=(self.session.form_token()); }
    }
}
