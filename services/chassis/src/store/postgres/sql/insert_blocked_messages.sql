INSERT INTO blocked_messages (key, position, topic, message_key, message_id, event_time, metadata,
    is_parked, dead_letter_id, attempt, cause, value)
SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::timestamptz[], $7::text[],
    $8::boolean[], $9::text[]::uuid[], $10::integer[], $11::text[], $12::bytea[])
