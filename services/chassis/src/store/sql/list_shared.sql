-- As list_states.sql, for shared rows.
WITH page AS (
    SELECT key, CAST(0 AS bigint) AS version, octet_length(value) AS size FROM shared
    WHERE key > $1 AND key < $2 AND namespace || $4 || $5 = $3
    ORDER BY key DESC LIMIT $6
)
SELECT key, version,
    CASE WHEN sum(size) OVER (ORDER BY key DESC) - size < $7 THEN (SELECT value FROM shared WHERE shared.key = page.key) END
FROM page ORDER BY key DESC
