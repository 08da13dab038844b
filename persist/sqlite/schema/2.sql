-- Format 2. It adds what is needed to tell that a call repeats an earlier one.

-- The thread that spawned it, if it is a sub-agent.
ALTER TABLE threads ADD COLUMN parent TEXT NOT NULL DEFAULT '';
ALTER TABLE threads ADD COLUMN forked_from TEXT NOT NULL DEFAULT '';
-- The first thread of its lineage.
ALTER TABLE threads ADD COLUMN lineage TEXT NOT NULL DEFAULT '';
-- When it joined its source's lineage, in Unix nanoseconds.
ALTER TABLE threads ADD COLUMN joined_ns INTEGER NOT NULL DEFAULT 0;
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
-- Its repeats are refused, but for those from a thread that has been told of it.
ALTER TABLE calls ADD COLUMN blocks INTEGER NOT NULL DEFAULT 0;
UPDATE calls SET
	lineage = thread_id,
	cwd = coalesce((SELECT cwd FROM threads WHERE agent = calls.agent AND id = calls.thread_id), ''),
	-- An approved call began with its approval. The id orders those of one millisecond.
	began_ns = iif(started, id % 1000000 + 1000000 * coalesce(
		(SELECT min(settled_at) FROM interactions WHERE call = calls.id AND calls.approved_by != ''), created_at), 0),
	-- Format 1 shows that a model had the failure only for a delivered result, such as a timeout.
	blocks = state = 'unknown' AND (delivery != 'done' OR result IS NULL);
DROP INDEX calls_by_work;
CREATE INDEX calls_by_work ON calls (agent, lineage, work, origin) WHERE delivery != 'done';
CREATE INDEX calls_blocking ON calls (agent, lineage, work, moved_at) WHERE blocks;
CREATE INDEX calls_unstarted ON calls (agent, tool) WHERE NOT started;

-- The call had ended when it was sent under this identity, which so gets an earlier outcome.
ALTER TABLE call_keys ADD COLUMN earlier INTEGER NOT NULL DEFAULT 0;

-- The threads whose model has been told of a call in another call's result, or
-- in its own failure. From then on, the same call is new there.
CREATE TABLE told (
	call      INTEGER NOT NULL REFERENCES calls ON DELETE CASCADE,
	thread_id TEXT NOT NULL,
	program   TEXT NOT NULL, -- the host's program that got the failure and stays refused, or ''
	at_ns     INTEGER NOT NULL,
	PRIMARY KEY (call, thread_id, program)
) STRICT, WITHOUT ROWID;
