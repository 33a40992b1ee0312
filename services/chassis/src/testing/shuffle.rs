//! What at-least-once delivery over several topics can do to a list of events.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

const ORDER_COUNT: u64 = 300;

/// Every item one to three times, in an order that follows from `seed`.
pub fn shuffle_with_duplicates<T: Clone>(items: &[T], seed: u64) -> Vec<T> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut delivered = Vec::new();
    for item in items {
        delivered.extend(std::iter::repeat_n(item.clone(), random.usize(1..=3)));
    }
    random.shuffle(&mut delivered);
    delivered
}

/// Runs `scenario` on 300 shuffled and duplicated deliveries of `items`, which are the same in every run.
///
/// If the scenario panics, the failing order is printed as indexes into `items`.
///
/// ```
/// chassis::testing::for_each_delivery_order(&[1, 2], |delivered| {
///     assert!(delivered.contains(&1) && delivered.contains(&2));
/// });
/// ```
pub fn for_each_delivery_order<T: Clone>(items: &[T], mut scenario: impl FnMut(Vec<T>)) {
    let indexes: Vec<usize> = (0..items.len()).collect();
    for seed in 0..ORDER_COUNT {
        let order = shuffle_with_duplicates(&indexes, seed);
        let delivered = order.iter().map(|index| items[*index].clone()).collect();
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| scenario(delivered))) {
            eprintln!("the scenario failed for the delivery order {order:?}");
            resume_unwind(panic);
        }
    }
}
