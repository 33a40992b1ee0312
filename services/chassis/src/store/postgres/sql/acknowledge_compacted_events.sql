-- Deletes the published events, or schedules their second publication in $4 seconds.
-- A row that a newer version has replaced meanwhile stays.
MERGE INTO compacted_outbox AS stored
USING unnest($1::text[], $2::text[], $3::text[]) AS published (topic, key, event_id)
ON stored.topic = published.topic AND stored.key = published.key AND stored.event_id = published.event_id
WHEN MATCHED AND needs_republish THEN
    UPDATE SET needs_republish = false, last_error = NULL, next_attempt_at = now() + make_interval(secs => $4)
WHEN MATCHED THEN DELETE
