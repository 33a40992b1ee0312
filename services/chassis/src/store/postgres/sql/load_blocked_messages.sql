-- The first $2 messages of each key.
SELECT queue.key, position, topic, message_key, message_id, event_time, metadata,
    is_parked, dead_letter_id::text, attempt, cause, value
FROM unnest($1::text[]) AS queue (key), LATERAL (
    SELECT * FROM blocked_messages WHERE blocked_messages.key = queue.key ORDER BY position LIMIT $2
) AS head
ORDER BY position
