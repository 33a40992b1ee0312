WITH deleted AS (
    DELETE FROM state USING unnest($1::text[], $2::bigint[]) AS old (key, version)
    WHERE state.key = old.key AND state.version = old.version
    RETURNING 1
)
SELECT assert_no_conflict((SELECT count(*) FROM deleted) = cardinality($1))
