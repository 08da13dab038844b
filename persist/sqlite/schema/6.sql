-- Format 6. It adds who and what decided about a call, the failures of calls that are not stored,
-- notifications, and what lets one process look over all agents.

-- JSON: the arguments that a person gave it, and that it ran with.
ALTER TABLE calls ADD COLUMN edited TEXT;
-- JSON: the verdict of the rule that decided.
ALTER TABLE calls ADD COLUMN ruling TEXT;
ALTER TABLE calls ADD COLUMN denied_by TEXT NOT NULL DEFAULT '';
ALTER TABLE calls ADD COLUMN cancelled_by TEXT NOT NULL DEFAULT '';
-- How long it had been waiting or ready when it last moved.
ALTER TABLE calls ADD COLUMN waited INTEGER NOT NULL DEFAULT 0;
-- How much of its time went to runs that ended in a crash, each until that was found.
ALTER TABLE calls ADD COLUMN untimed INTEGER NOT NULL DEFAULT 0;
-- If it is not 0, the row only notes that this many calls failed which were never stored.
ALTER TABLE calls ADD COLUMN noted INTEGER NOT NULL DEFAULT 0;
-- Why such a row has no arguments.
ALTER TABLE calls ADD COLUMN omitted TEXT NOT NULL DEFAULT '';
-- JSON: the topics that each target of notifications wants to hear of.
ALTER TABLE calls ADD COLUMN notify TEXT;
UPDATE calls SET
	waited = (SELECT coalesce(sum(max(min(settled_at, calls.moved_at) - created_at, 0)), 0)
		FROM interactions WHERE call = calls.id),
	denied_by = coalesce((SELECT answer ->> 'by' FROM interactions
		WHERE call = calls.id AND json_valid(question) AND json_valid(answer)
		AND question ->> 'kind' = 'approval' AND answer ->> 'action' != 'submit'), '')
	WHERE id IN (SELECT call FROM interactions);
UPDATE calls SET untimed = max(moved_at - created_at - waited, 0) WHERE reason = 'lost' AND began_ns != 0;

-- The work of a call that a person has edited, in each usual spelling. A call with that work repeats it too.
CREATE TABLE call_works (
	work BLOB NOT NULL,
	call INTEGER NOT NULL REFERENCES calls ON DELETE CASCADE,
	PRIMARY KEY (work, call)
) STRICT, WITHOUT ROWID;
CREATE INDEX call_works_by_call ON call_works (call);

DROP INDEX calls_unstarted;
CREATE INDEX calls_unstarted ON calls (agent, tool) WHERE NOT started AND NOT noted;
CREATE INDEX calls_noted ON calls (agent) WHERE noted;
CREATE INDEX calls_cancelled ON calls (owner) WHERE reason = 'cancelled' AND delivery != 'done';
-- These two let a filtered page of the journal skip the other rows. The usual call enters only the first.
CREATE INDEX calls_by_tool ON calls (agent, tool);
CREATE INDEX calls_by_state ON calls (state, agent, tool) WHERE state != 'completed' AND state != 'running';

CREATE INDEX interactions_open_of_all ON interactions (seq) WHERE state = 'open';

-- How many open questions each agent has, so that nobody need count them.
CREATE TABLE inboxes (agent TEXT PRIMARY KEY, open INTEGER NOT NULL) STRICT, WITHOUT ROWID;
INSERT INTO inboxes SELECT agent, count(*) FROM interactions WHERE state = 'open' GROUP BY agent;
CREATE TRIGGER interactions_opened AFTER INSERT ON interactions WHEN new.state = 'open' BEGIN
	INSERT INTO inboxes VALUES (new.agent, 1) ON CONFLICT DO UPDATE SET open = open + 1;
END;
CREATE TRIGGER interactions_settled AFTER UPDATE OF state ON interactions
WHEN old.state = 'open' AND new.state != 'open' BEGIN
	UPDATE inboxes SET open = open - 1 WHERE agent = old.agent;
END;
CREATE TRIGGER interactions_deleted AFTER DELETE ON interactions WHEN old.state = 'open' BEGIN
	UPDATE inboxes SET open = open - 1 WHERE agent = old.agent;
END;

-- An approval gets an id by which it is revoked, and says what it covers. Its basis now includes the
-- values that it is limited to, so an older one serves only a tool that has no such argument.
ALTER TABLE approvals RENAME TO old_approvals;
CREATE TABLE approvals (
	seq         INTEGER PRIMARY KEY AUTOINCREMENT,
	id          TEXT NOT NULL UNIQUE,
	agent       TEXT NOT NULL,
	thread_id   TEXT NOT NULL,
	basis       BLOB NOT NULL,
	tool        TEXT NOT NULL,
	covers      TEXT NOT NULL,
	approved_by TEXT NOT NULL,
	approved_at INTEGER,
	expires_at  INTEGER NOT NULL,
	UNIQUE (agent, thread_id, basis)
) STRICT;
INSERT INTO approvals (id, agent, thread_id, basis, tool, covers, approved_by, approved_at, expires_at)
	SELECT 'ok_' || lower(hex(randomblob(6))), agent, thread_id, basis, tool,
		tool || ', unless it has an enum or boolean argument', approved_by, NULL, expires_at
	FROM old_approvals ORDER BY expires_at;
DROP TABLE old_approvals;
CREATE INDEX approvals_by_expiry ON approvals (expires_at);
UPDATE interactions SET question = json_set(question, '$.approval', json_object('covers',
		(SELECT tool FROM calls WHERE calls.id = call) || ', unless it has an enum or boolean argument'))
	WHERE state = 'open' AND json_valid(question)
	AND question ->> 'kind' = 'approval' AND question ->> 'connection' IS NULL;

-- The notifications that have not reached their targets yet.
CREATE TABLE notifications (
	seq        INTEGER PRIMARY KEY AUTOINCREMENT,
	target     TEXT NOT NULL,    -- a digest of where it goes
	sender     INTEGER NOT NULL, -- the process that is sending it, or 0
	failures   INTEGER NOT NULL, -- its place in the order of retries, or 0 if it has never failed
	expires_at INTEGER NOT NULL,
	body       TEXT NOT NULL     -- JSON
) STRICT;
CREATE INDEX notifications_by_target ON notifications (target, failures);
CREATE INDEX notifications_by_expiry ON notifications (expires_at);
