//! One tool, with the type that describes its arguments.

use std::cell::OnceCell;

use backtrail_core::{Code, Error, Handoffs, Home, RelPath, Result, Workspace};
use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Service;

type Handle = Box<dyn Fn(&Call<'_>, Value) -> Result<String> + Send + Sync>;

pub struct Tool {
    pub description: rmcp::model::Tool,
    pub handle: Handle,
}

/// What a tool does to the world, by which a client decides whether to ask its user.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Reads,
    Records,
    ChangesFiles,
}

/// One call of a tool. The folder may have no store yet, so it is opened only when needed.
pub struct Call<'a> {
    pub service: &'a Service,
    home: OnceCell<Home>,
}

impl Tool {
    pub fn new<A: DeserializeOwned + JsonSchema + 'static>(
        name: &'static str,
        effect: Effect,
        about: &'static str,
        handle: fn(&Call<'_>, A) -> Result<String>,
    ) -> Self {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        let schema = A::json_schema(&mut settings.into_generator()).to_value();
        let read = move |call: &Call<'_>, arguments| {
            let malformed = |problem| {
                Error::new(
                    Code::InvalidArgument,
                    format!("in the arguments: {problem}"),
                    "follow the tool's schema",
                )
            };
            handle(call, serde_path_to_error::deserialize(arguments).map_err(malformed)?)
        };
        Self::with_schema(name, effect, about, schema, Box::new(read))
    }

    pub fn with_schema(
        name: &'static str,
        effect: Effect,
        about: &'static str,
        mut schema: Value,
        handle: Handle,
    ) -> Self {
        // Some models' APIs refuse a list of types. An optional argument can be left out instead of being null.
        for field in schema["properties"].as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
            if let Some(only) = field["type"].get(0).cloned() {
                field["type"] = only;
            }
        }
        let schema = schema.as_object().cloned().unwrap_or_default();
        let annotations = ToolAnnotations::new()
            .read_only(effect == Effect::Reads)
            .destructive(effect == Effect::ChangesFiles)
            .open_world(false);
        Self { description: rmcp::model::Tool::new(name, about, schema).annotate(annotations), handle }
    }
}

impl<'a> Call<'a> {
    pub fn new(service: &'a Service) -> Self {
        Self { service, home: OnceCell::new() }
    }

    pub fn workspace(&self) -> Result<Workspace> {
        self.service.open(None).inspect(|workspace| drop(self.home.set(workspace.project().home().clone())))
    }

    pub fn handoffs(&self) -> Result<Handoffs> {
        let home = self.service.fresh_home()?;
        self.home.get_or_init(|| home).handoffs(self.service.place())
    }

    pub fn notices(&self) -> Vec<String> {
        self.home.get().map(Home::take_notices).unwrap_or_default()
    }
}

/// Paths as an agent gives them: from the workspace's top, or absolute.
pub fn in_workspace(workspace: &Workspace, paths: &[String]) -> Result<Vec<RelPath>> {
    paths.iter().map(|path| workspace.relative(workspace.root(), path.as_ref())).collect()
}
