SELECT
    count(*) FILTER (WHERE is_parked)
        + (SELECT coalesce(sum(parked_call_count), 0) FROM state WHERE parked_call_count > 0),
    count(*) FILTER (WHERE NOT is_parked),
    (SELECT count(*) FROM state WHERE last_error IS NOT NULL)
FROM blocked_messages
