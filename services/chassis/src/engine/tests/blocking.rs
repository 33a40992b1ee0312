//! A message that cannot be applied blocks its own key alone, and its key's messages keep their order.

use super::fixture::{Operation::*, *};
use crate::{
    Announcement, Halt, Message, Metadata, Service, StartPosition, Subscription,
    store::FailureCounts,
    testing::{Model, for_each_delivery_order},
};
use jiff::Timestamp;

#[test]
fn a_dead_letter_blocks_only_its_key_and_an_edit_releases_the_rest_in_order() {
    let mut model = build_model();
    let dead_letter = deliver(&mut model, "a", Reject(1)).dead_letters.remove(0);
    // More than one batch loads.
    for value in 2..=40 {
        assert!(deliver(&mut model, "a", Append(value)).is_silent());
    }
    deliver(&mut model, "b", Append(7));
    assert_eq!(
        (get_log(&model, "a"), get_log(&model, "b")),
        (vec![], vec![7])
    );
    assert_eq!(
        model.count_failures(),
        FailureCounts {
            parked: 1,
            blocked: 39,
            unreadable: 0
        }
    );

    model.restart();
    model.resubmit(
        &dead_letter,
        Some(build_event("a", Append(1)).json.as_bytes()),
    );
    assert_eq!(get_log(&model, "a"), Vec::from_iter(1..=40));
    assert_eq!(model.count_failures(), FailureCounts::default());
}

#[test]
fn a_failed_retry_is_the_next_attempt_and_an_old_resolution_is_ignored() {
    let mut model = build_model();
    let first = deliver(&mut model, "a", Reject(1)).dead_letters.remove(0);
    deliver(&mut model, "a", Append(2));
    let second = model.resubmit(&first, None).dead_letters.remove(0);
    assert_eq!((second.id, second.attempt), (first.id, 2));
    assert!(model.discard(&first).is_silent());
    assert!(get_log(&model, "a").is_empty());
    model.discard(&second);
    assert_eq!(get_log(&model, "a"), [2]);
}

#[test]
fn a_duplicate_of_a_resolved_message_is_not_parked_again() {
    let mut model = build_model();
    let message = Message::new(build_event("a", Reject(1)), model.now, Metadata::default());
    let dead_letter = model
        .deliver_message(message.clone())
        .dead_letters
        .remove(0);
    assert!(model.deliver_message(message.clone()).is_silent());
    assert!(model.discard(&dead_letter).is_silent());
    assert!(model.deliver_message(message).is_silent());
    assert_eq!(model.count_failures(), FailureCounts::default());
}

#[test]
fn a_panic_and_a_malformed_record_are_dead_letters() {
    let mut model = build_model();
    let outcome = deliver(&mut model, "a", Panic);
    assert!(matches!(outcome.halts[..], [Halt::Bug(_)]) && outcome.dead_letters.len() == 1);
    let malformed = Announcement {
        json: "{".into(),
        ..build_event("b", Append(1))
    };
    assert_eq!(model.deliver(&malformed).dead_letters[0].key, "b");
}

#[test]
fn a_malformed_record_with_personal_data_is_not_copied_to_its_dead_letter() {
    let mut model = build_model();
    let json = r#"{"owner":"owner-1","version":"s3cret"}"#.into();
    let malformed = Announcement {
        json,
        ..Announcement::of(&build_owner(2))
    };
    let dead_letter = model.deliver(&malformed).dead_letters.remove(0);
    assert!(
        dead_letter.payload.0.is_empty() && !dead_letter.cause.contains("s3cret"),
        "{dead_letter:?}"
    );
}

#[test]
fn a_message_waits_for_its_replica_and_is_dead_lettered_after_the_timeout() {
    let mut model = build_model();
    deliver(&mut model, "a", AppendAtVersion(1, 2));
    deliver(&mut model, "a", Append(2));
    deliver(&mut model, "b", AppendAtVersion(1, 3));
    assert!(model.try_advance(SECOND * 10).is_silent());
    model.deliver(&Announcement::of(&build_owner(2)));
    model.try_advance(SECOND * 5);
    assert_eq!(get_log(&model, "a"), [1, 2]);
    let dead_letters = model.try_advance(SECOND * 30).dead_letters;
    assert_eq!(
        Vec::from_iter(dead_letters.iter().map(|parked| &*parked.key)),
        ["b"]
    );
}

#[test]
fn an_unreadable_state_blocks_only_its_key_and_resumes_when_it_is_readable() {
    let mut model = build_model();
    deliver(&mut model, "a", Append(1));
    let readable = model.replace_stored_state("a", r#"{"log":"from a newer release"}"#);
    let outcome = deliver(&mut model, "a", Append(2));
    assert!(
        outcome.is_silent() && outcome.warnings[0].contains("cannot be read"),
        "{outcome:?}"
    );
    deliver(&mut model, "a", Append(3));
    assert_eq!(deliver(&mut model, "b", Append(1)).events.len(), 1);
    assert_eq!(model.count_failures().unreadable, 1);

    model.replace_stored_state("a", &readable);
    model.try_advance(SECOND * 60);
    assert_eq!(get_log(&model, "a"), [1, 2, 3]);
    assert_eq!(model.count_failures(), FailureCounts::default());
}

#[test]
fn a_service_may_react_to_a_topic_that_it_replicates() {
    let service =
        build_service::<false>().reacts_to(|owner: OwnerUpdated| AppendAtVersion(5, owner.version));
    let mut model = Model::new(service);
    model.given(&build_owner(3));
    assert_eq!(get_log(&model, OWNER), [5]);
}

#[test]
fn a_subscription_chooses_its_key_and_its_start() {
    let subscription = Subscription::<_, Account>::new(|event: OperationRequested| event.operation)
        .keyed_by(|_| "total".into())
        .starting(StartPosition::At(Timestamp::constant(10, 0)));
    let mut model = Model::new(
        Service::<Account>::new("totals", 1)
            .subscribes(subscription)
            .announces::<ValueAppended>(),
    );
    for (account, second) in [("a", 9), ("a", 10), ("b", 11)] {
        let event = OperationRequested {
            account: account.into(),
            operation: Append(second),
        };
        model.given_at(Timestamp::constant(second.into(), 0), &event);
    }
    assert_eq!(get_log(&model, "total"), [10, 11]);
}

#[test]
fn in_any_order_values_are_applied_in_the_order_of_their_first_delivery() {
    let operations = [
        Append(1),
        Reject(2),
        Append(3),
        AppendAtVersion(4, 2),
        Reject(5),
        Append(6),
    ];
    for_each_delivery_order(&operations, |delivered| {
        let mut model = build_model();
        let mut expected = Vec::new();
        let mut dead_letters = Vec::new();
        for operation in delivered {
            if let Append(value) | AppendAtVersion(value, _) = operation
                && !expected.contains(&value)
            {
                expected.push(value);
            }
            dead_letters.extend(deliver(&mut model, "a", operation).dead_letters);
        }
        dead_letters.extend(
            model
                .deliver(&Announcement::of(&build_owner(2)))
                .dead_letters,
        );
        dead_letters.extend(model.try_advance(SECOND * 5).dead_letters);
        while let Some(dead_letter) = dead_letters.pop() {
            dead_letters.extend(model.discard(&dead_letter).dead_letters);
        }
        assert_eq!(get_log(&model, "a"), expected);
        assert_eq!(model.count_failures(), FailureCounts::default());
    });
}
