//! The result does not depend on how inputs are grouped into batches, or on which instance runs them.

use super::fixture::{Operation::*, *};
use crate::{
    Announcement, Message, Metadata, Settings,
    engine::{BatchInput, Committed, Conditions, Decoder, Program, StateCache, run_batch},
    store::{ListQuery, MemoryStore, StoreError, StoreReader},
};
use futures_util::FutureExt;
use jiff::Timestamp;
use std::sync::Arc;

type Rows<T> = Vec<(String, T)>;

struct Instance {
    program: Program,
    decoder: Decoder,
    cache: StateCache,
    store: MemoryStore,
}

impl Instance {
    fn new(store: &MemoryStore) -> Self {
        let program =
            Program::new(build_service::<false>().into_wiring(), &Settings::default()).unwrap();
        let decoder =
            Decoder::new(program.wiring.clone(), store, Timestamp::UNIX_EPOCH).now_or_never();
        Self {
            decoder: decoder.unwrap().unwrap(),
            program,
            cache: StateCache::default(),
            store: store.clone(),
        }
    }

    fn run(&mut self, events: &[Announcement]) -> Result<Committed, StoreError> {
        let now = Timestamp::UNIX_EPOCH;
        let mut inputs: Vec<BatchInput> = Vec::new();
        for event in events {
            self.decoder.decode(
                Message::new(event.clone(), now, Metadata::default()),
                &mut inputs,
            );
        }
        let conditions = Conditions {
            now,
            timer_horizon: now,
            is_caught_up: true,
            call_capacity: vec![usize::MAX],
        };
        run_batch(
            &self.program,
            &conditions,
            &self.store,
            &mut self.cache,
            &inputs,
            false,
        )
        .now_or_never()
        .unwrap()
    }
}

/// Every account and every pool.
fn list_rows(store: &MemoryStore) -> (Rows<Account>, Rows<Pool>) {
    let reader = StoreReader::new(Arc::new(store.clone()));
    let accounts = reader.list_states(ListQuery::default()).now_or_never();
    let pools = reader.list_shared(ListQuery::default()).now_or_never();
    (
        accounts.unwrap().unwrap().items,
        pools.unwrap().unwrap().items,
    )
}

#[test]
fn a_second_input_for_one_key_reads_the_shared_row_that_the_first_selected() {
    let store = MemoryStore::default();
    let events = [
        Announcement::of(&build_owner(1)),
        build_event("a", SelectPool("p".into())),
        build_event("a", AddToPool),
        build_event("a", AddToPool),
    ];
    let committed = Instance::new(&store).run(&events).unwrap();
    assert_eq!(committed.effects.halts, []);
    assert_eq!(list_rows(&store).1, [("p".into(), Pool(2))]);
}

#[test]
fn an_instance_with_a_stale_cache_gets_a_conflict_and_then_sees_the_duplicate() {
    let store = MemoryStore::default();
    let mut frozen = Instance::new(&store);
    // A row with a pending call is cached.
    let setup = [Announcement::of(&build_owner(1)), build_event("a", Send(9))];
    frozen.run(&setup).unwrap();
    let batch = [build_event("a", Append(1)), build_event("b", Append(1))];
    assert_eq!(
        Instance::new(&store)
            .run(&batch[..1])
            .unwrap()
            .changes
            .events
            .len(),
        1
    );

    assert!(matches!(frozen.run(&batch), Err(StoreError::Conflict)));
    assert_eq!(
        list_rows(&store).0.len(),
        1,
        "a conflict must commit nothing"
    );
    let events = frozen.run(&batch).unwrap().changes.events;
    assert_eq!(
        Vec::from_iter(events.iter().map(|event| &*event.key)),
        ["b"]
    );
}

#[test]
fn a_repeated_idempotency_key_returns_the_first_key_and_result() {
    let mut model = build_model();
    model.when_once("request-1", "a", &Append(1)).unwrap();
    model.restart();
    let outcome = model.when_once("request-1", "b", &Append(2)).unwrap();
    assert_eq!((&*outcome.key, outcome.parse_result::<u32>()), ("a", 1));
    assert!(outcome.is_silent());
}

fn generate_event(random: &mut fastrand::Rng) -> Announcement {
    let operation = match random.u32(0..20) {
        0 => Reject(random.u32(..)),
        1 => Delete,
        2..=5 => SelectPool(random.char('p'..='r').into()),
        6..=11 => AddToPool,
        _ => Append(random.u32(0..10)),
    };
    build_event(&random.char('a'..='d').to_string(), operation)
}

#[test]
fn any_split_into_batches_and_instances_gives_the_same_rows_and_events() {
    let mut event_count = 0;
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut events = vec![Announcement::of(&build_owner(1))];
        events.extend((0..30).map(|_| generate_event(&mut random)));
        let mut run_in_batches = |max_size: usize| {
            let store = MemoryStore::default();
            let mut instances = [Instance::new(&store), Instance::new(&store)];
            let mut published = Vec::new();
            for batch in events.chunks(random.usize(1..=max_size)) {
                let instance = &mut instances[random.usize(0..2)];
                let committed = instance
                    .run(batch)
                    .or_else(|_| instance.run(batch))
                    .unwrap();
                let appended = committed
                    .changes
                    .events
                    .into_iter()
                    .filter(|event| event.topic == "value-appended");
                published.extend(appended.map(|event| event.value));
            }
            (list_rows(&store), published)
        };
        let expected = run_in_batches(1);
        assert_eq!(run_in_batches(31), expected, "seed {seed}");
        event_count += expected.1.len();
    }
    assert!(event_count > 1000, "{event_count}");
}
