//! Leases, backoff, idempotency keys and erasure of external calls.

use super::fixture::{Operation::*, *};
use crate::{CallError, CallOutcome, CallPolicy, Halt, testing::Model};
use anyhow::anyhow;
use jiff::SignedDuration;

fn start_call() -> Model<Account> {
    let mut model = build_model();
    assert_eq!(deliver(&mut model, "a", Send(1)).calls.len(), 1);
    model
}

fn build_erasure() -> OwnerUpdated {
    OwnerUpdated {
        secret: None,
        ..build_owner(2)
    }
}

/// Returns how long it took for the next attempt to start.
fn advance_to_next_attempt(model: &mut Model<Account>) -> SignedDuration {
    let start = model.now;
    let mut step = SignedDuration::from_millis(10);
    while model.advance(step).calls.is_empty() {
        step = step.max(model.now.duration_since(start) / 10);
        assert!(step < SignedDuration::from_hours(1), "no attempt started");
    }
    model.now.duration_since(start)
}

#[test]
fn one_key_makes_several_calls_each_under_its_own_idempotency_key() {
    let mut model = start_call();
    deliver(&mut model, "a", Send(2));
    let attempts = model.list_attempts();
    let keys = Vec::from_iter(attempts.iter().map(|attempt| &*attempt.idempotency_key));
    assert_eq!(keys, ["a.transfer-1", "a.transfer-2"]);
    model.answer(&attempts[1], Append(2));
    model.answer(&attempts[0], Append(1));
    assert_eq!(get_log(&model, "a"), [2, 1]);
    assert_eq!(model.count_backlog().calling_keys, 0);
}

#[test]
fn a_second_pending_call_with_the_same_id_is_a_bug() {
    assert!(matches!(
        start_call().when("a", &Send(1)),
        Err(Halt::Bug(_))
    ));
}

#[test]
#[should_panic(expected = "give each call its own Call::id")]
fn the_model_rejects_a_reused_idempotency_key() {
    let mut model = start_call();
    model.answer(&model.get_attempt(), Append(1));
    deliver(&mut model, "a", Send(1));
}

#[test]
fn after_a_crash_the_call_is_repeated_once_its_lease_ends_and_only_one_result_counts() {
    let mut model = start_call();
    let first = model.get_attempt();
    model.restart();
    assert!(advance_to_next_attempt(&mut model).unsigned_abs() >= CallPolicy::DEFAULT.timeout);
    let second = model.get_attempt();
    assert_eq!(
        (&second.idempotency_key, &second.call),
        (&first.idempotency_key, &first.call)
    );
    model.answer(&first, Append(1));
    model.answer(&second, Append(2));
    assert_eq!(get_log(&model, "a"), [1]);
}

#[test]
fn the_backoff_grows_to_minutes() {
    let mut model = start_call();
    let mut delays = Vec::new();
    for _ in 0..16 {
        model.fail(&model.get_attempt(), CallError::Transient(anyhow!("busy")));
        delays.push(advance_to_next_attempt(&mut model).as_secs());
    }
    assert!(
        delays[0] == 0 && (120..=660).contains(&delays[15]),
        "{delays:?}"
    );
}

#[test]
fn retry_after_is_honoured() {
    let mut model = start_call();
    let retry_after = Some((SECOND * 20).unsigned_abs());
    model.fail(&model.get_attempt(), CallError::RateLimited { retry_after });
    assert!(advance_to_next_attempt(&mut model) >= SECOND * 20);
}

#[test]
fn only_a_definite_refusal_changes_the_idempotency_key() {
    let cases = [
        (CallError::Permanent("400".into()), "a.transfer-1", false),
        (
            CallError::Rejected("402".into()),
            "a.transfer-1.retry-1",
            true,
        ),
    ];
    for (error, expected_key, is_discardable) in cases {
        let mut model = start_call();
        model.time_out(&model.get_attempt());
        advance_to_next_attempt(&mut model);
        let dead_letter = model
            .fail(&model.get_attempt(), error)
            .dead_letters
            .remove(0);
        assert_eq!(dead_letter.resolutions.unwrap().discard, is_discardable);
        assert_eq!(
            deliver(&mut model, "a", Append(5)).events.len(),
            1,
            "a parked call blocks nothing"
        );
        model.restart();
        model.resubmit(&dead_letter, None);
        assert_eq!(model.get_attempt().idempotency_key, expected_key);
    }
}

#[test]
fn a_call_past_its_maximum_age_is_not_repeated_until_its_outcome_is_recorded() {
    let mut model = start_call();
    let dead_letter = model
        .advance(SignedDuration::from_hours(24))
        .dead_letters
        .remove(0);
    assert!(!dead_letter.resolutions.unwrap().retry);
    let refused = model.resubmit(&dead_letter, None);
    assert!(refused.calls.is_empty());
    let current = refused.dead_letters.last().unwrap_or(&dead_letter);
    model.record_outcome(
        current,
        CallOutcome {
            took_effect: true,
            reference: None,
        },
    );
    assert_eq!(get_log(&model, "a"), [99]);
    assert_eq!(model.count_failures().parked, 0);
}

#[test]
fn an_erasure_drops_a_discardable_call() {
    let mut model = Model::new(build_service::<true>());
    model.given(&build_owner(1));
    deliver(&mut model, "a", Send(1));
    model.time_out(&model.get_attempt());
    assert!(model.dump_store().contains("s3cret"));
    assert!(model.given(&build_erasure()).is_silent());
    assert!(model.advance(SECOND * 600).is_silent());
    assert!(!model.dump_store().contains("s3cret"));
}

#[test]
fn an_erasure_parks_a_call_that_may_have_moved_money_without_its_data() {
    let mut model = start_call();
    let attempt = model.get_attempt();
    let mut dead_letters = model.given(&build_erasure()).dead_letters;
    dead_letters.extend(model.time_out(&attempt).dead_letters);
    let outcome = model.advance(SECOND * 600);
    assert!(outcome.calls.is_empty());
    dead_letters.extend(outcome.dead_letters);
    assert_eq!(dead_letters.len(), 1);
    let resolutions = dead_letters[0].resolutions.unwrap();
    assert!(resolutions.record_outcome && !resolutions.retry && !resolutions.discard);
    assert!(!model.dump_store().contains("s3cret"));
}
