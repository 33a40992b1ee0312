-- Deletes those created before $1, in small enough steps for the transaction timeout.
DELETE FROM idempotency_records
WHERE id = ANY(ARRAY(SELECT id FROM idempotency_records WHERE created_at < $1 LIMIT 100000))
