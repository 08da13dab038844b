-- Format 3. It makes the usual call, which asks nothing and is not sent again, cheap to store.

-- A call is found by its own key. call_keys keeps only the identities of retries,
-- and those by which a question may be named.
CREATE UNIQUE INDEX calls_by_key ON calls (key);
DELETE FROM call_keys WHERE key = (SELECT key FROM calls WHERE id = call)
	AND NOT EXISTS (SELECT 1 FROM interactions WHERE interactions.call = call_keys.call);

-- The store itself keeps owners.waiting.
DROP TRIGGER calls_inserted;
DROP TRIGGER calls_moved;

-- It must be rewritten if its owner dies: it is open and cannot just wait on, or the
-- process that stored it is about to deliver its outcome.
ALTER TABLE calls ADD COLUMN active INTEGER NOT NULL DEFAULT 0;
UPDATE calls SET active = 1
	WHERE state = 'running' OR state IN ('waiting', 'ready') AND (parent IS NOT NULL OR started AND NOT resumable);
DROP INDEX calls_nested;
DROP INDEX calls_by_owner;
CREATE INDEX calls_active ON calls (owner, lineage, work) WHERE active;
CREATE INDEX calls_ready ON calls (owner) WHERE state = 'ready';

-- The usual call is active until it is delivered, and so never enters these two.
DROP INDEX calls_by_work;
DROP INDEX calls_by_turn;
CREATE INDEX calls_by_work ON calls (agent, lineage, work, origin)
	WHERE delivery != 'done' AND NOT (active AND owner = origin);
CREATE INDEX calls_by_turn ON calls (agent, thread_id, turn_id, origin)
	WHERE delivery != 'done' AND NOT (active AND owner = origin);
