use clap::Args;

use super::envelope::{Reply, fields};
use super::open;
use crate::context::Context;

#[derive(Args)]
pub struct Join {
    /// The notes to join, which stay
    #[arg(value_name = "SLUG", num_args = 2, required = true)]
    parents: Vec<String>,
    /// The new note
    #[arg(long, value_name = "SLUG")]
    into: String,
    /// Its orientation [default: theirs]
    #[arg(long, value_name = "TEXT")]
    orientation: Option<String>,
}

#[derive(Args)]
pub struct Split {
    /// The note to split, which stays
    slug: String,
    /// The new notes
    #[arg(long, value_name = "SLUG", num_args = 1.., required = true)]
    into: Vec<String>,
}

impl Join {
    pub fn run(self, context: &Context) -> Reply {
        let handoffs = open(context)?;
        fields(handoffs.site().derive_notes(
            &self.parents,
            &[self.into],
            self.orientation.as_deref(),
            &handoffs.provenance(),
        )?)
    }
}

impl Split {
    pub fn run(self, context: &Context) -> Reply {
        let handoffs = open(context)?;
        fields(handoffs.site().derive_notes(&[self.slug], &self.into, None, &handoffs.provenance())?)
    }
}
