//! Reduces an error message to its kind, so that errors which differ only in a value or a position are equal.

/// Serde's errors that quote the value between their name and `, expected`.
const VALUE_ERRORS: [&str; 4] = [
    "invalid type",
    "invalid value",
    "invalid length",
    "unknown variant",
];
const EXPECTED: &str = ", expected ";

pub fn classify_error(cause: &str) -> String {
    if cause.starts_with("not JSON") {
        return "not JSON".into();
    }
    let cause = cause
        .rsplit_once(" at line ")
        .map_or(cause, |(cause, _)| cause);
    mask_ids(&remove_indices(&remove_value(cause)))
}

/// `invalid type: string "two", expected u64` becomes `invalid type, expected u64`.
fn remove_value(cause: &str) -> String {
    let name_ends = VALUE_ERRORS
        .iter()
        .filter_map(|name| Some(cause.find(name)? + name.len()));
    let Some(name_end) = name_ends.min() else {
        return cause.into();
    };
    let (name, rest) = cause.split_at(name_end);
    // A long value leaves no room for the expectation.
    let expectation = rest.rfind(EXPECTED).map_or("", |start| &rest[start..]);
    format!("{name}{expectation}")
}

/// `lines[3].sku` becomes `lines[].sku`.
fn remove_indices(cause: &str) -> String {
    let mut kind = String::new();
    for character in cause.chars() {
        if !(character.is_ascii_digit() && kind.ends_with('[')) {
            kind.push(character);
        }
    }
    kind
}

/// Masks quoted strings, and the id and version in an error about a replica.
fn mask_ids(cause: &str) -> String {
    if let Some((before, rest)) = cause.split_once('"') {
        let after = rest.rsplit_once('"').map_or("", |(_, after)| after);
        return format!("{before}…{after}");
    }
    match cause.split(' ').collect::<Vec<_>>()[..] {
        ["unknown", noun, _id] => format!("unknown {noun}"),
        [noun, _id, "has", "no", "version", _] => format!("unknown version of a {noun}"),
        _ => cause.into(),
    }
}

#[test]
fn errors_that_differ_only_in_values_have_one_kind() {
    let quantity = "lines[].quantity: invalid type, expected a whole number";
    for (cause, expected) in [
        (
            r#"lines[0].quantity: invalid type: string "two", expected a whole number at line 1 column 9"#,
            quantity,
        ),
        (
            r#"lines[12].quantity: invalid type: string "a, expected b", expected a whole number at line 3 column 1"#,
            quantity,
        ),
        (
            "lines[1].quantity: invalid type: floating point `2.5`, expected a whole number",
            quantity,
        ),
        (r#"sku: invalid type: string "truncat"#, "sku: invalid type"),
        (
            "missing field `order_id` at line 1 column 2",
            "missing field `order_id`",
        ),
        ("not JSON: expected value at line 1 column 1", "not JSON"),
        (
            r#"expires_at: failed to parse "soon": no year"#,
            "expires_at: failed to parse …: no year",
        ),
        ("unknown customer ghost", "unknown customer"),
        (
            "customer ada has no version 7",
            "unknown version of a customer",
        ),
        (
            "the gateway refused the refund (402)",
            "the gateway refused the refund (402)",
        ),
    ] {
        assert_eq!(classify_error(cause), expected);
    }
}
