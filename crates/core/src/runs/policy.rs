use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Code, Error, Result};

/// What a host says of its Run. None of it grants anything by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RunPolicy {
    /// Where it is in its life.
    pub state: RunState,
    /// What sort of work it does.
    pub mode: Mode,
    /// The most that a process may be allowed to do for it.
    pub permission: Permission,
}

/// What sort of work a Run does. Only one that delivers code may restore or fork.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[expect(missing_docs, reason = "the types say it all")]
pub struct Mode {
    pub surface: Surface,
    pub phase: RunPhase,
}

/// An enum whose variants are plain words in JSON and on the command line.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident { $($(#[$mark:meta])* $variant:ident),+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[derive(strum::Display, strum::EnumString, strum::VariantNames)]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        #[expect(missing_docs, reason = "the names say it all")]
        pub enum $name { $($(#[$mark])* $variant),+ }
    };
}

words! {
    /// Where a Run is in its life.
    RunState { #[default] Created, Preparing, Running, WaitingApproval, Paused, Completed, Failed, Cancelled }
}

words! {
    /// The field that a Run works in.
    Surface { #[default] Code, Cyber }
}

words! {
    /// Whether a Run only plans, or delivers.
    RunPhase { Plan, #[default] Deliver }
}

words! {
    /// A Run's stored permission. `read_only` never restores; the others need the matching process flags.
    Permission { #[default] ReadOnly, Ask, Auto, Full }
}

impl RunState {
    /// Whether the Run is over.
    pub fn is_terminal(self) -> bool {
        self.next().is_empty()
    }

    fn next(self) -> &'static [Self] {
        use RunState::*;
        match self {
            Created => &[Preparing, Cancelled],
            Preparing | Paused => &[Running, Failed, Cancelled],
            Running => &[WaitingApproval, Paused, Completed, Failed, Cancelled],
            WaitingApproval => &[Running, Paused, Failed, Cancelled],
            Completed | Failed | Cancelled => &[],
        }
    }
}

impl RunPolicy {
    pub(super) fn move_to(&mut self, state: RunState) -> Result<()> {
        if state != self.state && !self.state.next().contains(&state) {
            self.refuse_if_over()?;
            let next: Vec<_> = self.state.next().iter().map(ToString::to_string).collect();
            let message = format!("a Run that is {} cannot become {state}", self.state);
            return Err(Error::new(
                Code::FailedPrecondition,
                message,
                format!(
                    "from there it can become {}; `backtrail run start` makes it running",
                    next.join(", ")
                ),
            ));
        }
        self.state = state;
        Ok(())
    }

    pub(super) fn refuse_if_over(&self) -> Result<()> {
        let over = || {
            Error::new(
                Code::FailedPrecondition,
                format!("the Run is {}", self.state),
                "make a new one with `backtrail run create`",
            )
        };
        if self.state.is_terminal() { Err(over()) } else { Ok(()) }
    }
}
