package builtin_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/builtin"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func open(t *testing.T) *dyntools.Runtime {
	t.Helper()
	var options dyntools.Options
	for _, name := range builtin.Names() {
		tool, _ := builtin.Tool(name)
		options.Tools = append(options.Tools, tool)
	}
	rt, err := dyntools.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = rt.Close() })
	return rt
}

func call(t *testing.T, rt *dyntools.Runtime, tool, arguments string) protocol.CallResult {
	t.Helper()
	result, err := rt.Call(t.Context(), protocol.CallParams{ThreadID: "thread", TurnID: "turn", CallID: "call", Tool: tool, Arguments: json.RawMessage(arguments)})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestNames(t *testing.T) {
	var listed []string
	list, _ := open(t).Tools().Wait(t.Context())
	for _, tool := range list.Tools {
		listed = append(listed, tool.Type+" "+tool.Name)
	}
	if want := []string{"function ask_user", "function echo"}; !slices.Equal(listed, want) {
		t.Errorf("got %q, want %q", listed, want)
	}
	if _, ok := builtin.Tool("other"); ok {
		t.Error("an unknown name has a tool")
	}
}

func TestEcho(t *testing.T) {
	rt := open(t)
	if got := call(t, rt, "echo", `{"text":" \u00e9\n"}`); !got.Success || got.Text() != " é\n" {
		t.Errorf("got %q", got.Text())
	}
	for arguments, field := range map[string]string{`{"text":47}`: "text", `{}`: "text", `{"text":"","more":1}`: "more"} {
		if got := call(t, rt, "echo", arguments); got.Success || !strings.Contains(got.Text(), field) {
			t.Errorf("%s gives %q", arguments, got.Text())
		}
	}
}

func TestAskUser(t *testing.T) {
	for want, answer := range map[string]protocol.Answer{
		"green": {Action: protocol.Submit, Value: json.RawMessage(`"green"`)},
		"The request was denied. Reason: private": {Action: protocol.Deny, Reason: "private"},
		"The question was dismissed.":             {Action: protocol.Dismiss},
	} {
		rt := open(t)
		rt.Listen(dyntools.Events{Requested: func(i protocol.Interaction) {
			if i.Title != "Colour?" || i.Kind != protocol.KindText || !slices.Equal(i.Choices, []string{"red", "blue"}) {
				t.Errorf("asked %+v", i)
			}
			rt.Resolve(protocol.ResolveParams{ID: i.ID, Answer: answer})
		}})
		got := call(t, rt, "ask_user", `{"question":"Colour?","choices":["red","blue"]}`)
		if got.Text() != want || got.Success != (answer.Action == protocol.Submit) {
			t.Errorf("got %q (success %v), want %q", got.Text(), got.Success, want)
		}
	}
}
