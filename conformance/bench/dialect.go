package main

import (
	"encoding/json"
	"fmt"
)

// dialect holds the messages that one kind of server takes, and reads its replies.
type dialect struct {
	// initialize is a request, and initialized a notification. Either may be empty.
	initialize, initialized string
	// call is the format of a request, from its id and its quoted text.
	call string
	// text returns what a reply echoes, if it is a success.
	text func(reply) (string, bool)
}

// reply holds what any of the servers answers.
type reply struct {
	ID     int
	Params struct{ Arguments struct{ Text string } }
	Result struct {
		Content, ContentItems []struct{ Type, Text string }
		Success, IsError      bool
		Reconciled            struct{ Detached int }
	}
	Error json.RawMessage
}

func parse(line []byte) (r reply, err error) {
	if err := json.Unmarshal(line, &r); err != nil || r.Error != nil {
		return r, fmt.Errorf("not a result: %.300s", line)
	}
	return r, nil
}

// sidecarDialect calls the named tool of a toolsidecar. Each call has its own callId.
func sidecarDialect(tool string) dialect {
	return dialect{
		initialize: `{"jsonrpc":"2.0","id":1,"method":"initialize","params":` +
			`{"clientInfo":{"name":"bench","version":"1"}}}` + "\n",
		call: `{"jsonrpc":"2.0","id":%[1]d,"method":"item/tool/call","params":` +
			`{"threadId":"thread","turnId":"turn","callId":"call-%[1]d",` +
			`"tool":"` + tool + `","arguments":{"text":%[2]s}}}` + "\n",
		text: func(r reply) (string, bool) {
			if items := r.Result.ContentItems; len(items) == 1 && items[0].Type == "inputText" {
				return items[0].Text, r.Result.Success
			}
			return "", false
		},
	}
}

func mcpDialect() dialect {
	return dialect{
		initialize: `{"jsonrpc":"2.0","id":1,"method":"initialize","params":` +
			`{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}` + "\n",
		initialized: `{"jsonrpc":"2.0","method":"notifications/initialized"}` + "\n",
		call: `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":` +
			`{"name":"echo","arguments":{"text":%s}}}` + "\n",
		text: func(r reply) (string, bool) {
			if items := r.Result.Content; len(items) == 1 && items[0].Type == "text" {
				return items[0].Text, !r.Result.IsError
			}
			return "", false
		},
	}
}

func catDialect() dialect {
	return dialect{
		call: sidecarDialect("echo").call,
		text: func(r reply) (string, bool) { return r.Params.Arguments.Text, true },
	}
}
