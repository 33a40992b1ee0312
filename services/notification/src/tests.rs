use crate::email::Mailing;
use chassis::{
    Announcement, CallError,
    testing::{Model, shuffle_with_duplicates},
};
use contracts::{samples::*, *};

fn build_model(customer: CustomerUpdated) -> Model<Mailing> {
    let mut notification = Model::new(crate::service());
    notification.given(&customer);
    notification
}

#[test]
fn a_cancellation_names_the_order_its_total_and_the_reason() {
    let email = build_model(customer(1))
        .given(&cancelled(Reason::OutOfStock))
        .calls
        .remove(0);
    for part in [&ORDER.to_string(), "39.98 EUR", "out of stock"] {
        assert!(email.body.contains(part), "{part} is not in {}", email.body);
    }
}

#[test]
fn an_erased_customer_gets_nothing() {
    assert!(build_model(erased(2)).given(&confirmed()).is_silent());
}

#[test]
fn in_any_order_and_with_duplicates_each_email_is_written_once_to_the_newest_address() {
    let events = [
        Announcement::of(&cancelled(Reason::TimedOut)),
        Announcement::of(&refunded()),
    ];
    for seed in 0..500 {
        let mut notification = build_model(customer(1));
        for update in shuffle_with_duplicates(&[customer(1), customer(2), customer(3)], seed) {
            notification.given(&update);
        }
        let emails = shuffle_with_duplicates(&events, seed)
            .into_iter()
            .flat_map(|event| notification.deliver(&event).calls);
        let mut emails: Vec<_> = emails
            .map(|email| format!("{} {}", email.kind.name(), email.to.email))
            .collect();
        emails.sort();
        assert_eq!(
            emails,
            [
                "cancelled sample-3@example.com",
                "refunded sample-3@example.com"
            ],
            "seed {seed}"
        );
    }
}

#[test]
fn an_erasure_drops_an_email_that_is_being_retried() {
    let retry_after_failure = |update: CustomerUpdated| {
        let mut notification = build_model(customer(1));
        notification.given(&confirmed());
        let attempt = notification.get_attempt();
        notification.fail(&attempt, CallError::Transient(anyhow::anyhow!("450")));
        notification.given(&update);
        notification
            .advance(jiff::SignedDuration::from_secs(1))
            .calls
    };
    assert_eq!(retry_after_failure(customer(2)).len(), 1);
    assert_eq!(retry_after_failure(erased(2)), []);
}
