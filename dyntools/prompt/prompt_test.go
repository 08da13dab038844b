package prompt_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/prompt"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func ExampleNew() {
	review, err := prompt.New(prompt.Config{
		Name: "review", Description: "How to review a file.",
		Template: `Review {path} for {topics}.{note} Reply as {"faults": []}, with at most {limit}.`,
		InputSchema: json.RawMessage(`{"type":"object","properties":{
			"path":{"type":"string"}, "topics":{"type":"array"}, "note":{"type":"string"}, "limit":{"type":"integer","default":3}}}`),
	})
	if err != nil {
		panic(err)
	}
	ctx := context.Background()
	rt, err := dyntools.Open(ctx, dyntools.Options{Tools: []*dyntools.Tool{review}})
	if err != nil {
		panic(err)
	}
	defer func() { _ = rt.Close() }()
	result, _ := rt.Call(ctx, protocol.CallParams{
		ThreadID: "thread", TurnID: "turn", CallID: "call", Tool: "review",
		Arguments: json.RawMessage(`{"path":"{limit}.go","topics":["races", "leaks"]}`),
	})
	journal, _ := rt.Calls(protocol.CallListParams{}).Wait(ctx)
	fmt.Println(result.Text())
	list, _ := rt.Tools().Wait(context.Background())
	fmt.Println(list.Tools[0].Type, "calls in the journal:", len(journal.Calls))
	// Output:
	// Review {limit}.go for ["races","leaks"]. Reply as {"faults": []}, with at most 3.
	// prompt calls in the journal: 0
}

func TestNewChecksTheConfig(t *testing.T) {
	if _, err := prompt.New(prompt.Config{Name: "p", Template: "No arguments."}); err != nil {
		t.Error(err)
	}
	for want, config := range map[string]prompt.Config{
		"template: it must not be empty": {Name: "p", Template: " \n"},
		"input schema":                   {Name: "p", Template: "x", InputSchema: json.RawMessage(`[`)},
		"timeout":                        {Name: "p", Template: "x", Options: []dyntools.Option{dyntools.Timeout(-1)}},
	} {
		if tool, err := prompt.New(config); tool != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
