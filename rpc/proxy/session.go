package proxy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lines"
)

// Codex's methods that the sidecar's protocol does not share.
const (
	methodThreadStart       = "thread/start"
	methodThreadResume      = "thread/resume"
	methodThreadFork        = "thread/fork"
	methodThreadRead        = "thread/read"
	methodThreadUnsubscribe = "thread/unsubscribe"
	methodThreadRevert      = "thread/revert"
	methodInjectItems       = "thread/inject_items"
	methodSettingsUpdate    = "thread/settings/update"
	methodSettingsUpdated   = "thread/settings/updated"
	methodReadStateChanged  = "thread/readState/changed"
	methodTurnStart         = "turn/start"
	methodTurnStarted       = "turn/started"
	methodTurnSettings      = "turn/settings/update"
	methodAttach            = "thread/environment/attach"
	methodQueueAdd          = "thread/queue/add"
	methodQueueStart        = "thread/queue/start"
	methodTurnSteer         = "turn/steer"
	methodConfigRead        = "config/read"
	methodUserInput         = "item/tool/requestUserInput"
	methodElicitation       = "mcpServer/elicitation/request"
	methodRequestResolved   = "serverRequest/resolved"
	methodWarning           = "warning"
)

// session is one client and one Codex. Each side has a reader and an outbox,
// and the runtime's events are a third source of frames. None of them blocks
// while it holds mu.
type session struct {
	rt                *dyntools.Runtime
	options           Options
	toClient, toCodex *outbox
	// idPrefix starts the JSON of the ids of the proxy's own requests. It is
	// random, so no peer uses it, not even another proxy.
	idPrefix string
	// ended is closed, under mu, when Codex's reports no longer say what a person
	// wants: its shutdown fails every call.
	ended   chan struct{}
	lookUps sync.WaitGroup
	// state is the path of the state file, if a [StateGuard] protects it.
	state string
	// learnt says that declaration has been set.
	learnt atomic.Bool

	mu sync.Mutex
	// changed wakes a request of the client that waits for a thread's notices.
	changed sync.Cond
	// lacksToolOutput says that Codex is too old to be sent a toolOutput.
	lacksToolOutput bool
	// reportsSteps says that Codex is known to report the end of each step.
	reportsSteps bool
	// usageReported holds between the two notifications that end a step.
	usageReported bool

	lastID int
	client string          // its name, for the journal
	muted  map[string]bool // notifications that Codex sends for the proxy alone
	// awaited says, by [frame.key], what follows a response of Codex. It runs under
	// mu, after a response to the client has been passed on.
	awaited map[string]func(frame)
	threads map[string]*thread
	// declaration is the runtime's, as of the last opening of a thread.
	declaration protocol.Declaration
	// names holds every tool of ours that a thread seen so far may have.
	names   map[string]bool
	calls   map[string]*call   // by request id
	prompts map[string]*prompt // by request id
}

func newSession(rt *dyntools.Runtime, options Options) *session {
	s := &session{
		rt: rt, options: options,
		toClient: newOutbox(), toCodex: newOutbox(),
		idPrefix: `"toolsidecar-` + rand.Text()[:12] + "-", ended: make(chan struct{}),
		client: "client", muted: map[string]bool{}, awaited: map[string]func(frame){},
		threads: map[string]*thread{}, names: map[string]bool{}, calls: map[string]*call{}, prompts: map[string]*prompt{},
	}
	s.changed.L = &s.mu
	return s
}

// clientHandler returns what passes on a request of the client, if the proxy
// has a part in it.
func clientHandler(method string) func(*session, frame) {
	switch method {
	case protocol.MethodInitialize:
		return (*session).initializeLocked
	case methodTurnStart, methodTurnSteer, methodSettingsUpdate:
		return (*session).turnLocked
	case methodTurnSettings, methodAttach:
		return (*session).moveTurnLocked
	case protocol.MethodTurnInterrupt:
		return (*session).interruptLocked
	case methodThreadRevert:
		return (*session).revertLocked
	case methodThreadUnsubscribe:
		return (*session).unsubscribeLocked
	}
	return nil
}

func (s *session) readClient(in io.Reader) {
	frames := newFrameReader(in, s.options.Limits.Line, func(method string) bool {
		return opensThread(method) || clientHandler(method) != nil
	})
	for {
		f, err := frames.next()
		if err != nil || s.hasEnded() {
			return
		}
		if readsHistory(f.method) {
			s.awaitNotices(f)
		}
		if opensThread(f.method) && f.id != "" && !f.cut {
			s.openThread(f)
		} else {
			s.locked(func() { s.fromClientLocked(f) })
		}
		s.toCodex.awaitPassing()
		s.toClient.awaitOwn()
	}
}

// readCodex takes frames of any size, since a reply may hold a whole thread.
func (s *session) readCodex(in io.Reader) {
	frames := newFrameReader(in, lines.NoLimit, func(method string) bool { return method == protocol.MethodToolCall })
	for {
		f, err := frames.next()
		if err != nil {
			return
		}
		if f.method == protocol.MethodToolCall && !s.learnt.Load() { // of a thread that the client did not open
			s.learnTools()
		}
		s.locked(func() { s.fromCodexLocked(f) })
		s.toClient.awaitPassing()
		s.toCodex.awaitOwn()
	}
}

func (s *session) fromClientLocked(f frame) {
	switch handle := clientHandler(f.method); {
	case s.hasEnded():
	case f.cut:
		s.refuseLocked(f)
	case f.method == "" && s.owns(f.id):
		s.answeredLocked(f)
	case handle != nil && f.id != "":
		handle(s, f)
	default:
		s.toCodex.put(f.line)
	}
}

func (s *session) fromCodexLocked(f frame) {
	switch {
	case f.response:
		if !s.owns(f.id) {
			s.toClient.put(f.line)
		}
		if follow := s.awaited[f.key()]; follow != nil {
			delete(s.awaited, f.key())
			follow(f)
		}
	case f.method == protocol.MethodToolCall && f.id != "":
		s.callLocked(f)
	default:
		if observed(f.method) {
			s.observeLocked(f)
		}
		if !s.muted[f.method] {
			s.toClient.put(f.line)
		}
	}
}

// refuseLocked keeps an over-long frame of the client from leaving anyone waiting:
// a request is failed, and a response becomes an error.
func (s *session) refuseLocked(f frame) {
	err := s.tooLarge(f, "the client")
	switch {
	case f.id == "":
	case f.response:
		s.fromClientLocked(frame{line: errorLine(f.id, err), id: f.id, response: true})
	default:
		s.toClient.put(errorLine(f.id, err))
	}
}

// tooLarge logs and returns the error for a frame that is over the line limit.
func (s *session) tooLarge(f frame, sender string) *protocol.Error {
	err := protocol.Errorf(protocol.TooLarge, "a message from %s is longer than the proxy's limit of %d bytes",
		sender, s.options.Limits.Line)
	s.options.Log.Warn().Str("method", protocol.Printable(f.method)).Msg(err.Message)
	return err
}

func (s *session) locked(run func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	run()
}

func (s *session) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}

// warnLocked tells the person who runs the proxy. threadID may be empty.
func (s *session) warnLocked(threadID, format string, args ...any) {
	if s.hasEnded() {
		return
	}
	text := protocol.Printable(fmt.Sprintf(format, args...))
	event := s.options.Log.Warn()
	if threadID != "" {
		event = event.Str("thread", threadID)
	}
	event.Msg(text)
	s.showWarningLocked(threadID, text)
}

func (s *session) showWarningLocked(threadID, text string) {
	if s.options.terminal {
		s.sendWarningLocked(threadID, text)
	}
}

func (s *session) sendWarningLocked(threadID, text string) {
	if !s.muted[methodWarning] {
		s.toClient.put(requestLine("", methodWarning, struct {
			ThreadID string `json:"threadId,omitempty"`
			Message  string `json:"message"`
		}{threadID, "toolsidecar: " + text}))
	}
}

// suspend stops listening to both sides before it stops the runtime, so that
// what Codex says as it ends cancels no question.
func (s *session) suspend(ctx context.Context) {
	s.locked(func() {
		close(s.ended)
		s.changed.Broadcast()
		for _, p := range s.prompts {
			s.withdrawLocked(p)
		}
	})
	s.toCodex.free()
	if _, err := s.rt.Suspend().Wait(ctx); err != nil {
		s.options.Log.Warn().Err(err).Msg("the calls did not all stop cleanly")
	}
}

// abandon leaves to a later process the outcomes that Codex never confirmed.
func (s *session) abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, follow := range s.awaited {
		delete(s.awaited, id)
		follow(frame{line: errorLine(id, errors.New("the app-server ended")), id: id, response: true})
	}
	for _, c := range s.calls {
		c.receipt.Undelivered()
	}
	for _, t := range s.threads {
		t.abandonUnread()
		s.passNoticesOnLocked(t)
	}
}
