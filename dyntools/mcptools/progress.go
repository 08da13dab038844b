package mcptools

import (
	"encoding/json"
	"strconv"
)

// progress is the params of notifications/progress.
type progress struct {
	Token    int64    `json:"progressToken"`
	Progress float64  `json:"progress"`
	Total    *float64 `json:"total"`
	Message  string   `json:"message"`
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

// queueProgress queues a report for its call. If the queue is full it drops the oldest
// report, since waiting for a slow host would stall the server's other calls.
func (s *session) queueProgress(raw json.RawMessage) {
	var p progress
	if decode(raw, &p) != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	x := s.exchanges[requestID(p.Token)]
	if x == nil || x.progress == nil || x.abandoned {
		return
	}
	for {
		select {
		case x.progress <- p.String():
			return
		default:
		}
		select {
		case <-x.progress:
		default:
		}
	}
}

// drainProgress passes on the reports that are queued now.
func (x *exchange) drainProgress(report func(string)) {
	for range len(x.progress) {
		select {
		case message := <-x.progress:
			report(message)
		default:
		}
	}
}
