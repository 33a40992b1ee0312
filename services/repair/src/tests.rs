use crate::{
    case::{Case, Status},
    indexes::{Group, HistoryEntry},
    mend::mend_payload,
    rules::{DeadLetter, Input, Resolution},
};
use chassis::{
    Halt, SharedRow, json,
    store::ListQuery,
    testing::{Model, shuffle_with_duplicates},
};
use contracts::{samples::*, *};
use futures_util::FutureExt;
use jiff::SignedDuration;
use uuid::Uuid;

const OUTCOME: CallOutcome = CallOutcome {
    took_effect: false,
    reference: None,
};

/// A parked order-created, as release 0.1 published it, in which `original` is replaced by `replacement`.
fn build_parked(original: &str, replacement: &str) -> MessageParked {
    let payload = json::to_string(&created()).replace(original, replacement);
    MessageParked {
        id: ORDER.0,
        attempt: 1,
        service: "payment".into(),
        topic: OrderCreated::TOPIC.into(),
        key: ORDER.to_string(),
        cause: json::parse::<OrderCreated>(payload.as_bytes())
            .err()
            .unwrap_or_default(),
        payload: Payload(payload.into()),
        resolutions: None,
    }
}

fn build_with_quantity(quantity: &str) -> MessageParked {
    build_parked(r#""quantity":2"#, &format!(r#""quantity":{quantity}"#))
}

fn build_input(resolution: Resolution) -> Input {
    Input::Resolve {
        resolution,
        expected_version: None,
    }
}

fn list_resolutions() -> [Resolution; 4] {
    let edit = Resolution::Edit(build_with_quantity("2").payload);
    [
        Resolution::Retry,
        edit,
        Resolution::Discard,
        Resolution::RecordOutcome(OUTCOME),
    ]
}

fn list_rows<T: SharedRow>(repair: &Model<DeadLetter>) -> Vec<T> {
    let page = repair
        .store()
        .list_shared(ListQuery::default())
        .now_or_never();
    page.unwrap()
        .unwrap()
        .items
        .into_iter()
        .map(|(_, row)| row)
        .collect()
}

#[test]
fn an_unambiguous_count_is_corrected() {
    for quantity in [r#""2""#, r#""2 COPIES""#, r#"" 2copies ""#] {
        let (payload, changes) = mend_payload(&build_with_quantity(quantity)).expect(quantity);
        assert_eq!(json::parse(&payload.0), Ok(created()));
        assert_eq!(changes, [format!("lines[0].quantity: {quantity} became 2")]);
    }
}

#[test]
fn a_whole_number_with_a_fraction_of_zero_needs_no_correction() {
    let parked = build_with_quantity("2.0");
    assert_eq!(json::parse(&parked.payload.0), Ok(created()));
}

#[test]
fn nothing_else_is_corrected() {
    for text in ["two", "2 boxes", "1.000", "1,000", "2 or 3", "0", "-2"] {
        assert_eq!(
            mend_payload(&build_with_quantity(&format!("{text:?}"))),
            None,
            "{text}"
        );
    }
    for quantity in [
        "2.5",
        "null",
        r#""2","unit_price":{"amount":1,"currency":"EUR"}"#,
    ] {
        assert_eq!(
            mend_payload(&build_with_quantity(quantity)),
            None,
            "{quantity}"
        );
    }
    assert_eq!(mend_payload(&build_parked("3998", r#""3998""#)), None);
}

#[test]
fn a_corrected_message_that_is_parked_again_is_not_corrected_again() {
    let mut repair = Model::new(crate::service());
    let parked = build_with_quantity(r#""2""#);
    assert_eq!(repair.given(&parked).topics(), ["message-repaired"]);
    assert!(
        repair
            .given(&MessageParked {
                attempt: 2,
                ..parked
            })
            .is_silent()
    );
}

#[test]
fn only_the_resolutions_that_a_service_accepts_are_published() {
    let parked = build_with_quantity("null");
    let unknown_outcome = Resolutions {
        retry: true,
        record_outcome: true,
        ..Resolutions::default()
    };
    for (parked, expected) in [
        (parked.clone(), [true, true, true, false]),
        (
            MessageParked {
                topic: REFUSED_CALL.into(),
                ..parked.clone()
            },
            [true, false, true, false],
        ),
        (
            MessageParked {
                service: "insights".into(),
                ..parked.clone()
            },
            [false, false, true, false],
        ),
        (
            MessageParked {
                resolutions: Some(unknown_outcome),
                ..parked
            },
            [true, false, false, true],
        ),
    ] {
        let accepted = list_resolutions().map(|resolution| {
            let mut repair = Model::new(crate::service());
            repair.given(&parked);
            repair.when(ORDER, &build_input(resolution)).is_ok()
        });
        assert_eq!(accepted, expected, "{parked:?}");
    }
}

#[test]
fn an_attempt_gets_one_resolution_in_any_order_and_with_duplicates() {
    let parked = build_with_quantity("null");
    let mut inputs = Vec::from(list_resolutions().map(build_input));
    inputs.extend([Input::Parked(parked.clone()), Input::Index]);
    for seed in 0..200 {
        let mut repair = Model::new(crate::service());
        repair.given(&parked);
        let mut event_count = 0;
        for input in shuffle_with_duplicates(&inputs, seed) {
            match repair.when(ORDER, &input) {
                Ok(outcome) => event_count += outcome.events.len(),
                Err(halt) => assert!(matches!(halt, Halt::Conflict(_)), "{halt}"),
            }
        }
        assert_eq!(event_count, 1, "seed {seed}");
        assert!(list_rows::<Group>(&repair).is_empty(), "seed {seed}");
        assert_eq!(list_rows::<HistoryEntry>(&repair).len(), 1, "seed {seed}");
    }
}

#[test]
fn a_resolution_for_an_earlier_attempt_is_rejected() {
    let mut repair = Model::new(crate::service());
    let parked = build_with_quantity("null");
    let retry = |version| Input::Resolve {
        resolution: Resolution::Retry,
        expected_version: Some(version),
    };
    repair.given(&parked);
    repair.when(ORDER, &retry(1)).unwrap();
    repair.given(&MessageParked {
        attempt: 2,
        ..parked
    });
    assert!(matches!(
        repair.when(ORDER, &retry(1)),
        Err(Halt::PreconditionFailed(_))
    ));
    assert_eq!(
        repair.when(ORDER, &retry(3)).unwrap().topics(),
        ["message-repaired"]
    );
}

#[test]
fn groups_count_waiting_messages_and_the_history_follows_resolution_time() {
    let mut repair = Model::new(crate::service());
    let two = MessageParked {
        id: Uuid::from_u128(2),
        ..build_with_quantity(r#""two""#)
    };
    let three = MessageParked {
        id: Uuid::from_u128(3),
        ..build_with_quantity(r#""three""#)
    };
    let list_counts = |repair: &Model<_>| {
        Vec::from_iter(list_rows::<Group>(repair).iter().map(|group| group.count))
    };
    let list_history = |repair: &Model<_>| {
        Vec::from_iter(
            list_rows::<HistoryEntry>(repair)
                .iter()
                .map(|entry| entry.0),
        )
    };
    for parked in [&two, &three, &two] {
        repair.given(parked);
    }
    assert_eq!(list_counts(&repair), [2]);

    for parked in [&three, &two] {
        repair
            .when(parked.id, &build_input(Resolution::Retry))
            .unwrap();
        repair.advance(SignedDuration::from_secs(1));
    }
    assert!(list_counts(&repair).is_empty());
    assert_eq!(list_history(&repair), [three.id, two.id]);

    repair.given(&MessageParked {
        attempt: 2,
        ..three
    });
    assert_eq!(list_counts(&repair), [1]);
    assert_eq!(list_history(&repair), [two.id]);
}

#[test]
fn a_call_from_release_0_1_loses_its_payload() {
    let payload = Payload(r#"{"payment_method":"tok_secret"}"#.into());
    let parked = MessageParked {
        topic: REFUSED_CALL.into(),
        payload: payload.clone(),
        ..build_with_quantity("2")
    };
    let stored = serde_json::json!({ "parked": parked, "status": Status::Resubmitted(payload) });
    let mut case: Case = serde_json::from_value(stored).unwrap();
    case.upgrade();
    assert_eq!(case.parked.payload.0, br#"{"call":"charge"}"#);
    assert_eq!(case.status, Status::Resubmitted(Payload::default()));
    assert_eq!(case.group_id, Case::new(parked).group_id);
}
