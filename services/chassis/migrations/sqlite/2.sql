-- Storage format 2, first half. The tables are as in PostgreSQL, but times are milliseconds since 1970.
-- store/format_1.rs then converts the binary columns, and 2_finish.sql drops them.

-- A key that begins with '#' now names a namespace.
UPDATE state SET key = '#/' || key WHERE key >= '#' AND key < '$';
UPDATE held SET key = '#/' || key WHERE key >= '#' AND key < '$';
UPDATE shared SET key = '#/' || key WHERE key >= '#' AND key < '$';
UPDATE receipts SET key = '#/' || key WHERE key LIKE '#%';

ALTER TABLE state RENAME TO format_1_state;
CREATE TABLE state (
    key TEXT PRIMARY KEY,
    namespace TEXT NOT NULL DEFAULT '',
    version INTEGER NOT NULL,
    owner TEXT,
    status TEXT,
    is_pending INTEGER NOT NULL DEFAULT 0,
    next_run_at INTEGER,
    next_call_at INTEGER,
    is_retrying INTEGER NOT NULL DEFAULT 0,
    parked_call_count INTEGER NOT NULL DEFAULT 0,
    blocked_count INTEGER NOT NULL DEFAULT 0,
    last_error TEXT,
    work TEXT,
    state TEXT
) STRICT;
INSERT INTO state (key, version, owner, status, state) SELECT key, version, owner, status, state FROM format_1_state;

ALTER TABLE shared ADD namespace TEXT NOT NULL DEFAULT '';
ALTER TABLE replicas ADD is_erased INTEGER NOT NULL DEFAULT 0;

CREATE TABLE blocked_messages (
    key TEXT,
    position INTEGER,
    topic TEXT NOT NULL,
    message_key TEXT NOT NULL,
    message_id TEXT NOT NULL,
    event_time INTEGER NOT NULL,
    metadata TEXT NOT NULL,
    is_parked INTEGER NOT NULL,
    dead_letter_id TEXT,
    attempt INTEGER,
    cause TEXT,
    value BLOB NOT NULL,
    PRIMARY KEY (key, position)
) STRICT;

ALTER TABLE receipts RENAME TO idempotency_records;
ALTER TABLE idempotency_records RENAME fingerprint TO request_hash;
ALTER TABLE idempotency_records RENAME created TO created_at;
ALTER TABLE idempotency_records ADD result TEXT;

-- The version of the encoding of `messages`: see store/binary_message.rs.
ALTER TABLE outbox ADD format INTEGER NOT NULL DEFAULT 1;

CREATE TABLE subscription_starts (name TEXT PRIMARY KEY, starts_at INTEGER NOT NULL) STRICT;
