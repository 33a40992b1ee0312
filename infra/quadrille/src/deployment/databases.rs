//! Gives each service a role, and a database that no other role can connect to.

use crate::topology::Addresses;
use tokio_postgres::NoTls;

/// Creates the roles and databases of `services` that do not exist yet.
pub async fn create_databases(
    addresses: Addresses,
    admin_password: &str,
    services: impl IntoIterator<Item = &str>,
) -> anyhow::Result<()> {
    let url = addresses.login_url("postgres", admin_password);
    let (admin, connection) = tokio_postgres::connect(&url, NoTls).await?;
    tokio::spawn(connection);
    for name in services {
        let find_role = "SELECT FROM pg_roles WHERE rolname = $1";
        if admin.query_opt(find_role, &[&name]).await?.is_none() {
            let create_role = format!(r#"CREATE ROLE "{name}" LOGIN PASSWORD '{name}'"#);
            admin.batch_execute(&create_role).await?;
        }
        let find_database = "SELECT FROM pg_database WHERE datname = $1";
        if admin.query_opt(find_database, &[&name]).await?.is_none() {
            let create_database = format!(r#"CREATE DATABASE "{name}" OWNER "{name}""#);
            admin.batch_execute(&create_database).await?;
        }
        let revoke_access = format!(r#"REVOKE ALL ON DATABASE "{name}" FROM PUBLIC"#);
        admin.batch_execute(&revoke_access).await?;
    }
    Ok(())
}
