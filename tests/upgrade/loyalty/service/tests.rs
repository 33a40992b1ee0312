use crate::loyalty::State;
use chassis::testing::Model;
use contracts::{samples::sample, *};

fn hears_twice(event: impl Event) {
    let mut model = Model::new(crate::service());
    model.given(&sample::<CustomerUpdated>());
    let (first, state) = (model.given(&event), State::Awarded(39));
    assert_eq!(model.states[&first.key], state);
    assert!(model.given(&event).is_silent());
    assert_eq!(model.states[&first.key], state);
}

#[test]
fn an_event_takes_effect_once() {
    hears_twice(sample::<OrderConfirmed>());
}
