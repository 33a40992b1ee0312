-- Storage format 2, second half.

ALTER TABLE state DROP format_1_work;
DROP TABLE held, format_1_outbox, latest, latest_lease;

CREATE INDEX ON state (is_pending, next_run_at) WHERE next_run_at IS NOT NULL;
CREATE INDEX ON state (namespace, next_call_at) WHERE next_call_at IS NOT NULL;
CREATE INDEX state_parked_calls ON state (parked_call_count) WHERE parked_call_count > 0;
CREATE INDEX state_errors ON state (version) WHERE last_error IS NOT NULL;
-- Pending rows stay out of these two, so a key enters them once and not with every change.
CREATE INDEX ON state (owner, key) WHERE NOT is_pending AND owner IS NOT NULL;
CREATE INDEX ON state (status, key) WHERE NOT is_pending AND status IS NOT NULL;

-- ANALYZE copies sampled values into pg_stats, where an erasure would not reach them.
-- Setting a column's type deletes the values that were already sampled.
ALTER TABLE replicas ALTER value TYPE text, ALTER value SET STATISTICS 0;
ALTER TABLE shared ALTER value TYPE text, ALTER value SET STATISTICS 0;
ALTER TABLE blocked_messages ALTER value SET STATISTICS 0, ALTER cause SET STATISTICS 0;
ALTER TABLE idempotency_records ALTER result SET STATISTICS 0;
ALTER TABLE outbox ALTER events SET STATISTICS 0;
ALTER TABLE compacted_outbox ALTER events SET STATISTICS 0;
-- Under load the table is analyzed every few seconds. Its plans are pinned, so a small sample is enough.
ALTER TABLE state ALTER work SET STATISTICS 0, ALTER last_error SET STATISTICS 0,
    ALTER namespace SET STATISTICS 5, ALTER is_pending SET STATISTICS 5,
    ALTER next_run_at SET STATISTICS 5, ALTER next_call_at SET STATISTICS 5,
    ALTER parked_call_count SET STATISTICS 5, ALTER blocked_count SET STATISTICS 0;

-- Null for a corrupt document, so that one row cannot break a view. jsonb has no NUL character.
CREATE FUNCTION parse_json(document text) RETURNS jsonb LANGUAGE sql STABLE RETURN (
    SELECT CASE WHEN pg_input_is_valid(cleaned, 'jsonb') THEN cleaned::jsonb END
    FROM replace(document, '\u0000', '\ufffd') AS cleaned
);

CREATE VIEW timers AS
SELECT key, timer ->> 'name' AS name, (timer ->> 'due_at')::timestamptz AS due_at, is_pending
FROM state, jsonb_path_query(parse_json(work), '$.timers[*] ? (!exists(@.has_fired))') AS timer
WHERE next_run_at IS NOT NULL;

CREATE VIEW pending_calls AS
SELECT key,
    call ->> 'id' AS id,
    call ->> 'status' AS status,
    (call ->> 'first_attempt_at')::timestamptz AS first_attempt_at,
    (call ->> 'next_attempt_at')::timestamptz AS next_attempt_at,
    (call ->> 'attempt_count')::integer AS attempt_count,
    call ? 'is_outcome_unknown' AS is_outcome_unknown,
    call ->> 'last_error' AS last_error,
    call -> 'data_subjects' AS data_subjects,
    call -> 'body' AS body
FROM (
    SELECT key, work FROM state WHERE next_call_at IS NOT NULL
    UNION ALL
    SELECT key, work FROM state WHERE parked_call_count > 0 AND next_call_at IS NULL
) AS callers, jsonb_path_query(parse_json(work), '$.calls[*]') AS call;

CREATE VIEW unpublished_events AS
SELECT outbox_id, event ->> 'topic' AS topic, event ->> 'key' AS key, event ->> 'id' AS id,
    (event ->> 'time')::timestamptz AS event_time, last_error, event -> 'value' AS value
FROM (
    SELECT id AS outbox_id, last_error, events FROM outbox
    UNION ALL
    SELECT NULL, last_error, events FROM compacted_outbox
) AS batches LEFT JOIN jsonb_path_query(parse_json(events), '$[*]') AS event ON true;
