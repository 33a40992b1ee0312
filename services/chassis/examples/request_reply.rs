//! Request-reply over Kafka. With the shop up:
//!
//! ```sh
//! KAFKA_BOOTSTRAP_SERVERS=127.0.0.1:9092 cargo run --release --example request_reply
//! ```
//!
//! It stays outside the order flow, because a request is a command to one known party. The caller waits, fails when
//! that party is down, and can't tell a lost reply from a lost request. That is the coupling which events remove.

use anyhow::{Context, Result, ensure};
use chassis::{
    Settings, Topic,
    observability::Readiness,
    transport::kafka::{Cluster, TIMEOUT, create_topics, fetch_end_offsets, list_partitions},
};
use futures_util::future::try_join_all;
use rdkafka::{
    Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions},
    client::DefaultClientContext,
    consumer::{Consumer, StreamConsumer},
    message::{Header, Headers, OwnedHeaders},
    producer::{FutureProducer, FutureRecord},
};
use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

const REQUESTS: &str = "example-requests";
const REPLIES: &str = "example-replies";

#[tokio::main]
async fn main() -> Result<()> {
    let cluster = Cluster::new("request-reply", &Settings::from_env())?;
    let producer: FutureProducer = cluster.build_config(&[("linger.ms", "0")]).create()?;
    let _responder = AbortOnDropHandle::new(tokio::spawn(serve_requests(
        consume_from_end(&cluster, REQUESTS).await?,
        producer.clone(),
    )));

    // Both requesters see every reply, and each takes only those whose correlation id it is waiting for.
    let requesters = [
        Requester::new(&cluster, &producer, REPLIES).await?,
        Requester::new(&cluster, &producer, REPLIES).await?,
    ];
    try_join_all((0..200).map(|number| requesters[number % 2].check_square(number))).await?;
    println!("200 concurrent requests each got their own answer.");

    let started = Instant::now();
    for number in 0..100 {
        requesters[0].check_square(number).await?;
    }
    println!(
        "Shared reply topic:    {:>8.1?} a request",
        started.elapsed() / 100
    );

    let (admin, started): (AdminClient<DefaultClientContext>, _) =
        (cluster.build_config(&[]).create()?, Instant::now());
    for number in 0..5 {
        let topic = format!("{REPLIES}-{}", Uuid::now_v7()).leak();
        let checked = Requester::new(&cluster, &producer, topic)
            .await?
            .check_square(number)
            .await;
        admin.delete_topics(&[topic], &AdminOptions::new()).await?;
        checked?;
    }
    println!(
        "Temporary reply topic: {:>8.1?} a request",
        started.elapsed() / 5
    );

    let error = requesters[0]
        .send_request("not a number", Duration::from_millis(500))
        .await
        .err()
        .context("it was answered")?;
    println!("An unanswered request ends with: {error}");
    Ok(())
}

/// Answers a number with its square, on the topic that the request names.
async fn serve_requests(requests: StreamConsumer, producer: FutureProducer) {
    loop {
        let Ok(request) = requests.recv().await else {
            continue;
        };
        let number = request
            .payload_view::<str>()
            .and_then(|text| text.ok()?.parse::<u32>().ok());
        if let (Some(number), Some(to), Some(id)) = (
            number,
            get_header(&request, "reply-to"),
            get_header(&request, "correlation-id"),
        ) {
            let (square, headers) = (
                u64::from(number).pow(2).to_string(),
                build_headers(&[("correlation-id", id)]),
            );
            producer
                .send_result(
                    FutureRecord::to(to)
                        .key(id)
                        .payload(&square)
                        .headers(headers),
                )
                .ok();
        }
    }
}

struct Requester {
    producer: FutureProducer,
    reply_to: &'static str,
    pending: Arc<Mutex<HashMap<String, oneshot::Sender<String>>>>,
    _dispatcher: AbortOnDropHandle<()>,
}

impl Requester {
    async fn new(
        cluster: &Cluster,
        producer: &FutureProducer,
        reply_to: &'static str,
    ) -> Result<Self> {
        let (replies, pending) = (
            consume_from_end(cluster, reply_to).await?,
            Arc::new(Mutex::new(HashMap::new())),
        );
        let waiters: Arc<Mutex<HashMap<String, oneshot::Sender<String>>>> = pending.clone();
        let dispatch = async move {
            loop {
                let Ok(reply) = replies.recv().await else {
                    continue;
                };
                if let Some(waiter) = get_header(&reply, "correlation-id")
                    .and_then(|id| waiters.lock().ok()?.remove(id))
                {
                    waiter
                        .send(String::from_utf8_lossy(reply.payload().unwrap_or_default()).into())
                        .ok();
                }
            }
        };
        Ok(Self {
            producer: producer.clone(),
            reply_to,
            pending,
            _dispatcher: AbortOnDropHandle::new(tokio::spawn(dispatch)),
        })
    }

    async fn send_request(&self, payload: &str, timeout: Duration) -> Result<String> {
        let (id, (waiter, reply)) = (Uuid::now_v7().to_string(), oneshot::channel());
        self.pending
            .lock()
            .expect("no holder of the lock panics")
            .insert(id.clone(), waiter);
        let headers = build_headers(&[("correlation-id", &id), ("reply-to", self.reply_to)]);
        let exchange = async {
            let request = FutureRecord::to(REQUESTS)
                .key(&id)
                .payload(payload)
                .headers(headers);
            self.producer
                .send(request, timeout)
                .await
                .map_err(|(error, _)| error)?;
            Ok(reply.await?)
        };
        let answer = tokio::time::timeout(timeout, exchange).await;
        // A late reply is then dropped.
        self.pending
            .lock()
            .expect("no holder of the lock panics")
            .remove(&id);
        answer.with_context(|| format!("no reply within {timeout:?}"))?
    }

    async fn check_square(&self, number: usize) -> Result<()> {
        let answer = self.send_request(&number.to_string(), 6 * TIMEOUT).await?;
        ensure!(
            answer == number.pow(2).to_string(),
            "asked for the square of {number}, and got {answer}"
        );
        Ok(())
    }
}

/// Notes where the topic ends before it returns, so that no later record can be missed.
async fn consume_from_end(cluster: &Cluster, name: &'static str) -> Result<StreamConsumer> {
    create_topics(cluster, &[Topic::private(name)]).await?;
    let properties = [
        ("group.id", name),
        ("enable.auto.commit", "false"),
        ("fetch.wait.max.ms", "10"),
    ];
    let consumer: StreamConsumer = cluster.build_config(&properties).create()?;
    let fetch_ends =
        || async { fetch_end_offsets(&consumer, &list_partitions(&consumer, &[name])?) };
    let ends = Readiness::default()
        .retry_until_ok("the topic", fetch_ends)
        .await;
    let offsets = ends
        .into_iter()
        .map(|(partition, end)| (partition, Offset::Offset(end)));
    consumer.assign(&TopicPartitionList::from_topic_map(&offsets.collect())?)?;
    Ok(consumer)
}

fn build_headers(pairs: &[(&str, &str)]) -> OwnedHeaders {
    pairs
        .iter()
        .fold(OwnedHeaders::new(), |headers, &(key, value)| {
            headers.insert(Header {
                key,
                value: Some(value),
            })
        })
}

fn get_header<'a>(record: &'a impl Message, name: &str) -> Option<&'a str> {
    str::from_utf8(
        record
            .headers()?
            .iter()
            .find(|header| header.key == name)?
            .value?,
    )
    .ok()
}
