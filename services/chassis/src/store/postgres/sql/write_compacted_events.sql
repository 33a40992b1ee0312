-- A new version replaces an unpublished one, and inherits its duty to be republished.
-- A row that is due in the future without an error is waiting for that second publication.
INSERT INTO compacted_outbox AS old (topic, key, event_id, events, needs_republish, next_attempt_at)
SELECT *, now() FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::boolean[])
ON CONFLICT (topic, key) DO UPDATE SET
    event_id = excluded.event_id,
    events = excluded.events,
    needs_republish = excluded.needs_republish OR old.needs_republish OR old.next_attempt_at > now(),
    next_attempt_at = least(old.next_attempt_at, now()),
    last_error = NULL
