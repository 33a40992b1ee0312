//! One batch is one transaction: load, decide, and commit everything or nothing.
//!
//! Nothing depends on who owns a partition. A row is written only if it is unchanged since it was read.
//! So a frozen instance that resumes gets a conflict, runs again, and finds its inputs to be duplicates.

use super::{
    decoder::catch_panic,
    effects::Effects,
    input::BatchInput,
    snapshot::{Row, Snapshot},
    state_cache::StateCache,
    unit_of_work::{Conditions, Program, Step, run_unit_of_work},
};
use crate::{
    crash,
    rules::Halt,
    store::{ChangeSet, LoadRequest, Store, StoreError},
};

/// A rule that still needs new rows after this many loads is dead-lettered.
const MAX_LOADS: usize = 128;

pub(crate) struct Committed {
    pub changes: ChangeSet,
    pub effects: Effects,
    pub outbox_id: Option<i64>,
}

/// After a conflict, pass `locks_states`, or a large batch could lose every time.
///
/// # Errors
///
/// [`StoreError::Rejected`] also reports a panic outside a rule, such as in serializing a state.
pub(crate) async fn run_batch(
    program: &Program,
    conditions: &Conditions,
    store: &dyn Store,
    cache: &mut StateCache,
    inputs: &[BatchInput],
    locks_states: bool,
) -> Result<Committed, StoreError> {
    let reject = |halt: Halt| StoreError::Rejected(halt.to_string());
    let mut snapshot = Snapshot::new(inputs);
    let mut request =
        catch_panic(|| plan_first_load(program, inputs, cache, &mut snapshot, locks_states))
            .map_err(reject)?;
    let mut transaction = store.begin().await?;
    let mut load_count = 0;
    let (changes, mut effects) = loop {
        if !request.is_empty() {
            request.locks_states = locks_states;
            let loaded = transaction.load(&request).await?;
            snapshot.add(&program.wiring, request, loaded);
        }
        load_count += 1;
        let may_load = load_count < MAX_LOADS;
        match catch_panic(|| run_unit_of_work(program, conditions, &snapshot, inputs, may_load))
            .map_err(reject)?
        {
            Step::Load(missing) => request = missing,
            Step::Commit(changes, effects) => break (*changes, *effects),
        }
    };
    reach_crash_points(inputs, "recording-answer", "decided");
    let outbox_id = transaction.commit(&changes).await?;
    reach_crash_points(inputs, "recorded-answer", "committed");
    cache.extend(std::mem::take(&mut effects.rows_to_cache));
    Ok(Committed {
        changes,
        effects,
        outbox_id,
    })
}

/// Puts cached and new rows in `snapshot`, and requests the rest of what the inputs are known to need.
fn plan_first_load(
    program: &Program,
    inputs: &[BatchInput],
    cache: &mut StateCache,
    snapshot: &mut Snapshot,
    is_retry: bool,
) -> LoadRequest {
    let mut states = Vec::new();
    let mut replicas = Vec::new();
    let mut idempotency_ids = Vec::new();
    for input in inputs {
        let Some(key) = input.key() else { continue };
        let mut is_new_key = false;
        if let BatchInput::Command(command) = input {
            is_new_key = command.is_new_key && !is_retry;
            idempotency_ids.extend(
                command
                    .idempotency
                    .iter()
                    .flat_map(|key| key.list_ids())
                    .cloned(),
            );
        }
        if is_new_key {
            snapshot.rows.insert(key.clone(), Row::default());
        } else if let Some(row) = cache.take(key) {
            snapshot.rows.insert(key.clone(), row);
        } else if !snapshot.rows.contains_key(key) {
            states.push(key.clone());
        }
        if let Some(rule_input) = input.get_rule_input()
            && let Some(state_type) = program.wiring.find_state_type(key.namespace())
        {
            replicas.extend((state_type.list_replicas)(rule_input));
        }
    }
    LoadRequest {
        states: states.into_iter().collect(),
        replicas: replicas.into_iter().collect(),
        idempotency_ids: idempotency_ids.into_iter().collect(),
        ..LoadRequest::default()
    }
}

fn reach_crash_points(inputs: &[BatchInput], with_call_result: &str, with_other_input: &str) {
    let is_call_result = |input: &BatchInput| matches!(input, BatchInput::CallResult(_));
    if inputs.iter().any(is_call_result) {
        crash::reach_point(with_call_result);
    }
    if !inputs.iter().all(is_call_result) {
        crash::reach_point(with_other_input);
    }
}
