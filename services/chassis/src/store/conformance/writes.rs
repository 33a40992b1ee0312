//! Commits are atomic and conditional, and what they write reads back unchanged.

use super::builders::*;
use crate::{
    key::RowKey,
    rules::ReplicaRow,
    store::{
        BLOCKED_MESSAGES_PER_KEY, BlockedMessage, DeadLetterRef, FailureCounts, IdempotencyRecord,
        SharedChange, Store,
    },
};
use chassis_core::{Message, Metadata};

pub async fn check_state_versions(store: &dyn Store) {
    let build = |version| build_state("versions", "a", version);
    let key = build(1).row.key;
    expect_conflict(store, |changes| changes.updated_states.push(build(2))).await;
    commit(store, |changes| changes.inserted_states.push(build(1))).await;
    expect_conflict(store, |changes| changes.inserted_states.push(build(1))).await;
    commit(store, |changes| changes.updated_states.push(build(2))).await;
    expect_conflict(store, |changes| changes.updated_states.push(build(2))).await;
    let loaded = load(store, |request| {
        request
            .states
            .extend([key.clone(), RowKey::new("", "absent")])
    })
    .await;
    assert_eq!(loaded.states, [build(2).row]);
    expect_conflict(store, |changes| {
        changes.deleted_states.push((key.clone(), 1))
    })
    .await;
    commit(store, |changes| {
        changes.deleted_states.push((key.clone(), 2))
    })
    .await;
    assert_eq!(get_state(store, &key).await, None);
}

pub async fn check_atomicity(store: &dyn Store) {
    let inserted = build_state("atomic", "a", 1);
    let key = inserted.row.key.clone();
    expect_conflict(store, |changes| {
        changes.inserted_states.push(inserted);
        changes
            .shared
            .insert(key.clone(), build_shared_change(false, Some("1")));
        changes
            .updated_states
            .push(build_state("atomic", "absent", 2));
    })
    .await;
    assert_eq!(get_state(store, &key).await, None);
    assert_eq!(store.get_shared(&key).await.expect("a query"), None);
}

fn build_shared_change(is_stored: bool, value: Option<&str>) -> SharedChange {
    SharedChange {
        is_stored,
        value: value.map(String::from),
    }
}

pub async fn check_shared_rows(store: &dyn Store) {
    let key = RowKey::new("pool", "a");
    let build = |is_stored, value| [(key.clone(), build_shared_change(is_stored, value))];
    commit(store, |changes| {
        changes.shared.extend(build(false, Some("1")))
    })
    .await;
    expect_conflict(store, |changes| {
        changes.shared.extend(build(false, Some("2")))
    })
    .await;
    commit(store, |changes| {
        changes.shared.extend(build(true, Some("3")))
    })
    .await;
    let loaded = load(store, |request| request.shared.extend([key.clone()])).await;
    assert_eq!(loaded.shared, [(key.clone(), "3".into())]);
    commit(store, |changes| changes.shared.extend(build(true, None))).await;
    assert_eq!(store.get_shared(&key).await.expect("a query"), None);
}

pub async fn check_replica_versions(store: &dyn Store) {
    let build = |version: u64| {
        let row = ReplicaRow {
            version,
            value: version.to_string(),
            is_erased: version == 3,
        };
        ("owner/a".to_owned(), row)
    };
    for (written, expected) in [(2, 2), (1, 2), (3, 3), (2, 3)] {
        commit(store, |changes| changes.replicas.extend([build(written)])).await;
        let loaded = load(store, |request| request.replicas.extend([build(0).0])).await;
        assert_eq!(loaded.replicas, [build(expected)]);
    }
}

pub async fn check_idempotency_records(store: &dyn Store) {
    let id = chassis_core::hash(b"request").to_string();
    let record = IdempotencyRecord {
        id: id.clone(),
        request_hash: chassis_core::hash(b"body").to_string(),
        key: RowKey::new("requests", "a"),
        result: Some("7".into()),
    };
    let build = || [(id.clone(), record.clone())];
    commit(store, |changes| changes.idempotency_records.extend(build())).await;
    expect_conflict(store, |changes| changes.idempotency_records.extend(build())).await;
    for (hour, expected) in [(24, vec![record.clone()]), (26, Vec::new())] {
        store
            .run_maintenance(build_time(hour * 3600))
            .await
            .expect("maintenance");
        let loaded = load(store, |request| {
            request.idempotency_ids.extend([id.clone()])
        })
        .await;
        assert_eq!(loaded.idempotency_records, expected, "after {hour} hours");
    }
}

fn build_blocked_message(position: i64) -> BlockedMessage {
    let is_parked = position == 0;
    let message = Message {
        topic: "deposited".into(),
        key: "a".into(),
        value: vec![0, 255, position as u8],
        id: format!("message-{position}"),
        time: build_time(position),
        metadata: Metadata {
            correlation_id: "request".into(),
            ..Metadata::default()
        },
    };
    BlockedMessage {
        position,
        message,
        dead_letter: is_parked.then(|| DeadLetterRef {
            id: chassis_core::hash(b"parked"),
            attempt: 2,
        }),
        is_parked,
        cause: is_parked.then(|| "invalid".into()),
    }
}

pub async fn check_blocked_messages(store: &dyn Store) {
    let mut state = build_state("blocked", "a", 1);
    state.row.blocked_count = 20;
    let key = state.row.key.clone();
    let messages = (0..20).map(|position| {
        (
            (key.clone(), position),
            Some(build_blocked_message(position)),
        )
    });
    commit(store, |changes| {
        changes.inserted_states.push(state);
        changes.blocked_messages.extend(messages);
    })
    .await;
    let counts = store.count_failures().await.expect("a query");
    assert_eq!(
        counts,
        FailureCounts {
            parked: 1,
            blocked: 19,
            unreadable: 0
        }
    );
    for first in [0, 1] {
        let positions = (first..).take(BLOCKED_MESSAGES_PER_KEY);
        let expected = Vec::from_iter(
            positions.map(|position| (key.clone(), build_blocked_message(position))),
        );
        let loaded = load(store, |request| request.queues.extend([key.clone()])).await;
        assert_eq!(loaded.blocked_messages, expected);
        commit(store, |changes| {
            changes
                .blocked_messages
                .extend([((key.clone(), first), None)])
        })
        .await;
    }
}
