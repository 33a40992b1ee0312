-- A page of states between the keys $1 and $2 in namespace $3: at most $6 rows.
-- $4 (owner) and $5 (status) are empty here. Rows beyond $7 bytes have a null value.
WITH page AS (
    SELECT key, version, octet_length(state) AS size FROM state
    WHERE key > $1 AND key < $2 AND namespace || $4 || $5 = $3 AND state IS NOT NULL
    ORDER BY key DESC LIMIT $6
)
SELECT key, version,
    CASE WHEN sum(size) OVER (ORDER BY key DESC) - size < $7 THEN (SELECT state FROM state WHERE state.key = page.key) END
FROM page ORDER BY key DESC
