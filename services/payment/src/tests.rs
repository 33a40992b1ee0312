use crate::{
    charge::ChargeId,
    payment::{Call, EXPIRED_ORDERS, Input, Payment},
};
use chassis::{
    Announcement, Call as _, CallError, CallOutcome, Halt, MessageParked,
    testing::{Model, for_each_delivery_order},
};
use contracts::{OrderCreated, Reason, samples::*};
use jiff::SignedDuration;

const MINUTE: SignedDuration = SignedDuration::from_mins(1);

fn build_model() -> Model<Payment> {
    let mut model = Model::new(crate::service());
    model.given(&customer(1));
    model
}

fn build_approval() -> Input {
    Input::Approved(ChargeId("ch_1".into()))
}

/// The first attempt's response is lost, and a proxy refuses the second.
fn park_charge_with_unknown_outcome(model: &mut Model<Payment>) -> MessageParked {
    model.given(&created());
    model.time_out(&model.get_attempt());
    model.advance(SignedDuration::from_secs(1));
    let mut outcome = model.fail(&model.get_attempt(), CallError::Permanent("400".into()));
    outcome.dead_letters.remove(0)
}

#[test]
fn a_new_order_is_charged_its_total_under_a_stable_key() {
    let mut model = build_model();
    let expected = Call::Charge {
        order_id: ORDER,
        amount: TOTAL,
        payment_method: "tok_ok".into(),
    };
    assert_eq!(model.given(&created()).calls, [expected]);
    assert_eq!(
        model.get_attempt().idempotency_key,
        format!("{ORDER}.charge")
    );
}

#[test]
fn a_charge_approved_after_cancellation_is_refunded() {
    let mut model = build_model();
    model.given(&created());
    model.given(&cancelled(Reason::TimedOut));
    let outcome = model.answer(&model.get_attempt(), build_approval());
    assert_eq!(
        outcome.calls,
        [Call::Refund {
            charge_id: ChargeId("ch_1".into())
        }]
    );
}

#[test]
fn an_order_cancelled_first_is_never_charged() {
    let mut model = build_model();
    model.given(&cancelled(Reason::TimedOut));
    assert!(model.given(&created()).is_silent());
}

#[test]
fn an_expired_order_is_not_charged_but_logged_and_counted() {
    let mut model = build_model();
    model.now = created().expires_at + MINUTE;
    let outcome = model.given(&created());
    assert!(outcome.is_silent());
    assert_eq!(outcome.counters, [EXPIRED_ORDERS]);
    assert!(outcome.warnings[0].contains(&ORDER.to_string()));
}

#[test]
fn an_erased_customer_is_denied() {
    let mut model = build_model();
    model.given(&erased(2));
    model.given(&created()).then(&[Announcement::of(&denied())]);
}

#[test]
fn an_order_waits_for_a_replica_as_new_as_itself() {
    let mut model = build_model();
    let order = OrderCreated {
        customer_version: 2,
        ..created()
    };
    let outcome = model.deliver(&Announcement::of(&order));
    assert!(outcome.is_silent() && matches!(outcome.halts[..], [Halt::Behind { .. }]));
    model.given(&customer(2));
    model.advance(SignedDuration::from_secs(2));
    assert_eq!(model.get_attempt().call.name(), Call::CHARGE);
}

#[test]
fn a_resubmitted_charge_with_an_unknown_outcome_keeps_its_key() {
    let mut model = build_model();
    let dead_letter = park_charge_with_unknown_outcome(&mut model);
    assert!(!String::from_utf8_lossy(&dead_letter.payload.0).contains("tok_ok"));
    model.resubmit(&dead_letter, None);
    assert_eq!(
        model.get_attempt().idempotency_key,
        format!("{ORDER}.charge")
    );
}

#[test]
fn a_charge_with_an_unknown_outcome_cannot_be_discarded() {
    let mut model = build_model();
    let dead_letter = park_charge_with_unknown_outcome(&mut model);
    assert!(!dead_letter.resolutions.unwrap().discard);
    model.discard(&dead_letter);
    assert_eq!(model.count_failures().parked, 1);
}

#[test]
fn a_recorded_charge_of_a_cancelled_order_is_refunded() {
    let mut model = build_model();
    let dead_letter = park_charge_with_unknown_outcome(&mut model);
    model.given(&cancelled(Reason::TimedOut));
    let outcome = CallOutcome {
        took_effect: true,
        reference: Some("ch_9".into()),
    };
    let calls = model.record_outcome(&dead_letter, outcome).calls;
    assert_eq!(
        calls,
        [Call::Refund {
            charge_id: ChargeId("ch_9".into())
        }]
    );
    assert_eq!(model.count_failures().parked, 0);
}

#[test]
fn a_charge_is_parked_before_the_gateway_forgets_its_key() {
    let mut model = build_model();
    model.given(&created());
    // No attempt is ever answered.
    let outcome = model.advance(SignedDuration::from_hours(24) - MINUTE);
    assert_eq!(outcome.dead_letters.len(), 1);
    assert!(outcome.dead_letters[0].resolutions.unwrap().record_outcome);
    assert!(model.advance(SignedDuration::from_hours(48)).is_silent());
}

#[test]
fn in_any_order_and_with_duplicates_a_cancelled_order_costs_nothing() {
    #[derive(Clone)]
    enum Step {
        Create,
        Cancel,
        AnswerCalls,
    }
    let mut refund_count = 0;
    for_each_delivery_order(
        &[Step::Create, Step::Cancel, Step::AnswerCalls],
        |mut steps| {
            steps.extend([Step::AnswerCalls, Step::AnswerCalls]);
            let mut model = build_model();
            let mut calls = Vec::new();
            for step in steps {
                match step {
                    Step::Create => calls.extend(model.given(&created()).calls),
                    Step::Cancel => calls.extend(model.given(&cancelled(Reason::TimedOut)).calls),
                    Step::AnswerCalls => {
                        for attempt in model.list_attempts() {
                            let result = match attempt.call {
                                Call::Charge { .. } => build_approval(),
                                Call::Refund { .. } => Input::RefundApproved,
                            };
                            calls.extend(model.answer(&attempt, result).calls);
                        }
                    }
                }
            }
            let names: Vec<_> = calls.iter().map(Call::name).collect();
            match (&model.states[&ORDER.to_string()], &names[..]) {
                (Payment::Closed, []) => {}
                (Payment::Refunded, ["charge", "refund"]) => refund_count += 1,
                other => panic!("{other:?}"),
            }
        },
    );
    assert!(refund_count > 100, "{refund_count}");
}
