-- Format 5. It adds jobs, the steps of programs, and kept output.

-- The calls that are jobs, or may become so. It is a table of its own, so that other calls pay nothing for it.
CREATE TABLE jobs (
	call     INTEGER PRIMARY KEY REFERENCES calls ON DELETE CASCADE,
	id       TEXT NOT NULL UNIQUE,
	agent    TEXT NOT NULL,
	promoted INTEGER NOT NULL, -- it has outlasted the wait of an ordinary call
	worker   INTEGER NOT NULL, -- the process that runs it for its owner, or 0
	open     INTEGER NOT NULL  -- its call has not ended
) STRICT;
CREATE INDEX jobs_open ON jobs (agent) WHERE open;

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
