//! Checks of single fields, for handlers.

use super::problem::Problem;

/// Trims a person's text, and normalizes its line breaks.
///
/// # Errors
///
/// If it is empty, is longer than `max_chars`, or has control characters other than line breaks and tabs.
pub fn validate_text(field: &str, value: &str, max_chars: usize) -> Result<String, Problem> {
    let value = value.trim().replace("\r\n", "\n");
    if !(1..=max_chars).contains(&value.chars().count()) {
        return Err(Problem::invalid(
            field,
            format!("must have 1 to {max_chars} characters"),
        ));
    }
    if value.contains(|character: char| {
        character.is_control() && character != '\n' && character != '\t'
    }) {
        return Err(Problem::invalid(field, "must not have control characters"));
    }
    Ok(value)
}

/// Finds an optional `value` among `choices`, in any letter case.
///
/// # Errors
///
/// If it is none of them.
pub fn validate_choice(
    field: &str,
    value: Option<&str>,
    choices: &[&'static str],
) -> Result<Option<&'static str>, Problem> {
    let Some(value) = value else { return Ok(None) };
    match choices
        .iter()
        .find(|choice| choice.eq_ignore_ascii_case(value.trim()))
    {
        Some(choice) => Ok(Some(choice)),
        None => Err(Problem::invalid(
            field,
            format!("must be one of {}", choices.join(", ")),
        )),
    }
}
