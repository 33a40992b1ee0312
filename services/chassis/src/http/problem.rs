//! Every error is an RFC 9457 problem document that names its cause.

use crate::{rules::Halt, store::StoreError};
use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Serialize;
use std::fmt::Display;

/// An error response.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Problem {
    r#type: &'static str,
    title: &'static str,
    status: u16,
    detail: String,
    /// The part of the request that is invalid, such as `lines[0].quantity`.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

impl Problem {
    pub(super) const CONTENT_TYPE: &str = "application/problem+json";

    /// A problem with any status.
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self {
            r#type: "about:blank",
            title: status.canonical_reason().unwrap_or_default(),
            status: status.as_u16(),
            detail: detail.into(),
            field: None,
        }
    }

    /// 422, for the request's `field`.
    pub fn invalid(field: impl Into<String>, cause: impl Display) -> Self {
        let field = field.into();
        let mut problem = Self::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            format!("{field}: {cause}"),
        );
        problem.field = Some(field);
        problem
    }

    /// 404.
    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    /// 503, with `Retry-After`.
    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }

    /// The cause, as a sentence.
    pub fn detail(&self) -> &str {
        &self.detail
    }

    /// The part of the request that is invalid.
    pub fn field(&self) -> Option<&str> {
        self.field.as_deref()
    }
}

impl From<Halt> for Problem {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Behind { field, cause } => {
                Self::invalid(field.unwrap_or_else(|| "body".into()), cause)
            }
            Halt::Invalid { field, cause } => Self::invalid(field, cause),
            Halt::NotFound(detail) => Self::not_found(detail),
            Halt::Conflict(detail) => Self::new(StatusCode::CONFLICT, detail),
            Halt::PreconditionFailed(detail) => Self::new(StatusCode::PRECONDITION_FAILED, detail),
            Halt::Unreadable(detail) | Halt::Bug(detail) => {
                tracing::error!("a request failed: {detail}");
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, detail)
            }
        }
    }
}

impl From<StoreError> for Problem {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unreadable(detail) => Halt::Unreadable(detail).into(),
            StoreError::Rejected(_) => Self::invalid("request", error),
            // Readiness reports the outage and its cause.
            StoreError::Conflict | StoreError::NewerFormat | StoreError::Unavailable(_) => {
                tracing::debug!("a read failed: {error}");
                Self::unavailable("the database is not answering")
            }
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (
            status,
            [(header::CONTENT_TYPE, Self::CONTENT_TYPE)],
            Json(self),
        )
            .into_response();
        let headers = response.headers_mut();
        match status {
            StatusCode::SERVICE_UNAVAILABLE => {
                _ = headers.append(header::RETRY_AFTER, HeaderValue::from_static("1"))
            }
            StatusCode::UNSUPPORTED_MEDIA_TYPE => {
                _ = headers.append(
                    header::ACCEPT_ENCODING,
                    HeaderValue::from_static("identity"),
                )
            }
            StatusCode::UNAUTHORIZED => {
                for challenge in ["Bearer", r#"Basic realm="API""#] {
                    headers.append(
                        header::WWW_AUTHENTICATE,
                        HeaderValue::from_static(challenge),
                    );
                }
            }
            _ => {}
        }
        response
    }
}
