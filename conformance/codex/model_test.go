//go:build unix

package codex

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// object is JSON that a test writes.
type object = map[string]any

// model is a Responses API whose every answer the test gives.
type model struct {
	t        *testing.T
	url      string
	requests chan *request
	// reportsUsage has each response count its tokens, as OpenAI's do.
	reportsUsage atomic.Bool
}

// request is what Codex showed the model. Codex waits until reply is called.
type request struct {
	t       *testing.T
	body    string
	header  http.Header
	Input   []item
	Tools   []declared
	replies chan []object
}

type item struct {
	Type, Role, Name string
	CallID           string `json:"call_id"`
	Content, Output  json.RawMessage
	Tools            []declared
}

// declared is a tool or a namespace, as the model is shown it.
type declared struct {
	Type, Name, Description string
	Parameters              json.RawMessage
	Tools                   []declared
}

func newModel(t *testing.T) *model {
	m := &model{t: t, requests: make(chan *request, 64)}
	server := httptest.NewServer(m)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	m.url = server.URL + "/v1"
	return m
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil || r.URL.Path != "/v1/responses" {
		http.NotFound(w, r)
		return
	}
	q := &request{t: m.t, body: string(body), header: r.Header, replies: make(chan []object, 1)}
	if strings.Contains(r.Header.Get("X-Codex-Turn-Metadata"), "thread_title") {
		q.reply(say(`{"title":"A test"}`)) // the terminal UI names its thread
	} else {
		m.requests <- q
	}
	select {
	case <-r.Context().Done():
	case items := <-q.replies:
		w.Header().Set("Content-Type", "text/event-stream")
		for _, item := range items {
			if resume, ok := item["pause"].(chan struct{}); ok {
				w.(http.Flusher).Flush()
				select {
				case <-resume:
				case <-r.Context().Done():
				}
				continue
			}
			fmt.Fprintf(w, "data: %s\n\n", must(json.Marshal(object{"type": "response.output_item.done", "item": item})))
		}
		response := object{"id": "response"}
		if m.reportsUsage.Load() {
			response["usage"] = object{"input_tokens": 9, "output_tokens": 1, "total_tokens": 10}
		}
		fmt.Fprintf(w, "data: %s\n\n", must(json.Marshal(object{"type": "response.completed", "response": response})))
	}
}

func (m *model) next() *request {
	m.t.Helper()
	select {
	case q := <-m.requests:
		if err := json.Unmarshal([]byte(q.body), q); err != nil {
			m.t.Fatal(err)
		}
		return q
	case <-time.After(patience):
		m.t.Fatal("Codex sent the model no request")
		return nil
	}
}

func (q *request) reply(items ...object) { q.replies <- items }

// then makes one call, and returns the request that follows it.
func (m *model) then(q *request, call object) *request {
	m.t.Helper()
	q.reply(call)
	return m.next()
}

// output is what the model received for a call.
func (q *request) output(callID string) string {
	q.t.Helper()
	for _, it := range q.Input {
		if it.CallID == callID && it.Output != nil {
			return textOf(it.Output)
		}
	}
	q.t.Fatalf("the model has no output of %s, only:\n%s", callID, q.outputs())
	return ""
}

// outputs is all that the model has received from tools.
func (q *request) outputs() string {
	var all strings.Builder
	for _, it := range q.Input {
		if it.Output != nil {
			all.WriteString(textOf(it.Output) + "\n")
		}
	}
	return all.String()
}

// messages is all that a role has said.
func (q *request) messages(role string) string {
	var all strings.Builder
	for _, it := range q.Input {
		if it.Type == "message" && it.Role == role {
			all.WriteString(textOf(it.Content) + "\n")
		}
	}
	return all.String()
}

// direct returns the tools that the model can call with no script, by name or
// by NAMESPACE.NAME.
func (q *request) direct() map[string]declared {
	shown, tools := q.Tools, map[string]declared{}
	for _, it := range q.Input {
		shown = append(shown[:len(shown):len(shown)], it.Tools...)
	}
	for _, d := range shown {
		if d.Type != "namespace" && d.Name != "" {
			tools[d.Name] = d
		}
		for _, member := range d.Tools {
			tools[strings.TrimPrefix(d.Name+"."+member.Name, "functions.")] = member
		}
	}
	return tools
}

func (q *request) wantDirect(names ...string) {
	q.t.Helper()
	for _, name := range names {
		if _, ok := q.direct()[name]; !ok {
			q.t.Fatalf("the model cannot call %s directly", name)
		}
	}
}

// textOf reads a string, or a list of parts.
func textOf(raw json.RawMessage) string {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return text
	}
	var parts []struct{ Text string }
	_ = json.Unmarshal(raw, &parts) // anything else has no text
	for _, part := range parts {
		text += part.Text + "\n"
	}
	return text
}

// pause, among a response's items, holds back the rest until resume is closed.
func pause(resume chan struct{}) object { return object{"pause": resume} }

func say(text string) object {
	return object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": text}}}
}

// direct calls NAME or NAMESPACE.NAME with no script.
func direct(callID, tool, arguments string) object {
	call := object{"type": "function_call", "call_id": callID, "name": tool, "arguments": arguments}
	if namespace, name, ok := strings.Cut(tool, "."); ok {
		call["namespace"], call["name"] = namespace, name
	}
	return call
}

func script(callID, source string) object {
	return object{"type": "custom_tool_call", "call_id": callID, "name": "exec", "input": source}
}

// call calls a tool as a model of that mode does.
func (m mode) call(callID, tool, arguments string) object {
	if m != code {
		return direct(callID, tool, arguments)
	}
	return script(callID, fmt.Sprintf("text(await tools.%s(%s))", strings.NewReplacer(".", "__", "-", "_").Replace(tool), arguments))
}
