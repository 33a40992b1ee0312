//! Behavior that only the monolith has.

use anyhow::Result;
use quadrille::{
    client::{Client, send_checked},
    runtime::run_command,
    topology::{Addresses, MONOLITH},
};
use reqwest::Method;
use rusqlite::{Connection, OpenFlags};
use std::{
    fs,
    path::Path,
    process::{Command, Stdio},
};
use tests::{TestEnvironment, ensure_that, wait_until};

/// The ports of a second monolith, which a test starts itself.
const SECOND_PORT_OFFSET: u16 = 11_050;

fn get_data_directory(env: &TestEnvironment) -> &Path {
    &env.addresses.monolith.unwrap().data
}

fn build_second_command(env: &TestEnvironment, arguments: &[&str]) -> Command {
    let mut command = env.build_command(arguments);
    command.env("QUADRILLE_PORT_OFFSET", SECOND_PORT_OFFSET.to_string());
    command
}

/// Returns the error with which a second monolith on `directory` exits.
fn get_startup_error(env: &TestEnvironment, directory: &Path) -> String {
    let mut command = build_second_command(env, &[MONOLITH, "--data"]);
    run_command(command.arg(directory)).unwrap_err().to_string()
}

pub async fn a_second_process_is_rejected(env: &TestEnvironment) -> Result<()> {
    let error = get_startup_error(env, get_data_directory(env));
    assert!(error.contains("another monolith is using"), "{error}");
    Ok(())
}

pub async fn newer_or_inconsistent_data_is_rejected(env: &TestEnvironment) -> Result<()> {
    env.place_confirmed_order("sample-ok", "emma").await?;
    env.wait_for_quiescence().await?;
    let directory = tempfile::tempdir()?;
    let copy = directory.path().join("shipping.sqlite");
    let original = get_data_directory(env).join("shipping.sqlite");
    Connection::open_with_flags(original, OpenFlags::SQLITE_OPEN_READ_ONLY)?
        .execute("VACUUM INTO ?1", [copy.to_str()])?;

    // Shipping has consumed the outboxes of other services, whose files are not in this directory.
    let error = get_startup_error(env, directory.path());
    assert!(error.contains("restore all the files together"), "{error}");

    Connection::open(&copy)?.pragma_update(None, "user_version", 99)?;
    let contents = fs::read(&copy)?;
    let error = get_startup_error(env, directory.path());
    assert!(error.contains("newer version"), "{error}");
    assert!(fs::read(&copy)? == contents, "the newer file was modified");
    Ok(())
}

pub async fn an_erased_customer_is_gone_from_every_file(env: &TestEnvironment) -> Result<()> {
    let customer = env.create_customer("tok_ok").await?;
    let count_copies = |extension: &str| {
        let mut count = 0;
        for entry in fs::read_dir(get_data_directory(env))? {
            let path = entry?.path();
            if path.extension().is_some_and(|actual| actual == extension)
                && String::from_utf8_lossy(&fs::read(path)?).contains(&format!("{customer}@"))
            {
                count += 1;
            }
        }
        anyhow::Ok(count)
    };
    wait_until(async || {
        let message = "the address is not in the files of customer and notification";
        ensure_that(count_copies("sqlite")? == 2, message)
    })
    .await?;

    let path = format!("/customers/{customer}");
    send_checked(env.client.request(Method::DELETE, "customer", &path)).await?;
    wait_until(async || {
        let count = count_copies("sqlite")? + count_copies("sqlite-wal")?;
        ensure_that(count == 0, "a file still contains the address")
    })
    .await
}

pub async fn by_default_emails_are_files_and_the_audit_reads_them(
    env: &TestEnvironment,
) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let _monolith = tokio::process::Command::from(build_second_command(env, &[MONOLITH, "--data"]))
        .arg(directory.path())
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()?;
    let client = Client::new(Addresses {
        offset: SECOND_PORT_OFFSET,
        ..Default::default()
    })?;
    wait_until(async || client.get(MONOLITH, "/readyz").await).await?;

    let output = run_command(&mut build_second_command(env, &["order"]))?;
    let emails_url = output.split_whitespace().last().unwrap();
    wait_until(async || {
        let emails = client.http.get(emails_url).send().await?.text().await?;
        ensure_that(
            emails.matches("To: ").count() == 2,
            "the order does not have two emails",
        )
    })
    .await?;
    run_command(&mut build_second_command(env, &["audit"]))?;

    let email = fs::read_dir(directory.path().join("emails"))?
        .next()
        .unwrap()?;
    fs::remove_file(email.path())?;
    let error = run_command(&mut build_second_command(env, &["audit"])).unwrap_err();
    assert!(error.to_string().contains("the audit failed"), "{error}");
    Ok(())
}
