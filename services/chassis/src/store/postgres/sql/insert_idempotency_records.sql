INSERT INTO idempotency_records (id, request_hash, key, result, created_at)
SELECT *, $5::timestamptz FROM unnest($1::text[], $2::text[], $3::text[], $4::text[])
