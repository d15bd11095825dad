//! Arguments that several commands share.

use std::str::FromStr;
use std::time::Duration;

use backtrail_core::{Authority, Origin, Timestamp};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

// Not a doc comment, which would replace the help of each command that uses it.
#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct CheckpointName {
    /// The checkpoint
    #[arg(value_name = "CHECKPOINT")]
    plain: Option<String>,
    /// The checkpoint, as an option
    #[arg(long, value_name = "CHECKPOINT", hide_short_help = true)]
    checkpoint: Option<String>,
}

impl From<CheckpointName> for String {
    fn from(name: CheckpointName) -> Self {
        name.plain.or(name.checkpoint).unwrap_or_default()
    }
}

#[derive(Args)]
#[command(next_help_heading = "For a host's Run")]
pub struct AuthorityOptions {
    /// Let a Run whose permission is ask, auto or full do this
    #[arg(long)]
    enable_permission_control: bool,
    /// Also needed if its permission is full
    #[arg(long)]
    enable_danger_full_access: bool,
    /// Also needed, each time, if its permission is full
    #[arg(long)]
    confirm_full: bool,
    /// Who is asking, for the record
    #[arg(long, value_name = "NAME", default_value = "cli")]
    operator: String,
}

impl From<AuthorityOptions> for Authority {
    fn from(options: AuthorityOptions) -> Self {
        Self {
            operator: Some(options.operator),
            permission_control: options.enable_permission_control,
            danger_full_access: options.enable_danger_full_access,
            confirm_full: options.confirm_full,
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "For a host's records")]
pub struct OriginOptions {
    /// The host's name for the event that causes this
    #[arg(long, value_name = "ID")]
    receipt: Option<String>,
    /// The host's attempt that this belongs to
    #[arg(long, value_name = "ID")]
    attempt: Option<String>,
    /// The generation of the host's capabilities
    #[arg(long, value_name = "N")]
    capability_generation: Option<u64>,
    /// Who is asking
    #[arg(long, value_name = "NAME")]
    operator: Option<String>,
}

impl From<OriginOptions> for Origin {
    fn from(OriginOptions { receipt, attempt, capability_generation, operator }: OriginOptions) -> Self {
        Self {
            attempt_id: attempt,
            capability_generation,
            trigger_receipt_id: receipt,
            requested_by: operator,
        }
    }
}

/// Parses one of the library's enums, and lists its words in the help.
pub fn word<T: FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static>(
    words: &'static [&'static str],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(words).try_map(|word| word.parse())
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    Timestamp::parse_duration(text).ok_or("expected a length of time such as 500ms, 2h or \"30 days\"")
}
