use crate::{
    account::Account,
    events::InvoicePaid,
    subscription::{Input, Subscription, Terms},
};
use chassis::testing::{Model, for_each_delivery_order};
use jiff::{SignedDuration, Timestamp};

const DAY: SignedDuration = SignedDuration::from_hours(24);

fn build_model() -> Model<Subscription> {
    Model::with_settings(
        crate::build_service(),
        &[("BILLING_PERIOD_SECONDS", "2592000")],
    )
}

fn start_subscription() -> Model<Subscription> {
    let terms = Terms {
        account_id: "acme".into(),
        cents: 900.try_into().unwrap(),
        payment_method: "tok_ok".into(),
    };
    let mut model = build_model();
    model.when("s1", &Input::Start(terms)).unwrap();
    model
}

#[test]
fn each_renewal_has_a_reminder_and_its_own_idempotency_key() {
    let mut model = start_subscription();
    model.answer(&model.get_attempt(), Input::Approved);
    model.restart();
    assert_eq!(model.advance(DAY * 27).topics(), ["renewal-announced"]);
    model.advance(DAY * 3);
    assert_eq!(model.get_attempt().idempotency_key, "s1.charge-2");
}

#[test]
fn a_charge_that_is_approved_after_cancellation_is_invoiced_and_not_renewed() {
    let mut model = start_subscription();
    model.when("s1", &Input::Cancel).unwrap();
    let outcome = model.answer(&model.get_attempt(), Input::Approved);
    assert_eq!(outcome.topics(), ["invoice-paid"]);
    assert!(model.advance(DAY * 365).is_silent());
}

#[test]
fn in_any_order_and_with_duplicates_each_invoice_counts_once_in_its_own_month() {
    let invoices = [("s1", 1, 0), ("s2", 1, 30), ("s1", 2, 31)];
    for_each_delivery_order(&invoices, |delivered| {
        let mut model = build_model();
        for (id, period, day) in delivered {
            let invoice = InvoicePaid {
                subscription_id: id.into(),
                account_id: "acme".into(),
                period,
                cents: 900,
            };
            model.given_at(Timestamp::UNIX_EPOCH + DAY * day, &invoice);
        }
        let totals = model.get_state::<Account>("acme").cents_by_month;
        assert_eq!(
            totals,
            [("1970-01".into(), 1800), ("1970-02".into(), 900)].into()
        );
    });
}
