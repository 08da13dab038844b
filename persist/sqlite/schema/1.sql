-- Format 1. docs/stored-format.md explains it. Times are Unix milliseconds.

-- Processes that hold calls and have not been reconciled.
CREATE TABLE owners (
	id      INTEGER PRIMARY KEY,
	agent   TEXT NOT NULL,
	waiting INTEGER NOT NULL DEFAULT 0 -- how many of its calls are waiting or ready
) STRICT;

CREATE TABLE threads (
	agent      TEXT NOT NULL,
	id         TEXT NOT NULL,
	workspace  TEXT NOT NULL,
	cwd        TEXT NOT NULL,
	expires_at INTEGER NOT NULL,
	tools      TEXT, -- JSON: tool name to a digest of its declaration
	PRIMARY KEY (agent, id)
) STRICT;
CREATE INDEX threads_by_workspace ON threads (agent, workspace);
CREATE INDEX threads_by_expiry ON threads (expires_at);

CREATE TABLE calls (
	id          INTEGER PRIMARY KEY AUTOINCREMENT,
	agent       TEXT NOT NULL,
	thread_id   TEXT NOT NULL,
	turn_id     TEXT NOT NULL,
	call_id     TEXT NOT NULL,
	tool        TEXT NOT NULL,
	key         BLOB NOT NULL, -- the first of its call_keys
	work        BLOB NOT NULL, -- a digest of tool and arguments
	state       TEXT NOT NULL,
	reason      TEXT NOT NULL DEFAULT '',
	delivery    TEXT NOT NULL DEFAULT 'owed',
	started     INTEGER NOT NULL,
	resumable   INTEGER NOT NULL,
	background  INTEGER NOT NULL,
	masked      INTEGER NOT NULL DEFAULT 0, -- a secret was taken out of its arguments
	own_secrets INTEGER NOT NULL DEFAULT 0, -- it was begun with its thread's secrets
	origin      INTEGER NOT NULL, -- the owner that first stored it
	owner       INTEGER NOT NULL, -- not in owners: nobody holds it
	approved_by TEXT NOT NULL DEFAULT '',
	created_at  INTEGER NOT NULL,
	moved_at    INTEGER NOT NULL,
	patience    INTEGER NOT NULL, -- how long it may stay waiting or ready
	retention   INTEGER NOT NULL, -- how long it is kept once ended
	parent      BLOB, -- the key of the program that made it, if the sidecar ran that
	caller      TEXT,
	arguments   TEXT NOT NULL,
	result      TEXT
) STRICT;
CREATE INDEX calls_by_thread ON calls (agent, thread_id);
CREATE INDEX calls_by_work ON calls (agent, thread_id, work, origin) WHERE delivery != 'done';
CREATE INDEX calls_by_turn ON calls (agent, thread_id, turn_id, origin) WHERE delivery != 'done';
CREATE INDEX calls_in_background ON calls (agent, thread_id, origin) WHERE background AND delivery != 'done';
CREATE INDEX calls_by_parent ON calls (parent) WHERE parent IS NOT NULL;
CREATE INDEX calls_nested ON calls (owner) WHERE parent IS NOT NULL AND state IN ('waiting', 'ready');
-- No IN list of three: SQLite would build a table of it on every write.
CREATE INDEX calls_by_owner ON calls (owner, state, started, resumable) WHERE state = 'waiting' OR state = 'ready' OR state = 'running';
CREATE INDEX calls_by_patience ON calls (agent, moved_at + patience) WHERE state IN ('waiting', 'ready');
CREATE INDEX calls_by_retention ON calls (moved_at + retention) WHERE state != 'waiting' AND state != 'ready' AND state != 'running';

-- These keep owners.waiting, so that a start need not count what the dead left.
CREATE TRIGGER calls_inserted AFTER INSERT ON calls WHEN new.state IN ('waiting', 'ready') BEGIN
	UPDATE owners SET waiting = waiting + 1 WHERE id = new.owner;
END;
CREATE TRIGGER calls_moved AFTER UPDATE OF state, owner ON calls WHEN old.state IN ('waiting', 'ready') OR new.state IN ('waiting', 'ready') BEGIN
	UPDATE owners SET waiting = waiting - 1 WHERE id = old.owner AND old.state IN ('waiting', 'ready');
	UPDATE owners SET waiting = waiting + 1 WHERE id = new.owner AND new.state IN ('waiting', 'ready');
END;

-- Every identity under which a call was sent: its first, and those of retries.
CREATE TABLE call_keys (
	key       BLOB PRIMARY KEY,
	call      INTEGER NOT NULL REFERENCES calls ON DELETE CASCADE,
	thread_id TEXT NOT NULL,
	call_id   TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX call_keys_by_call ON call_keys (call);
CREATE INDEX call_keys_by_id ON call_keys (thread_id, call_id);

CREATE TABLE interactions (
	seq        INTEGER PRIMARY KEY AUTOINCREMENT,
	id         TEXT NOT NULL UNIQUE,
	call       INTEGER NOT NULL REFERENCES calls ON DELETE CASCADE,
	agent      TEXT NOT NULL, -- with thread_id, its call's
	thread_id  TEXT NOT NULL,
	state      TEXT NOT NULL,
	reason     TEXT NOT NULL DEFAULT '',
	basis      BLOB NOT NULL, -- a digest of what was asked
	created_at INTEGER NOT NULL,
	settled_at INTEGER,
	question   TEXT NOT NULL, -- JSON
	answer     TEXT           -- JSON
) STRICT;
CREATE INDEX interactions_by_call ON interactions (call);
CREATE INDEX interactions_open ON interactions (agent) WHERE state = 'open';
CREATE INDEX interactions_open_by_thread ON interactions (agent, thread_id) WHERE state = 'open';

-- Approvals that hold for the rest of a thread.
CREATE TABLE approvals (
	agent       TEXT NOT NULL,
	thread_id   TEXT NOT NULL,
	basis       BLOB NOT NULL,
	tool        TEXT NOT NULL,
	approved_by TEXT NOT NULL,
	expires_at  INTEGER NOT NULL,
	PRIMARY KEY (agent, thread_id, basis)
) STRICT, WITHOUT ROWID;
CREATE INDEX approvals_by_expiry ON approvals (expires_at);

-- Programs that a provider runs.
CREATE TABLE programs (
	agent      TEXT NOT NULL,
	thread_id  TEXT NOT NULL,
	call_id    TEXT NOT NULL,
	turn_id    TEXT NOT NULL,
	completed  INTEGER NOT NULL,
	expires_at INTEGER NOT NULL,
	PRIMARY KEY (agent, thread_id, call_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX programs_open ON programs (agent, thread_id) WHERE NOT completed;
CREATE INDEX programs_by_expiry ON programs (expires_at);

-- The latest init job of each tool. It is active until it has a completed_at.
CREATE TABLE init_jobs (
	agent        TEXT NOT NULL,
	tool         TEXT NOT NULL,
	owner        INTEGER NOT NULL,
	state        TEXT NOT NULL,
	force        INTEGER NOT NULL,
	cancelled    INTEGER NOT NULL DEFAULT 0, -- a process has asked its owner to stop it
	processed    INTEGER NOT NULL DEFAULT 0,
	total        INTEGER NOT NULL DEFAULT 0,
	created_at   INTEGER NOT NULL,
	started_at   INTEGER,
	completed_at INTEGER,
	message      TEXT NOT NULL DEFAULT '',
	error_detail TEXT,
	PRIMARY KEY (agent, tool)
) STRICT;
CREATE INDEX init_jobs_active ON init_jobs (owner) WHERE completed_at IS NULL;

-- Files that tools have kept. Here and below, content names a file in the content folder.
CREATE TABLE artifacts (
	seq        INTEGER PRIMARY KEY,
	id         TEXT NOT NULL UNIQUE,
	agent      TEXT NOT NULL,
	thread_id  TEXT NOT NULL,
	call_id    TEXT NOT NULL,
	tool       TEXT NOT NULL,
	content    BLOB NOT NULL,
	size       INTEGER NOT NULL,
	media_type TEXT NOT NULL,
	filename   TEXT NOT NULL,
	created_at INTEGER NOT NULL,
	metadata   TEXT NOT NULL -- JSON: an object of strings
) STRICT;
CREATE INDEX artifacts_by_content ON artifacts (content);

-- The large images and sounds to which a call's result refers.
CREATE TABLE call_contents (
	call    INTEGER NOT NULL REFERENCES calls ON DELETE CASCADE,
	content BLOB NOT NULL,
	PRIMARY KEY (call, content)
) STRICT, WITHOUT ROWID;
CREATE INDEX call_contents_by_content ON call_contents (content);
