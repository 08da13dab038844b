package proxy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/prompts"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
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
	methodItemsList         = "thread/items/list"
	methodTurnsList         = "thread/turns/list"
	methodModelList         = "model/list"
	methodHookStarted       = "hook/started"
	methodHookCompleted     = "hook/completed"
	methodWarning           = "warning"
)

// session is one client and one Codex. Each side has a reader and a writer,
// and the runtime's events are a third source of frames. None of them blocks
// while it holds mu.
type session struct {
	rt      *dyntools.Runtime
	options Options
	// door is the client's side.
	door              *wire.Door
	toClient, toCodex *wire.Writer
	// idPrefix starts the JSON of the ids of the proxy's own requests. It is
	// random, so no peer uses it, not even another proxy.
	idPrefix string
	lookUps  sync.WaitGroup
	// state is the path of the state file, if a [StateGuard] protects it.
	state string
	// toolsLoaded says that declaration has been set.
	toolsLoaded atomic.Bool

	mu sync.Mutex
	// changed wakes those who wait for a look-up or for a thread's notices. Whatever
	// may end such a wait must run in [session.locked].
	changed sync.Cond
	// version is Codex's, once it has answered initialize.
	version codexVersion
	// reportsSteps says that Codex is known to report the end of each step.
	reportsSteps bool
	// usageReported holds between the two notifications that end a step.
	usageReported bool
	// oneTurn says that the client is `codex exec`, which ends with its turn, so that nothing can be woken.
	oneTurn bool
	// models are those that Codex knows. It is nil until Codex has been asked.
	models []string
	// jobs are those that this process holds, oldest first.
	jobs []*runningJob

	lastID int
	client string          // its name, for the journal
	muted  map[string]bool // notifications that Codex sends for the proxy alone
	// awaited holds the function that handles each response of Codex, by [wire.Key]. It
	// runs under mu, after a response that is for the client has been passed on.
	awaited map[string]func(wire.Frame)
	threads map[string]*thread
	// declaration is the runtime's, as of the last opening of a thread.
	declaration protocol.Declaration
	// names holds every tool of ours that a thread seen so far may have.
	names   map[string]bool
	calls   map[string]*call          // by request id
	prompts *prompts.Machine[*prompt] // owned by their threads
	// dismissed holds the questions that the client has dismissed, until they are settled.
	dismissed map[string]bool
	// suspended is set just before the runtime is. From then on Codex's reports no longer say
	// what a person wants, since Codex fails every call as it shuts down. Unlike the door's
	// stop, it cannot change while a frame is handled.
	suspended bool
}

func newSession(rt *dyntools.Runtime, door *wire.Door, toCodex io.Writer, options Options) *session {
	s := &session{
		rt:        rt,
		options:   options,
		door:      door,
		toClient:  door.Out,
		toCodex:   wire.NewWriter(toCodex, door.Stop),
		idPrefix:  `"toolsidecar-` + rand.Text()[:12] + "-",
		client:    "client",
		muted:     map[string]bool{},
		awaited:   map[string]func(wire.Frame){},
		threads:   map[string]*thread{},
		names:     map[string]bool{},
		calls:     map[string]*call{},
		dismissed: map[string]bool{},
	}
	s.toClient.OmitVersion = true
	s.toCodex.OmitVersion = true
	s.oneTurn = options.oneTurn
	s.prompts = s.newPrompts()
	s.changed.L = &s.mu
	return s
}

// clientHandler returns the function that passes on a request of the client, or nil
// if the proxy has no part in it.
func clientHandler(method string) func(*session, wire.Frame) {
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

func (s *session) readClient() {
	defer s.door.Stop()
	needsID := func(method string) bool { return opensThread(method) || clientHandler(method) != nil }
	for {
		f, err := s.door.In.Skim(needsID)
		if err != nil || s.door.Stopped() {
			return
		}
		if readsHistory(f.Method) {
			s.locked(func() { s.awaitNoticesLocked(f) })
		}
		if opensThread(f.Method) && f.ID != "" && !f.Cut {
			s.openThread(f)
		} else {
			s.locked(func() { s.fromClientLocked(f) })
		}
		s.toCodex.AwaitRoomToPass()
		s.toClient.AwaitRoom()
	}
}

// readCodex takes frames of any size, since a reply may hold a whole thread.
func (s *session) readCodex(in io.Reader) {
	defer s.door.Stop()
	frames := wire.NewReader(in, wire.NoLimit)
	needsID := func(method string) bool { return method == protocol.MethodToolCall }
	for {
		f, err := frames.Skim(needsID)
		if err != nil {
			return
		}
		if f.Method == protocol.MethodToolCall && !s.toolsLoaded.Load() { // The client opened no thread yet.
			s.loadTools("")
		}
		s.locked(func() { s.fromCodexLocked(f) })
		s.toClient.AwaitRoomToPass()
		s.toCodex.AwaitRoom()
	}
}

func (s *session) fromClientLocked(f wire.Frame) {
	switch handle := clientHandler(f.Method); {
	case s.suspended:
	case f.Cut:
		s.refuseLocked(f)
	case f.Method == "" && s.owns(f.ID):
		s.answeredLocked(f)
	case handle != nil && f.ID != "":
		handle(s, f)
	default:
		s.toCodex.Put(f.Line)
	}
}

func (s *session) fromCodexLocked(f wire.Frame) {
	switch {
	case f.Response:
		if !s.owns(f.ID) {
			s.toClient.Put(f.Line)
		}
		key := wire.Key(f.ID)
		if follow, ok := s.awaited[key]; ok {
			delete(s.awaited, key)
			follow(f)
		}
	case f.Method == protocol.MethodToolCall && f.ID != "":
		s.callLocked(f)
	default:
		if observed(f.Method) {
			s.observeLocked(f)
		}
		if !s.muted[f.Method] {
			s.toClient.Put(f.Line)
		}
		if s.showsProgress() && (f.Method == methodTurnStarted || f.Method == protocol.MethodTurnCompleted) {
			s.restoreScreenLocked(f)
		}
	}
}

// refuseLocked keeps an over-long frame of the client from leaving anyone waiting:
// a request is failed, and a response becomes an error.
func (s *session) refuseLocked(f wire.Frame) {
	err := s.tooLarge(f, "the client")
	switch {
	case f.ID == "":
	case f.Response:
		s.fromClientLocked(errorResponse(f.ID, err))
	default:
		s.toClient.Put(errorResponse(f.ID, err).Line)
	}
}

// tooLarge logs and returns the error for a frame that is over the line limit.
func (s *session) tooLarge(f wire.Frame, sender string) *protocol.Error {
	err := protocol.Errorf(protocol.TooLarge, "a message from %s is longer than the proxy's limit of %d bytes",
		sender, s.options.Limits.Line)
	s.options.Log.Warn().Str("method", protocol.Printable(f.Method)).Msg(err.Message)
	return err
}

// locked runs a change under mu, and then wakes whoever waits for one.
func (s *session) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

// abandon leaves to a later process the outcomes that Codex never confirmed.
func (s *session) abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, follow := range s.awaited {
		delete(s.awaited, id)
		follow(errorResponse(id, errors.New("the app-server ended")))
	}
	for _, c := range s.calls {
		c.receipt.Undelivered()
	}
	for _, t := range s.threads {
		t.signUnread((*call).undelivered)
		s.passNoticesOnLocked(t)
		t.stopAlarms()
	}
}

// owns reports whether an id is that of a request of the proxy's own.
func (s *session) owns(id string) bool { return strings.HasPrefix(id, s.idPrefix) }

func (s *session) newIDLocked() string {
	s.lastID++
	return fmt.Sprintf(`%s%d"`, s.idPrefix, s.lastID)
}

// requestLocked sends Codex a request of the proxy's own. follow gets the response
// under mu, or an error response if Codex ends first.
func (s *session) requestLocked(method string, params any, follow func(wire.Frame)) (id string) {
	id = s.newIDLocked()
	s.awaited[id] = follow
	s.toCodex.Send(request(id, method, params))
	return id
}

// lookUp asks Codex and waits for the result. Other frames are held meanwhile, so it
// gives up after a while. The goroutine that reads Codex must not call it.
func lookUp[T any](s *session, method string, params any) (result T, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	err = fmt.Errorf("no answer to %s came within %v", method, s.options.timeout)
	id := s.requestLocked(method, params, func(f wire.Frame) { result, err = resultOf[T](f) })
	s.waitWhileLocked(func() bool { return s.awaited[id] != nil })
	delete(s.awaited, id)
	return result, err
}

// waitWhileLocked gives up mu until pending reports false, the timeout passes or the
// door is stopped. What it waits for may stand behind other frames of Codex, so it
// makes room for those.
func (s *session) waitWhileLocked(pending func() bool) {
	defer s.toClient.Widen()()
	ctx, cancel := context.WithTimeout(s.door.Context(), s.options.timeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { s.locked(func() {}) })()
	for ctx.Err() == nil && pending() {
		s.changed.Wait()
	}
}

// warnLocked tells the person who runs the proxy. threadID may be empty.
func (s *session) warnLocked(threadID, format string, args ...any) {
	if s.suspended {
		return
	}
	text := protocol.Printable(fmt.Sprintf(format, args...))
	event := s.options.Log.Warn()
	if threadID != "" {
		event = event.Str("thread", threadID)
	}
	event.Msg(text)
	if s.options.terminal {
		s.sendWarningLocked(threadID, text)
	}
}

func (s *session) sendWarningLocked(threadID, text string) {
	if !s.muted[methodWarning] {
		s.toClient.Send(request("", methodWarning, struct {
			ThreadID string `json:"threadId,omitempty"`
			Message  string `json:"message"`
		}{threadID, "toolsidecar: " + text}))
	}
}
