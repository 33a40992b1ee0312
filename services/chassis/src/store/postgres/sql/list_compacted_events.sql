SELECT topic, key, event_id, events FROM compacted_outbox
WHERE next_attempt_at <= now() ORDER BY next_attempt_at LIMIT $1
