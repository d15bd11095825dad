//! Keeps other sites' pages from calling the server through the user's browser.

use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use backtrail_core::Code;

use super::Refusal;

pub fn check_caller(headers: &HeaderMap) -> Result<(), Refusal> {
    let refuse = |message, hint| Err(Refusal::new(StatusCode::FORBIDDEN, Code::PolicyDenied, message, hint));
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    // Any other name could be somebody else's, and be pointed at this machine after their page has loaded.
    let Some(host) =
        host.filter(|host| is_address(host.host()) || host.host().eq_ignore_ascii_case("localhost"))
    else {
        return refuse(
            "the Host header must be localhost or an IP address",
            "call the address that the server printed",
        );
    };
    if headers.get_all(ORIGIN).iter().any(|origin| *origin != format!("http://{host}")) {
        return refuse(
            "the Origin header names another site",
            "call from a program, and not from another site's page",
        );
    }
    Ok(())
}

fn is_address(host: &str) -> bool {
    host.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>().is_ok()
}
