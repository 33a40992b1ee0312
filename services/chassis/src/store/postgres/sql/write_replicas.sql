-- The higher version wins.
INSERT INTO replicas (key, version, value, is_erased)
SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[], $4::boolean[])
ON CONFLICT (key) DO UPDATE SET version = excluded.version, value = excluded.value, is_erased = excluded.is_erased
WHERE excluded.version > replicas.version
