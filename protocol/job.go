package protocol

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"
)

// The requests about jobs.
const (
	MethodJobList = "job/list"
	MethodJobStop = "job/stop"
)

// The sidecar's own tools.
const (
	ToolReadOutput = "read_output"
	ToolJobStatus  = "job_status"
	ToolJobStop    = "job_stop"
)

// A job's id and the id of its kept output differ only in how they begin.
const (
	JobPrefix    = "job_"
	OutputPrefix = "out_"
)

// OutputID returns the id of a job's output. Any other id is returned as it is.
func OutputID(id string) string {
	if tag, isJob := strings.CutPrefix(id, JobPrefix); isJob {
		return OutputPrefix + tag
	}
	return id
}

// JobID is the reverse of [OutputID].
func JobID(id string) string {
	if tag, isOutput := strings.CutPrefix(id, OutputPrefix); isOutput {
		return JobPrefix + tag
	}
	return id
}

// JobRunning is the status of a job that has not ended, unless it waits for a person.
const JobRunning = CallRunning

// JobHandle is the result of a call that goes on as a job.
type JobHandle struct {
	Job    string    `json:"job"`
	Status CallState `json:"status"`
	// Note tells the model how it will learn the outcome.
	Note string `json:"note"`
	// Output is the end of what the job has printed so far.
	Output string `json:"output,omitempty"`
}

// JobListParams are the params of job/list.
type JobListParams struct {
	ThreadID string `json:"threadId,omitempty" jsonschema:"nullable"`
	// Agent narrows the list of a runtime that sees all agents. It is not on the wire.
	Agent string `json:"-"`
}

// JobList is the result of job/list. It has every job that has not ended, and the latest
// [MaxEndedJobs] of the others, oldest first.
type JobList struct {
	Jobs []Job `json:"jobs"`
}

// MaxEndedJobs is how many jobs that have ended a list holds.
const MaxEndedJobs = 100

// Job is a call that goes on in the background, or did.
type Job struct {
	ID        string          `json:"id"`
	Agent     string          `json:"agent"`
	ThreadID  string          `json:"threadId"`
	TurnID    string          `json:"turnId"`
	CallID    string          `json:"callId"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	// State is running until the job ends, and waiting while it has an open question.
	State CallState `json:"state"`
	// Reason says what cut it off, if a stop or the end of a process did.
	Reason Reason `json:"reason,omitempty"`
	// Question is set while it waits for an answer.
	Question *JobQuestion `json:"question,omitzero"`
	// Progress is its latest progress, or else its last line of output, while it runs.
	Progress  string    `json:"progress,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

// JobQuestion names the open interaction of a job.
type JobQuestion struct {
	ID    string `json:"id"`
	Title string `json:"title"`
}

// JobStopParams are the params of job/stop.
type JobStopParams struct {
	ID string `json:"id"`
	// By names the person who stops it, for the journal.
	By string `json:"by,omitempty"`
}

// Check returns an [InvalidInput] error if the params are not well formed.
func (p JobStopParams) Check() error { return cmp.Or(CheckID("id", p.ID), checkOptionalID("by", p.By)) }

// JobPolicy says what a Go host can do with a call that becomes a job.
type JobPolicy struct {
	// Waits says that the request waits for the outcome, and never gets a handle.
	Waits bool
	// Wakes says that the host wakes the model with the outcome, so the model need not ask for it.
	Wakes bool
	// OutlivesTurn has the call go on as a job, whatever its tool, if it is still running
	// when its turn ends normally.
	OutlivesTurn bool
}
