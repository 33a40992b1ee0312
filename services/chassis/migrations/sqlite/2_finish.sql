-- Storage format 2, second half.

DROP TABLE format_1_state;
DROP TABLE held;

CREATE INDEX state_next_run ON state (is_pending, next_run_at) WHERE next_run_at IS NOT NULL;
CREATE INDEX state_next_call ON state (namespace, next_call_at) WHERE next_call_at IS NOT NULL;
CREATE INDEX state_parked_calls ON state (parked_call_count) WHERE parked_call_count > 0;
CREATE INDEX state_errors ON state (version) WHERE last_error IS NOT NULL;
CREATE INDEX state_owner ON state (owner, key) WHERE NOT is_pending AND owner IS NOT NULL;
CREATE INDEX state_status ON state (status, key) WHERE NOT is_pending AND status IS NOT NULL;
