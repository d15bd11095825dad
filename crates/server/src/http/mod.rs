//! What the API and the pages share: the socket, the checks on who is calling, request bodies and the event stream.

mod body;
mod events;
mod guard;

use std::net::{SocketAddr, TcpListener};

use axum::Router;
use axum::http::StatusCode;
use axum::serve::ListenerExt;
use backtrail_core::{Code, Error, Result, handoff};
use tokio::signal::unix::{SignalKind, signal};

pub(crate) use self::body::{from_form, from_json, read_body};
pub(crate) use self::events::event_stream;
pub(crate) use self::guard::check_caller;
use crate::service::run_to_end;

/// A socket that is open, and not yet answered.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    /// Listens at `address`. With port 0, the system chooses one.
    pub fn bind(address: SocketAddr) -> Result<Self> {
        let bound = TcpListener::bind(address).and_then(|socket| {
            socket.set_nonblocking(true)?;
            Ok(Self { address: socket.local_addr()?, socket })
        });
        bound.map_err(|error| {
            Error::new(
                Code::Unavailable,
                format!("cannot listen at {address}: {error}"),
                "name another address with --listen",
            )
        })
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Answers until the process is interrupted or told to end.
    pub fn serve(self, router: Router) -> Result<()> {
        let serving = async {
            let socket = tokio::net::TcpListener::from_std(self.socket)?
                .tap_io(|stream| drop(stream.set_nodelay(true)));
            let (mut interrupted, mut ended) =
                (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
            tokio::select! {
                outcome = axum::serve(socket, router) => outcome,
                _ = interrupted.recv() => Ok(()),
                _ = ended.recv() => Ok(()),
            }
        };
        let failed = |error| {
            Error::new(Code::Unavailable, format!("cannot serve at {}: {error}", self.address), "try again")
        };
        run_to_end(async { serving.await.map_err(failed) })
    }
}

/// A failure with its HTTP status.
#[derive(Debug)]
pub(crate) struct Refusal {
    pub status: StatusCode,
    pub error: Box<Error>,
    pub handoff: Option<handoff::Refusal>,
}

impl Refusal {
    pub fn new(
        status: StatusCode,
        code: Code,
        message: impl std::fmt::Display,
        hint: impl std::fmt::Display,
    ) -> Self {
        Self { status, ..Error::new(code, message, hint).into() }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.code {
            Code::Internal => StatusCode::INTERNAL_SERVER_ERROR,
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::Conflict => StatusCode::CONFLICT,
            Code::FailedPrecondition => StatusCode::PRECONDITION_FAILED,
            Code::PolicyDenied => StatusCode::FORBIDDEN,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
        };
        Self { status, error: Box::new(error), handoff: None }
    }
}

impl From<handoff::Refusal> for Refusal {
    fn from(refusal: handoff::Refusal) -> Self {
        Self { handoff: Some(refusal.clone()), ..Error::from(refusal).into() }
    }
}
