-- These are statements and not startup options, which PgBouncer refuses or drops.
-- The timeout frees the locks of a frozen instance.
SET transaction_timeout = '4s';
-- The rest pins every statement to its index: tables start empty, and a plan for an empty table is soon very slow.
SET plan_cache_mode = force_generic_plan;
SET jit = off;
SET enable_seqscan = off;
SET enable_bitmapscan = off;
SET enable_hashjoin = off;
SET enable_mergejoin = off;
