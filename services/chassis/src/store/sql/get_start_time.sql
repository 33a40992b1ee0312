-- Stores $2 as the start of subscription $1 unless it has one, and returns the stored time.
INSERT INTO subscription_starts VALUES ($1, $2)
ON CONFLICT (name) DO UPDATE SET starts_at = subscription_starts.starts_at
RETURNING starts_at
