-- Records the error $4 and a retry in $5 seconds. Returns the previous error.
UPDATE compacted_outbox AS failed SET last_error = $4, next_attempt_at = now() + make_interval(secs => $5)
WHERE topic = $1 AND key = $2 AND event_id = $3
RETURNING (SELECT last_error FROM compacted_outbox WHERE topic = failed.topic AND key = failed.key)
