-- Format 5. It adds jobs, the steps of programs, and kept output.

-- The calls that are jobs, or may become so. It is a table of its own, so that other calls pay nothing for it.
-- No column has the name of one of calls, with which it is read.
CREATE TABLE jobs (
	job_call   INTEGER PRIMARY KEY REFERENCES calls ON DELETE CASCADE,
	job_id     TEXT NOT NULL UNIQUE,
	job_agent  TEXT NOT NULL, -- with job_thread, its call's
	job_thread TEXT NOT NULL,
	promoted   INTEGER NOT NULL, -- it has outlasted the wait of an ordinary call
	worker     INTEGER NOT NULL, -- the process that runs it for its owner, or 0
	open       INTEGER NOT NULL  -- its call has not ended
) STRICT;
CREATE INDEX jobs_open ON jobs (job_agent) WHERE open;
CREATE INDEX jobs_by_thread ON jobs (job_thread);

-- The latest progress of the jobs that have not been delivered.
CREATE TABLE job_progress (
	seq         INTEGER PRIMARY KEY AUTOINCREMENT,
	call        INTEGER NOT NULL REFERENCES calls ON DELETE CASCADE,
	message     TEXT NOT NULL,
	from_output INTEGER NOT NULL -- it is only a command's last line
) STRICT;
CREATE INDEX job_progress_by_call ON job_progress (call);

-- It is a program that goes on from its steps after a takeover, or a call of one.
ALTER TABLE calls ADD COLUMN continues INTEGER NOT NULL DEFAULT 0;

-- What an open program has done so far, in the order of seq.
CREATE TABLE program_steps (
	seq  INTEGER PRIMARY KEY,
	call INTEGER NOT NULL REFERENCES calls ON DELETE CASCADE,
	step BLOB NOT NULL
) STRICT;
CREATE INDEX program_steps_by_call ON program_steps (call);

-- The long texts of calls. Each has a folder of its id in the output folder, unless it is removed.
CREATE TABLE outputs (
	id         TEXT PRIMARY KEY,
	seq        INTEGER NOT NULL UNIQUE, -- it is given anew when the output ends
	agent      TEXT NOT NULL,
	thread_id  TEXT NOT NULL,
	tool       TEXT NOT NULL,
	size       INTEGER NOT NULL, -- of the whole text
	stored     INTEGER NOT NULL, -- how much of that its files hold
	writer     INTEGER NOT NULL, -- the process that may add to it, or 0
	shared     INTEGER NOT NULL, -- its call is a job, or may become one
	listed     INTEGER NOT NULL, -- it may be its thread's latest, even if its call is no job
	removed    INTEGER NOT NULL, -- its files have made room for others
	expires_at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX outputs_by_thread ON outputs (agent, thread_id, seq);
CREATE INDEX outputs_by_expiry ON outputs (expires_at);
CREATE INDEX outputs_growing ON outputs (writer) WHERE writer != 0;
CREATE INDEX outputs_removable ON outputs (seq) WHERE writer = 0 AND NOT removed;

-- Its one row has the sum of outputs.stored, so that nobody need add those up.
CREATE TABLE output_total (stored INTEGER NOT NULL) STRICT;
INSERT INTO output_total VALUES (0);
CREATE TRIGGER outputs_inserted AFTER INSERT ON outputs BEGIN
	UPDATE output_total SET stored = stored + new.stored;
END;
CREATE TRIGGER outputs_resized AFTER UPDATE OF stored ON outputs BEGIN
	UPDATE output_total SET stored = stored + new.stored - old.stored;
END;
CREATE TRIGGER outputs_deleted AFTER DELETE ON outputs BEGIN
	UPDATE output_total SET stored = stored - old.stored;
END;
