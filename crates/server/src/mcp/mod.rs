//! The Model Context Protocol, over standard input and output.

mod drafts;
mod handoffs;
mod history;
mod restores;
mod text;
mod tool;

use std::sync::Arc;

use backtrail_core::{Code, Error, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use self::tool::{Call, Tool};
use crate::Service;
use crate::service::{blocking, run_to_end};

const INSTRUCTIONS: &str = "Backtrail checkpoints this folder around every step, shell commands included. Use it to see \
what changed and when, to read a file as it was, and to keep decisions and the user's rules across a loss of context. \
Name a checkpoint by its id, its title, @ (the newest), @~3, s7 (after that step), before:s7, before:t2 or \"10 min ago\".";

struct Server {
    service: Service,
    tools: Arc<[Tool]>,
}

/// Answers one client until it closes standard input.
pub fn serve(service: Service) -> Result<()> {
    let lists =
        [history::tools(), restores::tools(service.may_write()), drafts::tools(), handoffs::tools(&service)];
    let server = Server { service, tools: lists.into_iter().flatten().collect() };
    let broken = |problem: &dyn std::fmt::Display| {
        Error::new(
            Code::InvalidArgument,
            format!("the MCP client broke off: {problem}"),
            "this command is for an agent to start; `backtrail init` registers it",
        )
    };
    run_to_end(async {
        match server.serve(rmcp::transport::stdio()).await {
            Ok(running) => running.waiting().await.map(drop).map_err(|error| broken(&error)),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(broken(&error)),
        }
    })
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("backtrail", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.iter().map(|tool| tool.description.clone()).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> std::result::Result<CallToolResponse, ErrorData> {
        let Some(position) = self.tools.iter().position(|tool| tool.description.name == request.name) else {
            return Err(ErrorData::invalid_params(
                "there is no such tool; those that restore files need --enable-permission-control",
                None,
            ));
        };
        let (service, tools) = (self.service.clone(), self.tools.clone());
        let work = move || {
            let call = Call::new(&service);
            ((tools[position].handle)(&call, request.arguments.unwrap_or_default().into()), call.notices())
        };
        let (outcome, notices) = blocking(work).await.unwrap_or_else(|error| (Err(error), Vec::new()));
        let content = |reply: String| {
            let noted = notices.iter().map(|notice| format!("Note: {notice}\n")).chain([reply]).collect();
            vec![ContentBlock::text(text::bounded(noted))]
        };
        Ok(match outcome {
            Ok(reply) => CallToolResult::success(content(reply)),
            Err(error) => CallToolResult::error(content(text::error(&error))),
        }
        .into())
    }
}
