//! `order-shipped` gains an optional field while old and new producers and consumers run side by side.

use crate::next_shipping::{self, OrderShippedWithCode};
use anyhow::{Context, Result};
use chassis::{
    Backend, Decision, Facts, Halt, NoCall, Rules, Service, Settings,
    store::{PostgresStore, StoreReader},
};
use quadrille::{deployment::create_databases, runtime::Action};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::thread::JoinHandle;
use tests::{TestEnvironment, ensure_that, wait_until};
use tokio_util::sync::{CancellationToken, DropGuard};

/// The state of a consumer that knows the new field.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct LastShipment(Option<OrderShippedWithCode>);

impl Rules for LastShipment {
    type Input = OrderShippedWithCode;
    type Call = NoCall;

    fn react(&self, event: &OrderShippedWithCode, _: &Facts) -> Result<Decision<Self>, Halt> {
        Ok(Decision::to(Self(Some(event.clone()))))
    }
}

/// A service that runs in this process until it is dropped.
struct Instance {
    stop_guard: DropGuard,
    thread: JoinHandle<Result<()>>,
}

/// A running consumer of the new field.
struct Tracker {
    _instance: Instance,
    store: StoreReader,
}

pub async fn old_and_new_versions_run_side_by_side(env: &TestEnvironment) -> Result<()> {
    // The consumer is deployed first, and reads what the old producer writes.
    let early_tracker = Tracker::start(env, "early-tracker").await?;
    let book = env.create_book(100_000).await?;
    let old_order = ship_order(env, &book).await?;
    assert_eq!(early_tracker.wait_for_code(&old_order).await?, None);

    // The new producer joins the old one, and they share the partitions.
    let first_release = Instance::start(
        env,
        next_shipping::service(),
        &[("STORES_TRACKING_CODE", "false")],
    );
    let new_order = early_tracker.ship_until(env, &book, true).await?;

    // The old producer still starts after the registry has the newer schema, as it must for a rollback.
    env.reconfigure("shipping", &[]).await?;
    early_tracker.ship_until(env, &book, false).await?;
    let versions_path = "/apis/ccompat/v6/subjects/order-shipped-value/versions";
    assert_eq!(
        env.client.get("registry", versions_path).await?,
        json!([1, 2])
    );

    // A consumer that is deployed after the producer reads both versions.
    let late_tracker = Tracker::start(env, "late-tracker").await?;
    assert_eq!(late_tracker.wait_for_code(&old_order).await?, None);
    assert_eq!(
        late_tracker.wait_for_code(&new_order).await?,
        Some(format!("T-{new_order}"))
    );

    // The state gets its new format, and a row in the old one still identifies a duplicate.
    env.apply_action(Action::Stop, "shipping")?;
    first_release.stop()?;
    let second_release = Instance::start(
        env,
        next_shipping::service(),
        &[("STORES_TRACKING_CODE", "true")],
    );
    let newest_order = ship_order(env, &book).await?;
    let code = early_tracker.wait_for_code(&newest_order).await?;
    assert_eq!(code, Some(format!("T-{newest_order}")));
    assert_duplicate_ignored(env, &old_order, json!("Shipped")).await?;
    assert_duplicate_ignored(
        env,
        &newest_order,
        json!({ "stage": "Shipped", "tracking_code": code }),
    )
    .await?;
    second_release.stop()
}

/// Places an order, and waits until the old consumers have processed its `order-shipped`.
async fn ship_order(env: &TestEnvironment, book: &str) -> Result<String> {
    let id = env.place_order("sample-ok", book).await?;
    env.wait_until_shipped(&id).await?;
    env.wait_for_email(&id, "shipped").await?;
    Ok(id)
}

/// Publishes the order's `order-confirmed` again, and checks that shipping's row is still `expected_state`.
async fn assert_duplicate_ignored(
    env: &TestEnvironment,
    id: &str,
    expected_state: Value,
) -> Result<()> {
    env.publish_event(
        "order-confirmed",
        id,
        &env.wait_for_event("order-confirmed", id).await?,
    )?;
    env.wait_for_quiescence().await?;
    let rows = env
        .run_sql(
            "shipping",
            &format!("SELECT state FROM state WHERE key = '{id}'"),
        )
        .await?;
    assert_eq!(
        serde_json::from_str::<Value>(rows[0].get(0))?,
        expected_state
    );
    assert_eq!(env.read_events("order-shipped", id)?.len(), 1);
    Ok(())
}

impl Tracker {
    async fn start(env: &TestEnvironment, name: &'static str) -> Result<Self> {
        create_databases(
            env.addresses,
            &env.deployment.runtime.admin_password()?,
            [name],
        )
        .await?;
        let service =
            Service::<LastShipment>::new(name, 0).reacts_to(|event: OrderShippedWithCode| event);
        Ok(Self {
            _instance: Instance::start(env, service, &[]),
            store: PostgresStore::new(&env.addresses.database_url(name))?.into_reader(),
        })
    }

    /// Waits until it has consumed the order's `order-shipped`, and returns that event's tracking code.
    async fn wait_for_code(&self, order_id: &str) -> Result<Option<String>> {
        wait_until(async || {
            let LastShipment(event) = self.store.get_state(order_id).await?;
            let event =
                event.with_context(|| format!("the tracker has no event of order {order_id}"))?;
            Ok(event.tracking_code)
        })
        .await
    }

    /// Ships orders until one has a tracking code, or with `expects_code` false until one has none. Returns its id.
    async fn ship_until(
        &self,
        env: &TestEnvironment,
        book: &str,
        expects_code: bool,
    ) -> Result<String> {
        wait_until(async || {
            let id = ship_order(env, book).await?;
            let has_code = self.wait_for_code(&id).await?.is_some();
            ensure_that(
                has_code == expects_code,
                "the other version shipped every order",
            )?;
            Ok(id)
        })
        .await
    }
}

impl Instance {
    fn start<R: Rules>(
        env: &TestEnvironment,
        service: Service<R>,
        extra_settings: &[(&str, &str)],
    ) -> Self {
        let mut settings =
            Settings::from_iter(env.addresses.backend_settings(service.descriptor().name));
        for &(name, value) in extra_settings.iter().chain(&[("PORT", "0")]) {
            settings.0.insert(name.into(), value.into());
        }
        let stop = CancellationToken::new();
        let stop_guard = stop.clone().drop_guard();
        let run = || {
            tokio::runtime::Runtime::new()?.block_on(service.run(Backend::Kafka, settings, stop))
        };
        Self {
            stop_guard,
            thread: std::thread::spawn(run),
        }
    }

    fn stop(self) -> Result<()> {
        drop(self.stop_guard);
        self.thread.join().unwrap()
    }
}
