//! The two bearers.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, Method, StatusCode};
use backtrail_core::{Code, Error, Project, Result, printable_path};
use serde::{Deserialize, Serialize};

use crate::http::Refusal;
use crate::secret::Secret;

const VARIABLES: [&str; 2] = ["BACKTRAIL_READ_TOKEN", "BACKTRAIL_CONTROL_TOKEN"];

/// One bearer for GET, and another for all else.
#[derive(Serialize, Deserialize)]
pub struct Tokens {
    read: Secret,
    control: Secret,
    #[serde(skip)]
    file: Option<PathBuf>,
}

impl Tokens {
    /// Those in the home's environment. One that is not there comes from the project's file, which is made if need be.
    pub fn of(project: &Project) -> Result<Self> {
        let given = |name: &str| {
            let usable = |token: &std::ffi::OsStr| {
                token
                    .to_str()
                    .map(str::trim)
                    .filter(|token| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic()))
                    .map(Secret::new)
            };
            let unusable = || {
                Error::new(
                    Code::InvalidArgument,
                    format!("{name} cannot be sent in a header"),
                    "use ASCII without spaces, or unset it",
                )
            };
            project.home().environment().get(name).map(|token| usable(token).ok_or_else(unusable)).transpose()
        };
        let tokens = match (given(VARIABLES[0])?, given(VARIABLES[1])?) {
            (Some(read), Some(control)) => Self { read, control, file: None },
            (read, control) => {
                let file = project.folder().join("tokens.json");
                let kept = Self::kept_in(&file)?;
                Self {
                    read: read.unwrap_or(kept.read),
                    control: control.unwrap_or(kept.control),
                    file: Some(file),
                }
            }
        };
        if tokens.read.matches(tokens.control.reveal()) {
            let hint = format!("give {} and {} different values", VARIABLES[0], VARIABLES[1]);
            return Err(Error::new(
                Code::InvalidArgument,
                "the read token and the control token are the same",
                hint,
            ));
        }
        Ok(tokens)
    }

    /// The file that either came from.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    fn kept_in(file: &Path) -> Result<Self> {
        let create = || {
            let mut private = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
            serde_json::to_writer_pretty(
                &mut private,
                &Self { read: Secret::random(), control: Secret::random(), file: None },
            )?;
            writeln!(private)?;
            private.as_file().sync_all()?;
            private.persist_noclobber(file).map(drop).map_err(|failure| failure.error)
        };
        if let Err(error) = if file.exists() { Ok(()) } else { create() }
            && error.kind() != ErrorKind::AlreadyExists
        {
            return Err(Error::io("write", file, &error));
        }
        let text = std::fs::read_to_string(file).map_err(|error| Error::io("read", file, &error))?;
        let kept: Option<Self> = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok();
        kept.filter(|kept| !kept.read.matches("") && !kept.control.matches("")).ok_or_else(|| {
            Error::new(
                Code::FailedPrecondition,
                format!("{} does not hold two tokens", printable_path(file)),
                "delete it to get new ones",
            )
        })
    }

    pub(super) fn check(&self, method: &Method, headers: &HeaderMap) -> std::result::Result<(), Refusal> {
        let (name, token) = if method.is_safe() { ("read", &self.read) } else { ("control", &self.control) };
        let offered = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        if offered.is_some_and(|(scheme, offered)| {
            scheme.eq_ignore_ascii_case("bearer") && token.matches(offered.trim())
        }) {
            return Ok(());
        }
        let message = format!("{method} needs the {name} token");
        Err(Refusal::new(
            StatusCode::UNAUTHORIZED,
            Code::PolicyDenied,
            message,
            "send it as `Authorization: Bearer TOKEN`",
        ))
    }
}
