//! `serve`, `ui` and `mcp`, which offer the workspace to programs, to a browser and to an agent.

use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};

use backtrail_core::{Authority, printable_path};
use backtrail_server::api::{self, Tokens};
use backtrail_server::web::Site;
use backtrail_server::{Listener, Service};
use clap::Args;
use console::style;
use serde_json::json;

use crate::context::Context;
use crate::failure::Result;
use crate::ui::Ui;

#[derive(Args)]
pub struct Serve {
    /// The address and port, or only a port. With port 0 the system chooses one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7410", value_parser = address)]
    listen: SocketAddr,
    /// Print the OpenAPI document, and serve nothing
    #[arg(long)]
    openapi: bool,
    #[command(flatten)]
    control: Control,
}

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

#[derive(Args)]
pub struct Mcp {
    /// Add the tools that undo, rewind and apply
    #[arg(long)]
    enable_permission_control: bool,
}

#[derive(Args)]
struct Control {
    /// Allow restores, forks and applies
    #[arg(long)]
    enable_permission_control: bool,
    /// Also needed for a host's Run whose permission is full
    #[arg(long)]
    enable_danger_full_access: bool,
}

fn address(text: &str) -> std::result::Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").or(text.strip_prefix(':')).unwrap_or(text);
    let on_loopback = |_| port.parse().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    text.parse().or_else(on_loopback).map_err(|_| "expected an IP address and a port, such as 127.0.0.1:7410")
}

fn service(context: &Context, operator: &str, permission_control: bool, danger_full_access: bool) -> Service {
    let authority = Authority { permission_control, danger_full_access, ..Authority::control(operator) };
    Service::new(context.home.clone(), context.place.clone(), context.run, authority)
}

impl Serve {
    pub fn run(self, context: &Context, ui: &mut Ui) -> Result {
        if self.openapi {
            return Ok(ui.write_all(api::openapi().as_bytes())?);
        }
        let (workspace, Control { enable_permission_control, enable_danger_full_access }) =
            (context.workspace_or_new()?, self.control);
        let (tokens, listener) = (Tokens::of(workspace.project())?, Listener::bind(self.listen)?);
        let url = format!("http://{}", listener.address());
        let result = json!({ "url": url, "workspace_id": workspace.id(), "run_id": workspace.run().id, "tokens": tokens.file().map(|file| file.to_string_lossy()) });
        ui.report(&result, |ui| {
            writeln!(
                ui,
                "Serving {} as {} at {url}/api/v1",
                printable_path(workspace.root()),
                workspace.id()
            )?;
            tokens
                .file()
                .into_iter()
                .try_for_each(|file| writeln!(ui, "The tokens are in {}", printable_path(file)))?;
            if !enable_permission_control {
                writeln!(
                    ui,
                    "Restores, forks and applies are off; --enable-permission-control allows them."
                )?;
            }
            Ok(())
        })?;
        ui.flush()?;
        if !listener.address().ip().is_loopback() {
            writeln!(
                io::stderr(),
                "{} other machines can reach this address, and nothing is encrypted",
                style("warning:").for_stderr().yellow().bold()
            )?;
        }
        Ok(listener.serve(api::router(
            service(context, "http", enable_permission_control, enable_danger_full_access),
            tokens,
        ))?)
    }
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

impl Mcp {
    pub fn run(self, context: &Context) -> Result {
        Ok(backtrail_server::mcp::serve(service(context, "mcp", self.enable_permission_control, false))?)
    }
}
