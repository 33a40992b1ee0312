SELECT DISTINCT pending_calls.key
FROM pending_calls, jsonb_path_query(data_subjects, '$[*]') AS subject
WHERE status <> 'in_flight' AND (SELECT is_erased FROM replicas WHERE replicas.key = subject #>> '{}')
LIMIT $1
