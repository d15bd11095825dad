//! The OpenAPI document, derived from the endpoints' types.

use backtrail_core::Event;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::endpoint::Endpoint;
use super::envelope::{Envelope, Failure};
use super::{BASE, endpoints};

/// The API's description, as JSON.
pub fn openapi() -> String {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut replies = settings.clone().for_serialize().into_generator();
    let mut requests = settings.with(|settings| settings.inline_subschemas = true).into_generator();
    let mut paths = json!({});
    for endpoint in endpoints() {
        paths[format!("{BASE}{}", endpoint.path)][endpoint.method.as_str().to_lowercase()] =
            operation(&endpoint, &mut requests, &mut replies);
    }
    let failure = json!(replies.subschema_for::<Failure>());
    let failure =
        enveloped("A failure; its `code` says what to do about it.", "error", &failure, &mut replies);
    let bearer =
        |description: &str| json!({ "type": "http", "scheme": "bearer", "description": description });
    let document = json!({
        "openapi": "3.1.0",
        "info": { "title": "Backtrail", "version": "api.v1", "description": "Checkpoints, drafts and handoffs of one project. No request or reply holds a path of the host." },
        "paths": paths,
        "components": {
            "securitySchemes": { "read": bearer("BACKTRAIL_READ_TOKEN"), "control": bearer("BACKTRAIL_CONTROL_TOKEN") },
            "responses": { "Failure": failure },
            "schemas": replies.take_definitions(true),
        },
    });
    format!("{document:#}\n")
}

fn operation(endpoint: &Endpoint, requests: &mut SchemaGenerator, replies: &mut SchemaGenerator) -> Value {
    let (input, only_reads) = (json!((endpoint.input)(requests)), endpoint.method.is_safe());
    let success = match endpoint.output.map(|describe| json!(describe(replies))) {
        Some(data) => enveloped("Done.", "data", &data, replies),
        None => {
            let description =
                "Server-sent events. The data of each is one `Event`; `Last-Event-ID` resumes after it.";
            let data = json!({ "type": "string", "contentMediaType": "application/json", "contentSchema": replies.subschema_for::<Event>() });
            json!({ "description": description, "content": { "text/event-stream": { "schema": { "type": "object", "properties": { "data": data } } } } })
        }
    };
    let names = endpoint.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let mut parameters: Vec<_> = names.map(path_parameter).collect();
    let words =
        endpoint.path.split('/').map(|part| part.trim_matches(['{', '}'])).filter(|part| !part.is_empty());
    let mut operation = json!({
        "operationId": format!("{}_{}", endpoint.method.as_str().to_lowercase(), words.collect::<Vec<_>>().join("_").replace('-', "_")),
        "summary": endpoint.summary,
        "security": [{ (if only_reads { "read" } else { "control" }): [] }],
        "responses": { endpoint.success.as_str(): success, "default": { "$ref": "#/components/responses/Failure" } },
    });
    let fields = input["properties"].as_object().cloned().unwrap_or_default();
    if only_reads {
        parameters.extend(query_parameters(fields, &input["required"]));
    } else if !fields.is_empty() {
        if fields.contains_key("operation_key") {
            let schema = json!({ "type": "string", "minLength": 1, "maxLength": 256 });
            parameters.push(json!({ "name": "Idempotency-Key", "in": "header", "description": "The same as `operation_key`. All but the making of a Run or a draft need one of them.", "schema": schema }));
        }
        operation["requestBody"] = json!({ "required": input["required"].is_array(), "content": { "application/json": { "schema": input } } });
    }
    operation["parameters"] = parameters.into();
    operation
}

fn path_parameter(name: &str) -> Value {
    let (description, example) = match name {
        "run_id" => ("A Run, or a workspace to range over all its Runs.", "w1"),
        "step_id" => ("A step.", "s1"),
        "draft" => ("A draft's label or id.", "w2"),
        "work_id" => ("A handoff's work.", "my-work"),
        _ => ("A step, a turn, or any name of a checkpoint.", "@"),
    };
    json!({ "name": name, "in": "path", "required": true, "description": description, "schema": { "type": "string", "minLength": 1 }, "example": example })
}

fn query_parameters(fields: Map<String, Value>, required: &Value) -> impl Iterator<Item = Value> {
    fields.into_iter().map(|(name, mut schema)| {
        // A query has no null; a parameter is left out instead.
        if let Some(only) = schema["type"].get(0).cloned() {
            schema["type"] = only;
        }
        let is_required = required.as_array().is_some_and(|names| names.contains(&json!(name)));
        json!({ "name": name, "in": "query", "required": is_required, "schema": schema })
    })
}

fn enveloped(description: &str, field: &str, content: &Value, replies: &mut SchemaGenerator) -> Value {
    let schema = json!({ "allOf": [replies.subschema_for::<Envelope>()], "required": [field], "properties": { field: content } });
    json!({ "description": description, "content": { "application/json": { "schema": schema } } })
}
