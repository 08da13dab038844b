package mcpserver

import (
	"cmp"
	"math"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// severity ranks a log level. It is -1 for a text that is none.
func severity(level string) int {
	levels := []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}
	return slices.Index(levels, level)
}

type levelParams struct {
	envelope
	Level string `json:"level"`
}

// setLevel starts no server. Each hears of the level with the client's next call.
func (s *server) setLevel(m message) error {
	p, _, err := paramsOf[levelParams](m, "level is a string")
	if err != nil {
		return err
	}
	if severity(p.Level) < 0 {
		return protocol.Errorf(protocol.InvalidInput, "%.40q is not a log level", p.Level)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m.from.logLevel = p.Level
	reply(m.out, m.ID, struct{}{})
	return nil
}

// leastLevelLocked returns the log level that the host has named for a request, or "".
func (r *request) leastLevelLocked() string {
	if r.host.usesRounds() {
		return r.logLevel
	}
	return r.client.logLevel
}

// wantsLogLocked reports whether a log message goes out with a request. A host that has
// named no level gets all of them, but since [sinceRounds] none.
func (r *request) wantsLogLocked(params object) bool {
	least := r.leastLevelLocked()
	return (least != "" || !r.host.usesRounds()) && severity(params.text("level")) >= severity(least)
}

func (s *server) progress(p protocol.Progress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch c := s.calls[callName{p.ThreadID, cmp.Or(p.ParentCallID, p.CallID)}]; {
	case c == nil || p.Job != "": // A job's request has been answered, so its token is void.
	case p.MCP == nil:
		reportLocked(c, p.Message)
	case p.MCP.Method == methodLog:
		logLocked(c, objectOf(p.MCP.Params))
	default:
		passProgressLocked(c, objectOf(p.MCP.Params))
	}
}

func logLocked(c *call, params object) {
	for _, r := range c.waiting {
		if r.wantsLogLocked(params) {
			notify(r.out, methodLog, params)
		}
	}
}

// passProgressLocked passes on a wrapped server's progress, with its own numbers.
func passProgressLocked(c *call, params object) {
	for _, r := range c.waiting {
		if wire.IsID(r.token) {
			r.progress, _ = wire.Decode[float64](params["progress"])
			params["progressToken"] = r.token
			notify(r.out, methodProgress, params)
		}
	}
}

// reportLocked sends a message as progress, with the next whole number.
func reportLocked(c *call, text string) {
	for _, r := range c.waiting {
		if wire.IsID(r.token) {
			r.progress = math.Floor(r.progress) + 1
			notify(r.out, methodProgress, progressParams{r.token, r.progress, text})
		}
	}
}

type progressParams struct {
	Token    jsontext.Value `json:"progressToken"`
	Progress float64        `json:"progress"`
	Message  string         `json:"message"`
}

func (s *server) toolsChanged() {
	s.catalog.reload()
	s.announceLateServers()
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.clients {
		c.directory = nil // A server may have come or gone.
		c.announceLocked(methodToolsChanged)
	}
}

// configNotices logs to each client what is amiss with a config, since a host may hide stderr.
func (s *server) configNotices(added []dyntools.ConfigNotice) {
	const level = "warning"
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, notice := range added {
		for c := range s.clients {
			listens := c.out != nil && c.initialized != host{} && severity(level) >= severity(c.logLevel)
			if listens && !notice.Reloaded {
				notify(c.out, methodLog, logParams{Level: level, Logger: "toolsidecar", Data: notice.Message})
			}
		}
	}
}

type logParams struct {
	Level  string `json:"level"`
	Logger string `json:"logger"`
	Data   string `json:"data"`
}

// noticed passes on what a wrapped server says outside any call, to the clients that it is for.
func (s *server) noticed(n protocol.MCPNotice) {
	params := objectOf(n.Params)
	params.editMeta(func(meta object) { delete(meta, subscriptionKey) })
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.clients {
		isOwn := c.hasThread(n.Session)
		if n.Method == methodResourcesChanged && (isOwn || n.Session == "") {
			c.directory = nil
		}
		if c.out != nil && c.wantsNoticeLocked(n, params, isOwn) {
			notify(c.out, n.Method, params)
		}
		for _, sub := range c.subscriptions {
			if isOwn || n.Session == "" || n.Session == sub.session {
				sub.offerLocked(n.Method, params)
			}
		}
	}
}

// wantsNoticeLocked reports whether a notice goes to a client outside any subscription. A
// server that all clients share may log what another client did, so nobody gets that log.
func (c *client) wantsNoticeLocked(n protocol.MCPNotice, params object, isOwn bool) bool {
	switch {
	case c.initialized == host{} || !isOwn && n.Session != "":
		return false
	case n.Method == methodLog:
		return isOwn && severity(params.text("level")) >= severity(c.logLevel)
	case n.Method == methodUpdated:
		return covers(c.watched, params.text("uri"))
	}
	return true
}
