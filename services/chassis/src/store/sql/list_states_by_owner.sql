-- As list_states.sql, for states with the owner $4 and, unless it is empty, the status $5.
-- Settled rows come from the label's index, and the few pending ones from the index of due times.
WITH pending AS MATERIALIZED (
    SELECT key, version, namespace, owner, status, octet_length(state) AS size FROM state
    WHERE is_pending = true AND next_run_at IS NOT NULL
), settled AS (
    SELECT key, version, octet_length(state) AS size FROM state
    WHERE NOT is_pending AND key > $1 AND key < $2 AND namespace = $3 AND owner = $4 AND $5 IN ('', status)
    ORDER BY key DESC LIMIT $6
), page AS (
    SELECT key, version, size FROM pending
    WHERE key > $1 AND key < $2 AND namespace = $3 AND $4 IN ('', owner) AND $5 IN ('', status)
    UNION ALL SELECT key, version, size FROM settled
    ORDER BY key DESC LIMIT $6
)
SELECT key, version,
    CASE WHEN sum(size) OVER (ORDER BY key DESC) - size < $7 THEN (SELECT state FROM state WHERE state.key = page.key) END
FROM page ORDER BY key DESC
