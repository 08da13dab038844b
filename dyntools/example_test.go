package dyntools_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// A typed tool, called in process.
func Example() {
	type Sum struct {
		A int `json:"a"`
		B int `json:"b" jsonschema:"default=1"`
	}
	add := dyntools.Func("add", "Add two integers.", func(_ context.Context, _ *dyntools.Call, s Sum) (int, error) {
		return s.A + s.B, nil
	}, dyntools.ReadOnly())

	ctx := context.Background()
	rt, err := dyntools.Open(ctx, dyntools.Options{Tools: []*dyntools.Tool{add}})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()

	for _, arguments := range []string{`{"a": 41}`, `{"a": "41"}`} {
		result, err := rt.Call(ctx, protocol.CallParams{ThreadID: "t", TurnID: "1", CallID: "c", Tool: "add", Arguments: json.RawMessage(arguments)})
		fmt.Println(result.Success, result.Text(), err)
	}
	// Output:
	// true 42 <nil>
	// false Invalid arguments: a: got string, want integer <nil>
}

// A tool that asks, and a host that answers.
func ExampleCall_AskText() {
	greet := dyntools.Func("greet", "Greet the person.", func(ctx context.Context, call *dyntools.Call, _ struct{}) (string, error) {
		call.Progress("finding out the name")
		name, err := call.AskText(ctx, "What is your name?")
		return "Hello, " + name, err
	}, dyntools.Asks(), dyntools.ReadOnly())

	ctx := context.Background()
	rt, err := dyntools.Open(ctx, dyntools.Options{Tools: []*dyntools.Tool{greet}})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()
	rt.Listen(dyntools.Events{
		Progress: func(p protocol.Progress) { fmt.Println("progress:", p.Message) },
		Requested: func(i protocol.Interaction) {
			fmt.Println("question:", i.Title)
			rt.Resolve(protocol.ResolveParams{ID: i.ID, Answer: protocol.Answer{Action: protocol.Submit, Value: json.RawMessage(`"world"`)}})
		},
	})

	result, _ := rt.Call(ctx, protocol.CallParams{ThreadID: "t", TurnID: "1", CallID: "c", Tool: "greet"})
	fmt.Println(result.Text())
	// Output:
	// progress: finding out the name
	// question: What is your name?
	// Hello, world
}

// Only large payments need a person, and no payment is made twice.
func ExampleApprovalIf() {
	type Payment struct {
		Cents int `json:"cents"`
	}
	pay := dyntools.Func("pay", "Pay the supplier.", func(_ context.Context, _ *dyntools.Call, p Payment) (string, error) {
		fmt.Println("paying", p.Cents)
		return "paid", nil
	}, dyntools.ApprovalIf(func(p Payment) bool { return p.Cents > 10_000 }))

	ctx := context.Background()
	rt, err := dyntools.Open(ctx, dyntools.Options{Tools: []*dyntools.Tool{pay}})
	if err != nil {
		log.Fatal(err)
	}
	defer rt.Close()
	rt.Listen(dyntools.Events{Requested: func(i protocol.Interaction) {
		rt.Resolve(protocol.ResolveParams{ID: i.ID, Answer: protocol.Answer{Action: protocol.Deny, Reason: "Too much."}})
	}})

	for _, arguments := range []string{`{"cents": 500}`, `{"cents": 500}`, `{"cents": 99999}`} {
		result, _ := rt.Call(ctx, protocol.CallParams{ThreadID: "t", TurnID: "1", CallID: "c", Tool: "pay", Arguments: json.RawMessage(arguments)})
		fmt.Println(result.Text())
	}
	// Output:
	// paying 500
	// paid
	// paid
	// Tool execution was not approved. Reason: Too much.
}
