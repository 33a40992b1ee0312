//! The chassis's unit tests run the same suite on SQLite and in memory.

use chassis::store::{PostgresStore, check_conformance};
use quadrille::deployment::create_databases;
use tests::TestEnvironment;

pub async fn the_postgres_store_conforms(env: &TestEnvironment) -> anyhow::Result<()> {
    let password = env.deployment.runtime.admin_password()?;
    create_databases(env.addresses, &password, ["conformance"]).await?;
    let store = PostgresStore::new(&env.addresses.database_url("conformance"))?;
    check_conformance(&store.into_reader()).await;
    Ok(())
}
