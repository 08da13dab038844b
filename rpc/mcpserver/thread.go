package mcpserver

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// The runtime keeps calls, questions, outcomes and approvals apart by thread. So HTTP
// clients are kept apart by one rule: each has threads that no other can name.
//
//	http-KIN-SCOPE[:NAME]
//
// KIN is a hash of what the client calls itself, SCOPE is random for each client, and
// NAME is the thread that the host has named, if any.
const (
	httpPrefix = "http-"
	kinLength  = len(httpPrefix) + 8
	// scopeLength gives 80 random bits.
	scopeLength = 16
)

// maxThreads is how many threads one session may name.
const maxThreads = 1024

func newScope() string { return strings.ToLower(rand.Text()[:scopeLength]) }

// threadID returns the runtime's id for a thread that the host has named, or with "" for its default one.
func (s *server) threadID(c *client, h host, name string) string {
	switch {
	case c.kind == onStdio && name == "":
		return h.thread(s.cwd)
	case c.kind == onStdio:
		return name
	case name != "":
		name = ":" + name
	}
	kin := sha256.Sum256(encode([]any{c.kind, h.name, c.origin}))
	return fmt.Sprintf("%s%x-%s%s", httpPrefix, kin[:4], c.scope, name)
}

// kinOf returns the id of an HTTP client's thread without its scope. It is the same for
// all clients that say the same of themselves, and "" for any other thread.
func kinOf(thread string) string {
	const scoped = kinLength + len("-") + scopeLength
	if !strings.HasPrefix(thread, httpPrefix) || len(thread) < scoped {
		return ""
	}
	return thread[:kinLength] + thread[scoped:]
}

// threadOf returns the thread of a request. Its folder is "" unless the request names one.
func (s *server) threadOf(c *client, h host, m meta) protocol.Thread {
	thread := protocol.Thread{ID: s.threadID(c, h, cmp.Or(m.ThreadID.value, s.options.Thread)), Cwd: m.cwd()}
	if m.ThreadID.value == "" {
		return thread
	}
	if parent := m.Turn.value.Parent; parent != "" {
		thread.ParentThreadID = s.threadID(c, h, parent)
	}
	if source := m.Turn.value.ForkedFrom; source != "" {
		thread.ForkedFromID = s.threadID(c, h, source)
	}
	return thread
}

// place tells the runtime of a call's thread, unless nothing has changed. The thread works
// in the folder that the request names, or else in the host's root, or else in the server's folder.
func (s *server) place(c *call) error {
	from := c.client
	from.placing.Lock()
	defer from.placing.Unlock()
	thread := c.thread
	thread.Cwd = cmp.Or(thread.Cwd, from.root, s.cwd)
	s.locate(c, thread.Cwd)
	if from.isSessionless() { // Its next call has another thread, and should find a wrapped server's state.
		folder := sha256.Sum256([]byte(thread.Cwd))
		c.mcp.Session = fmt.Sprintf("%s@%x", kinOf(thread.ID), folder[:8])
	}
	// A thread with no record works in the server's folder, so most sessionless ones need none.
	// The first gets one all the same, since the runtime then warns of a folder that is unsafe.
	if thread == from.placed || from.isSessionless() && thread.Cwd == s.cwd && s.folderWasPlaced.Swap(true) {
		return nil
	}
	if len(from.threads) >= maxThreads && !from.threads[thread.ID] {
		return protocol.Errorf(protocol.Busy, "a session may have at most %d threads", maxThreads)
	}
	if err := s.rt.Place(thread); err != nil {
		return err
	}
	from.placed = thread
	s.announceMove(from, thread.Cwd)
	if from.kind == inSession {
		from.threads[thread.ID] = true
	}
	return nil
}

// hasThread reports whether a thread is one of the client's.
func (c *client) hasThread(id string) bool {
	return c.kind == onStdio || kinOf(id) != "" && strings.HasPrefix(id[kinLength+len("-"):], c.scope)
}
