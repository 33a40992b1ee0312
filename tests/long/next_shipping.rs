//! A worked example of a change: shipping's next version publishes a tracking code, and stores it in a new state format.

use chassis::{Announcement, Decision, Facts, Halt, NoCall, Rules, Service, json};
use contracts::{Event, OrderConfirmed, OrderShipped, ShipmentFailed, TopicKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use shipping::shipment::{Address, Shipment};

/// `order-shipped`, with one more field.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OrderShippedWithCode {
    #[serde(flatten)]
    pub shipped: OrderShipped,
    pub tracking_code: Option<String>,
}

impl Event for OrderShippedWithCode {
    const TOPIC: &str = OrderShipped::TOPIC;
    const KIND: TopicKind = OrderShipped::KIND;

    fn key(&self) -> String {
        self.shipped.key()
    }
}

/// The new state. A row is migrated when it is read, so no table is rewritten and no instance stops.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "StoredShipment", into = "StoredShipment")]
pub struct TrackedShipment {
    stage: Shipment,
    tracking_code: Option<String>,
}

/// Every format that a row has ever had.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum StoredShipment {
    Version1(Shipment),
    Version2 {
        stage: Shipment,
        tracking_code: String,
    },
}

impl From<StoredShipment> for TrackedShipment {
    fn from(stored: StoredShipment) -> Self {
        match stored {
            StoredShipment::Version1(stage) => Self {
                stage,
                tracking_code: None,
            },
            StoredShipment::Version2 {
                stage,
                tracking_code,
            } => Self {
                stage,
                tracking_code: Some(tracking_code),
            },
        }
    }
}

impl From<TrackedShipment> for StoredShipment {
    fn from(shipment: TrackedShipment) -> Self {
        let stage = shipment.stage;
        match shipment.tracking_code {
            None => Self::Version1(stage),
            Some(tracking_code) => Self::Version2 {
                stage,
                tracking_code,
            },
        }
    }
}

/// The first release reads both formats and writes the old one. The second, which may run only when no older
/// instance does, is deployed with `STORES_TRACKING_CODE=true` and writes the new one.
#[derive(Deserialize, JsonSchema)]
struct ReleaseConfig {
    stores_tracking_code: bool,
}

impl Rules for TrackedShipment {
    type Input = OrderConfirmed;
    type Call = NoCall;

    fn react(&self, order: &OrderConfirmed, facts: &Facts) -> Result<Decision<Self>, Halt> {
        let old_decision = self.stage.react(order, facts)?;
        let Some(stage) = old_decision.state else {
            return Ok(Decision::stay());
        };
        let tracking_code = (stage == Shipment::Shipped).then(|| format!("T-{}", order.order_id));
        let stores_code = facts.config::<ReleaseConfig>().stores_tracking_code;
        let mut decision = Decision::to(Self {
            stage,
            tracking_code: tracking_code.clone().filter(|_| stores_code),
        });
        for mut event in old_decision.events {
            if event.topic == OrderShipped::TOPIC {
                event = Announcement::of(&OrderShippedWithCode {
                    shipped: json::parse(event.json.as_bytes()).map_err(Halt::Bug)?,
                    tracking_code: tracking_code.clone(),
                });
            }
            decision.events.push(event);
        }
        Ok(decision)
    }

    fn replicas(order: &OrderConfirmed) -> Vec<String> {
        Shipment::replicas(order)
    }
}

pub fn service() -> Service<TrackedShipment> {
    Service::new("shipping", 8406)
        .config::<ReleaseConfig>()
        .reacts_to(|order: OrderConfirmed| order)
        .replicates::<Address>()
        .announces::<OrderShippedWithCode>()
        .announces::<ShipmentFailed>()
}
