package mcpserver

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lenient"
	"github.com/toolsidecar/toolsidecar/rpc/internal/lines"
)

const (
	methodCall         = "tools/call"
	methodList         = "tools/list"
	methodListen       = "subscriptions/listen"
	methodElicit       = "elicitation/create"
	methodCancelled    = "notifications/cancelled"
	methodProgress     = "notifications/progress"
	methodAcknowledged = "notifications/subscriptions/acknowledged"
	methodToolsChanged = "notifications/tools/list_changed"
)

// frame is a line from the host. That of a blank line is zero.
type frame struct {
	ID     jsontext.Value `json:"id"`
	Method string         `json:"method"`
	Params jsontext.Value `json:"params"`
	Result jsontext.Value `json:"result"`
	Error  jsontext.Value `json:"error"`
	// fault says why the line cannot be acted on.
	fault error
}

func (f frame) isResponse() bool { return f.Method == "" && (f.Result != nil || f.Error != nil) }

func parse(line []byte, depthLimit int) frame {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\uFEFF")))
	if len(line) == 0 {
		return frame{}
	}
	if bytes.Count(line, []byte("["))+bytes.Count(line, []byte("{")) > depthLimit {
		if outline, depth := lines.Outline(line); depth > depthLimit {
			return oversized(outline, protocol.Errorf(protocol.TooLarge, "the line nests deeper than %d levels", depthLimit))
		}
	}
	f, err := lenient.Decode[frame](line)
	switch {
	case err != nil && !jsontext.Value(line).IsValid(lenient.Options()):
		return frame{fault: protocol.Errorf(protocol.Parse, "the line is not JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))}
	case line[0] != '{':
		f.fault = protocol.Errorf(protocol.InvalidRequest, "a line must be one JSON object; batches are not supported")
	case f.isResponse():
	case f.ID != nil && !isID(f.ID):
		f.fault = protocol.Errorf(protocol.InvalidRequest, "id must be a string or a number")
	case err != nil || f.Method == "":
		f.fault = protocol.Errorf(protocol.InvalidRequest, "method must be a string that is not empty")
	}
	return f
}

// oversized returns the frame of a line that is over a limit, from its outline.
func oversized(outline []byte, fault error) frame {
	f, _ := lenient.Decode[frame](outline) // what came before a fault is enough
	f.fault = fault
	return f
}

func isID(id jsontext.Value) bool { return (id.Kind() == '"' || id.Kind() == '0') && utf8.Valid(id) }

// keyOf gives an id one spelling.
func keyOf(id jsontext.Value) string {
	id = id.Clone()
	_ = id.Format() // what is not valid stays as it is
	return string(id)
}

// paramsOf reads a request's params, which may be absent. shape words what they
// must hold.
func paramsOf[T any](f frame, shape string) (params T, err error) {
	if f.Params == nil {
		return params, nil
	}
	if params, err = lenient.Decode[T](f.Params); err != nil {
		return params, protocol.Errorf(protocol.InvalidInput, "params must be an object in which %s", shape)
	}
	return params, nil
}
