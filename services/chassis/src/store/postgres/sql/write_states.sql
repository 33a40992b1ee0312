-- Inserts and updates states, and adds the batch's events to the outbox. Returns the outbox row's id.
-- A new key is inserted and never upserted, and an old one must still have the version that was read.
-- Either way, the loser of a conflict fails as a whole.
WITH inserted AS (
    INSERT INTO state (key, version, state, work, owner, status, is_pending, next_run_at, next_call_at,
        is_retrying, parked_call_count, blocked_count, last_error, namespace)
    SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::text[],
        $7::boolean[], $8::timestamptz[], $9::timestamptz[], $10::boolean[], $11::integer[], $12::integer[],
        $13::text[], $14::text[])
), updated AS (
    UPDATE state SET version = new.version, state = new.state, work = new.work, owner = new.owner,
        status = new.status, is_pending = new.is_pending, next_run_at = new.next_run_at,
        next_call_at = new.next_call_at, is_retrying = new.is_retrying,
        parked_call_count = new.parked_call_count, blocked_count = new.blocked_count, last_error = new.last_error
    FROM unnest($15::text[], $16::bigint[], $17::text[], $18::text[], $19::text[], $20::text[],
        $21::boolean[], $22::timestamptz[], $23::timestamptz[], $24::boolean[], $25::integer[], $26::integer[],
        $27::text[])
        AS new (key, version, state, work, owner, status, is_pending, next_run_at, next_call_at,
            is_retrying, parked_call_count, blocked_count, last_error)
    WHERE state.key = new.key AND state.version + 1 = new.version
    RETURNING 1
), queued AS (
    INSERT INTO outbox (claimed_until, event_count, events)
    SELECT now() + make_interval(secs => $28), $29::integer, $30 WHERE $29 > 0
    RETURNING id
)
SELECT (SELECT id FROM queued), assert_no_conflict((SELECT count(*) FROM updated) = cardinality($15))
