use super::{parse, redact_error};
use serde::Deserialize;

#[derive(Debug, PartialEq, Deserialize)]
struct Invoice {
    lines: Vec<Line>,
}

#[derive(Debug, PartialEq, Deserialize)]
struct Line {
    count: u64,
}

const PLAIN: &str = r#"{"lines":[{"count":2}]}"#;

#[test]
fn every_unambiguous_form_gives_the_same_event() {
    let forms = [
        PLAIN.into(),
        PLAIN.replace('2', "2.0").into(),
        PLAIN.replace('2', "2e0").into(),
        format!("\u{feff}{PLAIN}\r\n").into(),
        [&[0, 0, 0, 0, 7], PLAIN.as_bytes()].concat(),
        [&[0, 0, 0, 0, 0, 0, 0, 1, 7], PLAIN.as_bytes()].concat(),
        format!(r#"{{"specversion":"1.0","id":"1","data":{PLAIN}}}"#).into(),
        br#"{"specversion":"1.0","data_base64":"eyJsaW5lcyI6W3siY291bnQiOjJ9XX0="}"#.into(),
        format!(r#"{{"schema":null,"payload":{PLAIN}}}"#).into(),
    ];
    for form in forms {
        let expected = Invoice {
            lines: vec![Line { count: 2 }],
        };
        assert_eq!(
            parse(&form),
            Ok(expected),
            "{}",
            String::from_utf8_lossy(&form)
        );
    }
}

#[test]
fn an_error_names_the_cause_and_has_a_position_only_for_syntax() {
    let cases = [
        ("", "the value is empty"),
        ("{}", "missing field `lines`"),
        ("[[]]", "invalid type: sequence, expected struct Invoice"),
        (
            r#"{"lines":[[2]]}"#,
            "lines[0]: invalid type: sequence, expected struct Line",
        ),
        (
            r#"{"lines":[{"count":2.5}]}"#,
            "lines[0].count: invalid type: floating point `2.5`, expected u64",
        ),
        (
            r#"{"schema":null,"payload":{"lines":[{}]}}"#,
            "lines[0]: missing field `count`",
        ),
        ("{\n,", "not JSON: key must be a string at line 2 column 1"),
    ];
    for (json, expected) in cases {
        assert_eq!(parse::<Invoice>(json.as_bytes()).unwrap_err(), expected);
    }
}

#[test]
fn a_redacted_error_names_the_field_but_not_the_value() {
    let cause = parse::<Invoice>(br#"{"lines":"Sample Name"}"#).unwrap_err();
    assert_eq!(redact_error(&cause), "lines: invalid type: string");
}
