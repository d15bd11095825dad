//! Backtrail for programs, browsers and agents: three thin shells over `backtrail_core`.
//!
//! A [`Service`] says which workspace is served, and with what authority. [`api::router`] and [`web::Site`] turn
//! it into HTTP, which a [`Listener`] serves; [`mcp::serve`] turns it into tools on standard input and output.

pub mod api;
mod http;
pub mod mcp;
mod secret;
mod service;
mod veil;
pub mod web;

pub use http::Listener;
pub use service::Service;
