package program_test

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/builtin"
	"github.com/toolsidecar/toolsidecar/dyntools/program"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Only a Go host can let programs call ask_user. conformance/programs has the other takeovers.
func TestAskUserAcrossRuntimes(t *testing.T) {
	t.Parallel()
	state := filepath.Join(t.TempDir(), "state.db")
	arguments, _ := json.Marshal(map[string]string{
		"code": `const first = await tools.ask_user({question: "Name?"}); tools.ask_user({question: first + "?"})`,
	})
	questions := make(chan protocol.Interaction, 10)
	results := make(chan protocol.CallResult, 10)
	resume := func() *dyntools.Runtime {
		ask, _ := builtin.Tool("ask_user")
		callable()(ask)
		toolset := program.Toolset(engineCommand(t), program.Config{Name: "js"})
		rt, err := dyntools.Open(t.Context(), dyntools.Options{
			State: state, Tools: []*dyntools.Tool{ask}, Toolsets: []dyntools.Toolset{toolset},
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = rt.Close() })
		rt.Listen(dyntools.Events{Requested: func(q protocol.Interaction) { questions <- q }})
		call := protocol.CallParams{ThreadID: "t", TurnID: "1", CallID: "p", Tool: "js", Arguments: arguments}
		rt.Submit(call, func(result protocol.CallResult, _ dyntools.Receipt, err error) {
			if err == nil {
				results <- result
			}
		})
		return rt
	}
	next := func() protocol.Interaction {
		select {
		case q := <-questions:
			return q
		case result := <-results:
			t.Fatalf("it ended with %s", result.Text())
			return protocol.Interaction{}
		}
	}

	rt := resume()
	for _, round := range [][2]string{{"Name?", `"Ada"`}, {"Ada?", `"yes"`}} {
		before := next()
		if err := rt.Close(); err != nil {
			t.Fatal(err)
		}
		rt = resume()
		if after := next(); after.ID != before.ID || after.Title != round[0] {
			t.Fatalf("it asks %+v, and had asked %+v", after, before)
		}
		answer := protocol.Answer{Action: protocol.Submit, Value: json.RawMessage(round[1])}
		if _, err := rt.Resolve(protocol.ResolveParams{ID: before.ID, Answer: answer}).Wait(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if result := <-results; !result.Success || result.Text() != "yes" {
		t.Errorf("got %s", result.Text())
	}
}
