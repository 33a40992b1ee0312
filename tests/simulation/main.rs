//! Runs the real rules of all services on the real engine, with no I/O, under random delivery orders and faults.
//!
//! The audit's own code checks each history, and a failing one is shrunk. `SIMULATION_SEED=7` generates other histories.

mod gateway;
mod services;
mod step;
mod world;

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed, TestError, TestRunner},
};
use std::cell::RefCell;
use step::{Step, generate_step};
use world::World;

/// It is fixed, so that a seed gives the same histories on every machine.
const THREAD_COUNT: u64 = 2;
const HISTORIES_PER_THREAD: u32 = 12_500;
const MAX_STEPS: usize = 200;
const MAX_SHRINK_ITERATIONS: u32 = 100_000;
const MIN_ORDER_COUNT: u64 = 100_000;
/// Guarantee 9 is about database roles, which only the system tests have.
const SIMULATED_GUARANTEE_COUNT: usize = 8;
/// A guarantee that was checked on fewer items was hardly tested.
const MIN_CHECKED_ITEMS: u64 = 1000;

/// The number of items that were checked for each guarantee.
type CheckedCounts = [u64; SIMULATED_GUARANTEE_COUNT];

#[test]
fn the_guarantees_hold_in_any_history() {
    let seed: u64 = std::env::var("SIMULATION_SEED").map_or(1, |seed| seed.parse().unwrap());
    let thread_seeds =
        (0..THREAD_COUNT).map(|index| seed.wrapping_mul(THREAD_COUNT).wrapping_add(index));
    let threads =
        Vec::from_iter(thread_seeds.map(|seed| std::thread::spawn(move || check_histories(seed))));
    let mut totals = CheckedCounts::default();
    for thread in threads {
        for (total, count) in totals.iter_mut().zip(thread.join().unwrap()) {
            *total += count;
        }
    }
    println!("Items checked for guarantees 1 to 8: {totals:?}");
    assert!(totals[0] >= MIN_ORDER_COUNT);
    assert!(totals.iter().all(|count| *count >= MIN_CHECKED_ITEMS));
}

fn check_histories(seed: u64) -> CheckedCounts {
    let mut runner = TestRunner::new(Config {
        cases: HISTORIES_PER_THREAD,
        rng_seed: RngSeed::Fixed(seed),
        max_shrink_iters: MAX_SHRINK_ITERATIONS,
        failure_persistence: None,
        ..Config::default()
    });
    let counts = RefCell::new(CheckedCounts::default());
    let result = runner.run(
        &prop::collection::vec(generate_step(), 0..MAX_STEPS),
        |steps| {
            let mut world = World::simulate(&steps);
            let report = world.audit();
            prop_assert!(report.holds, "\n{report}");
            prop_assert_eq!(
                report.exceptions.len(),
                world.discarded_keys.len(),
                "\n{}",
                report
            );
            for (count, guarantee) in counts.borrow_mut().iter_mut().zip(&report.guarantees) {
                *count += guarantee.checked;
            }
            Ok(())
        },
    );
    if let Err(TestError::Fail(_, steps)) = result {
        panic!("{}", describe_failure(steps));
    }
    result.unwrap();
    counts.into_inner()
}

fn describe_failure(steps: Vec<Step>) -> String {
    // Printed first, because the simulation itself may panic on these steps.
    println!("The failing steps: {steps:?}");
    let steps = remove_unnecessary_steps(steps);
    let mut world = World::simulate(&steps);
    let report = world.audit();
    format!(
        "{steps:?}, and then all remaining work:\n  {}\n{report}",
        world.log.join("\n  ")
    )
}

/// Proptest tries to remove each step only once, although removing a later step may make an earlier one unnecessary.
fn remove_unnecessary_steps(steps: Vec<Step>) -> Vec<Step> {
    for index in 0..steps.len() {
        let mut fewer_steps = steps.clone();
        fewer_steps.remove(index);
        if !World::simulate(&fewer_steps).audit().holds {
            return remove_unnecessary_steps(fewer_steps);
        }
    }
    steps
}
