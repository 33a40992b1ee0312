-- Claims about $2 events whose claim has expired, other than the rows $1, for $3 seconds.
-- A large event counts as several.
WITH expired AS (
    SELECT id, greatest(event_count, octet_length(events) / 1000) AS weight FROM outbox
    WHERE claimed_until < now() AND id <> ALL($1)
    ORDER BY id LIMIT 5000 FOR UPDATE SKIP LOCKED
), counted AS (
    SELECT id, sum(weight) OVER (ORDER BY id) - weight AS preceding_weight FROM expired
)
UPDATE outbox SET claimed_until = now() + make_interval(secs => $3)
WHERE id = ANY(ARRAY(SELECT id FROM counted WHERE preceding_weight < $2))
RETURNING id, events, last_error
