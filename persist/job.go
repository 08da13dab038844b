package persist

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// A job is a call that goes on after its request has had a handle. It keeps the call's
// record, and differs from other calls in three ways:
//
//   - It outlives its turn, and stays in that turn when a repeat joins it.
//   - Any process may stop it. Its owner finds that out with [ReadJobs].
//   - A worker may run it. That is a process of its own, which asks the job's questions and
//     records its outcome. The owner only delivers, so the job outlives the owner.

// Job is what a record has of its job. It is zero for a call that will not become one.
type Job struct {
	// ID is given when a background tool starts, and to any other call when it is promoted.
	ID string
	// Promoted says that the call has become the job.
	Promoted bool
	// Worker is the process that runs the tool, if the owner does not.
	Worker Owner
}

// IsJob reports whether the call has become a job. One that runs in a worker does so at
// once if its owner goes away, since no request waits for it then.
func (r *Record) IsJob() bool {
	return r.Job.Promoted || r.Job.Worker != Nobody && r.Owner == Nobody && r.Delivery == Owed
}

// isListed reports whether the call can be found and stopped by its job's id. That holds for a
// program's call in a worker too, though its outcome is for the program alone.
func (r *Record) isListed() bool { return r.IsJob() || r.Nested() && r.Job.Worker != Nobody }

// promote changes the origin, so that the call is like one that was taken over. Repeats and
// stops look for those in the store.
func (r *Record) promote() {
	r.Job.Promoted = true
	r.Origin = Nobody
	r.Background = false // Only an interrupt of its own turn stops it.
}

// becomeJob also takes a call that has just ended, since its request may have had the handle.
func (r *Record) becomeJob(e *Event) error {
	if !r.Stored() {
		if err := r.start(e); err != nil {
			return err
		}
	}
	r.Job.ID = cmp.Or(r.Job.ID, e.JobID)
	r.promote()
	return nil
}

func (r *Record) entrust(e *Event) error {
	if r.State != protocol.CallRunning || r.Job.ID == "" || r.Job.Worker != Nobody {
		return protocol.Errorf(protocol.Conflict, "call %s is %s, and needs no worker", r.CallID, r.State)
	}
	r.Job.Worker = e.By
	return nil
}

// stopJob is stop for an open job, and for a call that may become one.
func (r *Record) stopJob(e *Event) error {
	goingAway := e.Reason == protocol.ReasonLost
	ofOneProcess := goingAway || e.Reason == protocol.ReasonShutdown
	switch {
	case e.By == r.Job.Worker:
		// Its owner is still to deliver that.
	case r.heldByOther(e.By) && (ofOneProcess || !r.isListed()), goingAway && r.Owner == Nobody:
		return nil
	case goingAway && r.Survives():
		if !r.Nested() {
			r.promote()
		}
		r.handTo(e.Heir)
		return nil
	case goingAway:
		r.handTo(Nobody)
	case e.Reason == protocol.ReasonJobStopped:
		// The model waits for the job, so it is to hear of this as of any outcome.
		r.CancelledBy = e.Person
	default:
		r.Delivery = Withheld
		r.handTo(Nobody)
	}
	return r.cutOff(e.Reason, e)
}

// JobLimitError refuses the start of a call because too many jobs are running.
type JobLimitError struct{ Running int }

func (e *JobLimitError) Error() string { return fmt.Sprintf("%d jobs are running", e.Running) }

// checkJobLimit counts the calls that may become jobs too, or many could start together.
func (tx *transaction) checkJobLimit(limit int) error {
	if len(tx.FindJobs(JobSearch{})) < limit {
		return nil
	}
	tx.reconcile()
	if running := len(tx.FindJobs(JobSearch{})); running >= limit {
		return &JobLimitError{Running: running}
	}
	return nil
}

// Promote records that a running call goes on as a job. It stores a read-only call that is
// not stored yet.
type Promote struct {
	command
	Call Call
	// First is as in [Start].
	First bool
	JobID string
}

func (c *Promote) run(tx *transaction) error {
	r, err := tx.lockCall(c.Call.Key)
	switch {
	case err != nil:
		return err
	case r != nil && c.First:
		return r.busy()
	case r == nil:
		r = &Record{}
	}
	_, err = tx.advance(r, Event{Kind: Promoted, Call: c.Call, JobID: c.JobID})
	return err
}

// Entrust makes this process the worker of a call that has started. It is refused if the
// call has been stopped, or has a worker, so the tool runs at most once.
type Entrust struct {
	command
	Key Digest

	Record *Record
}

func (c *Entrust) run(tx *transaction) (err error) {
	if c.Record, err = tx.lockCall(c.Key); c.Record == nil {
		return cmp.Or(err, error(protocol.Errorf(protocol.NotFound, "the call is not stored")))
	}
	return tx.take(c.Record, Event{Kind: Entrusted})
}

// Progress is one stored message of a job.
type Progress struct {
	// Seq orders the messages by age.
	Seq     int64
	Message string
	// FromOutput says that it is only a command's last line of output.
	FromOutput bool
}

// KeptProgress is how many of a job's latest messages a store keeps.
const KeptProgress = 100

// AddProgress stores a message of an open job, for the other processes.
type AddProgress struct {
	command
	Key      Digest
	Progress Progress
}

func (c *AddProgress) run(tx *transaction) error {
	r, err := tx.lockCall(c.Key)
	if r != nil && r.Open() {
		tx.AddProgress(r.ID, c.Progress)
	}
	return err
}

// JobReading is what a process that has a job needs to know of the others' changes to it.
type JobReading struct {
	Key Digest
	// After is the Seq of the last progress that the process has had.
	After int64

	// Record has all of its Interactions. It is nil if it is malformed or has gone.
	Record   *Record
	Progress []Progress
}

// ReadJobs fills in readings. A job whose worker has died is cut off first.
type ReadJobs struct {
	command
	Readings []JobReading
}

func (c *ReadJobs) run(tx *transaction) error {
	tx.reconcileWorkers()
	for i := range c.Readings {
		reading := &c.Readings[i]
		r, _, err := tx.CallByKey(reading.Key)
		if r != nil {
			r.Interactions, err = tx.Questions(r.ID)
			tx.loadChildren(r)
			reading.Progress = tx.Progress(r.ID, reading.After)
		}
		tx.Skip(err)
		reading.Record = r
	}
	return nil
}

// reconcileWorkers reconciles only if a worker has died, so that it mostly needs no write.
func (tx *transaction) reconcileWorkers() {
	if len(tx.DeadWorkers()) > 0 {
		tx.reconcile()
	}
}

// JobSearch narrows a search for the records that have a job id. The zero search finds all open ones.
type JobSearch struct {
	// ID, if set, finds that job alone, open or not.
	ID string
	// Listed says that the search is for a person's list. Agent is then as in a [CallFilter].
	Listed bool
	Agent  string
	// One of these may be set. LineageOf is a thread to whose lineage the jobs belong.
	ThreadID, LineageOf string
	// Ended is how many of the promoted or undelivered ones that have ended last are found too.
	// With LineageOf, so are as many of that thread's own whose outcomes it has yet to hear.
	Ended int
}

// ListJobs reads jobs, oldest first.
type ListJobs struct {
	command
	Search JobSearch

	Jobs []ListedJob
}

// ListedJob is a job with its latest progress and its open question. In a list of many, only a job whose outcome
// is undelivered has its Result.
type ListedJob struct {
	*Record
	Progress string
	// Question is nil unless it waits for an answer.
	Question *Interaction
}

func (c *ListJobs) run(tx *transaction) error {
	c.Jobs = nil
	for r := range tx.records(tx.FindJobs(c.Search)) {
		if !r.isListed() {
			continue
		}
		job := ListedJob{Record: r}
		if r.Open() {
			job.Progress = latestMessage(tx.Progress(r.ID, 0))
		}
		if r.State == protocol.CallWaiting {
			job.Question = tx.lastQuestion(r)
		}
		if c.Search.ID == "" && r.Delivery == Done {
			r.Result = nil
		} else {
			tx.loadChildren(r)
		}
		c.Jobs = append(c.Jobs, job)
	}
	return nil
}

func (tx *transaction) lastQuestion(r *Record) *Interaction {
	questions, malformed := tx.Questions(r.ID)
	tx.Skip(malformed)
	if len(questions) == 0 {
		return nil
	}
	return &questions[len(questions)-1]
}

func latestMessage(progress []Progress) string {
	if len(progress) == 0 {
		return ""
	}
	return progress[len(progress)-1].Message
}

// hasJobsElsewhere reports whether another process holds a job of a thread whose outcome is owed.
func (tx *transaction) hasJobsElsewhere(threadID string) bool {
	const lookBack = 16 // An outcome stays with a live owner for moments only.
	ids := tx.FindJobs(JobSearch{ThreadID: threadID, Ended: lookBack})
	return slices.ContainsFunc(ids, func(id int64) bool {
		r, _ := tx.Call(id) // A malformed one will never be taken over.
		return r != nil && r.Delivery == Owed && r.heldByOther(tx.Self())
	})
}
