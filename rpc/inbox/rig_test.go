package inbox

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// rig is the page, and an agent's runtime on the same state.
type rig struct {
	testing.TB
	state    string
	sessions *sessions
	handler  http.Handler

	agent   *dyntools.Runtime
	calls   int
	asked   chan protocol.Interaction
	results chan protocol.CallResult
}

// newPage serves a state, and has no agent.
func newPage(tb testing.TB, state string) *rig {
	r := &rig{TB: tb, state: state, sessions: &sessions{user: "user", now: time.Now}}
	r.handler = newHandler(r.open(dyntools.Options{AllAgents: true}), r.sessions)
	return r
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := newPage(t, filepath.Join(t.TempDir(), "state.db"))
	echo := func(_ context.Context, call *dyntools.Call) (dyntools.Result, error) {
		return dyntools.Text("ran " + string(call.Arguments)), nil
	}
	choose := func(ctx context.Context, call *dyntools.Call) (dyntools.Result, error) {
		text, err := call.AskText(ctx, "Which <b>region</b>?", "eu", "us")
		return dyntools.Text("chose " + text), err
	}
	const schema = `{"type":"object","properties":{"service":{"type":"string"},"n":{"type":"integer","minimum":1}}}`
	r.agent = r.open(dyntools.Options{Agent: "night", Tools: []*dyntools.Tool{
		dyntools.NewTool("deploy", "Deploy.", []byte(schema), echo, dyntools.Approval()),
		dyntools.NewTool("choose", "Choose.", []byte(schema), choose, dyntools.Asks()),
	}})
	r.asked = make(chan protocol.Interaction, 100)
	r.results = make(chan protocol.CallResult, 100)
	r.agent.Listen(dyntools.Events{Requested: func(q protocol.Interaction) { r.asked <- q }})
	return r
}

func (r *rig) open(options dyntools.Options) *dyntools.Runtime {
	options.State = r.state
	rt := must(dyntools.Open(context.Background(), options))
	r.Cleanup(func() {
		if err := rt.Close(); err != nil {
			r.Error(err)
		}
	})
	return rt
}

// ask makes a call, and returns its question.
func (r *rig) ask(tool, arguments string) protocol.Interaction {
	r.calls++
	id := strconv.Itoa(r.calls)
	params := protocol.CallParams{ThreadID: "t" + id, TurnID: "1", CallID: id, Tool: tool, Arguments: []byte(arguments)}
	r.agent.Submit(params, func(result protocol.CallResult, receipt dyntools.Receipt, _ error) {
		receipt.Delivered()
		r.results <- result
	})
	return receive(r, r.asked)
}

// heard returns the text of the next result.
func (r *rig) heard() (text string) {
	for _, item := range receive(r, r.results).ContentItems {
		text += *item.Text
	}
	return text
}

func receive[T any](tb testing.TB, from <-chan T) (value T) {
	tb.Helper()
	select {
	case value = <-from:
	case <-time.After(30 * time.Second):
		tb.Fatalf("no %T came", value)
	}
	return value
}

// person makes the requests of the page's script.
type person struct {
	*rig
	token string
}

func (r *rig) signIn(name string) person {
	token, _ := r.sessions.signIn(must(r.sessions.invite(name)))
	return person{r, token}
}

func (p person) request(method, path, body string) *http.Request {
	request := httptest.NewRequest(method, "/api"+path, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+p.token)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request
}

func (p person) send(request *http.Request) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	p.handler.ServeHTTP(response, request)
	return response
}

func (p person) expect(request *http.Request, status int) string {
	p.Helper()
	response := p.send(request)
	body := string(must(io.ReadAll(response.Body)))
	if response.Code != status {
		p.Fatalf("%s: got %d, want %d: %.2000s", request.URL, response.Code, status, body)
	}
	return body
}

func (p person) get(path string, status int) string {
	p.Helper()
	return p.expect(p.request(http.MethodGet, path, ""), status)
}

func (p person) post(path, body string, status int) string {
	p.Helper()
	return p.expect(p.request(http.MethodPost, path, body), status)
}

func (p person) answer(q protocol.Interaction, body string, status int) string {
	p.Helper()
	return p.post("/questions/"+q.ID+"/answer", body, status)
}

func has(tb testing.TB, text string, passages ...string) {
	tb.Helper()
	for _, passage := range passages {
		if !strings.Contains(text, passage) {
			tb.Errorf("%.100q is missing from %.6000s", passage, strings.Join(strings.Fields(text), " "))
		}
	}
}

func lacks(tb testing.TB, text string, passages ...string) {
	tb.Helper()
	for _, passage := range passages {
		if strings.Contains(text, passage) {
			tb.Errorf("%.100q is in %.6000s", passage, strings.Join(strings.Fields(text), " "))
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
