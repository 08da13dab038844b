package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/prompts"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// lookInterval is how often a job_status that waits looks at its jobs. It cannot go by events
// alone, since another process may hold them.
const lookInterval = 250 * time.Millisecond

// jobWatch lets a call of job_status carry the questions and the progress of the jobs that it
// asks about. The requests that began them have been answered, and can carry nothing more.
//
// While the host shows such a question, the call's reply waits, or the form would vanish in
// front of the person. The status is then taken anew.
type jobWatch struct {
	server    *server
	call      *call
	arguments json.RawMessage
	job       string // the one that the call names, or "" for all of its thread's

	// The server's lock guards the rest.
	inFlight bool              // the runtime has the call
	taken    map[string]bool   // the questions that have been given to the call, by id
	progress map[string]string // the last that was sent, by job
}

// runJobStatus sees a call of job_status through to its outcome.
func (s *server) runJobStatus(ctx context.Context, c *call, h host) {
	if !s.isOwnTool(ctx, c.params.Tool) {
		s.submitWithRoots(ctx, c, h)
		return
	}
	w := &jobWatch{
		server:    s,
		call:      c,
		arguments: withinPatience(c.params.Arguments, h),
		job:       namedBy(c.params),
		taken:     map[string]bool{},
		progress:  map[string]string{},
	}
	s.mu.Lock()
	c.watch = w
	s.mu.Unlock()
	ticker := time.NewTicker(lookInterval)
	defer ticker.Stop()
	for first := true; ctx.Err() == nil; first = false {
		w.look(ctx, first)
		if !w.advance() {
			return
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
	w.end(stopped(ctx))
}

// codexWait is the longest wait, in seconds, that ends before Codex cancels the call by default.
const codexWait = 280

// withinPatience shortens the wait that Codex asks for, so that its model gets a status and no timeout.
func withinPatience(arguments json.RawMessage, h host) json.RawMessage {
	members := objectOf(arguments)
	if seconds, _ := wire.Decode[float64](members["wait_seconds"]); !h.isCodex() || seconds <= codexWait {
		return arguments
	}
	members["wait_seconds"] = encode(codexWait)
	return json.RawMessage(encode(members))
}

// advance gives the runtime the call, if that is due. It reports false once the call has ended.
func (w *jobWatch) advance() bool {
	s := w.server
	s.mu.Lock()
	ended := w.call.outcome != nil || w.call.forgotten
	due := !ended && !w.inFlight && !s.isAskingLocked(w.call)
	if due {
		w.inFlight = true
		w.call.params.Arguments = w.arguments
	}
	s.mu.Unlock()
	s.door.Wake()
	if due {
		s.submit(w.call)
	}
	return !ended
}

// end fails the call, unless the runtime has it and will answer it.
func (w *jobWatch) end(cause error) {
	w.server.mu.Lock()
	unanswered := !w.inFlight
	w.server.mu.Unlock()
	if unanswered {
		w.server.callEnded(w.call, &outcome{err: cause})
	}
}

// withholdsLocked reports whether an outcome is dropped, because a person is still being asked.
// One that gives a job's own outcome never is.
func (w *jobWatch) withholdsLocked(o *outcome) bool {
	if o.err != nil || o.receipt.Needed() || len(o.result.EndedJobs) > 0 || !w.server.isAskingLocked(w.call) {
		return false
	}
	w.inFlight = false
	return true
}

// isAskingLocked reports whether the host has a question of the call, and can still answer it.
func (s *server) isAskingLocked(c *call) bool {
	select {
	case <-s.inputEnded:
		return false
	default:
		return s.alive.Err() == nil && slices.ContainsFunc(s.prompts.Of(c), func(p *prompt) bool { return !p.inInbox })
	}
}

// delaysHandleLocked reports whether an outcome is a handle that has to wait, since it would
// take away a form that the person is filling in. It then sees to it later.
func (s *server) delaysHandleLocked(c *call, o *outcome) bool {
	if o.result.Handle == "" || !s.isAskingLocked(c) {
		return false
	}
	s.goLocked(c, func(ctx context.Context) {
		select {
		case <-time.After(lookInterval):
		case <-ctx.Done():
		}
		s.callEnded(c, o)
	})
	return true
}

// look brings the call's progress and questions up to date. If the state cannot be read, the
// call itself says so.
func (w *jobWatch) look(ctx context.Context, first bool) {
	s := w.server
	list, _ := s.rt.Jobs(protocol.JobListParams{ThreadID: w.call.params.ThreadID}).Wait(ctx)
	jobs := slices.DeleteFunc(list.Jobs, func(job protocol.Job) bool { return job.State.Ended() || !w.covers(job.ID) })
	s.mu.Lock()
	w.reportLocked(jobs)
	shown := s.prompts.Of(w.call)
	s.mu.Unlock()
	// A program's job does not count as waiting while one of its calls does.
	mayAsk := func(job protocol.Job) bool { return first || job.State == protocol.CallWaiting }
	if len(shown) > 0 || slices.ContainsFunc(jobs, mayAsk) {
		w.followQuestions(ctx, jobs, shown)
	}
}

func (w *jobWatch) covers(job string) bool { return w.job == "" || w.job == job }

func (w *jobWatch) reportLocked(jobs []protocol.Job) {
	for _, job := range jobs {
		if job.Progress != w.progress[job.ID] && job.Progress != "" {
			w.progress[job.ID] = job.Progress
			reportLocked(w.call, job.Progress)
		}
	}
}

// followQuestions withdraws those of the shown questions that are closed, and asks the jobs' new ones.
func (w *jobWatch) followQuestions(ctx context.Context, jobs []protocol.Job, shown []*prompt) {
	s := w.server
	params := protocol.ListParams{ThreadID: w.call.params.ThreadID, Limit: protocol.MaxPage}
	open, err := s.rt.Interactions(params).Wait(ctx)
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range shown {
		isIt := func(question protocol.Interaction) bool { return question.ID == p.ID }
		if s.prompts.Get(p.ID) == p && !slices.ContainsFunc(open.Interactions, isIt) {
			s.prompts.Drop(p.ID)
		}
	}
	for _, question := range open.Interactions {
		if slices.ContainsFunc(jobs, func(job protocol.Job) bool { return asks(job, question) }) {
			w.takeLocked(question)
		}
	}
	s.advanceLocked(w.call)
}

// asks reports whether a question is a job's own, or that of a call which its program has made.
func asks(job protocol.Job, question protocol.Interaction) bool {
	return question.Job == job.ID || question.TurnID == job.TurnID && strings.HasPrefix(question.CallID, job.CallID+"/")
}

// takeLocked gives the call a question, unless it has had it or another call has it.
func (w *jobWatch) takeLocked(question protocol.Interaction) {
	c := w.call
	if c.forgotten || c.outcome != nil || w.taken[question.ID] || w.server.prompts.Get(question.ID) != nil {
		return
	}
	w.taken[question.ID] = true
	w.server.prompts.Add(c, &prompt{State: prompts.State{Interaction: question}, call: c, wrapped: wrappedOf(question)})
}

// jobAskedLocked puts a job's question to the host if a job_status waits for that job. Otherwise
// the next one does, unless the question is answered in the inbox first.
func (s *server) jobAskedLocked(question protocol.Interaction) {
	for _, c := range s.calls {
		if c.watch != nil && c.params.ThreadID == question.ThreadID && c.watch.covers(question.Job) {
			c.watch.takeLocked(question)
			s.advanceLocked(c)
		}
	}
	if s.prompts.Get(question.ID) == nil {
		const notice = "a question of the job %s (%s) waits for %s, or for the host to call job_status"
		s.options.Log.Warn().Msg(fmt.Sprintf(notice, question.Job, question.Tool, s.answerCommand(question.ID)))
	}
}
