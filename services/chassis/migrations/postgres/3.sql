-- Storage format 2, first half. store/format_1.rs then converts the binary columns, and 3_finish.sql drops them.
-- docs/storage.md describes every table, view and JSON document.

-- A key that begins with '#' now names a namespace.
UPDATE state SET key = '#/' || key WHERE key >= '#' AND key < '$';
UPDATE held SET key = '#/' || key WHERE key >= '#' AND key < '$';
UPDATE shared SET key = '#/' || key WHERE key >= '#' AND key < '$';
UPDATE receipts SET key = '#/' || key WHERE key LIKE '#%';

ALTER TABLE state RENAME work TO format_1_work;
ALTER TABLE state RENAME retrying TO is_retrying;
ALTER TABLE state
    DROP due,
    ALTER state DROP NOT NULL,                          -- null: the key has work, but no state
    ADD namespace text COLLATE "C" NOT NULL DEFAULT '',
    ADD work text,                                      -- JSON: timers, calls, and why the queue is blocked
    ADD is_pending boolean NOT NULL DEFAULT false,      -- a deadline is running
    ADD next_run_at timestamptz,                        -- the next timer, or the next retry of a blocked message
    ADD next_call_at timestamptz,                       -- the end of a call's lease or backoff
    ADD parked_call_count integer NOT NULL DEFAULT 0,
    ADD blocked_count integer NOT NULL DEFAULT 0,       -- its rows in blocked_messages
    ADD last_error text;                                -- it, or a row that it needs, cannot be read

ALTER TABLE shared ADD namespace text COLLATE "C" NOT NULL DEFAULT '';
ALTER TABLE replicas ADD is_erased boolean NOT NULL DEFAULT false;

-- Each key's queue: a message that is parked or waiting, and the later ones behind it.
CREATE TABLE blocked_messages (
    key            text COLLATE "C",
    position       bigint,
    topic          text NOT NULL,
    message_key    text NOT NULL,
    message_id     text NOT NULL,
    event_time     timestamptz NOT NULL,
    metadata       text NOT NULL,
    is_parked      boolean NOT NULL,
    dead_letter_id uuid,
    attempt        integer,
    cause          text,
    value          bytea NOT NULL,
    PRIMARY KEY (key, position)
);

ALTER TABLE receipts RENAME TO idempotency_records;
ALTER TABLE idempotency_records RENAME fingerprint TO request_hash;
ALTER TABLE idempotency_records RENAME created TO created_at;
ALTER TABLE idempotency_records
    ALTER created_at TYPE timestamptz USING to_timestamp(created_at / 1000.0),
    ADD result text;

ALTER TABLE outbox RENAME TO format_1_outbox;
ALTER INDEX outbox_pkey RENAME TO format_1_outbox_pkey;
-- One row for each batch, with all of its events as a JSON array.
CREATE TABLE outbox (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at    timestamptz NOT NULL DEFAULT now(),
    claimed_until timestamptz NOT NULL,  -- afterwards any instance may publish it
    event_count   integer NOT NULL,
    last_error    text,
    events        text COMPRESSION lz4 NOT NULL
);

-- The outbox of compacted topics has only the newest unpublished event of each key.
CREATE TABLE compacted_outbox (
    topic           text COLLATE "C",
    key             text COLLATE "C",
    event_id        text NOT NULL,
    next_attempt_at timestamptz NOT NULL,
    needs_republish boolean NOT NULL,  -- an erasure is published twice, to trigger compaction
    last_error      text,
    events          text NOT NULL,
    PRIMARY KEY (topic, key)
);
CREATE INDEX ON compacted_outbox (next_attempt_at);
CREATE TABLE compacted_outbox_lease (holder text NOT NULL, expires_at timestamptz NOT NULL);
INSERT INTO compacted_outbox_lease VALUES ('', '-infinity');

-- When each subscription with StartPosition::Now first ran.
CREATE TABLE subscription_starts (name text PRIMARY KEY, starts_at timestamptz NOT NULL);

ALTER FUNCTION expect_no_race RENAME TO assert_no_conflict;
