//! An order is confirmed when payment and stock both succeed. It is cancelled when either fails,
//! when its customer asks, or at its deadline.

use crate::{
    pricing::{PlaceOrderRequest, price_order},
    replicas::{Buyer, Price},
};
use chassis::{Decision, Facts, Halt, Labels, NoCall, Replica, Rules, Timer};
use contracts::{OrderCancelled, OrderConfirmed, OrderCreated, OrderId, Reason};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The state of one order id: `None` until the order is placed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placement(pub Option<Order>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub placed: Arc<OrderCreated>,
    pub status: Status,
    pub trace_id: Option<String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames,
)]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Pending { paid: bool, reserved: bool },
    Confirmed,
    Shipped,
    Cancelled(Reason),
}

impl Status {
    /// The status as the API names it, such as `pending`.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug)]
pub enum Input {
    Place {
        id: OrderId,
        request: Arc<PlaceOrderRequest>,
        /// How long the order may stay pending.
        timeout: SignedDuration,
        trace_id: Option<String>,
    },
    Cancel,
    Paid,
    Reserved,
    Shipped,
    Failed(Reason),
}

impl Rules for Placement {
    type Input = Input;
    type Call = NoCall;

    fn react(&self, input: &Input, facts: &Facts) -> Result<Decision<Self>, Halt> {
        match (&self.0, input) {
            (Some(order), _) => order.react(input),
            (
                None,
                Input::Place {
                    id,
                    request,
                    timeout,
                    trace_id,
                },
            ) => {
                let created = price_order(*id, request, facts.now + *timeout, facts)?;
                let order = Order {
                    placed: Arc::new(created.clone()),
                    status: Status::Pending {
                        paid: false,
                        reserved: false,
                    },
                    trace_id: trace_id.clone(),
                };
                Ok(Decision::to(Self(Some(order))).announce(created))
            }
            (None, Input::Cancel) => Err(Halt::NotFound("there is no such order".into())),
            // An order is stored before it is published, so this one has another producer.
            (None, Input::Paid | Input::Reserved | Input::Shipped | Input::Failed(_)) => {
                Ok(Decision::stay())
            }
        }
    }

    fn replicas(input: &Input) -> Vec<String> {
        let Input::Place { request, .. } = input else {
            return Vec::new();
        };
        let prices = request.lines.iter().map(|line| Price::of(&line.sku));
        prices.chain([Buyer::of(&request.customer_id)]).collect()
    }

    fn timers(&self) -> Vec<Timer<Input>> {
        match &self.0 {
            Some(Order {
                status: Status::Pending { .. },
                placed,
                ..
            }) => {
                vec![Timer::deadline(
                    placed.expires_at,
                    Input::Failed(Reason::TimedOut),
                )]
            }
            _ => Vec::new(),
        }
    }

    fn labels(&self) -> Option<Labels<'_>> {
        let order = self.0.as_ref()?;
        Some(Labels {
            owner: order.placed.customer_id.as_ref(),
            status: order.status.name(),
        })
    }
}

impl Order {
    fn react(&self, input: &Input) -> Result<Decision<Placement>, Halt> {
        use Input::{Cancel, Failed, Paid, Place, Reserved};
        use Status::{Cancelled, Confirmed, Pending, Shipped};
        let decision = match (self.status, input) {
            (Pending { reserved: true, .. }, Paid) => self.confirm(),
            (Pending { paid: true, .. }, Reserved) => self.confirm(),
            (Pending { reserved, .. }, Paid) => self.set_status(Pending {
                paid: true,
                reserved,
            }),
            (Pending { paid, .. }, Reserved) => self.set_status(Pending {
                paid,
                reserved: true,
            }),
            (Pending { .. }, Failed(reason)) => self.cancel(*reason),
            (Pending { .. }, Cancel) => self.cancel(Reason::CustomerRequest),

            (Confirmed, Input::Shipped) => self.set_status(Shipped),
            (Confirmed, Failed(Reason::Undeliverable)) => self.cancel(Reason::Undeliverable),
            (Confirmed | Shipped, Cancel) => {
                return Err(Halt::Conflict("the order is already confirmed".into()));
            }

            // A late result needs no action: its producer also consumes order-cancelled.
            (Confirmed | Shipped | Cancelled(_), Paid | Reserved | Failed(_)) => Decision::stay(),
            (Cancelled(_), Cancel) => Decision::stay(),
            (Pending { .. } | Shipped | Cancelled(_), Input::Shipped) => Decision::stay(),
            (_, Place { .. }) => Decision::stay(),
        };
        Ok(decision)
    }

    fn set_status(&self, status: Status) -> Decision<Placement> {
        Decision::to(Placement(Some(Self {
            status,
            ..self.clone()
        })))
    }

    fn confirm(&self) -> Decision<Placement> {
        let confirmed = OrderConfirmed {
            order_id: self.placed.order_id,
            customer_id: self.placed.customer_id.clone(),
            customer_version: self.placed.customer_version,
            total: self.placed.total,
        };
        self.set_status(Status::Confirmed).announce(confirmed)
    }

    fn cancel(&self, reason: Reason) -> Decision<Placement> {
        let cancelled = OrderCancelled {
            order_id: self.placed.order_id,
            customer_id: self.placed.customer_id.clone(),
            customer_version: self.placed.customer_version,
            total: self.placed.total,
            reason,
        };
        self.set_status(Status::Cancelled(reason))
            .announce(cancelled)
    }
}
