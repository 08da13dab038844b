package mcptools

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// edge is how much of each end of an unreadable line is searched for its id.
const edge = 256

// stdout splits a program's output into messages, and skips all else.
type stdout struct {
	session *session
	limit   int
	line    []byte // only its two edges, once it is over the limit
	over    bool
}

// Write never fails.
func (o *stdout) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		text, whole := bytes.CutSuffix(piece, []byte("\n"))
		o.line = append(o.line, text...)
		if o.over = o.over || len(o.line) > o.limit; o.over && len(o.line) > 2*edge {
			o.line = append(o.line[:edge:edge], o.line[len(o.line)-edge:]...)
		}
		if whole {
			o.take(bytes.TrimSpace(o.line))
			o.line, o.over = nil, false
		}
	}
	return len(p), nil
}

func (o *stdout) take(line []byte) {
	start := bytes.IndexByte(line, '{')
	switch {
	case start < 0:
		return
	case o.over:
		o.fail(line, fmt.Errorf("its reply is over the limit of %d bytes", o.limit))
		return
	case line[0] == '[' && o.takeBatch(line):
		return
	}
	message, err := decodeMessage(line[start:])
	if err != nil {
		o.fail(line, errors.New("its reply is not valid JSON-RPC"))
		return
	}
	// A result may follow a prompt that has no line end. Anything else after other
	// text is likelier the program's log of what it was sent.
	if response, ok := message.(*jsonrpc.Response); start == 0 || ok && response.Error == nil {
		o.session.receive(message, nil)
	}
}

// takeBatch reports whether a line is an array of messages, which 2025-03-26 allows.
func (o *stdout) takeBatch(line []byte) bool {
	items := itemsOf(line)
	for _, item := range items {
		if kindOf(item) == '{' {
			o.take(item)
		}
	}
	return items != nil
}

// fail ends the request that an unreadable line answers, if that can be told.
func (o *stdout) fail(line []byte, why error) {
	if number, ok := repliesTo(line); ok {
		o.session.settle(&jsonrpc.Response{ID: requestID(number), Error: why})
	}
}

const versionMember = `(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?`

// repliesTo finds a reply's id, which servers put before its result or after it.
func repliesTo(line []byte) (int64, bool) {
	if !bytes.HasPrefix(line, []byte("{")) || !bytes.Contains(line, []byte(`"id"`)) {
		return 0, false
	}
	opening := regexp.MustCompile(`^\{\s*` + versionMember + `(?:"id"\s*:\s*(\d+)\s*,\s*)?` + versionMember + `"(?:result|error)"`)
	found := opening.FindSubmatch(line[:min(len(line), edge)])
	if found != nil && found[1] == nil {
		closing := regexp.MustCompile(`"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}$`)
		found = closing.FindSubmatch(line[max(len(line)-edge, 0):])
	}
	if found == nil {
		return 0, false
	}
	number, err := strconv.ParseInt(string(found[1]), 10, 64)
	return number, err == nil
}
