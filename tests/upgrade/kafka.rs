//! Loads a fixture into empty infrastructure: PostgreSQL, Kafka, the registry, the gateway and Mailpit.

use crate::fixture::{Fixture, SERVICES};
use anyhow::{Result, anyhow, ensure};
use futures_util::future::try_join_all;
use quadrille::{runtime::Action, topology::Process};
use rdkafka::{
    ClientConfig, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    consumer::{BaseConsumer, CommitMode, Consumer},
    message::{Header, OwnedHeaders},
    producer::{FutureProducer, FutureRecord},
};
use serde::Deserialize;
use serde_json::json;
use std::collections::BTreeMap;
use tests::{TestEnvironment, wait_until};

const REGISTRY_PATH: &str = "/apis/ccompat/v6";

#[derive(Deserialize)]
struct Schema {
    id: u32,
    subject: String,
    schema: String,
}

#[derive(Deserialize)]
struct Topic {
    name: String,
    partition_count: i32,
    config: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Record {
    topic: String,
    partition: i32,
    key: String,
    headers: Vec<(String, String)>,
    /// `None` for a record without the Confluent prefix.
    schema_id: Option<u32>,
    value: String,
}

#[derive(Deserialize)]
struct GroupOffset {
    group: String,
    topic: String,
    partition: i32,
    /// Equal to the offset to commit, because restored partitions have no gaps.
    consumed_count: i64,
}

pub async fn restore_fixture(env: &TestEnvironment, fixture: &Fixture) -> Result<()> {
    let restore_kafka = async {
        create_topics(env, fixture).await?;
        produce_records(env, fixture).await?;
        commit_offsets(env, fixture).await
    };
    tokio::try_join!(
        restore_kafka,
        register_schemas(env, fixture),
        restore_databases(env, fixture),
        restore_ledger(env, fixture),
        fixture.restore_emails(env),
    )?;
    Ok(())
}

async fn restore_databases(env: &TestEnvironment, fixture: &Fixture) -> Result<()> {
    let schema = fixture.read_text("schema.sql")?;
    for service in SERVICES {
        let url = env.addresses.database_url(service);
        let (client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await?;
        tokio::spawn(connection);
        client.batch_execute(&schema).await?;
        client.batch_execute(&fixture.read_dump(service)?).await?;
    }
    Ok(())
}

async fn restore_ledger(env: &TestEnvironment, fixture: &Fixture) -> Result<()> {
    env.apply_action(Action::Kill, "gateway")?;
    let path = env.native_runtime().data.join("gateway/ledger.ndjson");
    std::fs::write(path, fixture.read_text("ledger.jsonl")?)?;
    env.start_component("gateway").await
}

/// Registers the released schemas under their released ids, so that today's must be compatible with them.
async fn register_schemas(env: &TestEnvironment, fixture: &Fixture) -> Result<()> {
    for schema in fixture.read_json_lines::<Schema>("schemas.jsonl")? {
        let subject = schema.subject;
        let path = format!("{REGISTRY_PATH}/subjects/{subject}/versions");
        let body = json!({ "schemaType": "JSON", "schema": schema.schema });
        let response = env.client.post("registry", &path, body).await?;
        ensure!(response["id"] == schema.id, "{subject} got {response}");

        let path = format!("{REGISTRY_PATH}/config/{subject}");
        let body = json!({ "compatibility": "BACKWARD_TRANSITIVE" });
        env.client.put("registry", &path, body).await?;
    }
    Ok(())
}

fn build_client_config(env: &TestEnvironment) -> ClientConfig {
    let mut config = ClientConfig::new();
    let address = env.addresses.authority(Process::first("kafka"));
    config.set("bootstrap.servers", address);
    config
}

async fn create_topics(env: &TestEnvironment, fixture: &Fixture) -> Result<()> {
    let topics: Vec<Topic> = fixture.read_json_lines("topics.jsonl")?;
    let mut requests = Vec::new();
    for topic in &topics {
        let replication = TopicReplication::Fixed(1);
        let mut request = NewTopic::new(&topic.name, topic.partition_count, replication);
        for (name, value) in &topic.config {
            request = request.set(name, value);
        }
        requests.push(request);
    }
    let admin: AdminClient<_> = build_client_config(env).create()?;
    for result in admin.create_topics(&requests, &AdminOptions::new()).await? {
        result.map_err(|(topic, code)| anyhow!("cannot create {topic}: {code}"))?;
    }
    Ok(())
}

async fn produce_records(env: &TestEnvironment, fixture: &Fixture) -> Result<()> {
    // One request at a time keeps each partition's order when a new topic's first request is retried.
    let producer: FutureProducer = build_client_config(env)
        .set("max.in.flight", "1")
        .create()?;
    let mut deliveries = Vec::new();
    for record in fixture.read_json_lines::<Record>("records.jsonl")? {
        let payload = record.encode_payload();
        let request = FutureRecord::to(&record.topic)
            .partition(record.partition)
            .key(&record.key)
            .headers(record.encode_headers())
            .payload(&payload);
        deliveries.push(producer.send_result(request).map_err(|(error, _)| error)?);
    }
    for delivery in try_join_all(deliveries).await? {
        delivery.map_err(|(error, _)| error)?;
    }
    Ok(())
}

async fn commit_offsets(env: &TestEnvironment, fixture: &Fixture) -> Result<()> {
    let mut groups = BTreeMap::<String, TopicPartitionList>::new();
    for entry in fixture.read_json_lines::<GroupOffset>("offsets.jsonl")? {
        let offset = Offset::Offset(entry.consumed_count);
        let offsets = groups.entry(entry.group).or_default();
        offsets.add_partition_offset(&entry.topic, entry.partition, offset)?;
    }
    for (group, offsets) in groups {
        let consumer: BaseConsumer = build_client_config(env).set("group.id", group).create()?;
        // The first commit fails until the broker has created its offsets topic.
        wait_until(async || Ok(consumer.commit(&offsets, CommitMode::Sync)?)).await?;
    }
    Ok(())
}

impl Record {
    fn encode_payload(&self) -> Vec<u8> {
        let mut payload = Vec::new();
        if let Some(schema_id) = self.schema_id {
            payload.push(0);
            payload.extend(schema_id.to_be_bytes());
        }
        payload.extend(self.value.as_bytes());
        payload
    }

    fn encode_headers(&self) -> OwnedHeaders {
        let mut headers = OwnedHeaders::new();
        for (key, value) in &self.headers {
            headers = headers.insert(Header {
                key,
                value: Some(value),
            });
        }
        headers
    }
}
