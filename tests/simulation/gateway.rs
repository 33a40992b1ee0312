//! A mock payment provider. Like a real one, it recognizes a retry only by the idempotency key that it is sent.

use chassis::testing::CallAttempt;
use contracts::{CallOutcome, OrderId};
use gateway::Kind;
use payment::{
    charge::ChargeId,
    payment::{Call, Input, Payment},
};
use quadrille::audit::evidence::Evidence;
use std::collections::BTreeMap;

pub const DECLINED_PAYMENT_METHOD: &str = "declined";

struct Transfer {
    order_id: OrderId,
    kind: Kind,
    amount: u64,
}

#[derive(Default)]
pub struct MockGateway {
    /// By idempotency key, which is also the id of a charge.
    ledger: BTreeMap<String, Transfer>,
}

impl MockGateway {
    /// Executes the call unless its key has been used, and returns the input that payment's executor would.
    pub fn execute(&mut self, attempt: &CallAttempt<Payment>) -> Input {
        let key = attempt.idempotency_key.clone();
        let (kind, amount, input) = match &attempt.call {
            Call::Charge { payment_method, .. } if payment_method == DECLINED_PAYMENT_METHOD => {
                return Input::Declined;
            }
            Call::Charge { amount, .. } => (
                Kind::Charge,
                amount.amount,
                Input::Approved(ChargeId(key.clone())),
            ),
            Call::Refund { charge_id } => (
                Kind::Refund,
                self.ledger[&charge_id.0].amount,
                Input::RefundApproved,
            ),
        };
        let order_id = OrderId(attempt.key.parse().unwrap());
        self.ledger.entry(key).or_insert(Transfer {
            order_id,
            kind,
            amount,
        });
        input
    }

    /// What an operator finds in the provider's records.
    pub fn look_up_outcome(&self, idempotency_key: &str) -> CallOutcome {
        let took_effect = self.ledger.contains_key(idempotency_key);
        CallOutcome {
            took_effect,
            reference: took_effect.then(|| idempotency_key.into()),
        }
    }

    pub fn collect_evidence(&self, evidence: &mut Evidence) {
        for transfer in self.ledger.values() {
            evidence.record_transfer(transfer.order_id, transfer.kind, transfer.amount);
        }
    }
}
