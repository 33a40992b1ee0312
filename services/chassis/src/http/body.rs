//! A request's JSON is read strictly: an unknown field is an error, and every error names its field.

use super::problem::Problem;
use axum::http::StatusCode;
use chassis_core::json::{self, SchemaSemantics};
use serde::de::DeserializeOwned;
use serde_ignored::Path;

pub(super) fn parse_request_json<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    let reject_syntax = |error| {
        Problem::new(
            StatusCode::BAD_REQUEST,
            format!("the body is not JSON: {error}"),
        )
    };
    let mut deserializer = serde_json::Deserializer::from_slice(bytes);
    let mut unknown_field = None;
    let parsed = serde_ignored::deserialize(SchemaSemantics(&mut deserializer), |path| {
        unknown_field.get_or_insert_with(|| format_path(&path));
    });
    match (parsed, unknown_field) {
        (Err(error), _) if !error.is_data() => Err(reject_syntax(error)),
        // A misspelled field is also a missing one, and the misspelling is the more useful to report.
        (_, Some(field)) => Err(Problem::invalid(field, "unknown field")),
        (Ok(value), None) => deserializer.end().map(|()| value).map_err(reject_syntax),
        (Err(error), None) => Err(describe_invalid_field(
            json::find_invalid_field::<T>(bytes),
            &json::strip_position(&error),
        )),
    }
}

/// serde reports a missing field at its parent's path.
fn describe_invalid_field(path: Option<String>, cause: &str) -> Problem {
    let missing_field = cause
        .strip_prefix("missing field `")
        .and_then(|rest| rest.split('`').next());
    let field = match (path, missing_field) {
        (Some(parent), Some(name)) => format!("{parent}.{name}"),
        (Some(path), None) => path,
        (None, name) => name.unwrap_or("body").into(),
    };
    Problem::invalid(field, cause)
}

fn format_path(path: &Path<'_>) -> String {
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}[{index}]", format_path(parent)),
        Path::Map {
            parent: Path::Root,
            key,
        } => key.clone(),
        Path::Map { parent, key } => format!("{}.{key}", format_path(parent)),
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => format_path(parent),
    }
}
