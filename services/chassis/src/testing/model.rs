//! The steps of a [`Model`]: events, commands and time.

use super::outcome::Outcome;
use crate::{
    config::Settings,
    engine::{
        Attempt, BatchInput, Command, Committed, Conditions, Decoder, IdempotencyKey, Program,
        Reply, StateCache, run_batch,
    },
    key::RowKey,
    rules::{Halt, Rules},
    service::Service,
    store::{MemoryStore, Store},
    wiring::{AnyInput, parse_call},
};
use chassis_core::{Announcement, Event, Message, MessageParked, Metadata, json};
use futures_util::FutureExt;
use jiff::{SignedDuration, Timestamp};
use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

/// A step that needs more batches than this has timers that never stop being due.
const MAX_BATCHES_PER_STEP: usize = 100_000;

/// One service in memory, for given/when/then tests.
///
/// Inputs take the same path as in production: the service's wiring, the unit of work, and a store that
/// holds JSON. So whatever production rejects is rejected here. The model also panics on two faults that
/// production cannot detect: a state that does not read back from its JSON, and a reused idempotency key.
///
/// [`given`](Self::given) delivers an event, [`when`](Self::when) runs a command, and
/// [`advance`](Self::advance) fires timers. Calls stay pending until the test [answers](Self::answer) them.
pub struct Model<R: Rules> {
    /// The virtual clock, which starts in 1970. Setting it fires no timer before the next step.
    pub now: Timestamp,
    /// The state of every key of `R` that has had an input, read back from its stored form.
    pub states: HashMap<String, R>,
    pub(super) program: Program,
    pub(super) store: MemoryStore,
    pub(super) cache: StateCache,
    pub(super) attempts: Vec<Attempt>,
    decoder: Decoder,
    used_idempotency_keys: HashSet<String>,
}

/// The memory store never waits.
pub(super) fn poll_once<T>(future: impl Future<Output = T>) -> T {
    future
        .now_or_never()
        .expect("the memory store is always ready")
}

impl<R: Rules> Model<R> {
    /// Starts `service` with default settings. Its executors are not built, so they need none.
    ///
    /// # Panics
    ///
    /// If its wiring cannot work, or its [configuration](Service::config) has a required setting.
    #[track_caller]
    pub fn new(service: Service<R>) -> Self {
        Self::with_settings(service, &[])
    }

    /// As [`new`](Self::new), with environment variables.
    #[track_caller]
    pub fn with_settings(service: Service<R>, settings: &[(&str, &str)]) -> Self {
        let settings = Settings::from_iter(settings.iter().copied());
        let program = match Program::new(service.into_wiring(), &settings) {
            Ok(program) => program,
            Err(error) => panic!("the service cannot start: {error:#}"),
        };
        let store = MemoryStore::default();
        let now = Timestamp::UNIX_EPOCH;
        let decoder = poll_once(Decoder::new(program.wiring.clone(), &store, now))
            .expect("the memory store cannot fail");
        Self {
            now,
            states: HashMap::new(),
            program,
            store,
            cache: StateCache::default(),
            attempts: Vec::new(),
            decoder,
            used_idempotency_keys: HashSet::new(),
        }
    }

    /// Delivers `event`, which happened now.
    ///
    /// # Panics
    ///
    /// If it is dead-lettered or has to wait. Use [`deliver`](Self::deliver) to test those cases.
    #[track_caller]
    pub fn given(&mut self, event: &impl Event) -> Outcome<R> {
        self.given_at(self.now, event)
    }

    /// As [`given`](Self::given), for an event that happened at `event_time`.
    #[track_caller]
    pub fn given_at(&mut self, event_time: Timestamp, event: &impl Event) -> Outcome<R> {
        let message = Message::new(Announcement::of(event), event_time, Metadata::default());
        expect_no_halt(self.deliver_message(message))
    }

    /// Delivers `event`, which happened now. The outcome says if it is dead-lettered or has to wait.
    #[track_caller]
    pub fn deliver(&mut self, event: &Announcement) -> Outcome<R> {
        self.deliver_message(Message::new(event.clone(), self.now, Metadata::default()))
    }

    /// As [`deliver`](Self::deliver), for any bytes. Delivering a clone again is a duplicate with the same id.
    #[track_caller]
    pub fn deliver_message(&mut self, message: Message) -> Outcome<R> {
        let consumed = self.program.wiring.descriptor.list_consumed_topics();
        let is_consumed = consumed.iter().any(|topic| topic.name == message.topic);
        assert!(
            is_consumed,
            "the service does not subscribe to {}",
            message.topic
        );
        let mut inputs = Vec::new();
        self.decoder.decode(message, &mut inputs);
        self.run_step(inputs).0
    }

    /// Runs `input` on the state of `key`, as an HTTP command would.
    ///
    /// # Errors
    ///
    /// The rule's halt, which the client would get as a problem.
    #[track_caller]
    pub fn when(&mut self, key: impl ToString, input: &R::Input) -> Result<Outcome<R>, Halt>
    where
        R::Input: Clone,
    {
        self.when_state::<R>(key, input)
    }

    /// As [`when`](Self::when), for another of the service's state types.
    #[track_caller]
    pub fn when_state<S: Rules>(
        &mut self,
        key: impl ToString,
        input: &S::Input,
    ) -> Result<Outcome<R>, Halt>
    where
        S::Input: Clone,
    {
        self.run_command(
            RowKey::new(S::NAMESPACE, &key.to_string()),
            Box::new(input.clone()),
            None,
        )
    }

    /// As [`when`](Self::when), for a request with an `Idempotency-Key`. A second one returns the first's key and result.
    #[track_caller]
    pub fn when_once(
        &mut self,
        idempotency_key: &str,
        key: impl ToString,
        input: &R::Input,
    ) -> Result<Outcome<R>, Halt>
    where
        R::Input: Clone,
    {
        let idempotency = IdempotencyKey {
            id: idempotency_key.into(),
            quoted_id: None,
            request_hash: String::new(),
        };
        self.run_command(
            RowKey::new(R::NAMESPACE, &key.to_string()),
            Box::new(input.clone()),
            Some(idempotency),
        )
    }

    #[track_caller]
    fn run_command(
        &mut self,
        key: RowKey,
        input: AnyInput,
        idempotency: Option<IdempotencyKey>,
    ) -> Result<Outcome<R>, Halt> {
        let metadata = Arc::new(Metadata {
            correlation_id: key.id().into(),
            causation_id: key.id().into(),
            ..Metadata::default()
        });
        let command = Command {
            key,
            is_new_key: false,
            input,
            metadata,
            idempotency,
        };
        let (mut outcome, reply) = self.run_step(vec![BatchInput::Command(command)]);
        match reply.expect("a command has a reply") {
            Reply::Applied { result, .. } => outcome.result = result,
            Reply::Duplicate { key, result } => {
                outcome.key = key.id().into();
                outcome.result = result;
            }
            Reply::Halted(halt) => return Err(halt),
        }
        Ok(outcome)
    }

    /// Moves the clock, and stops at each due time on the way: timers fire, blocked messages and failed
    /// calls are retried, and unanswered attempts lose their leases.
    ///
    /// # Panics
    ///
    /// If a rule halts on the way. Use [`try_advance`](Self::try_advance) to test that.
    #[track_caller]
    pub fn advance(&mut self, duration: SignedDuration) -> Outcome<R> {
        expect_no_halt(self.try_advance(duration))
    }

    /// As [`advance`](Self::advance), but the outcome has the halts.
    #[track_caller]
    pub fn try_advance(&mut self, duration: SignedDuration) -> Outcome<R> {
        let end = self.now + duration;
        let mut outcome = Outcome::new("");
        self.run_due_work(&mut outcome);
        while let Some(due_at) = self.find_next_due_time().filter(|due_at| *due_at <= end) {
            self.now = due_at;
            self.run_due_work(&mut outcome);
        }
        self.now = end;
        poll_once(self.store.run_maintenance(end)).expect("the memory store cannot fail");
        outcome
    }

    fn find_next_due_time(&self) -> Option<Timestamp> {
        let tables = self.store.lock_tables();
        let schedules = tables.states.values().map(|write| write.schedule);
        let due_times = schedules
            .flat_map(|schedule| [schedule.next_run_at, schedule.next_call_at])
            .flatten();
        due_times.filter(|due_at| *due_at > self.now).min()
    }

    /// Runs `inputs` as one batch, and then whatever is due.
    #[track_caller]
    pub(crate) fn run_step(&mut self, inputs: Vec<BatchInput>) -> (Outcome<R>, Option<Reply>) {
        let first_key = inputs.iter().find_map(BatchInput::key);
        let mut outcome = Outcome::new(first_key.map_or("", RowKey::id));
        let reply = self.commit_batch(&inputs, &mut outcome).pop();
        self.run_due_work(&mut outcome);
        (outcome, reply)
    }

    #[track_caller]
    fn run_due_work(&mut self, outcome: &mut Outcome<R>) {
        for _ in 0..MAX_BATCHES_PER_STEP {
            let mut keys =
                poll_once(self.store.find_due_keys(self.now, usize::MAX)).unwrap_or_default();
            for executor in &self.program.wiring.executors {
                keys.extend(
                    poll_once(
                        self.store
                            .find_due_calls(executor.namespace, self.now, usize::MAX),
                    )
                    .unwrap_or_default(),
                );
                keys.extend(
                    poll_once(self.store.find_calls_to_erase(usize::MAX)).unwrap_or_default(),
                );
            }
            if keys.is_empty() {
                return;
            }
            let inputs: Vec<_> = keys.into_iter().map(BatchInput::Due).collect();
            self.commit_batch(&inputs, outcome);
        }
        panic!(
            "work is still due at {} after {MAX_BATCHES_PER_STEP} batches",
            self.now
        );
    }

    #[track_caller]
    fn commit_batch(&mut self, inputs: &[BatchInput], outcome: &mut Outcome<R>) -> Vec<Reply> {
        let conditions = Conditions {
            now: self.now,
            timer_horizon: self.now,
            is_caught_up: true,
            call_capacity: vec![usize::MAX; self.program.wiring.executors.len()],
        };
        let committed = poll_once(run_batch(
            &self.program,
            &conditions,
            &self.store,
            &mut self.cache,
            inputs,
            false,
        ));
        let Committed {
            changes, effects, ..
        } = match committed {
            Ok(committed) => committed,
            Err(error) => panic!("the batch cannot be committed: {error}"),
        };
        let written = changes
            .inserted_states
            .iter()
            .chain(&changes.updated_states)
            .map(|write| &write.row.key);
        for key in inputs.iter().filter_map(BatchInput::key).chain(written) {
            self.read_back_state(key);
        }
        for message in changes.events {
            self.record_event(message, false, outcome);
        }
        for event in changes.compacted_events.into_values() {
            self.record_event(event.message, event.is_erasure, outcome);
        }
        for attempt in effects.attempts {
            self.record_attempt(attempt, outcome);
        }
        outcome.halts.extend(effects.halts);
        outcome.counters.extend(effects.counters);
        outcome
            .warnings
            .extend(effects.notices.into_iter().map(|notice| notice.text));
        effects.replies
    }

    /// Checks that a stored state reads back the same, and updates [`states`](Self::states).
    #[track_caller]
    fn read_back_state(&mut self, key: &RowKey) {
        let tables = self.store.lock_tables();
        let row = tables.states.get(key).map(|write| &write.row);
        let stored = row.and_then(|row| row.state.as_deref());
        let state_type = self.program.wiring.find_state_type(key.namespace());
        let (Some(state_type), None) = (state_type, row.and_then(|row| row.last_error.as_ref()))
        else {
            return;
        };
        let mut state = state_type.default_state.clone();
        if let Some(stored) = stored {
            let parsed = (state_type.parse_state)(key.as_str(), stored);
            state = parsed
                .unwrap_or_else(|halt| panic!("the state {stored} does not read back: {halt}"));
            assert_same_json(stored, &state.to_json());
        }
        if key.namespace() == R::NAMESPACE {
            self.states
                .insert(key.id().into(), crate::wiring::downcast_state(&*state));
        }
    }

    fn record_event(&self, message: Message, is_erasure: bool, outcome: &mut Outcome<R>) {
        let Some(topic) = self.program.wiring.find_announced_topic(&message.topic) else {
            let parked: MessageParked =
                json::parse(&message.value).expect("only a dead letter is undeclared");
            return outcome.dead_letters.push(parked);
        };
        outcome.events.push(Announcement {
            topic: topic.name,
            key: message.key,
            json: String::from_utf8(message.value).expect("an event is JSON"),
            is_erasure,
        });
    }

    #[track_caller]
    fn record_attempt(&mut self, attempt: Attempt, outcome: &mut Outcome<R>) {
        let is_new_key = self
            .used_idempotency_keys
            .insert(attempt.idempotency_key.clone());
        assert!(
            is_new_key || attempt.number > 1,
            "a second call has the idempotency key {}, so its provider would not execute it: give each call its own Call::id",
            attempt.idempotency_key
        );
        if attempt.key.namespace() == R::NAMESPACE {
            outcome.calls.push(
                parse_call(&attempt.name, &attempt.body)
                    .expect("the engine checked that it reads back"),
            );
        }
        self.attempts
            .retain(|earlier| earlier.key != attempt.key || earlier.call_id != attempt.call_id);
        self.attempts.push(attempt);
    }
}

#[track_caller]
pub(super) fn expect_no_halt<R: Rules>(outcome: Outcome<R>) -> Outcome<R> {
    assert!(
        outcome.halts.is_empty(),
        "a rule halted: {:?}",
        outcome.halts
    );
    outcome
}

/// A hash map or a hash set may have another order after reading, so only the sorted bytes are compared.
#[track_caller]
fn assert_same_json(stored: &str, read_back: &str) {
    let sort_bytes = |text: &str| {
        let mut bytes = text.as_bytes().to_vec();
        bytes.sort_unstable();
        bytes
    };
    let is_same = stored == read_back || sort_bytes(stored) == sort_bytes(read_back);
    assert!(
        is_same,
        "the state {stored} reads back as {read_back}: check its serde attributes"
    );
}
