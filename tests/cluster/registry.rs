//! A registry that someone else administers, and one that loses its data.

use anyhow::{Context, Result, ensure};
use axum::{
    Router,
    body::Bytes,
    http::{Method, StatusCode, Uri},
};
use quadrille::runtime::Action;
use serde_json::{Value, json};
use tests::{TestEnvironment, wait_until};

const API_PATH: &str = "/apis/ccompat/v6";

pub async fn a_global_compatibility_level_is_kept(env: &TestEnvironment) -> Result<()> {
    env.require_fresh_data().await?;
    env.reconfigure("shipping", &[]).await?;
    assert_eq!(
        get_subject_level(env, "order-shipped").await?,
        "BACKWARD_TRANSITIVE"
    );

    let path = format!("{API_PATH}/config");
    env.client
        .put("registry", &path, json!({ "compatibility": "FULL" }))
        .await?;
    env.reconfigure("customer", &[]).await?;
    // Apicurio reports NONE for a subject without a level of its own, to which the global level applies.
    assert_eq!(get_subject_level(env, "customer-updated").await?, "NONE");
    Ok(())
}

async fn get_subject_level(env: &TestEnvironment, topic: &str) -> Result<Value> {
    let path = format!("{API_PATH}/config/{topic}-value");
    Ok(env.client.get("registry", &path).await?["compatibilityLevel"].take())
}

/// The first URL of the list fails every request, so this also covers failover.
pub async fn registered_schemas_need_no_write_permission(env: &TestEnvironment) -> Result<()> {
    env.reconfigure("shipping", &[]).await?;
    let client = env.client.clone();
    let forward_reads = async move |method: Method, uri: Uri, body: Bytes| {
        let is_lookup = method == Method::POST && !uri.path().ends_with("/versions");
        if method != Method::GET && !is_lookup {
            return (StatusCode::FORBIDDEN, Bytes::new());
        }
        let request = client.request(method, "registry", uri.path());
        let request = request
            .header("content-type", "application/json")
            .body(body);
        let response = request.send().await.unwrap();
        (response.status(), response.bytes().await.unwrap())
    };
    let unavailable_url = start_server(Router::new().fallback(StatusCode::BAD_GATEWAY)).await?;
    let read_only_url = start_server(Router::new().fallback(forward_reads)).await?;
    let urls = format!("{unavailable_url}, {read_only_url}");
    env.reconfigure("shipping", &[("SCHEMA_REGISTRY_URL", &urls)])
        .await
}

async fn start_server(routes: Router) -> Result<String> {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}{API_PATH}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(url)
}

pub async fn a_running_service_registers_again_after_data_loss(
    env: &TestEnvironment,
) -> Result<()> {
    env.discard_data_after_test();
    // Shipping takes the first ids, so customer's schema gets another id in the empty registry.
    env.reconfigure("shipping", &[]).await?;
    env.reconfigure("customer", &[]).await?;
    env.apply_action(Action::Stop, "shipping")?;
    env.apply_action(Action::Kill, "registry")?;
    std::fs::remove_dir_all(env.native_runtime().data.join("registry"))?;
    env.start_component("registry").await?;

    wait_until(async || {
        let customer = env.create_customer("tok_ok").await?;
        env.wait_for_event("customer-updated", &customer).await?;
        let value = env
            .read_events("customer-updated", &customer)?
            .remove(0)
            .value;
        let id = u32::from_be_bytes(value[1..5].try_into()?);
        let registered = env
            .client
            .get("registry", &format!("{API_PATH}/schemas/ids/{id}"))
            .await?;
        let schema = registered["schema"].as_str().context("no schema")?;
        ensure!(
            schema.contains("CustomerUpdated"),
            "the id {id} names {schema}"
        );
        Ok(())
    })
    .await
}
