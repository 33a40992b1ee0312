-- Gives the lease to $1 for $2 seconds, if there is something to publish and nobody else holds it.
UPDATE compacted_outbox_lease SET holder = $1, expires_at = now() + make_interval(secs => $2)
WHERE (holder = $1 OR expires_at < now()) AND EXISTS (SELECT FROM compacted_outbox WHERE next_attempt_at <= now())
RETURNING 1
