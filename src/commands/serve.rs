use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};

use backtrail_core::{Authority, printable_path};
use backtrail_server::api::{self, Tokens};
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

pub fn service(
    context: &Context,
    operator: &str,
    permission_control: bool,
    danger_full_access: bool,
) -> Service {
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
