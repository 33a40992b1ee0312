//! Why a rule cannot decide.

/// Why a rule cannot decide. A business rejection, such as a declined card, is an event and not a halt.
///
/// | Variant | A command gets | An event or a timer |
/// |---|---|---|
/// | `Behind` | 422, after 3 seconds | waits for the replica, then is dead-lettered |
/// | `Unreadable` | 500 | waits until the row can be read |
/// | `Invalid`, `NotFound`, `Conflict`, `PreconditionFailed`, `Bug` | 422, 404, 409, 412, 500 | is dead-lettered |
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Halt {
    /// The input needs a newer replica than the service has.
    #[error("{cause}")]
    Behind {
        /// The request field that names the entity.
        field: Option<String>,
        /// Which entity or version is missing.
        cause: String,
    },
    /// The input is invalid.
    #[error("{field}: {cause}")]
    Invalid {
        /// The path of the invalid field, such as `lines[0].quantity`.
        field: String,
        /// What is wrong with it.
        cause: String,
    },
    /// The input refers to something that does not exist.
    #[error("{0}")]
    NotFound(String),
    /// The current state does not allow the input.
    #[error("{0}")]
    Conflict(String),
    /// The input is conditional on a version that is no longer current.
    #[error("{0}")]
    PreconditionFailed(String),
    /// A stored row cannot be parsed, as after a rollback to an older release.
    #[error("{0}")]
    Unreadable(String),
    /// The rule panicked, or returned a decision that the service's wiring does not allow.
    #[error("{0}")]
    Bug(String),
}

impl Halt {
    /// Builds [`Halt::Invalid`].
    pub fn invalid(field: impl Into<String>, cause: impl Into<String>) -> Self {
        Self::Invalid {
            field: field.into(),
            cause: cause.into(),
        }
    }

    /// Sets the `field` of [`Halt::Behind`], and returns any other halt unchanged.
    pub fn with_field(self, field: impl Into<String>) -> Self {
        match self {
            Self::Behind { cause, .. } => Self::Behind {
                field: Some(field.into()),
                cause,
            },
            other => other,
        }
    }
}
