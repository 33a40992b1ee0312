//! A subscription is charged when it starts and at each renewal, until it is cancelled or a charge is declined.

use crate::events::{InvoicePaid, RenewalAnnounced};
use chassis::{Call, Decision, Facts, Halt, Rules, Timer};
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::num::NonZeroU32;

#[derive(Deserialize, JsonSchema)]
pub struct BillingConfig {
    billing_period_seconds: NonZeroU32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    pub account_id: String,
    pub cents: NonZeroU32,
    pub payment_method: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Subscription {
    #[default]
    Unseen,
    Charging {
        terms: Terms,
        period: u32,
        is_cancelled: bool,
    },
    Active {
        terms: Terms,
        period: u32,
        reminds_at: Timestamp,
        renews_at: Timestamp,
    },
    Ended,
}

#[derive(Clone, Debug)]
pub enum Input {
    Start(Terms),
    Cancel,
    ReminderDue,
    RenewalDue,
    Approved,
    Declined,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Charge {
    pub period: u32,
    pub terms: Terms,
}

impl Call for Charge {
    fn name(&self) -> &'static str {
        "charge"
    }

    /// Each period has its own idempotency key.
    fn id(&self) -> String {
        format!("charge-{}", self.period)
    }
}

impl Rules for Subscription {
    type Input = Input;
    type Call = Charge;

    fn react(&self, input: &Input, facts: &Facts) -> Result<Decision<Self>, Halt> {
        use {Input::*, Subscription::*};
        let decision = match (self.clone(), input) {
            (Unseen, Start(terms)) => start_charge(terms.clone(), 1),
            (Unseen, Cancel) => return Err(Halt::NotFound("there is no such subscription".into())),
            (_, Start(_)) => return Err(Halt::Conflict("the subscription already exists".into())),
            (
                Charging {
                    terms,
                    period,
                    is_cancelled,
                },
                Approved,
            ) => {
                let invoice = InvoicePaid {
                    subscription_id: facts.key.into(),
                    account_id: terms.account_id.clone(),
                    period,
                    cents: terms.cents.get(),
                };
                let next = if is_cancelled {
                    Ended
                } else {
                    start_period(terms, period, facts)
                };
                Decision::to(next).announce(invoice)
            }
            // The charge may have happened, so wait for its result.
            (Charging { terms, period, .. }, Cancel) => Decision::to(Charging {
                terms,
                period,
                is_cancelled: true,
            }),
            (Charging { .. }, Declined) | (Active { .. }, Cancel) => Decision::to(Ended),
            (Active { period, .. }, ReminderDue) => Decision::stay().announce(RenewalAnnounced {
                subscription_id: facts.key.into(),
                period: period + 1,
            }),
            (Active { terms, period, .. }, RenewalDue) => start_charge(terms, period + 1),
            _ => Decision::stay(),
        };
        Ok(decision)
    }

    fn timers(&self) -> Vec<Timer<Input>> {
        let Self::Active {
            reminds_at,
            renews_at,
            ..
        } = self
        else {
            return Vec::new();
        };
        vec![
            Timer::new("reminder", *reminds_at, Input::ReminderDue),
            Timer::new("renewal", *renews_at, Input::RenewalDue),
        ]
    }
}

fn start_charge(terms: Terms, period: u32) -> Decision<Subscription> {
    let charge = Charge {
        period,
        terms: terms.clone(),
    };
    Decision::to(Subscription::Charging {
        terms,
        period,
        is_cancelled: false,
    })
    .call(charge)
}

fn start_period(terms: Terms, period: u32, facts: &Facts) -> Subscription {
    let seconds = facts.config::<BillingConfig>().billing_period_seconds;
    let length = SignedDuration::from_secs(seconds.get().into());
    let renews_at = facts.now + length;
    Subscription::Active {
        terms,
        period,
        reminds_at: renews_at - length / 10,
        renews_at,
    }
}
