use std::io::{self, Write};
use std::net::Ipv4Addr;

use backtrail_core::printable_path;
use backtrail_server::Listener;
use backtrail_server::web::Site;
use clap::Args;
use serde_json::json;

use super::serve::service;
use crate::context::Context;
use crate::failure::Result;
use crate::ui::Ui;

#[derive(Args)]
pub struct Browse {
    /// The port on this machine [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Only print the link
    #[arg(long)]
    no_open: bool,
    /// Also allow restores in a host's Run whose permission is full
    #[arg(long)]
    enable_danger_full_access: bool,
}

impl Browse {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        let workspace = context.workspace()?;
        let listener = Listener::bind((Ipv4Addr::LOCALHOST, self.port).into())?;
        let (site, address) =
            (Site::new(service(context, "ui", true, self.enable_danger_full_access)), listener.address());
        let (router, link) = (site.router(), site.new_link(address));
        ui.report(&json!({ "url": link }), |ui| {
            writeln!(ui, "The timeline of {} is at\n  {link}", printable_path(workspace.root()))?;
            writeln!(ui, "That link works once. Press Enter for another, and Ctrl-C to stop.")
        })?;
        ui.flush()?;
        if !self.no_open {
            // Where no browser opens, the link has been printed.
            open::that_detached(&link).ok();
        }
        if ui.can_ask() {
            std::thread::spawn(move || {
                io::stdin().lines().try_for_each(|line| {
                    line.and_then(|_| writeln!(io::stdout(), "  {}", site.new_link(address)))
                })
            });
        }
        Ok(listener.serve(router)?)
    }
}
