//! Extractors for a path's and a query's parameters, whose errors name the parameter.

use super::{body::parse_request_json, problem::Problem};
use axum::{
    extract::{FromRequestParts, RawPathParams},
    http::request::Parts,
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Extracts a path's parameters into a struct with one field for each, such as `account` and `invoice`
/// for `/accounts/{account}/invoices/{invoice}`. The fields must parse from text.
pub struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let raw = RawPathParams::from_request_parts(parts, state).await;
        let raw = raw.map_err(|error| Problem::new(error.status(), error.body_text()))?;
        parse_parameters(raw.iter()).map(Self)
    }
}

/// Extracts a query string into a struct. A parameter that is empty, as forms leave them, counts as absent.
pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let raw = axum::extract::Query::<Vec<(String, String)>>::try_from_uri(&parts.uri);
        let raw = raw
            .map_err(|error| Problem::new(error.status(), error.body_text()))?
            .0;
        let parameters = raw
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()));
        parse_parameters(parameters.filter(|(_, value)| !value.is_empty())).map(Self)
    }
}

/// Every parameter is text. One that its field rejects as text is tried as a JSON number or boolean.
fn parse_parameters<'a, T: DeserializeOwned>(
    parameters: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<T, Problem> {
    let mut fields: Map<String, Value> = parameters
        .map(|(name, value)| (name.into(), value.into()))
        .collect();
    loop {
        let problem = match parse_request_json(chassis_core::json::to_string(&fields).as_bytes()) {
            Ok(parsed) => return Ok(parsed),
            Err(problem) => problem,
        };
        let rejected = problem
            .field()
            .filter(|_| problem.detail().contains("invalid type: string"));
        let Some(value) = rejected.and_then(|name| fields.get_mut(name)) else {
            return Err(problem);
        };
        match value.as_str().map(serde_json::from_str) {
            Some(Ok(scalar @ (Value::Number(_) | Value::Bool(_)))) => *value = scalar,
            _ => return Err(problem),
        }
    }
}

#[test]
fn each_parameter_is_parsed_as_its_own_type_and_named_in_an_error() {
    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct InvoicePath {
        account: String,
        invoice: u32,
    }
    let parse = |invoice| {
        parse_parameters::<InvoicePath>([("account", "007"), ("invoice", invoice)].into_iter())
    };
    assert_eq!(
        parse("7").unwrap(),
        InvoicePath {
            account: "007".into(),
            invoice: 7
        }
    );
    for invalid in ["seven", "-7"] {
        let problem = parse(invalid).unwrap_err();
        assert_eq!(problem.field(), Some("invoice"));
        assert!(!problem.detail().contains("column"), "{}", problem.detail());
    }
}
