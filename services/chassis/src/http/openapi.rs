//! Describes the chassis's extractors to `aide`, so that `/openapi.json` follows from the handlers' types.

use super::{
    command::Command,
    parameters::{Path, Query},
    problem::Problem,
};
use aide::{
    OperationInput, OperationOutput,
    axum::ApiRouter,
    generate::GenContext,
    openapi::{OpenApi, Operation, ReferenceOr, Response, SecurityScheme, StatusCode},
    operation::{ParamLocation, add_parameters, parameters_from_schema},
};
use axum::{Json, Router, routing::get};
use schemars::JsonSchema;

/// Calls `build_routes`, and adds `/openapi.json` to its routes.
///
/// # Errors
///
/// Those of `build_routes`.
pub fn finish_api(
    title: &str,
    build_routes: impl FnOnce() -> anyhow::Result<ApiRouter>,
) -> anyhow::Result<Router> {
    // aide generates schemas while the routes are built, in a thread-local context.
    aide::generate::extract_schemas(false);
    let mut document = OpenApi::default();
    let scheme = SecurityScheme::Http {
        scheme: "bearer".into(),
        bearer_format: None,
        description: Some("Required if API_TOKEN is set".into()),
        extensions: Default::default(),
    };
    let router = build_routes()?.finish_api_with(&mut document, |api| {
        api.title(title)
            .version(env!("CARGO_PKG_VERSION"))
            .security_scheme("token", scheme)
            .security_requirement("token")
    });
    // An empty requirement makes the token optional.
    document.security.push(Default::default());
    let document = serde_json::to_string(&document)?;
    Ok(router.route(
        "/openapi.json",
        get(async move || ([("content-type", "application/json")], document)),
    ))
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct CommandHeaders {
    /// On POST: a retry with the same key and body takes effect once.
    #[schemars(rename = "Idempotency-Key")]
    idempotency_key: Option<String>,
    /// For a resource that has an `ETag`: respond with 412 unless it still has this version.
    #[schemars(rename = "If-Match")]
    if_match: Option<String>,
}

fn add_parameters_of<T: JsonSchema>(
    context: &mut GenContext,
    operation: &mut Operation,
    location: ParamLocation,
) {
    let schema = context.schema.subschema_for::<T>();
    let parameters = parameters_from_schema(context, schema, location);
    add_parameters(context, operation, parameters);
}

impl<T: JsonSchema> OperationInput for Path<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        add_parameters_of::<T>(context, operation, ParamLocation::Path);
    }
}

impl<T: JsonSchema> OperationInput for Query<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        add_parameters_of::<T>(context, operation, ParamLocation::Query);
    }
}

impl<T: JsonSchema, const LIMIT: usize> OperationInput for Command<T, LIMIT> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        add_parameters_of::<CommandHeaders>(context, operation, ParamLocation::Header);
        Json::<T>::operation_input(context, operation);
        if let Some(ReferenceOr::Item(body)) = &mut operation.request_body {
            body.required = context
                .schema
                .subschema_for::<T>()
                .get("required")
                .is_some();
        }
    }
}

impl OperationOutput for Problem {
    type Inner = Self;

    fn operation_response(context: &mut GenContext, operation: &mut Operation) -> Option<Response> {
        let mut response = Json::<Self>::operation_response(context, operation)?;
        let (_, media_type) = response.content.pop()?;
        response
            .content
            .insert(Self::CONTENT_TYPE.into(), media_type);
        Some(response)
    }

    fn inferred_responses(
        context: &mut GenContext,
        operation: &mut Operation,
    ) -> Vec<(Option<StatusCode>, Response)> {
        let response = Self::operation_response(context, operation);
        response
            .map(|response| (None, response))
            .into_iter()
            .collect()
    }
}
