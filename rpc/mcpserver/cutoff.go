package mcpserver

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

const (
	// cutOffTime is how long a call is held against its repeat, as in the runtime.
	cutOffTime = 24 * time.Hour
	maxCutOff  = 10_000

	noteCutOff = "This call did not run: an earlier call with the same arguments may have taken effect, " +
		"and its outcome reached nobody. If you made that call, check whether it took effect. " +
		"If this one is still wanted, calling again will run it."
	noteRunning = "This call did not run: an earlier call with the same arguments went on as a job, " +
		"and may still be running. " +
		"If you made that call, wait for it with job_status and the id that it gave you. " +
		"If this one is wanted as well, calling again will run it."
)

// cutOff remembers the calls that may have had an effect, and whose HTTP client has gone
// without hearing of it. A retry comes in another thread, so the runtime does not know it
// for one. Nothing proves that it is from the same client, so it gets nothing of the
// earlier call. It is only refused once, if its client says the same of itself.
type cutOff struct {
	calls *simplelru.LRU[digest, cutOffCall] // by [likenessOf]
}

type cutOffCall struct {
	thread string
	at     time.Time
	job    string // is set while the call goes on as one
}

func newCutOff() cutOff {
	calls, _ := simplelru.NewLRU[digest, cutOffCall](maxCutOff, nil) // It fails only for a size below 1.
	return cutOff{calls}
}

// likenessOf is the same for all calls that the runtime would take for one, if they were
// in one thread. It disregards how values are spelled, and members that are null.
func likenessOf(thread, tool string, arguments json.RawMessage) digest {
	if value, err := wire.Decode[any](arguments); err == nil {
		arguments = json.RawMessage(encode(withoutNulls(value)))
	}
	return digestOf(kinOf(thread), tool, arguments)
}

func withoutNulls(value any) any {
	switch value := value.(type) {
	case map[string]any:
		maps.DeleteFunc(value, func(_ string, member any) bool { return withoutNulls(member) == nil })
	case []any:
		for _, item := range value {
			withoutNulls(item)
		}
	}
	return value
}

// take returns the refusal of a call that repeats one which was cut off in another thread, and
// forgets that one. For any other call it returns "". Within a thread, the runtime has its own rule.
func (c cutOff) take(p protocol.CallParams) string {
	if c.calls.Len() == 0 {
		return ""
	}
	likeness := likenessOf(p.ThreadID, p.Tool, p.Arguments)
	earlier, _ := c.calls.Peek(likeness)
	switch {
	case !c.calls.Remove(likeness) || earlier.thread == p.ThreadID || time.Since(earlier.at) >= cutOffTime:
		return ""
	case earlier.job != "":
		return noteRunning
	}
	return noteCutOff
}

func (c cutOff) add(p protocol.CallParams) {
	c.calls.Add(likenessOf(p.ThreadID, p.Tool, p.Arguments), cutOffCall{thread: p.ThreadID, at: time.Now()})
}

// addJob remembers a call that goes on as a job, and whose client's next call has another thread.
func (c cutOff) addJob(p protocol.CallParams, job string) {
	c.calls.Add(likenessOf(p.ThreadID, p.Tool, p.Arguments), cutOffCall{thread: p.ThreadID, at: time.Now(), job: job})
}

// jobEnded forgets the call that a job was.
func (s *server) jobEnded(job protocol.Job) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, likeness := range s.cutOff.calls.Keys() {
		if earlier, _ := s.cutOff.calls.Peek(likeness); earlier.job == job.ID {
			s.cutOff.calls.Remove(likeness)
		}
	}
}

// noteCutOffLocked remembers a call whose client may never hear how it ends, unless it can
// have had no effect. The journal would know only once the tool has stopped, which a
// retry does not wait for.
func (s *server) noteCutOffLocked(c *call) {
	if t := s.toolOf(c); c.errand != nil || t != nil && t.ReadOnly {
		return
	}
	awaitsApproval := func(p *prompt) bool {
		return p.Kind == protocol.KindApproval && p.ParentCallID == "" && !p.Answering
	}
	switch {
	case c.outcome != nil && c.outcome.result.Handle == "" && !c.outcome.receipt.Needed():
	case c.outcome == nil && (c.submitted == nil || slices.ContainsFunc(s.prompts.Of(c), awaitsApproval)):
	default:
		s.cutOff.add(c.params)
	}
}

// recallCutOff remembers the calls in the journal whose end was not heard: those of a
// session's thread that has been closed, or with "" those that earlier processes left.
func (s *server) recallCutOff(ctx context.Context, thread string) {
	params := protocol.CallListParams{Since: time.Now().Add(-cutOffTime), Latest: protocol.MaxPage}
	params.ThreadID = thread
	params.OnlyStored = true // A call that was turned away says nothing of the one before it.
	params.Limit = protocol.MaxPage
	journal, err := s.rt.Calls(params).Wait(ctx)
	if err != nil && ctx.Err() == nil {
		s.options.Log.Warn().Err(err).Msg("the calls that were cut off could not be read")
	}
	latest := map[digest]protocol.CallRecord{}
	for _, record := range journal.Calls {
		if kinOf(record.ThreadID) != "" { // A later call shows that the model has moved on.
			latest[likenessOf(record.ThreadID, record.Tool, record.Arguments)] = record
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for likeness, record := range latest {
		if record.Unheard {
			s.cutOff.calls.Add(likeness, cutOffCall{thread: record.ThreadID, at: record.EndedAt})
		} else if record.Job != "" && !record.State.Ended() {
			s.cutOff.calls.Add(likeness, cutOffCall{thread: record.ThreadID, at: time.Now(), job: record.Job})
		}
	}
}
