-- Format 2. It adds what is needed to tell that a call repeats an earlier one.

-- The thread that spawned it, if it is a sub-agent.
ALTER TABLE threads ADD COLUMN parent TEXT NOT NULL DEFAULT '';
ALTER TABLE threads ADD COLUMN forked_from TEXT NOT NULL DEFAULT '';
-- The first thread of its lineage.
ALTER TABLE threads ADD COLUMN lineage TEXT NOT NULL DEFAULT '';
-- JSON: the only tools that it may call. NULL stands for all.
ALTER TABLE threads ADD COLUMN allowed TEXT;
UPDATE threads SET lineage = id;
CREATE INDEX threads_by_lineage ON threads (agent, lineage);
CREATE INDEX threads_by_parent ON threads (agent, parent) WHERE parent != '';

ALTER TABLE calls ADD COLUMN lineage TEXT NOT NULL DEFAULT '';
-- The folder that it runs in. It is empty if that is not known, and then equals any folder.
ALTER TABLE calls ADD COLUMN cwd TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN read_only INTEGER NOT NULL DEFAULT 0;
-- It did not run, because it repeats an earlier call.
ALTER TABLE calls ADD COLUMN refused INTEGER NOT NULL DEFAULT 0;
-- When its tool first ran, in Unix nanoseconds, or 0.
ALTER TABLE calls ADD COLUMN began_ns INTEGER NOT NULL DEFAULT 0;
-- A repeat that was sent before this time, in Unix nanoseconds, is refused.
ALTER TABLE calls ADD COLUMN blocks_until_ns INTEGER NOT NULL DEFAULT 0;
-- So is any repeat from this program of a host's.
ALTER TABLE calls ADD COLUMN blocks_program TEXT NOT NULL DEFAULT '';
UPDATE calls SET
	lineage = thread_id,
	cwd = coalesce((SELECT cwd FROM threads WHERE agent = calls.agent AND id = calls.thread_id), ''),
	began_ns = iif(started, created_at * 1000000 + id % 1000000, 0),
	-- Format 1 shows that a model had the failure only for a delivered result, such as a timeout.
	blocks_until_ns = iif(state = 'unknown' AND (delivery != 'done' OR result IS NULL), 9223372036854775807, 0);
DROP INDEX calls_by_work;
CREATE INDEX calls_by_work ON calls (agent, lineage, work, origin) WHERE delivery != 'done';
CREATE INDEX calls_blocking ON calls (agent, lineage, work, blocks_until_ns) WHERE blocks_until_ns > 0;
CREATE INDEX calls_unstarted ON calls (agent, tool) WHERE NOT started;

-- The call had ended when it was sent under this identity, which so gets an earlier outcome.
ALTER TABLE call_keys ADD COLUMN earlier INTEGER NOT NULL DEFAULT 0;
