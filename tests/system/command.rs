//! The `quadrille` command, as a user runs it.

use anyhow::Result;
use quadrille::runtime::run_command;
use serde_json::Value;
use std::{
    io::{BufRead, BufReader},
    net::TcpListener,
    process::Stdio,
};
use tests::TestEnvironment;

/// Extracts the id from the first line of `quadrille order`: `Placed order ID: ...`.
fn parse_order_id(output: &str) -> &str {
    output.split([' ', ':']).nth(2).unwrap()
}

pub async fn order_and_watch_print_the_events_of_an_order(env: &TestEnvironment) -> Result<()> {
    let output = run_command(&mut env.build_command(&["order"]))?;
    assert!(output.contains("order-confirmed"), "{output}");
    let expected_link = match env.addresses.monolith {
        Some(_) => "/search?",
        None => "/trace/",
    };
    assert!(
        output.lines().last().unwrap().contains(expected_link),
        "{output}"
    );

    let mut watch = env
        .build_command(&["watch", "--order", parse_order_id(&output)])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let first_line = BufReader::new(watch.stdout.take().unwrap()).lines().next();
    watch.kill()?;
    watch.wait()?;
    assert!(first_line.unwrap()?.contains("order-created"));
    Ok(())
}

pub async fn logs_and_status_show_each_service(env: &TestEnvironment) -> Result<()> {
    // Only traced orders are logged, and this command's order always is.
    let output = run_command(&mut env.build_command(&["order"]))?;
    let logs = run_command(&mut env.build_command(&["logs", "--order", parse_order_id(&output)]))?;
    assert!(logs.contains("took order-created"), "{logs}");
    for line in logs.lines() {
        assert!(
            line.contains("correlation_id") && line.contains("event_id"),
            "{line}"
        );
    }

    let output = run_command(&mut env.build_command(&["status", "--json"]))?;
    let rows: Vec<Value> = serde_json::from_str(&output)?;
    let payment = rows.iter().find(|row| row["name"] == "payment").unwrap();
    assert_eq!(payment["state"], "ready");
    assert_eq!(payment["port"], 8404 + env.addresses.offset);
    assert!(payment["pid"].is_u64(), "{payment}");
    Ok(())
}

/// Arguments, and a text that their error must contain.
const INVALID_COMMANDS: [(&str, &str); 11] = [
    ("stop paymnet", "payment"),
    ("up --only pay", "payment"),
    ("scale payment 2", "QUADRILLE_PORT_OFFSET"),
    ("order --quantity 0", "quantity"),
    (
        "new-service unwritten --reacts-to order-confrimed",
        "did you mean order-confirmed?",
    ),
    (
        "new-service unwritten --reacts-to message-repaired",
        "for the chassis",
    ),
    (
        "new-service Payment --reacts-to order-confirmed",
        "already exists",
    ),
    (
        "new-service ../up --reacts-to order-confirmed",
        "can't be a name",
    ),
    (
        "new-service serde_json --reacts-to order-confirmed",
        "is taken",
    ),
    ("new-service kafka --reacts-to order-confirmed", "is taken"),
    ("new-service match --reacts-to order-confirmed", "is taken"),
];

pub async fn invalid_arguments_get_a_one_line_error(env: &TestEnvironment) -> Result<()> {
    let _second_payment_port = TcpListener::bind(("127.0.0.1", 8604 + env.addresses.offset))?;
    for (arguments, expected) in INVALID_COMMANDS {
        let mut command = env.build_command(&Vec::from_iter(arguments.split(' ')));
        let error = run_command(&mut command).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        assert_eq!(error.lines().count(), 1, "{error}");
    }
    Ok(())
}
