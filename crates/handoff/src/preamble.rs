//! The lines at the top of a phase artifact or a projection, which say whether and how to go on.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

pub const LONGEST_REASON: usize = 512;

/// How a piece of work ended.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Status {
    Ok,
    OkWithConcerns,
    NeedsContext,
    Gated,
    Halt,
}

/// A preamble.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[expect(missing_docs, reason = "named after its lines")]
pub struct Preamble {
    pub status: Status,
    pub reason: Option<String>,
    pub next: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    pub artifact: Option<String>,
    pub taste_test: Option<String>,
    pub durable_flags: Option<String>,
    pub baseline: Option<String>,
    pub orientation: String,
}

/// A command for a skill, as in `/age my-slug --hard`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Dispatch {
    /// The skill.
    pub skill: String,
    /// The words after it.
    pub args: Vec<String>,
}

impl Status {
    /// Reads `ok` or `halt: reason`. Whether a reason is needed is not checked.
    pub fn parse(text: &str) -> Result<(Self, Option<String>), String> {
        let (name, reason) = text.split_once(':').unwrap_or((text, ""));
        let status = name
            .trim()
            .parse()
            .map_err(|_| "the status must be ok, ok-with-concerns, needs-context, gated or halt")?;
        Ok((status, Some(reason.trim().to_owned()).filter(|reason| !reason.is_empty())))
    }

    /// `proceed`, `retry` or `stop`.
    pub fn disposition(self) -> &'static str {
        match self {
            Self::Ok | Self::OkWithConcerns => "proceed",
            Self::NeedsContext => "retry",
            Self::Gated | Self::Halt => "stop",
        }
    }

    pub(crate) fn proceeds(self) -> bool {
        self <= Self::OkWithConcerns
    }

    pub(crate) fn with(self, reason: Option<&str>) -> String {
        reason.map_or_else(|| self.to_string(), |reason| format!("{self}: {reason}"))
    }

    pub(crate) fn check(self, reason: Option<&str>) -> Result<(), String> {
        match reason {
            Some(_) if self == Self::Ok => Err("the status ok takes no reason".into()),
            None if self != Self::Ok => Err(format!("the status {self} needs a reason, as in `{self}: why`")),
            Some(reason) if reason.chars().count() > LONGEST_REASON => {
                Err(format!("a status's reason has at most {LONGEST_REASON} characters"))
            }
            _ => Ok(()),
        }
    }
}

impl Preamble {
    /// With only the lines that every preamble has. [`Preamble::checked`] it before use.
    pub fn new(status: &str, next: &str, artifact: Option<&str>, orientation: &str) -> Result<Self, String> {
        let (status, reason) = Status::parse(status)?;
        Ok(Self {
            status,
            reason,
            next: next
                .trim_start_matches(|first: char| first == '/' || first.is_whitespace())
                .trim_end()
                .into(),
            mode: None,
            artifact: artifact.map(str::trim).filter(|artifact| !artifact.is_empty()).map(Into::into),
            taste_test: None,
            durable_flags: None,
            baseline: None,
            orientation: orientation.trim().into(),
        })
    }

    /// Itself, if it can be written and read back.
    pub fn checked(self) -> Result<Self, String> {
        self.status.check(self.reason.as_deref())?;
        let optional = [&self.reason, &self.artifact, &self.taste_test, &self.durable_flags, &self.baseline]
            .into_iter()
            .flatten();
        if optional
            .chain([&self.next, &self.orientation])
            .any(|value| value.trim().is_empty() || value.contains(['\n', '\r']))
        {
            return Err(
                "next, the orientation and each value that is given must be one line that is not blank"
                    .into(),
            );
        }
        if self.mode.as_deref().is_some_and(|mode| !is_mode(mode)) {
            Err("the mode must be single or parallel".into())
        } else {
            Ok(self)
        }
    }

    /// Reads the preamble at the top of `text`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let lines: Vec<_> = text.trim_start().lines().take(10).collect();
        let mut rest = &lines[..];
        // The last line before a blank one is the orientation, even if it begins like a key.
        let mut take = |key: &str, is_optional: bool| {
            let value = rest.first()?.strip_prefix(key)?.strip_prefix(':')?.trim();
            let is_followed = rest.get(1).is_some_and(|line| !line.trim().is_empty());
            ((is_followed || !is_optional) && (key != "mode" || is_mode(value)))
                .then(|| rest = &rest[1..])?;
            Some(value.to_owned())
        };
        let (status, next, early_mode, artifact) =
            (take("status", false), take("next", false), take("mode", true), take("artifact", false));
        let ((status, next), artifact) = status
            .zip(next)
            .zip(artifact)
            .ok_or("a preamble begins with the lines status:, next: and artifact:")?;
        let mode = early_mode.or_else(|| take("mode", true));
        let [taste_test, durable_flags, baseline] =
            ["taste_test", "durable_flags", "baseline"].map(|key| take(key, true));
        Self {
            mode,
            taste_test,
            durable_flags,
            baseline,
            ..Self::new(&status, &next, Some(&artifact), rest.first().unwrap_or(&""))?
        }
        .checked()
    }
}

pub fn is_mode(word: &str) -> bool {
    matches!(word, "single" | "parallel")
}

impl fmt::Display for Preamble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines = [
            ("status", Some(&*self.status.with(self.reason.as_deref()))),
            ("next", Some(&self.next)),
            ("mode", self.mode.as_deref()),
            ("artifact", self.artifact.as_deref().or(Some(""))),
            ("taste_test", self.taste_test.as_deref()),
            ("durable_flags", self.durable_flags.as_deref()),
            ("baseline", self.baseline.as_deref()),
        ];
        lines
            .iter()
            .try_for_each(|(key, value)| value.map_or(Ok(()), |value| writeln!(f, "{key}: {value}")))?;
        writeln!(f, "{}", self.orientation)
    }
}

impl Dispatch {
    /// Splits at white space, with no quoting.
    pub fn parse(line: &str) -> Result<Self, String> {
        let mut words = line.split_whitespace();
        let is_skill = |name: &&str| {
            name.starts_with(|first: char| first.is_ascii_lowercase())
                && name.chars().all(|next| next.is_ascii_lowercase() || next == '-')
        };
        let skill =
            words.next().and_then(|word| word.strip_prefix('/')).filter(is_skill).ok_or(
                "a dispatch is a slash, a skill in lower-case letters and hyphens, and its arguments",
            )?;
        Ok(Self { skill: skill.into(), args: words.map(Into::into).collect() })
    }
}
