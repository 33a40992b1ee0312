-- $1 is a second from now: a message that waits for a replica is always due by then.
SELECT
    (SELECT count(*) FROM state WHERE is_pending = true AND next_run_at IS NOT NULL),
    (SELECT count(*) FROM state WHERE is_pending = false AND next_run_at <= $1 AND last_error IS NULL),
    count(*),
    count(*) FILTER (WHERE is_retrying)
FROM state WHERE next_call_at IS NOT NULL
