-- Replaces row $1 by one row for each of its failed events ($2, with the errors $3), due in $4 seconds.
-- If another instance has already replaced or deleted the row, nothing is inserted.
WITH replaced AS (DELETE FROM outbox WHERE id = $1 RETURNING created_at)
INSERT INTO outbox (created_at, claimed_until, event_count, events, last_error)
SELECT created_at, now() + make_interval(secs => $4), 1, failed.events, failed.error
FROM replaced, unnest($2::text[], $3::text[]) AS failed (events, error)
