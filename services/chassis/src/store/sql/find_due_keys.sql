-- At most $2 keys with a timer or a blocked message that is due at $1, oldest first.
-- It stops once the first $3 blocked messages of each key add up to $4 bytes.
WITH deadlines AS (
    SELECT key, next_run_at, blocked_count FROM state
    WHERE is_pending = true AND next_run_at <= $1 ORDER BY next_run_at LIMIT $2
), others AS (
    SELECT key, next_run_at, blocked_count FROM state
    WHERE is_pending = false AND next_run_at <= $1 ORDER BY next_run_at LIMIT $2
), due AS (
    SELECT * FROM deadlines UNION ALL SELECT * FROM others ORDER BY next_run_at LIMIT $2
), sized AS (
    SELECT key, next_run_at, CASE WHEN blocked_count = 0 THEN 0 ELSE (
        SELECT CAST(coalesce(sum(size), 0) AS bigint) FROM (
            SELECT octet_length(value) AS size FROM blocked_messages
            WHERE blocked_messages.key = due.key ORDER BY position LIMIT $3
        ) AS head
    ) END AS size FROM due
)
SELECT key FROM (
    SELECT key, CAST(sum(size) OVER (ORDER BY next_run_at, key) - size AS bigint) AS preceding_size FROM sized
) AS counted WHERE preceding_size < $4
