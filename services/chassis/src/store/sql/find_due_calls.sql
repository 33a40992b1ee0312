-- At most $3 keys of namespace $1 with a call whose lease or backoff has ended at $2, oldest first.
SELECT key FROM state WHERE namespace = $1 AND next_call_at <= $2 ORDER BY next_call_at LIMIT $3
