SELECT
    coalesce(sum(event_count) FILTER (WHERE last_error IS NULL), 0),
    min(created_at) FILTER (WHERE last_error IS NULL),
    coalesce(sum(event_count) FILTER (WHERE last_error IS NOT NULL), 0),
    clock_timestamp()
FROM (
    -- The condition on the id selects the index, which skips the table's many dead rows.
    SELECT event_count, created_at, last_error FROM outbox WHERE id > 0
    UNION ALL
    SELECT 1, next_attempt_at, last_error FROM compacted_outbox
    WHERE next_attempt_at <= now() OR last_error IS NOT NULL
) AS unpublished
