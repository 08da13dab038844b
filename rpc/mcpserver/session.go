package mcpserver

import (
	"crypto/rand"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/stream"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// session is an HTTP client of the revisions before [sinceRounds].
type session struct {
	id      string // is its secret, and so appears in no thread or log
	client  *client
	notices *stream.Stream
	unsent  atomic.Int64 // the bytes that wait for its connections

	// The lock of sessions guards the rest.
	streams     []namedStream // those of its requests, oldest first
	requests    int           // how many it has made
	connections int
	lastUsed    time.Time
	idle        *time.Timer
}

// sessions holds the live sessions. Its lock is taken before the server's.
type sessions struct {
	server  *server
	options HTTPOptions

	mu      sync.Mutex
	byID    map[string]*session
	written *resumable
	closed  bool
}

func newSessions(s *server, options HTTPOptions) *sessions {
	return &sessions{server: s, options: options, byID: map[string]*session{}, written: newResumable()}
}

// begin answers initialize, with a new session if it succeeds.
func (t *sessions) begin(w http.ResponseWriter, r *http.Request, f wire.Frame) *httpError {
	s := &session{id: rand.Text(), notices: stream.ForSession(stream.Options{Name: noticesName})}
	s.client = t.server.newClient(inSession, s.notices)
	s.client.origin = originOf(r)
	out := stream.ForRequest(stream.Options{})
	t.server.handle(message{f, s.client, out})
	switch {
	case s.client.initialized == host{}:
		t.server.endSession(s.client, true)
	case t.add(s):
		w.Header().Set(sessionHeader, s.id)
	default:
		t.server.endSession(s.client, true)
		const cause = "there are %d sessions, and all are in use; try again later"
		return refuseWith(http.StatusServiceUnavailable, protocol.Busy, cause, t.options.MaxSessions)
	}
	out.Respond(r.Context(), w)
	return nil
}

// add reports false if there is no room, and none can be made.
func (t *sessions) add(s *session) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed || len(t.byID) >= t.options.MaxSessions && !t.evictLocked() {
		return false
	}
	t.byID[s.id] = s
	s.lastUsed = time.Now()
	s.idle = time.AfterFunc(t.options.SessionIdle, func() { t.expire(s) })
	return true
}

// evictLocked ends a session that has no connection and no call, since many hosts leave
// without a word. One that never made a request goes first, and then the one used longest ago.
func (t *sessions) evictLocked() bool {
	var spare []*session
	for _, s := range t.byID {
		if s.connections == 0 && !t.server.hasCall(s.client, func(*call) bool { return true }) {
			spare = append(spare, s)
		}
	}
	if len(spare) == 0 {
		return false
	}
	t.endLocked(slices.MinFunc(spare, func(a, b *session) int {
		if used := min(a.requests, 1) - min(b.requests, 1); used != 0 {
			return used
		}
		return a.lastUsed.Compare(b.lastUsed)
	}), false)
	return true
}

// use returns the session that a request names. [sessions.leave] must follow.
func (t *sessions) use(r *http.Request) (*session, *httpError) {
	id := r.Header.Get(sessionHeader)
	if id == "" {
		const cause = "the header %s is missing; send initialize first"
		return nil, refuseWith(http.StatusBadRequest, protocol.InvalidRequest, cause, sessionHeader)
	}
	if revision := r.Header.Get(revisionHeader); revision != "" && !slices.Contains(revisions(), revision) {
		return nil, badRequest(unsupported(revision))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.byID[id]
	if s == nil {
		const cause = "the session is unknown or has ended; send initialize again"
		return nil, refuseWith(http.StatusNotFound, protocol.NotFound, cause)
	}
	s.connections++
	return s, nil
}

func (t *sessions) leave(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.connections--
	s.lastUsed = time.Now()
}

// expire ends a session that has been idle for long enough. A call that runs keeps it
// alive, but not one that waits on a person.
func (t *sessions) expire(s *session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	isRunning := func(c *call) bool { return len(t.server.prompts.Of(c)) == 0 }
	switch left := t.options.SessionIdle - time.Since(s.lastUsed); {
	case t.byID[s.id] != s:
	case s.connections > 0 || t.server.hasCall(s.client, isRunning):
		s.idle.Reset(t.options.SessionIdle)
	case left > 0:
		s.idle.Reset(left)
	default:
		t.endLocked(s, false)
	}
}

// endByClient ends a session. The channel is closed once its calls have stopped.
func (t *sessions) endByClient(s *session) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.endLocked(s, true)
}

func (t *sessions) endLocked(s *session, byClient bool) <-chan struct{} {
	delete(t.byID, s.id)
	s.idle.Stop()
	s.notices.End()
	return t.server.endSession(s.client, byClient)
}

// close ends all sessions, once the runtime has ended.
func (t *sessions) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	for _, s := range t.byID {
		t.endLocked(s, false)
	}
}

// hasCall reports whether a client waits for a call that passes a test, which has the lock.
func (s *server) hasCall(from *client, test func(*call) bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range from.requests {
		if test(r.call) {
			return true
		}
	}
	return false
}

// endSession cancels a session's requests and releases its threads, which stops their
// wrapped servers but not their jobs. The channel is closed when that is done.
func (s *server) endSession(from *client, byClient bool) <-chan struct{} {
	done := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endClientLocked(from)
	if s.alive.Err() != nil {
		close(done)
		return done
	}
	s.work.Go(func() {
		defer close(done)
		from.placing.Lock()
		threads := slices.Collect(maps.Keys(from.threads))
		from.placing.Unlock()
		for _, thread := range threads {
			s.releaseThread(thread, byClient)
		}
	})
	return done
}

func (s *server) releaseThread(thread string, byClient bool) {
	if _, err := s.rt.ReleaseThread(thread).Wait(s.alive); err != nil && !s.door.Stopped() {
		s.options.Log.Warn().Err(err).Str("thread", thread).Msg("a session's thread did not end cleanly")
	}
	// A host goes on in a new session if it has lost this one, or if it resumes a thread that it has named.
	if isNamed := strings.Contains(thread, ":"); isNamed || !byClient {
		s.recallCutOff(s.alive, thread)
	}
}
