use clap::Args;

use super::serve::service;
use crate::context::Context;
use crate::failure::Result;

#[derive(Args)]
pub struct Mcp {
    /// Add the tools that undo, rewind and apply
    #[arg(long)]
    enable_permission_control: bool,
}

impl Mcp {
    pub fn run(self, context: &Context) -> Result {
        Ok(backtrail_server::mcp::serve(service(context, "mcp", self.enable_permission_control, false))?)
    }
}
