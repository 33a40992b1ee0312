DELETE FROM blocked_messages USING unnest($1::text[], $2::bigint[]) AS old (key, position)
WHERE blocked_messages.key = old.key AND blocked_messages.position = old.position
