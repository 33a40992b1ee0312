use crate::customer::Input::{self, Erase, IfVersion, Save};
use chassis::{
    Announcement, Halt,
    testing::{Model, shuffle_with_duplicates},
};
use contracts::{CustomerUpdated, samples::*};

fn build_save(version: u64) -> Input {
    Save(customer_id(), customer(version).details.unwrap())
}

#[test]
fn an_erasure_is_a_version_without_personal_data() {
    let mut customers = Model::new(crate::service());
    customers.when("sample", &build_save(1)).unwrap();
    let outcome = customers.when("sample", &Erase(customer_id())).unwrap();
    assert_eq!(outcome.events, [Announcement::of(&erased(2))]);
}

#[test]
fn a_conditional_change_needs_the_current_version() {
    let mut customers = Model::new(crate::service());
    customers.when("sample", &build_save(1)).unwrap();
    customers
        .when("sample", &IfVersion(1, Box::new(build_save(2))))
        .unwrap();
    let stale = customers.when("sample", &IfVersion(1, Box::new(build_save(3))));
    assert!(matches!(stale, Err(Halt::PreconditionFailed(_))));
}

#[test]
fn each_version_is_a_change_in_any_order_and_with_duplicates() {
    let inputs = [build_save(1), build_save(2), Erase(customer_id())];
    for seed in 0..200 {
        let mut customers = Model::new(crate::service());
        let mut updates: Vec<CustomerUpdated> = Vec::new();
        for input in shuffle_with_duplicates(&inputs, seed) {
            match customers.when("sample", &input) {
                Ok(outcome) => updates.extend(outcome.parse_events()),
                Err(halt) => assert!(
                    updates.is_empty() && matches!(halt, Halt::NotFound(_)),
                    "{halt}"
                ),
            }
        }
        assert!(updates.len() >= 2, "seed {seed}");
        for [previous, next] in updates.array_windows() {
            assert_eq!(next.version, previous.version + 1, "seed {seed}");
            assert_ne!(next.details, previous.details, "seed {seed}");
        }
    }
}
