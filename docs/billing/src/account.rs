//! An account's total for each month. The month is that of the event, however late it is consumed.

use crate::events::InvoicePaid;
use chassis::{Decision, Facts, Halt, NoCall, Rules};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Account {
    pub cents_by_month: BTreeMap<String, u64>,
    /// By subscription and period, so that a duplicate adds nothing.
    counted_invoices: BTreeSet<(String, u32)>,
}

impl Rules for Account {
    type Input = InvoicePaid;
    type Call = NoCall;

    const NAMESPACE: &'static str = "account";

    fn react(&self, invoice: &InvoicePaid, facts: &Facts) -> Result<Decision<Self>, Halt> {
        let mut next = self.clone();
        let invoice_id = (invoice.subscription_id.clone(), invoice.period);
        if !next.counted_invoices.insert(invoice_id) {
            return Ok(Decision::stay());
        }
        let month = facts.event_time.strftime("%Y-%m").to_string();
        *next.cents_by_month.entry(month).or_default() += u64::from(invoice.cents);
        Ok(Decision::to(next))
    }
}
