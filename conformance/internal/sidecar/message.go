package sidecar

import (
	"encoding/json"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
)

// Message is a line that the sidecar wrote: a reply or a notification.
type Message struct {
	// ID is the id's JSON text. It is nil in a notification.
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  *Error          `json:"error"`
	// Line is the whole message.
	Line string `json:"-"`
}

// Error is the error of a reply.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    struct {
		Kind string `json:"kind"`
	} `json:"data"`
}

// Kind returns the kind of the message's error, or "" if it has none.
func (m Message) Kind() string {
	if m.Error == nil {
		return ""
	}
	return m.Error.Data.Kind
}

// parse is strict: invalid UTF-8 and repeated names are faults too.
func parse(line []byte) (Message, error) {
	var m Message
	if err := jsonv2.Unmarshal(line, &m); err != nil {
		return m, fmt.Errorf("stdout holds %.300q: %w", line, err)
	}
	m.Line = string(line)
	isReply := m.ID != nil && m.Method == "" && (m.Result == nil) != (m.Error == nil)
	isNotification := m.ID == nil && m.Method != "" && m.Result == nil && m.Error == nil
	if !isReply && !isNotification {
		return m, fmt.Errorf("neither a reply nor a notification: %.300s", line)
	}
	return m, nil
}
