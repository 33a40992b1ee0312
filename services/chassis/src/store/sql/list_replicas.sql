-- As list_states.sql, for replicas, which have no namespace.
WITH page AS (
    SELECT key, version, octet_length(value) AS size FROM replicas
    WHERE key > $1 AND key < $2 AND '' || $3 || $4 || $5 = ''
    ORDER BY key DESC LIMIT $6
)
SELECT key, version,
    CASE WHEN sum(size) OVER (ORDER BY key DESC) - size < $7 THEN (SELECT value FROM replicas WHERE replicas.key = page.key) END
FROM page ORDER BY key DESC
