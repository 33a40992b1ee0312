//! The queries that find work and list rows.

use super::builders::*;
use crate::{
    key::RowKey,
    rules::ReplicaRow,
    store::{Order, RowQuery, Schedule, StateWrite, Store, Table},
};
use serde_json::json;

fn list_ids(keys: &[RowKey]) -> Vec<&str> {
    keys.iter().map(RowKey::id).collect()
}

pub async fn check_due_work(store: &dyn Store) {
    let build = |namespace, id, run_second: Option<i64>, call_second: Option<i64>| StateWrite {
        schedule: Schedule {
            is_pending: id == "deadline",
            next_run_at: run_second.map(build_time),
            next_call_at: call_second.map(build_time),
            is_retrying: id == "retry",
            parked_call_count: 0,
        },
        ..build_state(namespace, id, 1)
    };
    let states = vec![
        build("", "due", Some(10), None),
        build("other", "older", Some(5), None),
        build("", "future", Some(1_000_000), None),
        build("", "deadline", Some(100), None),
        build("", "call", None, Some(9)),
        build("", "retry", None, Some(8)),
        build("", "leased", None, Some(15)),
        build("other", "other-call", None, Some(1)),
    ];
    commit(store, |changes| changes.inserted_states = states).await;
    let now = build_time(10);
    for (limit, expected) in [(10, &["older", "due"][..]), (1, &["older"])] {
        assert_eq!(
            list_ids(&store.find_due_keys(now, limit).await.expect("a query")),
            expected
        );
    }
    for (namespace, expected) in [("", &["retry", "call"][..]), ("other", &["other-call"])] {
        assert_eq!(
            list_ids(
                &store
                    .find_due_calls(namespace, now, 10)
                    .await
                    .expect("a query")
            ),
            expected
        );
    }
    let backlog = store.count_backlog(now).await.expect("a query");
    let counts = [
        backlog.pending_keys,
        backlog.due_keys,
        backlog.calling_keys,
        backlog.retrying_keys,
    ];
    assert_eq!(counts, [1, 2, 4, 1]);
    let keys = ["deadline", "future", "absent"].map(|id| RowKey::new("", id));
    let settled = store.get_settled_states(&keys).await.expect("a query");
    assert_eq!(settled, [build_state("", "future", 1).row]);
}

pub async fn check_lists(store: &dyn Store) {
    // Keys are ordered by their bytes, whatever the database's collation.
    let rows = [
        ("B", "x", "open"),
        ("a", "x", "closed"),
        ("a-1", "y", "open"),
        ("a1", "x", "open"),
    ];
    let states = rows.map(|(id, owner, status)| {
        let mut state = build_state("list", id, 1);
        state.row.owner = Some(owner.into());
        state.row.status = Some(status.into());
        state
    });
    commit(store, |changes| changes.inserted_states.extend(states)).await;
    let all = || RowQuery {
        table: Table::State,
        namespace: "list",
        after: "#list/",
        before: "#list/\u{10FFFF}",
        owner: "",
        status: "",
        order: Order::Ascending,
        max_rows: 10,
        max_bytes: 1000,
    };
    let cases = [
        (all(), &["B", "a", "a-1", "a1"][..]),
        (
            RowQuery {
                order: Order::Descending,
                max_rows: 2,
                ..all()
            },
            &["a1", "a-1"],
        ),
        (
            RowQuery {
                after: "#list/B",
                before: "#list/a1",
                ..all()
            },
            &["a", "a-1"],
        ),
        (
            RowQuery {
                owner: "x",
                ..all()
            },
            &["B", "a", "a1"],
        ),
        (
            RowQuery {
                status: "closed",
                ..all()
            },
            &["a"],
        ),
        (
            RowQuery {
                owner: "x",
                status: "open",
                ..all()
            },
            &["B", "a1"],
        ),
        (
            RowQuery {
                max_bytes: 1,
                ..all()
            },
            &["B"],
        ),
        (
            RowQuery {
                namespace: "",
                after: "",
                before: "d",
                ..all()
            },
            &["call"],
        ),
    ];
    for (index, (query, expected)) in cases.into_iter().enumerate() {
        let rows = store.list_rows(&query).await.expect("a query");
        let with_values = rows.iter().filter(|row| row.value.is_some());
        let keys = Vec::from_iter(with_values.map(|row| RowKey::from_stored(&row.key)));
        assert_eq!(list_ids(&keys), expected, "case {index}");
    }
}

pub async fn check_calls_to_erase(store: &dyn Store) {
    let calls = [
        ("scheduled", "scheduled", "owner/erased"),
        ("parked", "parked", "owner/erased"),
        ("in-flight", "in_flight", "owner/erased"),
        ("other-owner", "scheduled", "owner/present"),
    ];
    let states = calls.map(|(id, status, subject)| {
        let call = json!({
            "id": "send", "name": "send", "status": status, "next_attempt_at": build_time(0), "attempt_count": 1,
            "data_subjects": [subject], "body": {}, "metadata": chassis_core::Metadata::default(),
        });
        let mut state = build_state("erasure", id, 1);
        state.row.work = Some(json!({ "calls": [call] }).to_string());
        state.schedule.next_call_at = (status != "parked").then(|| build_time(0));
        state.schedule.parked_call_count = (status == "parked").into();
        state
    });
    let replicas = [("owner/erased", true), ("owner/present", false)].map(|(key, is_erased)| {
        (
            key.to_owned(),
            ReplicaRow {
                version: 2,
                value: "null".into(),
                is_erased,
            },
        )
    });
    commit(store, |changes| {
        changes.inserted_states.extend(states);
        changes.replicas.extend(replicas);
    })
    .await;
    let mut keys = store.find_calls_to_erase(10).await.expect("a query");
    keys.sort();
    assert_eq!(list_ids(&keys), ["parked", "scheduled"]);
}

pub async fn check_start_times(store: &dyn Store) {
    for (subscription, second, expected) in [("a", 1, 1), ("a", 2, 1), ("b", 3, 3)] {
        let start_time = store.get_start_time(subscription, build_time(second)).await;
        assert_eq!(start_time.expect("a query"), build_time(expected));
    }
}
