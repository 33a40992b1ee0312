-- A row that was not stored when it was read never matches, so it conflicts with another instance's insert.
MERGE INTO shared
USING unnest($1::text[], $2::text[], $3::text[], $4::boolean[]) AS new (key, namespace, value, is_stored)
ON shared.key = new.key AND new.is_stored
WHEN MATCHED AND new.value IS NULL THEN DELETE
WHEN MATCHED THEN UPDATE SET value = new.value
WHEN NOT MATCHED AND new.value IS NOT NULL THEN
    INSERT (key, namespace, value) VALUES (new.key, new.namespace, new.value)
