//! A timer fires once for each pair of name and time.

use super::fixture::{Operation::*, *};
use crate::FAILED_TIMER;

fn build_timer(index: usize, second: i64, operation: Operation) -> Operation {
    SetTimer(index, second, Box::new(operation))
}

#[test]
fn a_timers_input_can_read_replicas_and_shared_rows() {
    let mut model = build_model();
    deliver(&mut model, "a", SelectPool("p".into()));
    deliver(&mut model, "a", build_timer(0, 5, AddToPool));
    model.restart();
    model.advance(SECOND * 5);
    assert_eq!(model.get_shared("p"), Some(Pool(1)));
}

#[test]
fn a_timer_that_its_state_still_lists_fires_once_even_after_a_restart() {
    let mut model = build_model();
    deliver(&mut model, "a", SelectPool("p".into()));
    deliver(&mut model, "a", build_timer(0, 5, AddToPool));
    model.advance(SECOND * 10);
    model.restart();
    deliver(&mut model, "a", Append(1));
    model.advance(SECOND * 10);
    assert_eq!(model.get_shared("p"), Some(Pool(1)));
    deliver(&mut model, "a", build_timer(0, 25, AddToPool));
    model.advance(SECOND * 10);
    assert_eq!(model.get_shared("p"), Some(Pool(2)));
}

#[test]
fn timers_fire_at_their_times_and_are_not_backlog_before() {
    let mut model = build_model();
    deliver(&mut model, "a", build_timer(0, 2_000_000, Append(2)));
    deliver(&mut model, "a", build_timer(1, 1_000_000, Append(1)));
    assert_eq!(model.count_backlog().count_busy_keys(), 0);
    assert!(model.advance(SECOND * 999_999).is_silent());
    assert_eq!(model.advance(SECOND).events.len(), 1);
    model.advance(SECOND * 1_000_000);
    assert_eq!(get_log(&model, "a"), [1, 2]);
}

#[test]
fn omitting_a_timer_or_deleting_the_state_cancels_it() {
    for cancellation in [ClearTimer(0), Delete] {
        let mut model = build_model();
        deliver(&mut model, "a", build_timer(0, 5, Append(1)));
        deliver(&mut model, "a", cancellation);
        assert!(model.advance(SECOND * 10).is_silent());
    }
}

#[test]
fn a_timer_whose_rule_halts_is_dead_lettered_once() {
    let mut model = build_model();
    deliver(&mut model, "a", build_timer(0, 5, Reject(1)));
    let dead_letters = model.try_advance(SECOND * 100).dead_letters;
    assert_eq!(
        Vec::from_iter(dead_letters.iter().map(|parked| &*parked.topic)),
        [FAILED_TIMER]
    );
    model.discard(&dead_letters[0]);
    assert!(model.advance(SECOND * 100).is_silent());
    assert_eq!(model.count_failures().parked, 0);
}
