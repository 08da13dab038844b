package mcptools

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

const (
	methodProgress = "notifications/progress"
	methodLog      = "notifications/message"
	methodUpdated  = "notifications/resources/updated"
	// noticeBacklog is how many notifications that belong to no call wait for the host.
	noticeBacklog = 256
)

// progress is the params of notifications/progress.
type progress struct {
	Token    int64    `json:"progressToken,omitzero"`
	Progress float64  `json:"progress"`
	Total    *float64 `json:"total,omitzero"`
	Message  string   `json:"message,omitzero"`
}

func (p progress) String() string {
	if p.Message != "" {
		return p.Message
	}
	text := strconv.FormatFloat(p.Progress, 'f', -1, 64)
	if p.Total != nil {
		text += " of " + strconv.FormatFloat(*p.Total, 'f', -1, 64)
	}
	return text
}

func (p progress) report() dyntools.Report {
	restore := func(checked dyntools.Checked) protocol.MCPReport {
		p.Token = 0
		if p.Message != "" {
			p.Message = checked.Content[0].Text
		}
		return protocol.MCPReport{Method: methodProgress, Params: encode(p)}
	}
	return dyntools.Report{Content: []dyntools.Content{{Text: p.String()}}, MCP: restore}
}

// logMessage is the params of notifications/message.
type logMessage struct {
	Level  string          `json:"level"`
	Logger string          `json:"logger,omitzero"`
	Data   json.RawMessage `json:"data"`
}

// readLog reports false if the params are not those of a log message.
func readLog(raw json.RawMessage) (report dyntools.Report, ok bool) {
	levels := []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}
	var m logMessage
	if decode(raw, &m) != nil || m.Data == nil || !slices.Contains(levels, m.Level) {
		return report, false
	}
	isText := kindOf(m.Data) == '"'
	text := textOf(m.Data)
	if !isText {
		report.Structured = plainJSON(m.Data)
		text = string(report.Structured)
	}
	report.Content = []dyntools.Content{{Text: text}, {Text: m.Logger}}
	report.MCP = func(checked dyntools.Checked) protocol.MCPReport {
		m.Logger = checked.Content[1].Text
		m.Data = json.RawMessage(checked.Content[0].Text)
		if isText || !jsontext.Value(m.Data).IsValid() {
			m.Data = encode(checked.Content[0].Text)
		}
		return protocol.MCPReport{Method: methodLog, Params: encode(m)}
	}
	return report, true
}

// setLogLevel gives an older server the level that the host wants, if that has changed. A
// server that refuses it goes on as before, and the host's own filter still holds.
func (s *session) setLogLevel(ctx context.Context, level string) {
	if level == "" || s.modern() || !isOffered(s.offer.Capabilities.Logging) {
		return
	}
	s.mu.Lock()
	before := s.logLevel
	s.logLevel = level
	s.mu.Unlock()
	if level != before {
		ctx, cancel := context.WithTimeout(ctx, postTimeout)
		defer cancel()
		_ = s.fetch(ctx, "logging/setLevel", params{Level: level}, &struct{}{})
	}
}

// queueProgress queues a report for the call that it names.
func (s *session) queueProgress(raw json.RawMessage) {
	var p progress
	if decode(raw, &p) != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if x := s.exchanges[requestID(p.Token)]; x != nil && x.call != nil && !x.abandoned {
		x.queueLocked(p.report())
	}
}

// queueLog queues a log message for its call, if that one's host speaks MCP. The message
// does not name a call. It is taken to be from the one on whose stream it came, or else from
// the earliest that runs. It is dropped if it could be from another thread's call, even a
// stopped one.
func (s *session) queueLog(m *jsonrpc.Request, from *exchange) {
	report, ok := readLog(m.Params)
	if ok && s.assignLog(report, from) {
		s.notify(m)
	}
}

// assignLog reports true if the message belongs to no call.
func (s *session) assignLog(report dyntools.Report, from *exchange) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if from == nil || from.call == nil {
		live := s.liveCallsLocked()
		if len(live) == 0 {
			return s.abandoned == 0 && !s.modern()
		}
		from = slices.MinFunc(live, func(a, b *exchange) int { return cmp.Compare(a.number, b.number) })
		for _, x := range s.exchanges {
			if x.call != nil && x.call.ThreadID != from.call.ThreadID {
				return false
			}
		}
	}
	if from.call.MCP != nil && !from.abandoned {
		from.queueLocked(report)
	}
	return false
}

// queueLocked drops the oldest report if the queue is full, since waiting for a slow host
// would stall the server's other calls.
func (x *exchange) queueLocked(report dyntools.Report) {
	if len(x.reports) == maxReports {
		x.reports = x.reports[1:]
	}
	x.reports = append(x.reports, report)
	x.announce()
}

// notify passes a notification that belongs to no call to the hosts that it is for.
func (in *instance) notify(m *jsonrpc.Request) {
	owners := []string{in.audience()}
	report := dyntools.Report{MCP: func(dyntools.Checked) protocol.MCPReport {
		return protocol.MCPReport{Method: m.Method, Params: json.RawMessage("{}")}
	}}
	switch m.Method {
	case methodLog:
		report, _ = readLog(m.Params) // It has been read before.
	case methodUpdated:
		uri := textOf(objectOf(m.Params).get("uri"))
		owners = in.subscribersOf(uri)
		report.Content = []dyntools.Content{{Text: uri}}
		report.MCP = func(checked dyntools.Checked) protocol.MCPReport {
			return protocol.MCPReport{Method: m.Method, Params: encode(subject{URI: checked.Content[0].Text})}
		}
	}
	for _, owner := range owners {
		in.pass(dyntools.Notice{Report: report, Session: owner})
	}
}

// audience returns the thread that the instance belongs to, or "" if it is everyone's.
func (in *instance) audience() string {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.Scope == ScopeProcess || in.spare == in {
		return ""
	}
	return in.key
}
