//go:build unix

package conformance

import (
	"fmt"
	"slices"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

func errorCode(kind string) int {
	return map[string]int{
		"parse": -32700, "invalid_request": -32600, "unknown_method": -32601, "invalid_input": -32602,
		"unknown_tool": -32602, "internal": -32603, "fenced": -32800, "busy": -32001, "detached": -32002,
		"timeout": -32003, "not_found": -32004, "conflict": -32009, "too_large": -32013,
	}[kind]
}

func (s *script) reply(id string) sidecar.Message {
	return s.claim(func(m sidecar.Message) bool { return string(m.ID) == wireID(id) })
}

func (s *script) expect(pattern string, m sidecar.Message) {
	if err := s.try(pattern, m.Line); err != nil {
		s.fail("%v\nin %.1000s", err, m.Line)
	}
}

func (s *script) result(args []string) {
	s.expect(`{"result":`+optional(args, 1, "{}")+`}`, s.reply(args[0]))
}

func (s *script) success(args []string) { s.text(args[0], true, args[1]) }
func (s *script) failure(args []string) { s.text(args[0], false, "~"+args[1]) }

func (s *script) text(id string, success bool, text string) {
	s.result([]string{id, fmt.Sprintf(`{"success":%t,"contentItems":[{"type":"inputText","text":%s}]}`, success, encode(text))})
}

func (s *script) errorReply(args []string) {
	kind, message := args[1], "~"+optional(args, 2, ".")
	s.expect(fmt.Sprintf(`{"error":{"code":%d,"data":{"kind":%q},"message":%s}}`, errorCode(kind), kind, encode(message)), s.reply(args[0]))
}

// notification claims the first of a method whose params fit a pattern.
func (s *script) notification(method, pattern string) sidecar.Message {
	return s.claim(func(m sidecar.Message) bool { return m.Method == method && s.try(pattern, string(m.Params)) == nil })
}

func (s *script) event(args []string) { s.notification(args[0], args[1]) }

func (s *script) asked(args []string) {
	m := s.notification("interaction/requested", fmt.Sprintf(`{"callId":%q,"id":"?%s"}`, args[0], args[1]))
	s.expect(`{"params":`+optional(args, 2, "{}")+`}`, m)
}

func (s *script) holding(args []string) {
	s.notification("item/tool/progress", fmt.Sprintf(`{"callId":%q,"message":"holding"}`, args[0]))
}

func (s *script) before(args []string) {
	replied := s.host().replied
	first, second := slices.Index(replied, wireID(args[0])), slices.Index(replied, wireID(args[1]))
	if first < 0 || second < first {
		s.fail("the replies came in the order %v", replied)
	}
}
