use crate::{
    order::{Input, Input::*, Placement},
    pricing::{PlaceOrderRequest, RequestedLine},
};
use chassis::{
    Announcement, Halt,
    testing::{Model, for_each_delivery_order},
};
use contracts::{samples::*, *};
use jiff::SignedDuration;

const TIMEOUT: SignedDuration = SignedDuration::from_secs(120);

fn build_place_command(lines: &[(&str, u64)]) -> Input {
    let lines = lines.iter().map(|(id, quantity)| RequestedLine {
        sku: sku(id),
        quantity: Quantity(*quantity),
    });
    let request = PlaceOrderRequest {
        customer_id: customer_id(),
        customer_version: None,
        lines: lines.collect(),
    };
    Place {
        id: ORDER,
        request: request.into(),
        timeout: TIMEOUT,
        trace_id: None,
    }
}

fn build_model() -> Model<Placement> {
    let mut model = Model::new(crate::service());
    model.given(&customer(1));
    model.given(&product());
    model
}

fn place_order_and_apply(inputs: &[Input]) -> Model<Placement> {
    let mut model = build_model();
    model
        .when(ORDER, &build_place_command(&[("emma", 2)]))
        .unwrap();
    for input in inputs {
        model.when(ORDER, input).unwrap();
    }
    model
}

#[test]
fn an_order_is_priced_from_the_replica() {
    let outcome = build_model()
        .when(ORDER, &build_place_command(&[("emma", 2)]))
        .unwrap();
    outcome.then(&[Announcement::of(&created())]);
}

#[test]
fn payment_and_reservation_confirm_and_cancel_the_deadline() {
    let mut model = place_order_and_apply(&[Reserved]);
    let applied = PaymentApplied {
        order_id: ORDER,
        amount: TOTAL,
    };
    model
        .given(&applied)
        .then(&[Announcement::of(&confirmed())]);
    assert!(model.advance(TIMEOUT * 2).is_silent());
}

#[test]
fn the_deadline_cancels_an_order_that_is_only_paid() {
    let mut model = place_order_and_apply(&[Paid]);
    let second = SignedDuration::from_secs(1);
    assert!(model.advance(TIMEOUT - second).is_silent());
    model.restart();
    model
        .advance(second)
        .then(&[Announcement::of(&cancelled(Reason::TimedOut))]);
}

#[test]
fn a_confirmed_order_cannot_be_cancelled() {
    let result = place_order_and_apply(&[Paid, Reserved]).when(ORDER, &Cancel);
    assert!(matches!(result, Err(Halt::Conflict(_))));
}

#[test]
fn only_a_failed_shipment_cancels_a_confirmed_order() {
    let mut model = place_order_and_apply(&[Paid, Reserved]);
    assert!(
        model
            .when(ORDER, &Failed(Reason::TimedOut))
            .unwrap()
            .is_silent()
    );
    let outcome = model.given(&ShipmentFailed { order_id: ORDER });
    outcome.then(&[Announcement::of(&cancelled(Reason::Undeliverable))]);
}

#[test]
fn mixed_currencies_and_an_excessive_total_are_rejected() {
    let mut model = build_model();
    let price = Money {
        amount: Money::MAX,
        currency: Currency::USD,
    };
    model.given(&ProductListed {
        sku: sku("rare"),
        price,
        ..product()
    });
    let cases = [
        ([("emma", 1), ("rare", 1)], "lines[1].sku"),
        ([("rare", Quantity::MAX), ("rare", 1)], "lines[0].quantity"),
    ];
    for (lines, expected_field) in cases {
        let halt = model.when(ORDER, &build_place_command(&lines)).unwrap_err();
        assert!(
            matches!(&halt, Halt::Invalid { field, .. } if field == expected_field),
            "{halt:?}"
        );
    }
}

#[test]
fn in_any_order_and_with_duplicates_the_first_decisive_input_settles_the_order() {
    let scenarios = [
        vec![Paid, Reserved],
        vec![Paid, Failed(Reason::OutOfStock)],
        vec![Paid, Reserved, Cancel, Failed(Reason::TimedOut)],
    ];
    for inputs in scenarios {
        for_each_delivery_order(&inputs, |delivered| {
            let mut before_failure = delivered
                .iter()
                .take_while(|input| matches!(input, Paid | Reserved));
            let is_confirmed = before_failure.clone().any(|input| matches!(input, Paid))
                && before_failure.any(|input| matches!(input, Reserved));
            let mut model = place_order_and_apply(&[]);
            let mut topics = Vec::new();
            for input in &delivered {
                match model.when(ORDER, input) {
                    Ok(outcome) => topics.extend(outcome.topics()),
                    Err(Halt::Conflict(_)) if is_confirmed && matches!(input, Cancel) => {}
                    Err(halt) => panic!("{input:?} halted: {halt:?}"),
                }
            }
            let expected = if is_confirmed {
                "order-confirmed"
            } else {
                "order-cancelled"
            };
            assert_eq!(topics, [expected]);
        });
    }
}
